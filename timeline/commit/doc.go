// Package commit takes a write through the timeline, all or nothing. It issues instants,
// checks for conflicts, publishes commits and rolls back dead writers.
//
// The whole package is for the engine's own use: later releases may change any name in
// it. Programs write through package writer.
//
// # The steps of a write
//
// [Session.Run] takes five steps. After a conflict it starts again, with a new instant.
//
//   - Begin (begin.go). Replace the head, to take an instant and list it as pending. Start a
//     heartbeat, and store Hudi's requested and inflight files.
//   - Write (the caller's [Attempt]). Name the data files in markers, and then store them.
//   - Validate (complete.go, conflict.go). Store the commit's metadata under a staged name, take
//     Hudi's lock, and check the write against each commit that was made since it began.
//   - Decide (complete.go). Replace the head with one that names the staged file. This is the commit.
//   - Publish (complete.go, publish.go). Move the staged file to the timeline, where readers see it.
//
// # Requests in a row
//
// The steps overlap, as each request waits only for those that it rests on. A small commit on S3 takes eight rounds:
//
//	   requests                                           what they wait for, and why
//	1  replace the head; list; properties; heartbeat      nothing, if the session knows the head (enlistUnread)
//	2  requested; read the lock and the old files         the head (invariant 3); the heartbeat, or Hudi would roll it back
//	3  inflight; markers                                  requested, which shows that the instant is not Hudi's
//	4  data files; take the lock (lock_early.go)          markers (invariant 3); inflight, or Hudi's rollback leaves the files
//	5  stage; read the head, lock and properties; list    the lock, so that the listing has all of Hudi's commits
//	6  replace the head                                   the data and staged files, and the validation (invariants 4 and 5)
//	7  copy the staged file to the timeline               the decision
//	8  delete it, the markers and the heartbeat; unlock   the copy
//
// Rounds 1 and 5 count on the head being the one that the session last read or stored. If it is
// not, the head is read first and the timeline is listed again, which costs requests and nothing else.
// Where If-Match passes on a missing object, as on MinIO, round 1 is two: the head is read before it is replaced.
//
// # Invariants
//
// A writer can stall at any point for any time, and a request can land after its sender gave
// it up. A lock with a lease stops neither. So everything rests on one object, the head
// (package head). The code that upholds an invariant cites its number.
//
//  1. The head is replaced only on the condition that it is unchanged since it was read, and no
//     two heads are equal. So its changes have one order, each made with knowledge of all before
//     it, and a writer that stalled since it read the head can decide nothing.
//
//  2. An instant is issued by replacing the head, and is greater than every time that was issued
//     before or is on the timeline. So no two writes share a file name, and a write's files follow
//     those that it built on, whatever the writers' clocks say.
//
//  3. A write is listed in the head before it stores anything but a heartbeat, and names its data files
//     in markers before it stores them. So all that a dead writer left can be found, and no reader
//     takes its files for data, as their instant has not completed.
//
//  4. A write commits only by replacing a head that lists it under its own token, and only once
//     its data files and its staged metadata are durable, with no request under way that would
//     stage other metadata. That one replacement takes the write out of the list and records
//     the decision. So a commit is whole, and happens at most once.
//
//  5. A write is validated against every commit that was decided before the head that it
//     replaces. Each decision raises the head's epoch, and a listing of the timeline is used only with
//     a head of an epoch that was reached before the listing began. A commit that slips in makes the
//     replacement fail, by invariant 1. So the table is the result of its commits, made one after another.
//
//  6. Whoever replaces a head that holds a decision first carries the decision out. It moves the
//     staged file to the timeline or, if Hudi has changed the table since the validation, voids it.
//     So at most one commit is unpublished, and nobody builds on a table that lacks it. A writer
//     reports a commit only once it is published, so no reported commit is voided.
//
//  7. Another writer's files are deleted only after a stored head has fenced its write, that is,
//     has taken it out of the list. By invariant 4 it can then never commit. So taking a live
//     writer for dead costs that writer an attempt, and never a row.
//
//  8. A writer deletes its own files only when it knows that no decision of its own is stored or
//     can still land. After a failed request that held its decision, it reads the head, and replaces
//     it if it still lists the write. If it cannot find out, it deletes nothing, and reports an
//     unknown outcome.
//
//  9. A pending write names in the head the oldest instant that it needs. Cleaning and archiving
//     stop before that instant, and store in the head how far they will go before they delete.
//     So a listed write keeps the files that it reads and the commits that it must be checked against.
//
//  10. A compaction is never rolled back, as later logs rest on its instant. The head names its
//     owner, and naming another fences the first. Every owner makes the same file names, and
//     stores a file only if it is absent. So what an earlier owner stores, however late, replaces nothing.
//
// A full disk takes no head, so there, and only there, invariants 7 and 9 give way as far as it takes to store
// one: see [Session.RemoveDeadFiles], and WithRoom in package clean.
//
// Clocks, heartbeats and Hudi's lock appear in none of these. Among bucketlake's writers they decide only who
// goes first, and who is taken for dead. Hudi's own writers do not know the head, and nothing fences
// them: lock.go and hudi.go keep in step with them by Hudi's rules. With table.Settings.SingleWriter the
// store has no conditions, so invariant 1 holds only as long as one writer runs at a time.
//
// # What a crash leaves
//
//   - In Begin or Write: an entry in the head, and any of the heartbeat, the pending instant, the
//     markers and the data files. Readers see none of it. The next writer rolls it back, at once if the
//     process ran on the same machine, and otherwise when the heartbeat is older than the lease.
//     A heartbeat with no entry goes with [Session.Sweep].
//   - In Validate: the same, with the staged file and Hudi's lock, which on S3 may be held from the last uploads
//     on. Our next writer takes the lock over, and Hudi's wait until it lapses.
//   - After Decide: a commit that readers do not see yet. The next writer carries it out (invariant 6).
//   - After Publish: markers and a heartbeat, which [Session.Sweep] removes when the timeline
//     is archived past them, and perhaps the lock.
//   - In a rollback: a fenced write that the head still lists as being undone. Any writer repeats the rollback.
//   - In a compaction: its plan and some of its files, which the next owner uses (invariant 10).
package commit
