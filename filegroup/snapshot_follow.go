package filegroup

import (
	"cmp"
	"context"
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/counts"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/timeline"
)

// After is [NewSnapshot] that does not read again what an earlier snapshot of the table has read. earlier may be nil.
func After(ctx context.Context, earlier *Snapshot, tbl *hoodie.Table, tl *timeline.Timeline) (*Snapshot, error) {
	follows := earlier != nil && earlier.view.version == tl.Table().Layout().Version
	cache := newCache()
	var fresh []timeline.Instant
	if follows {
		cache = earlier.cache
		fresh, follows = commitsSince(earlier.view.timeline, tl)
	}
	tbl = listedTable(tbl, tl)
	var inForce counts.Counts
	var counting *parallel.Task
	if follows && tbl.Layout().Counts().Since == earlier.counts.Since && !slices.ContainsFunc(fresh, isReplaceCommit) {
		inForce = earlier.counts
	} else {
		counting = parallel.Start(func() (err error) {
			inForce, err = loadCounts(ctx, tbl, visibility{timeline: tl, version: tbl.Layout().Version, instant: endOfTime})
			return err
		})
	}
	cache.readAhead(ctx, tl)
	s, err := loadWithoutCounts(ctx, tbl, tl, endOfTime, cache)
	if err := cmp.Or(err, counting.Wait()); err != nil {
		return nil, err
	}
	s.counts = inForce
	return s, nil
}

// Follow is [After] for a pending write, which holds the cleaner back.
func Follow(ctx context.Context, earlier *Snapshot, tbl *hoodie.Table, tl *timeline.Timeline) (*Snapshot, error) {
	s, err := After(ctx, earlier, tbl, tl)
	if err != nil {
		return nil, err
	}
	s.pinned = true
	s.compacting, err = plannedCompactions(ctx, tl)
	return s, err
}

// plannedCompactions returns the instant of each group's pending compaction.
func plannedCompactions(ctx context.Context, tl *timeline.Timeline) (map[groupID]string, error) {
	instants := make(map[groupID]string)
	for _, time := range tl.PendingCompactions() {
		plan, err := tl.Plan(ctx, time)
		if err != nil {
			return nil, err
		}
		for _, planned := range plan {
			instants[groupID{planned.Partition, planned.FileID}] = time
		}
	}
	return instants, nil
}

func isReplaceCommit(in timeline.Instant) bool { return in.Action == timeline.ReplaceCommit }

// commitsSince returns the commits that now has and earlier lacks. ok is false if those do not
// tell all that changed, because a commit was archived in between, or Hudi undid one.
func commitsSince(earlier, now *timeline.Timeline) (fresh []timeline.Instant, ok bool) {
	commits := now.Commits()
	if len(commits) == 0 || now.Start() > earlier.LastFinal() {
		return nil, false
	}
	undone := slices.ContainsFunc(earlier.Commits(), func(in timeline.Instant) bool { return !now.Committed(in.Time) })
	return slices.DeleteFunc(commits, func(in timeline.Instant) bool { return earlier.Committed(in.Time) }), !undone
}
