// Package compact folds the logs of a merge-on-read table into base files.
//
// A compaction is planned in one step, which closes the slices that it names: later logs go on top
// of its result. One writer then carries it out while the others go on writing. It changes no row.
// If it stops, the next writer continues it, and keeps the files that were finished.
package compact

import (
	"context"
	"errors"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Result is what compactions did, or would do.
type Result struct {
	Instants               []string
	FileGroups, Logs       int
	LogBytes, BytesWritten int64
}

func (r *Result) count(slice filegroup.Slice) {
	r.FileGroups++
	r.Logs += len(slice.Logs)
	r.LogBytes += filegroup.TotalBytes(slice.Logs)
}

// Run finishes the compactions that are pending, and then folds all the logs that
// there are. It waits for a compaction that another writer is running.
func Run(ctx context.Context, s *commit.Session, opts staging.Options) (res Result, _ error) {
	tbl, err := s.Reload(ctx)
	if err != nil || tbl.Layout().Type != table.MergeOnRead {
		return res, err
	}
	if err := Finish(ctx, s, opts, &res); err != nil {
		return res, err
	}
	found, err := findLogs(ctx, s, func(*timeline.Timeline) ([]string, error) { return []string{""}, nil })
	if err != nil || len(found.partitions) == 0 {
		return res, err
	}
	if err := s.Recover(ctx); err != nil { // a dead write of Hudi's would be in the way
		return res, err
	}
	for len(found.partitions) > 0 {
		rest, err := found.plan(ctx, s)
		switch {
		case errors.Is(err, commit.ErrCompacting): // plan the same partitions again, once that compaction is done
		case err != nil:
			return res, err
		default:
			found = rest
		}
		if err := Finish(ctx, s, opts, &res); err != nil {
			return res, err
		}
	}
	return res, nil
}

// Finish carries out the compactions that are pending, or waits for the writers that are running them.
func Finish(ctx context.Context, s *commit.Session, opts staging.Options, res *Result) error {
	v, err := s.View(ctx)
	if err != nil {
		return err
	}
	for _, time := range v.PendingCompactions() {
		if err := finishOne(ctx, s, time, opts, res); err != nil {
			return err
		}
	}
	return nil
}

func finishOne(ctx context.Context, s *commit.Session, time string, opts staging.Options, res *Result) error {
	for {
		err := s.AwaitCompaction(ctx, time)
		if err == nil {
			err = execute(ctx, s, time, opts, res)
		}
		if !errors.Is(err, commit.ErrCompacting) {
			return err
		}
	}
}

// Preview returns what Run would fold, and writes nothing.
func Preview(ctx context.Context, tbl *hoodie.Table) (res Result, _ error) {
	snapshot, err := filegroup.Latest(ctx, tbl)
	if err != nil {
		return res, err
	}
	current, err := snapshot.Slices(ctx, "")
	for _, slice := range current {
		if hasLogs(slice) {
			res.count(slice)
		}
	}
	return res, err
}
