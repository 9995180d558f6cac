package clean

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/commit"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/table"
)

// Plan is the files that no read as of Retained or later needs.
type Plan struct {
	Retained string
	Files    []filegroup.Slice
	// KeptFrom is the oldest time that the table is whole at once they are gone, or
	// "" if none ever went.
	KeptFrom string
	ledgers  []string
}

// Paths returns the files' names, relative to the table.
func (p Plan) Paths() []string {
	paths := make([]string, len(p.Files))
	for i, f := range p.Files {
		paths[i] = f.Path
	}
	return paths
}

// Bytes returns the files' total size.
func (p Plan) Bytes() (sum int64) {
	for _, f := range p.Files {
		sum += f.Size
	}
	return sum
}

// makePlan looks in the partitions that were written since the last clean, or with
// everywhere in all.
func makePlan(ctx context.Context, tbl *table.Table, v *commit.View, now time.Time, everywhere bool) (Plan, error) {
	retained, partitions, err := advance(ctx, v, now.Add(-max(tbl.Settings().KeepHistory, 0)))
	plan := Plan{Retained: retained, KeptFrom: v.Head.Cleaned}
	if everywhere || v.Head.Rescan {
		partitions = []string{""}
	}
	if err != nil || retained == "" || len(partitions) == 0 {
		return plan, err
	}
	snapshot, err := filegroup.At(ctx, tbl, v.Timeline, retained)
	if err != nil {
		return plan, err
	}
	saved := make(map[string]bool)
	for _, savepoint := range v.Savepoints() {
		files, err := v.SavedFiles(ctx, savepoint)
		if err != nil {
			return plan, err
		}
		for _, name := range files {
			saved[name] = true
		}
	}
	plan.Files, err = filesIn(ctx, snapshot, partitions, func(files []filegroup.Slice) []filegroup.Slice {
		needed := make(map[string]bool)
		for _, slice := range snapshot.Pick(files) {
			needed[slice.Path] = true
		}
		return slices.DeleteFunc(files, func(f filegroup.Slice) bool {
			replaced := f.Instant <= retained && v.Committed(f.Instant) && !needed[f.Path] && !saved[f.Path]
			return !replaced && !v.RolledBack(f.Instant)
		})
	})
	if err == nil {
		plan.ledgers, err = oldLedgers(ctx, storage.Of(tbl), v, retained)
	}
	if len(plan.Files)+len(plan.ledgers) > 0 {
		plan.KeptFrom = max(plan.KeptFrom, retained)
	}
	return plan, err
}

// advance returns the newest commit that, like all before it, was completed by the
// deadline and precedes every pending write. A file's age says nothing: what counts
// is when it was replaced.
func advance(ctx context.Context, v *commit.View, deadline time.Time) (retained string, partitions []string, _ error) {
	retained = v.Head.Swept
	written := make(map[string]bool)
	for in, err := range v.After(ctx, retained) {
		if err != nil {
			return "", nil, err
		}
		if in.Time > v.Head.Cleaned && (v.Needs(in.Time) || v.Changed(in).After(deadline)) {
			break
		}
		m, err := v.Metadata(ctx, in)
		if err != nil {
			return "", nil, err
		}
		for partition := range m.Written {
			written[partition] = true
		}
		for partition := range m.Replaced {
			written[partition] = true
		}
		retained = in.Time
	}
	return retained, slices.Sorted(maps.Keys(written)), nil
}

// filesIn returns what choose leaves of the base files of each folder.
func filesIn(ctx context.Context, snapshot *filegroup.Snapshot, folders []string, choose func([]filegroup.Slice) []filegroup.Slice) ([]filegroup.Slice, error) {
	found := make([][]filegroup.Slice, len(folders))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(16)
	for i, folder := range folders {
		g.Go(func() error {
			files, err := snapshot.Files(ctx, folder)
			found[i] = choose(files)
			return err
		})
	}
	err := g.Wait()
	return slices.Concat(found...), err
}
