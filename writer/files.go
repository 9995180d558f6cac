package writer

import (
	"context"
	"maps"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/write/executor"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// writeFiles names each task's file, leaves the markers by which a rollback finds them, and has them written.
func (c *committer) writeFiles(ctx context.Context, w *commit.Write, merge *executor.Merge) error {
	targets := make([]filegroup.File, len(merge.Tasks))
	deletes := merge.Rows.Deletes.Load()
	for i, t := range merge.Tasks {
		// A pending compaction may take a key out of the base file that the index found it in.
		t.GainsKeys = t.GainsKeys || t.KeysInBase && w.Snapshot.Compacting(t.Slice)
		t.Target = w.Snapshot.Target(t.Slice, w.Instant.Time, deletes, t.GainsKeys)
		t.ListMisses = c.stage.ListsMisses(t.Slice.Partition)
		targets[i] = t.Target
	}
	if c.dryRun {
		return c.executor.Merge(ctx, c.stage, merge)
	}
	if c.overlaps() {
		merge.Marked = w.StartMarking(ctx, targets)
		merge.Finishing = func() { w.StartLocking(ctx) }
	} else if err := w.Mark(ctx, targets); err != nil {
		return err
	}
	if err := c.executor.Merge(ctx, c.stage, merge); err != nil {
		return err
	}
	return startPartitions(ctx, w, merge.Tasks)
}

// overlaps reports whether the rows are merged while the write is still being announced and
// marked. A cluster's workers cannot be told to wait for that.
func (c *committer) overlaps() bool { return c.executor.Workers() == nil }

// startPartitions writes Hudi's marker in each partition that got its first file.
func startPartitions(ctx context.Context, w *commit.Write, tasks []*executor.Task) error {
	started := make(map[string]bool)
	for _, t := range tasks {
		if t.NewPartition && t.Written != nil {
			started[t.Slice.Partition] = true
		}
	}
	return parallel.Each(ctx, parallel.Requests, slices.Sorted(maps.Keys(started)), func(ctx context.Context, _ int, partition string) error {
		switch overwritten, err := w.Snapshot.Slices(ctx, partition); {
		case err != nil:
			return err
		case len(overwritten) > 0: // its marker may have been lost with its files
			return filegroup.MarkPartition(ctx, w.Snapshot, partition, w.Instant.Time)
		default:
			return filegroup.StartPartition(ctx, w.Snapshot, partition, w.Instant.Time)
		}
	})
}

// missesOf returns, by partition, each task's deletes that found no row.
func missesOf(tasks []*executor.Task) map[string][][]change.Miss {
	misses := make(map[string][][]change.Miss)
	for _, t := range tasks {
		if len(t.Outcome.Misses) > 0 {
			misses[t.Slice.Partition] = append(misses[t.Slice.Partition], t.Outcome.Misses)
		}
	}
	return misses
}

// appendedSlices returns the slices that got a log, each with that log.
func appendedSlices(tasks []*executor.Task) (appended []filegroup.Slice) {
	for _, t := range tasks {
		if t.Target.IsLog() && t.Written != nil {
			slice, log := t.Slice, t.Target
			log.Bytes = t.Written.Size
			slice.Logs = append(slices.Clip(slice.Logs), log)
			appended = append(appended, slice)
		}
	}
	return appended
}
