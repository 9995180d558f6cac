package compact

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/index"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// job is one file group of a plan. Its slice is empty if the compaction skips the group.
type job struct {
	slice  filegroup.Slice
	target filegroup.File
	// stored is whether an earlier run has written target. If so, target has the file's size.
	stored bool
	// others are files of the same instant that the commit will not name, from a run or a Hudi job that stopped.
	others []string
	// outdated is set if the group's current slice starts after the compaction, as it does after
	// a restore. The compaction may then skip the group if it cannot read it.
	outdated bool
}

// execute carries out a plan, unless another writer already has.
func execute(ctx context.Context, s *commit.Session, time string, opts staging.Options, res *Result) error {
	var jobs []job
	out, err := s.Compact(ctx, time, func(ctx context.Context, w *commit.Write) (_ *timeline.Metadata, err error) {
		if jobs, err = findJobs(ctx, w); err != nil {
			return nil, err
		}
		if jobs, err = prepare(ctx, w, jobs); err != nil {
			return nil, err
		}
		return fold(ctx, w, jobs, opts)
	})
	if err != nil || out.Instant == "" {
		return err
	}
	for _, j := range jobs {
		res.count(j.slice)
	}
	total, _ := out.Metadata.Total()
	res.Instants = append(res.Instants, time)
	res.BytesWritten += total.BytesWritten
	return nil
}

// findJobs returns a job for each group that the plan names. A job takes all the group's files from before
// the compaction, not only the planned ones, as a Hudi writer may have added a log during the planning.
// Groups that were replaced since are not folded.
func findJobs(ctx context.Context, w *commit.Write) ([]job, error) {
	plan, err := w.Timeline.Plan(ctx, w.Instant.Time)
	if err != nil {
		return nil, err
	}
	planned := make(map[string]map[string]timeline.PlannedSlice)
	for _, p := range plan {
		if planned[p.Partition] == nil {
			planned[p.Partition] = make(map[string]timeline.PlannedSlice)
		}
		planned[p.Partition][p.FileID] = p
	}
	partitions := slices.Sorted(maps.Keys(planned))
	return parallel.Collect(ctx, parallel.Requests, partitions, func(ctx context.Context, partition string) (jobs []job, _ error) {
		current, err := w.Snapshot.Slices(ctx, partition)
		if err != nil {
			return nil, err
		}
		files := filegroup.FilesOf(current)
		if mayHaveRun(w) || !hasPlanned(files, planned[partition]) {
			if files, err = w.Snapshot.Files(ctx, partition); err != nil {
				return nil, err
			}
		}
		named := make(map[string]filegroup.Slice)
		for _, slice := range current {
			named[slice.FileID] = slice
		}
		byGroup := make(map[string][]filegroup.File)
		for _, f := range files {
			byGroup[f.FileID] = append(byGroup[f.FileID], f)
		}
		for _, id := range slices.Sorted(maps.Keys(planned[partition])) {
			if w.Snapshot.Replaced(partition, id) {
				jobs = append(jobs, job{}.withStored(byGroup[id], w.Instant.Time))
				continue
			}
			switch j, err := newJob(ctx, w, planned[partition][id], named[id], byGroup[id]); {
			case j.canSkipAfter(err):
				jobs = append(jobs, job{}.withStored(byGroup[id], w.Instant.Time))
			case err != nil:
				return nil, err
			case !j.slice.Empty():
				jobs = append(jobs, j)
			}
		}
		return jobs, nil
	})
}

// mayHaveRun reports whether an earlier run of the compaction may have left files, which only a listing shows.
// A run goes inflight before it stores any, and only a rollback of Hudi's takes that back.
func mayHaveRun(w *commit.Write) bool {
	return slices.ContainsFunc(w.Timeline.Instants(), func(in timeline.Instant) bool {
		return in == w.Instant.In(timeline.Inflight) || in.Action == timeline.Rollback && in.Time > w.Instant.Time
	})
}

// hasPlanned reports whether all that is planned for a partition is among its files.
func hasPlanned(files []filegroup.File, planned map[string]timeline.PlannedSlice) bool {
	names := map[string]bool{"": true} // a slice may have no base file
	for _, f := range files {
		names[path.Base(f.Path)] = true
	}
	for _, slice := range planned {
		if !names[slice.BaseFile] || slices.ContainsFunc(slice.LogFiles, func(log string) bool { return !names[log] }) {
			return false
		}
	}
	return true
}

// newJob makes a job from a group's current slice and all its files. The job's slice is empty if there is nothing to fold.
func newJob(ctx context.Context, w *commit.Write, planned timeline.PlannedSlice, now filegroup.Slice, group []filegroup.File) (j job, err error) {
	instant := w.Instant.Time
	j.outdated = now.BaseInstant() > instant
	if err := checkPlannedFiles(ctx, w, planned, group); err != nil {
		return j, err
	}
	var before []filegroup.Slice
	if j.outdated { // the files to fold are no longer current
		before, err = w.Snapshot.PickBefore(ctx, group, instant)
	} else {
		before, err = w.Snapshot.PartBefore(ctx, now, instant)
	}
	if err != nil || len(before) == 0 {
		return j, err
	}
	j.slice = before[0]
	j.target = before[0].Compacted(instant)
	return j.withStored(group, instant), nil
}

