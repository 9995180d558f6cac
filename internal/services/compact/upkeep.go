package compact

import (
	"context"
	"errors"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Activity is what a writer's listener calls a compaction.
const Activity = "compaction"

// AfterCommit plans the compaction that is due after a commit, or after a time without one, and has
// it carried out in the background. A failure is only logged, and a later commit tries again.
func AfterCommit(ctx context.Context, t write.Table, out commit.Outcome) {
	s := t.Session()
	if s.Busy() || s.Table().Layout().Type != table.MergeOnRead || out.Metadata != nil && out.Metadata.Operation == timeline.CompactOperation {
		return
	}
	var err error
	if out.Instant == "" {
		if out, err = findDue(ctx, s); err != nil {
			warn(ctx, t, err)
			return
		}
	}
	overdue := !out.Compacting && out.Overdue != ""
	if !overdue && !out.Compacting {
		partitions := duePartitions(out.Appended)
		if len(partitions) == 0 {
			return
		}
		// The plan is made here, between two of the writer's commits, so that it does not make the next one start over.
		if err := planDue(ctx, s, partitions); err != nil {
			warn(ctx, t, err)
			return
		}
	}
	opts := t.Options()
	opts.Memory = memory.BackgroundCompaction(opts.Memory)
	opts.Parallel = max(opts.Parallel/2, 1)
	opts.Progress = func(staging.Step, int, int) {}
	s.Background(ctx, func(ctx context.Context) {
		warn(ctx, t, t.Observe(ctx, Activity, func(ctx context.Context) error {
			var planErr error
			if overdue {
				planErr = ignoreOtherWriters(planSince(ctx, s, out.Overdue))
			}
			return errors.Join(planErr, ignoreOtherWriters(executeUnclaimed(ctx, s, opts)))
		}))
	})
}

// findDue returns what a commit would have learnt of pending and overdue compactions.
func findDue(ctx context.Context, s *commit.Session) (commit.Outcome, error) {
	v, err := s.Peek(ctx)
	if err != nil {
		return commit.Outcome{}, err
	}
	due := commit.Outcome{Overdue: v.Overdue(), Compacting: len(v.PendingCompactions()) > 0}
	if due.Compacting {
		err = s.Recover(ctx) // which frees the compaction of a writer that died
	}
	return due, err
}

// executeUnclaimed carries out the plans that no other writer is running.
func executeUnclaimed(ctx context.Context, s *commit.Session, opts staging.Options) error {
	v, err := s.View(ctx)
	if err != nil {
		return err
	}
	for _, time := range v.PendingCompactions() {
		if err := execute(ctx, s, time, opts, new(Result)); err != nil {
			return err
		}
	}
	return nil
}

// ignoreOtherWriters returns nil for an error which only says that another writer is at work.
func ignoreOtherWriters(err error) error {
	if errors.Is(err, commit.ErrCompacting) || errors.Is(err, fault.ErrConflict) {
		return nil
	}
	return err
}

func warn(ctx context.Context, t write.Table, err error) {
	if ignoreOtherWriters(err) != nil && ctx.Err() == nil {
		t.Options().Logger.Warn("a compaction failed; no row is affected, and it will be tried again",
			"table", t.Session().Table().URL(), "error", err)
	}
}
