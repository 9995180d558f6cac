// Package clean keeps a table from growing with its age. Cleaning deletes the
// files that were replaced longer ago than the table keeps history; archiving
// moves old instants off the active timeline.
//
// Both first record in the head how far they go, and only then delete. So either may
// stop or stall anywhere, and any number of writers may run them at once.
package clean

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Activity is what a writer's listener calls cleaning and archiving.
const Activity = "clean"

// AfterCommit does the cleaning and archiving that are due after a commit. The commit stands
// whatever happens here, so a failure is only logged, and a later commit tries again.
func AfterCommit(ctx context.Context, t write.Table, out commit.Outcome) {
	if !out.CleanDue && !out.ArchiveDue {
		return
	}
	s := t.Session()
	err := t.Observe(ctx, Activity, func(ctx context.Context) error {
		var cleanErr, archiveErr error
		if out.CleanDue {
			_, cleanErr = cleanFiles(ctx, t, false)
		}
		if out.ArchiveDue {
			archiveErr = archiveAfterCommit(ctx, s)
		}
		return errors.Join(cleanErr, archiveErr)
	})
	if err != nil && ctx.Err() == nil {
		t.Options().Logger.Warn("the table's upkeep failed; the commit stands", "table", s.Table().URL(), "error", err)
	}
}

// Result is what upkeep did, or would do.
type Result struct {
	Plan
	Archiving
	// RolledBack has the writes of dead writers, and Pending those that still hold upkeep back.
	RolledBack, Pending []string
}

// Run does all upkeep now: it rolls back dead writers, cleans every partition, and archives.
// It works on a full disk too.
func Run(ctx context.Context, t write.Table) (res Result, _ error) {
	s := t.Session()
	tbl, err := s.Table().Reload(ctx)
	if err != nil {
		return res, err
	}
	freed, err := WithRoom(ctx, t, tbl.Settings().KeepHistory, func() (err error) {
		res, err = runOnce(ctx, t)
		return err
	})
	res.Files = append(freed.Files, res.Files...)
	return res, err
}

func runOnce(ctx context.Context, t write.Table) (res Result, err error) {
	s := t.Session()
	if res.RolledBack, res.Pending, err = rollBackDead(ctx, s); err != nil {
		return res, err
	}
	if res.Plan, err = cleanFiles(ctx, t, true); err != nil {
		return res, err
	}
	if res.Archiving, err = archiveAll(ctx, s); err != nil {
		return res, err
	}
	now, err := storeTime(ctx, s.Table().Store())
	if err != nil {
		return res, err
	}
	return res, t.View().Clean(ctx, now)
}

func rollBackDead(ctx context.Context, s *commit.Session) (rolledBack, left []string, _ error) {
	before, err := s.Peek(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := s.Recover(ctx); err != nil {
		return nil, nil, err
	}
	after, err := s.View(ctx)
	if err != nil {
		return nil, nil, err
	}
	return slices.DeleteFunc(pendingWrites(before), func(time string) bool { return !after.RolledBack(time) }), pendingWrites(after), nil
}

func pendingWrites(v *commit.View) (times []string) {
	for _, in := range v.Instants() {
		if in.Writes() && in.State != timeline.Completed {
			times = append(times, in.Time)
		}
	}
	return times
}

// Preview returns the writes that Run would roll back, and the data files that it would
// delete, theirs among them. It writes nothing, and so goes by the local clock.
func Preview(ctx context.Context, t write.Table) (res Result, err error) {
	s := t.Session()
	if err := s.Table().Writable(); err != nil {
		return res, err
	}
	v, dead, err := s.PeekRecovered(ctx)
	if err != nil {
		return res, err
	}
	res.RolledBack = dead
	res.Pending = slices.DeleteFunc(pendingWrites(v), v.RolledBack)
	res.Plan, err = makePlan(ctx, s.Table(), v, deadline(v, time.Now(), s.Table().Settings().KeepHistory), true)
	if err != nil || len(dead) == 0 {
		return res, err
	}
	// A rollback removes these files before the clean, and shortens no history.
	isDead := func(f filegroup.File) bool { return slices.Contains(dead, f.Instant) }
	res.Files = slices.DeleteFunc(res.Files, isDead)
	if len(res.Files)+len(res.ledgers) == 0 {
		res.KeptFrom = v.Head.Cleaned
	}
	snapshot, err := filegroup.NewSnapshot(ctx, s.Table(), v.Timeline)
	if err != nil {
		return res, err
	}
	files, err := snapshot.Files(ctx, "")
	res.Files = append(res.Files, slices.DeleteFunc(files, func(f filegroup.File) bool { return !isDead(f) })...)
	return res, err
}
