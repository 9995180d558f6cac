package clean

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Plan is the files that no read as of Retained or later needs.
type Plan struct {
	Retained string
	Files    []filegroup.File
	// KeptFrom is the oldest time as of which the table can be read once the files are gone. It is
	// "" if no file has ever been cleaned.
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
		sum += f.Bytes
	}
	return sum
}

// makePlan looks in the partitions that were written since the last clean. With everywhere, it looks in all.
func makePlan(ctx context.Context, tbl *hoodie.Table, v *commit.View, replacedBy time.Time, everywhere bool) (Plan, error) {
	retained, partitions, err := newestCleanable(ctx, v, replacedBy)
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
	saved, err := readSavepoints(ctx, tbl, v)
	if err != nil {
		return plan, err
	}
	plan.Files, err = filesIn(ctx, snapshot, partitions, func(files []filegroup.File) ([]filegroup.File, error) {
		old, err := snapshot.Superseded(ctx, files)
		for i := 0; err == nil && i < len(saved); i++ {
			old, err = saved[i].spare(ctx, files, old)
		}
		return append(old, slices.DeleteFunc(files, func(f filegroup.File) bool { return !v.RolledBack(f.Instant) })...), err
	})
	if err == nil {
		plan.ledgers, err = oldLedgers(ctx, tbl.Store(), v, retained)
	}
	if len(plan.Files)+len(plan.ledgers) > 0 {
		plan.KeptFrom = max(plan.KeptFrom, retained)
	}
	return plan, err
}

// deadline returns the time by which a file must have been replaced to be cleaned. Hudi may have kept
// more history than the table now does. So nothing is cleaned from an adopted table until the time
// that it keeps history has passed since bucketlake's first commit.
func deadline(v *commit.View, now time.Time, keep time.Duration) time.Time {
	if keep > 0 && time.UnixMilli(v.Head.TookOverAt).After(now.Add(-keep)) {
		return time.Time{}
	}
	return now.Add(-max(keep, 0))
}

// newestCleanable returns the newest commit that, like all before it, was completed by the deadline and
// precedes every pending write. It also returns the partitions written since the last clean, up to that commit.
// A file's own age does not matter: what counts is when it was replaced.
func newestCleanable(ctx context.Context, v *commit.View, deadline time.Time) (retained string, partitions []string, _ error) {
	retained = v.Head.Swept
	written := make(map[string]bool)
	isKept := func(in timeline.Instant) bool {
		return in.Time > v.Head.Cleaned && (v.Needs(in.Time) || v.Changed(in).After(deadline))
	}
	v.ReadAhead(ctx, slices.DeleteFunc(v.Commits(), func(in timeline.Instant) bool { return in.Time <= retained || isKept(in) })...)
	for in, err := range v.After(ctx, retained) {
		if err != nil {
			return "", nil, err
		}
		if isKept(in) {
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

// filesIn lists the data files of each folder, and returns those that choose picks.
func filesIn(
	ctx context.Context, snapshot *filegroup.Snapshot, folders []string, choose func([]filegroup.File) ([]filegroup.File, error),
) ([]filegroup.File, error) {
	return parallel.Collect(ctx, parallel.Requests, folders, func(ctx context.Context, folder string) ([]filegroup.File, error) {
		files, err := snapshot.Files(ctx, folder)
		if err != nil {
			return nil, err
		}
		return choose(files)
	})
}
