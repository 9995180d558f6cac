package commit

import (
	"context"
	"sync/atomic"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/base/presence"
	"github.com/bucketlake/bucketlake/internal/hudi/avrometa"
	"github.com/bucketlake/bucketlake/internal/hudi/counts"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
)

// Write is a pending instant: one attempt of Session.Run.
type Write struct {
	// Table, Timeline and Snapshot are what the write builds on. Instant is greater than every
	// instant that they hold, so its files become the newest of their groups (invariant 2).
	Table    *hoodie.Table
	Timeline *timeline.Timeline
	Snapshot *filegroup.Snapshot
	Instant  timeline.Instant
	// Schema starts as the table's, and is committed with the write.
	Schema *schema.Schema
	// Appended has the slices that the write adds a log to, each with that log. It is for the compaction service.
	Appended []filegroup.Slice

	session *Session
	store   storage.Store
	began   *View
	scope   Scope
	ticket  int64
	token   *presence.Token
	state
	// counts has the new bucket counts, if the write changes them.
	counts *counts.Counts
	// types has the encoded conversion rules, if the write changes the types of columns.
	types   string
	markers []avrometa.Marker
	// requesting stores the requested file, announcing the inflight one, and marking the markers.
	requesting, announcing, marking *parallel.Task
	// displaced is set if the instant turned out to be Hudi's. The write has then withdrawn, and stored nothing.
	displaced atomic.Bool
	// firstBeat is the instant that was given a heartbeat before a head listed it, if any.
	firstBeat string
	// early is Hudi's lock, if the write has begun to take it before its files were all stored.
	early *earlyLock
	// uploading is set from marking until every file is known to be stored.
	uploading bool
	// straggling is set if one of the write's files may still be stored after the write has
	// ended: a request was given up, or other processes store files for it.
	straggling atomic.Bool
	// stagingLate is set if a request to store the staged metadata was given up.
	stagingLate atomic.Bool
	// stopBeating ends the heartbeat, and confirmed is when the head was last seen
	// to list the write, in Unix nanoseconds.
	stopBeating func()
	confirmed   atomic.Int64
	// checked has the commits that are known not to conflict. A long write could never
	// catch up with a busy table if it read them all again after each new one.
	checked map[string]bool
	// decided is set if the write is committed, or may be. Its files must then stay (invariant 8).
	decided bool
}

func (s *Session) newWrite(tbl *hoodie.Table, scope Scope) *Write {
	w := &Write{
		Table: tbl, session: s, store: tbl.Store(), scope: scope, token: presence.Announce(),
		stopBeating: func() {}, checked: make(map[string]bool),
	}
	w.confirm()
	return w
}

// withdraw takes the write out of the head, once it has no file left. If that fails, it
// abandons its token, so that the next writer on this machine finds it dead at once.
func (w *Write) withdraw(ctx context.Context) {
	ctx, cancel := detached(ctx)
	defer cancel()
	if _, err := w.session.Update(ctx, func(v *View) error {
		_ = w.store.Delete(ctx, w.strayBeat(v)...) // or else Sweep does
		if !w.delist(v.Head) {
			return ErrNoChange
		}
		v.Head.Epoch++
		if w.Timeline != nil && v.HasCompletions() != w.Timeline.HasCompletions() { // an upgrade moved its instant
			return w.store.Delete(ctx, v.PendingPaths(w.Instant)...)
		}
		return nil
	}); err != nil {
		w.token.Abandon()
	} else {
		w.token.Withdraw()
	}
}

// abort removes the write's files and then the write, unless it may have been committed
// (invariant 8). The markers go after the files that they name, and the head's entry goes
// last, so another writer's rollback finds whatever could not be removed (invariant 3).
func (w *Write) abort(ctx context.Context) {
	_ = w.awaitMarked() // so that nothing is stored after it was deleted
	w.stopBeating()
	if w.decided || w.displaced.Load() {
		return
	}
	ctx, cancel := detached(ctx)
	defer cancel()
	time := w.Instant.Time
	var err error
	markers := markerFiles(time)
	if w.uploading && w.store.Remote() || w.straggling.Load() {
		// A file may still be stored. A rollback records the write as fenced, and its markers stay for the sweep.
		err = w.session.rollBack(ctx, w.Instant, false)
		markers = nil
	}
	if err == nil && w.counts != nil {
		err = removeCounts(ctx, w.store, w.Instant)
	}
	for _, names := range [][]string{
		append(markedFiles(w.markers), w.stagedName()),
		append(markers, w.Timeline.Path(w.Instant.In(timeline.Inflight))),
		{w.Timeline.Path(w.Instant), heartbeatName(time)},
	} {
		if err == nil {
			err = w.store.Delete(ctx, names...)
		}
	}
	if err != nil {
		w.token.Abandon()
	} else {
		w.withdraw(ctx)
	}
}
