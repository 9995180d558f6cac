package clean

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Archiving is how many instants were archived, and what kept more from being archived.
type Archiving struct {
	Archived int
	HeldBy   string
	// more is set if the round stopped only because it was full.
	more bool
}

// maxRound bounds the commits that are archived at once. After a long wait, that
// keeps the archive's files small, and spreads the deletes over many commits.
const maxRound = 200

// archiveAfterCommit archives one round. While a replacecommit is known to hold archiving back, it only moves the tail on.
func archiveAfterCommit(ctx context.Context, s *commit.Session) error {
	v, err := s.Current(ctx)
	if err != nil {
		return err
	}
	if v.Partial() && v.Head.HeldBy != "" {
		due, _ := dueCommits(s, v)
		return moveTail(ctx, s, v, due, v.Head.HeldBy)
	}
	_, err = archiveRound(ctx, s, v)
	return err
}

// archiveAll archives all that can be.
func archiveAll(ctx context.Context, s *commit.Session) (res Archiving, _ error) {
	for {
		v, err := s.Current(ctx)
		if err != nil {
			return res, err
		}
		round, err := archiveRound(ctx, s, v)
		res.Archived += round.Archived
		res.HeldBy = round.HeldBy
		if err != nil || !round.more {
			return res, err
		}
	}
}

// archiveRound archives the oldest commits that are due, up to the first replacecommit that has to stay.
// The commits that are due and stay are put before the tail.
func archiveRound(ctx context.Context, s *commit.Session, v *commit.View) (res Archiving, err error) {
	if v, err = v.Whole(ctx); err != nil {
		return res, err
	}
	var due []timeline.Instant
	due, res.HeldBy = dueCommits(s, v)
	round := due[:min(len(due), maxRound)]
	held, err := findHold(ctx, s, v, round)
	if err != nil {
		return res, err
	}
	if held.commit != "" {
		res.HeldBy = held.reason
		round = round[:slices.IndexFunc(round, func(in timeline.Instant) bool { return in.Time == held.commit })]
	}
	if len(round) < len(due) || v.Head.Tail != "" {
		if err := moveTail(ctx, s, v, due, held.commit); err != nil {
			return res, err
		}
	}
	if held.rescan {
		if err := Rescan(ctx, s); err != nil {
			return res, err
		}
	}
	res.Archived, err = archiveBefore(ctx, s, v, commitAfter(v, round))
	res.more = res.Archived > 0 && held.commit == "" && len(round) < len(due)
	return res, err
}

// dueCommits returns the oldest commits, as far as no writer needs them to be active, and what keeps it from returning
// more. Readers take any file from before the timeline's start as committed. So no write may be pending before it.
func dueCommits(s *commit.Session, v *commit.View) (due []timeline.Instant, heldBy string) {
	commits := v.Commits()
	compactions := v.PendingCompactions()
	undoing := slices.Sorted(maps.Keys(v.Head.Undoing))
	hudiNeeds := v.HudiNeeds()
	old := max(len(commits)-s.Timing().Active, 0)
	for i, in := range commits[:old] {
		next := commits[i+1].Time
		if len(compactions) > 0 && compactions[0] < next {
			return commits[:i], "a pending compaction"
		}
		if v.Needs(next) || hudiNeeds(in) || len(undoing) > 0 && undoing[0] < next {
			return commits[:i], "a pending write"
		}
	}
	return commits[:old], ""
}

// commitAfter returns the time of the commit that follows the oldest ones, or "" if those are none.
func commitAfter(v *commit.View, oldest []timeline.Instant) string {
	if len(oldest) == 0 {
		return ""
	}
	return v.Commits()[len(oldest)].Time
}

