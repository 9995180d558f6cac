package executor

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/index"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/timeline"
)

// Merge is the file groups that one attempt writes.
type Merge struct {
	Snapshot *filegroup.Snapshot
	Instant  string
	// Now dates new tombstones, and expires old ones.
	Now time.Time
	// Rows has what the tasks take, and Format is the one that is committed.
	Rows   *change.Staged
	Format *change.Format
	// Omissions is nil unless the input lacks something whose values must not be lost.
	Omissions *change.Omissions
	// DryRun decides on every row, and stores nothing.
	DryRun bool
	Memory int64
	Remote bool
	// CheckAlive comes before each file is stored, and fails if the write was rolled back.
	CheckAlive func(context.Context) error
	// Marked, if set, waits for the write's markers. No file is started before it has returned nil.
	Marked func() error
	// Finishing, if set, is called once when all that is left is to store the last files.
	Finishing func()

	Tasks []*Task
	// First is the number that the first of the tasks has among all of the attempt's.
	First int
}

// Task is the next file of one file group.
type Task struct {
	index.Location
	// Target is a base file or a log. The write has left a marker for it.
	Target filegroup.File
	// ListMisses asks for the deletes that find no row.
	ListMisses bool
	// Reused is set if Written is an earlier attempt's file, which only needs the new instant.
	Reused bool

	// Written is nil if the group needed no file.
	Written *timeline.WriteStat
	Outcome change.Outcome
}

// share divides memory between the groups that are merged at once. direct is nil unless they bypass the page cache.
func (m *Merge) share(cores int) (_ memory.Pool, direct *storage.Buffers) {
	var stored int64
	for _, t := range m.Tasks {
		if !t.Target.IsLog() {
			stored += t.Slice.BaseBytes()
		}
	}
	if m.Remote || m.DryRun || stored+m.Rows.Sorter.Bytes() < memory.LeastDirect {
		return memory.ForMerges(m.Memory, cores, len(m.Tasks), m.Remote), nil
	}
	parts := memory.ForDirectMerges(m.Memory, cores, len(m.Tasks), stored > 0 || m.Rows.Sorter.Spilled())
	return parts.Pool, storage.NewBuffers(parts.Buffers, parts.Workers)
}

// Merge has a handle write each task's file, several at once.
func (Local) Merge(ctx context.Context, s *staging.Stage, m *Merge) error {
	pool, direct := m.share(s.Options().Parallel)
	// Besides the workers, some groups on disk may only be waiting for their files to become durable.
	waiting := 0
	if !m.Remote {
		waiting = 4 * pool.Workers
	}
	progress := s.Options().Reporter(staging.Writing)
	computing := make(chan struct{}, pool.Workers)
	var ready, done atomic.Int64
	return parallel.Each(ctx, pool.Workers+waiting, m.Tasks, func(ctx context.Context, i int, t *Task) error {
		computing <- struct{}{}
		computed := sync.OnceFunc(func() {
			<-computing
			if int(ready.Add(1)) == len(m.Tasks) && m.Finishing != nil {
				m.Finishing()
			}
		})
		defer computed()
		if err := ctx.Err(); err != nil {
			return err
		}
		work := &change.Work{
			Format: m.Format, Instant: m.Instant, Task: m.First + i, Now: m.Now, Memory: pool.Each, Scratch: s.Scratch(), Direct: direct,
			Omissions: m.Omissions, DryRun: m.DryRun, ListMisses: t.ListMisses, Starting: m.Marked,
			Computed: func() error {
				computed()
				return m.CheckAlive(ctx)
			},
		}
		defer func() { progress(int(done.Add(1)), len(m.Tasks)) }()
		if t.Reused {
			return m.copyEarlier(ctx, t, work)
		}
		return m.write(ctx, t, work)
	})
}

func (m *Merge) write(ctx context.Context, t *Task, work *change.Work) error {
	rows, err := t.Rows(ctx, memory.ForHandle(work.Memory).Staged)
	if err == nil {
		work.Rows, err = m.Format.Convert(rows, m.Rows.Format)
	}
	if err != nil {
		return err
	}
	if !t.Target.IsLog() {
		work.Summary = t.Summary
		t.Summary = nil // it can be large
	}
	t.Written, err = filegroup.NewHandle(m.Snapshot, t.Slice, t.Target).Write(ctx, work)
	t.Outcome = work.Outcome
	return err
}

func (m *Merge) copyEarlier(ctx context.Context, t *Task, work *change.Work) (err error) {
	if t.Written == nil {
		return nil
	}
	work.Summary = index.KeptSummary()
	t.Written, err = filegroup.Recommit(ctx, m.Snapshot, *t.Written, t.Target, work)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Errorf(fault.ErrConflict, "the attempt before was rolled back: %s", err.Error())
	}
	return err
}