// withStored notes what earlier runs have stored in the group. If the job has no target, all of that is to be deleted.
func (j job) withStored(group []filegroup.File, instant string) job {
	for _, f := range group {
		if f.Path == j.target.Path {
			j.target = f
			j.stored = true
		} else if f.Instant == instant && !f.IsLog() {
			j.others = append(j.others, f.Path)
		}
	}
	return j
}

// checkPlannedFiles fails if a planned file was committed and is missing. After the compaction its rows
// would be gone for good, and a verification could no longer tell. A file that was never committed may
// be missing, since a plan can name the log of a write that was then rolled back.
func checkPlannedFiles(ctx context.Context, w *commit.Write, planned timeline.PlannedSlice, group []filegroup.File) error {
	listed := make(map[string]bool, len(group))
	for _, f := range group {
		listed[f.Path] = true
	}
	for _, name := range append([]string{planned.BaseFile}, planned.LogFiles...) {
		f, ok := filegroup.ParseFile(path.Join(planned.Partition, name), 0)
		if !ok || listed[f.Path] {
			continue
		}
		if lost, err := filegroup.WasCommitted(ctx, w.Snapshot, f); err != nil {
			return err
		} else if lost {
			return fault.Corrupt("%s/%s is missing, and compaction %s needs it", w.Table.URL(), f.Path, w.Instant.Time)
		}
	}
	return nil
}

// canSkipAfter reports whether the compaction can go on without the group after an error.
func (j job) canSkipAfter(err error) bool {
	return j.outdated && (errors.Is(err, fault.ErrCorrupt) || errors.Is(err, fault.ErrUnsupported))
}

// prepare removes what earlier runs have left that cannot be used, and marks the files of the jobs that it returns.
func prepare(ctx context.Context, w *commit.Write, jobs []job) (toFold []job, _ error) {
	// The listing is valid only if no other writer had finished this compaction, and cleaned, before the listing ended.
	if err := w.CheckAliveNow(ctx); err != nil {
		return nil, err
	}
	var targets []filegroup.File
	var others []string
	for _, j := range jobs {
		others = append(others, j.others...)
		if !j.slice.Empty() {
			toFold = append(toFold, j)
			targets = append(targets, j.target)
		}
	}
	if err := w.Table.Store().Delete(ctx, others...); err != nil {
		return nil, err
	}
	return toFold, w.Mark(ctx, targets)
}

func fold(ctx context.Context, w *commit.Write, jobs []job, opts staging.Options) (*timeline.Metadata, error) {
	format, err := change.NewFormat(w.Schema, w.Table.Layout())
	if err != nil {
		return nil, err
	}
	pool, direct := share(jobs, opts, w.Table.Store().Remote())
	stats := make([]*timeline.WriteStat, len(jobs))
	var done atomic.Int64
	if err := parallel.Each(ctx, pool.Workers, jobs, func(ctx context.Context, i int, j job) (err error) {
		defer func() { opts.Progress(staging.Compacting, int(done.Add(1)), len(jobs)) }()
		scratch := spill.NewDir(opts.SpillDir) // of its own, so that spills do not add up
		defer func() { _ = scratch.Remove() }()
		stats[i], err = j.run(ctx, w, change.Work{
			Format: format, Instant: w.Instant.Time, Task: i, Now: time.Now(), Memory: pool.Each, Scratch: scratch, Direct: direct,
			Computed: func() error { return w.CheckAlive(ctx) },
		})
		if j.canSkipAfter(err) {
			return nil
		}
		return err
	}); err != nil {
		return nil, err
	}
	m := &timeline.Metadata{Operation: timeline.CompactOperation, Written: make(map[string][]timeline.WriteStat)}
	for _, stat := range stats {
		if stat != nil {
			m.Written[stat.Partition] = append(m.Written[stat.Partition], *stat)
		}
	}
	return m, nil
}

// share divides memory between the jobs that run at once. direct is nil unless they bypass the page cache.
func share(jobs []job, opts staging.Options, remote bool) (_ memory.Pool, direct *storage.Buffers) {
	var stored, buffers int64
	for _, j := range jobs {
		stored += j.slice.BaseBytes()
	}
	if !remote && stored >= memory.LeastDirect {
		buffers = memory.DirectBuffers(opts.Memory, opts.Parallel)
	}
	pool := memory.ForCompactions(opts.Memory-buffers, opts.Parallel, len(jobs), remote)
	return pool, storage.NewBuffers(buffers, pool.Workers)
}

func (j job) run(ctx context.Context, w *commit.Write, work change.Work) (*timeline.WriteStat, error) {
	if j.stored {
		return filegroup.CompactedStat(ctx, w.Snapshot, j.slice, j.target)
	}
	work.Summary = index.For(w.Table.Layout()).NewSummary(0, int(memory.ForCompaction(work.Memory).Merge.Filter))
	stat, err := filegroup.Compact(ctx, w.Snapshot, j.slice, work)
	if errors.Is(err, storage.ErrPrecondition) {
		return nil, fault.Errorf(fault.ErrConflict, "a compaction that had stalled has stored %s", j.target.Path)
	}
	return stat, err
}