// moveTail makes the timeline's tail start after the commits that are due. heldBy is the replacecommit that keeps them
// active, if that is known. Other engines see no change but that the commits' empty files go.
func moveTail(ctx context.Context, s *commit.Session, v *commit.View, due []timeline.Instant, heldBy string) error {
	tail := commitAfter(v, due)
	if tail == "" && v.Partial() {
		return nil
	}
	_, err := s.Update(ctx, func(now *commit.View) error {
		for _, in := range due {
			now.Head.Unfence(in.Time)
		}
		now.Head.Tail = tail
		now.Head.HeldBy = heldBy
		if now.Head.Swept != v.Head.Swept || now.Head.Rescan != v.Head.Rescan { // a clean may have ended the wait
			now.Head.HeldBy = ""
		}
		now.Head.Epoch++
		return nil
	})
	if err != nil {
		return err
	}
	return v.Thin(ctx, due)
}

// archiveBefore makes the active timeline start with a commit, and returns how many instants that archived.
// With "" it only removes what an earlier archiving left behind.
func archiveBefore(ctx context.Context, s *commit.Session, v *commit.View, first string) (int, error) {
	err := NoteSavepoints(ctx, s, v.Savepoints(), max(first, v.Head.Archived))
	if err != nil || first == "" {
		return 0, errors.Join(err, v.Remove(ctx, v.Leftovers()))
	}
	instants := instantsBefore(v, first)
	// A copy in the archive changes nothing until the head says so. Only that must follow the sweep.
	sweeping := parallel.Start(func() error { return s.Sweep(ctx, v, first) })
	number, err := v.Archive(ctx, instants)
	if err := sweeping.Wait(); err != nil {
		return 0, err
	}
	if errors.Is(err, storage.ErrPrecondition) || errors.Is(err, fs.ErrNotExist) { // another writer is archiving
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	completions := v.HasCompletions()
	if _, err := s.Update(ctx, func(v *commit.View) error {
		if v.HasCompletions() != completions { // the archive that was written is not the table's any more
			return fault.Errorf(fault.ErrConflict, "Hudi changed the table version of %s while it was being archived", s.Table().URL())
		}
		for _, in := range instants {
			v.Head.Unfence(in.Time)
		}
		v.Head.Archived = max(v.Head.Archived, first)
		v.Head.Archives = max(v.Head.Archives, number)
		if v.Head.Tail <= v.Head.Archived {
			v.Head.Tail = ""
		}
		v.Head.Epoch++
		return nil
	}); err != nil {
		return 0, err
	}
	return len(instants), parallel.Together(
		func() error { return v.Remove(ctx, append(v.Leftovers(), instants...)) },
		func() error { return v.TidyArchive(ctx) },
	)
}

// NoteSavepoints keeps Hudi from rolling back to a savepoint that is before start, where the active
// timeline starts or is about to. The note stays in the properties until no savepoint is left.
func NoteSavepoints(ctx context.Context, s *commit.Session, savepoints []string, start string) error {
	past := slices.ContainsFunc(savepoints, func(time string) bool { return time < start })
	if !past && len(savepoints) > 0 {
		return nil
	}
	return s.Table().NoteArchivedPastSavepoint(ctx, past)
}

// Rescan makes the next commit clean every partition.
func Rescan(ctx context.Context, s *commit.Session) error {
	_, err := s.Update(ctx, func(v *commit.View) error {
		v.Head.Rescan = true
		v.Head.CleanedAt = 0
		v.Head.Epoch++
		return nil
	})
	return err
}

// instantsBefore returns the instants to archive. It leaves out savepoints, and the last clean, which says how much history is kept.
func instantsBefore(v *commit.View, first string) (instants []timeline.Instant) {
	lastClean := true
	for _, in := range slices.Backward(v.Instants()) {
		switch {
		case in.State != timeline.Completed:
		case in.Action == timeline.Clean && lastClean:
			lastClean = false
		case in.Time < first && (in.Writes() || in.Action == timeline.Clean || in.Action == timeline.Rollback):
			instants = append(instants, in)
		}
	}
	slices.Reverse(instants)
	return instants
}
