package clean

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/avrometa"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
	"github.com/bucketlake/bucketlake/timeline/head"
)

var errOutdated = errors.New("savepoints and restores kept changing what the table needs")

func cleanFiles(ctx context.Context, t write.Table, everywhere bool) (plan Plan, err error) {
	for range 3 {
		plan, err = cleanOnce(ctx, t, everywhere)
		if !errors.Is(err, errOutdated) {
			break
		}
	}
	return plan, err
}

func cleanOnce(ctx context.Context, t write.Table, everywhere bool) (Plan, error) {
	s := t.Session()
	start := time.Now()
	store := s.Table().Store()
	var now time.Time
	timing := parallel.Start(func() (err error) {
		now, err = storeTime(ctx, store)
		return err
	})
	planned, err := s.Current(ctx)
	if err == nil {
		planned, err = planned.Whole(ctx)
	}
	if err := cmp.Or(timing.Wait(), err); err != nil {
		return Plan{}, err
	}
	plan, err := makePlan(ctx, s.Table(), planned, deadline(planned, now, s.Table().Settings().KeepHistory), everywhere)
	names := append(plan.Paths(), plan.ledgers...)
	if err != nil || len(names) == 0 && plan.Retained == planned.Head.Swept && !planned.Head.Rescan {
		return plan, err
	}
	if len(names) > 0 {
		if err := t.View().Expire(ctx, plan.Retained); err != nil {
			return plan, fmt.Errorf("the Iceberg view still needs the files that are to be cleaned: %w", err)
		}
		clean := avrometa.Clean{Retained: plan.Retained, Files: commit.ByPartition(plan.Paths()), Took: time.Since(start)}
		if err := recordClean(ctx, s, clean, func(v *commit.View) bool { return isOutdated(planned, v, plan.Retained) }); err != nil {
			return plan, err
		}
		if err := store.Delete(ctx, names...); err != nil {
			return plan, err
		}
	}
	_, err = s.Update(ctx, func(v *commit.View) error {
		v, err := v.Whole(ctx)
		if err != nil {
			return err
		}
		v.Head.Swept = max(v.Head.Swept, plan.Retained)
		if v.Head.HeldBy <= v.Head.Swept {
			v.Head.HeldBy = ""
		}
		v.Head.Rescan = v.Head.Rescan && (!planned.Head.Rescan || !slices.Equal(v.Savepoints(), planned.Savepoints()))
		return nil
	})
	return plan, err
}

// storeTime reads the store's clock, which dates the timeline's files. So a writer whose
// own clock runs fast cleans nothing early.
func storeTime(ctx context.Context, store storage.Store) (time.Time, error) {
	const clock = "clock"
	if err := store.Put(ctx, path.Join(head.Folder, clock), nil, storage.Condition{}); err != nil {
		return time.Time{}, err
	}
	entries, err := store.List(ctx, head.Folder)
	for _, e := range entries {
		if e.Name == clock {
			return e.Modified, nil
		}
	}
	return time.Time{}, err
}

// isOutdated reports whether a savepoint or a write has come to need a time before retained since a plan was made.
func isOutdated(planned, now *commit.View, retained string) bool {
	saved := slices.ContainsFunc(now.Savepoints(), func(time string) bool {
		return time < retained && !slices.Contains(planned.Savepoints(), time)
	})
	return saved || retained > now.Head.Cleaned && now.Needs(retained)
}

// recordClean tells readers that the table can no longer be read as of a time before clean.Retained.
// bucketlake's readers learn that from the head, and Hudi's from a clean instant.
func recordClean(ctx context.Context, s *commit.Session, clean avrometa.Clean, outdated func(*commit.View) bool) error {
	v, err := s.Update(ctx, func(v *commit.View) (err error) {
		if v, err = v.Whole(ctx); err != nil {
			return err
		}
		if outdated(v) {
			return errOutdated
		}
		v.Head.Cleaned = max(v.Head.Cleaned, clean.Retained)
		clean.Time, err = v.Issue()
		return err
	})
	if err != nil || len(clean.Files) == 0 { // Hudi need not know of deleted ledgers
		return err
	}
	clean.Retained = v.Head.Cleaned
	clean.LastCommit = v.LastFinal()
	data, err := clean.Encode()
	if err != nil {
		return err
	}
	in := timeline.Instant{Time: clean.Time, Action: timeline.Clean, State: timeline.Completed}
	return s.Table().Store().Put(ctx, v.Path(in), data, storage.Condition{})
}
