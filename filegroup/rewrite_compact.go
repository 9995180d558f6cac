package filegroup

import (
	"context"
	"io"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
)

// Compact merges a slice's logs into the base file that [Slice.Compacted] names. Rows keep
// their commit times. If that file exists by then, the error is [storage.ErrPrecondition].
func Compact(ctx context.Context, s *Snapshot, slice Slice, work change.Work) (*timeline.WriteStat, error) {
	c, err := newCompaction(s, slice, slice.Compacted(work.Instant), &work)
	if err != nil {
		return nil, err
	}
	return c.storeBase(slice.BaseInstant(), func() error { return c.compute(ctx) }, storage.Upload.CommitNew)
}

// CompactedStat returns what [Compact] would have, for a file that an earlier run has stored.
func CompactedStat(ctx context.Context, s *Snapshot, slice Slice, stored File) (stat *timeline.WriteStat, err error) {
	err = NewReader(s).WithParquet(ctx, stored, 0, func(file *parquet.File) error {
		stat = stored.stat(timeline.WriteStat{}, slice.BaseInstant(), file.TotalRows(), stored.Bytes)
		return nil
	})
	return stat, err
}

// compactTemporarily compacts a slice into a file in the work's scratch folder, which lasts until it is closed.
func compactTemporarily(ctx context.Context, s *Snapshot, slice Slice, work change.Work) (*parquet.File, io.Closer, error) {
	work = change.Work{Format: work.Format, Instant: work.Instant, Task: work.Task, Now: work.Now, Memory: work.Memory, Scratch: work.Scratch}
	c, err := newCompaction(s, slice, slice.At(work.Instant), &work)
	if err != nil {
		return nil, nil, err
	}
	c.out.temporary = true
	return writeTemporary(ctx, work.Scratch, func(to io.Writer) (int64, error) {
		c.out.create = func(context.Context) (io.Writer, error) { return to, nil }
		if err := c.compute(ctx); err != nil {
			return 0, err
		}
		return c.out.w.Size(), nil
	})
}

// compaction replays a slice's logs as the changes of a handle, whose own slice is the base file alone.
type compaction struct {
	*handle
	withLogs Slice
	memory   memory.Compaction
}

// newCompaction gives the work a format for replayed rows, and later those rows.
func newCompaction(s *Snapshot, slice Slice, target File, work *change.Work) (_ *compaction, err error) {
	if work.Format, err = change.NewFormat(work.Format.Schema, s.table.Layout()); err != nil {
		return nil, err
	}
	work.Format.KeepStamps()
	baseAlone := slice
	baseAlone.Logs = nil
	c := &compaction{handle: newHandle(s, baseAlone, target), withLogs: slice, memory: memory.ForCompaction(work.Memory)}
	c.begin(work, c.memory.Merge.Handle)
	c.changed = true // there must be a file, even if the logs have no effect
	return c, nil
}

func (c *compaction) compute(ctx context.Context) error {
	logs, err := c.newLogReader()
	if err != nil {
		return err
	}
	defer logs.close()
	if err := logs.addFiles(ctx, c.withLogs, c.reader.logsOf(c.withLogs)); err != nil {
		return err
	}
	if err := c.replay(ctx, logs); err != nil {
		return err
	}
	if c.slice.Base == nil {
		return (&CreateHandle{handle: c.handle}).compute(ctx)
	}
	return (&MergeHandle{handle: c.handle}).compute(ctx, c.memory.Merge)
}

func (c *compaction) newLogReader() (*logReader, error) {
	format := c.work.Format
	stamps := format.Stored.Fields()[:schema.CommitSeqnoLeaf+1]
	return c.reader.newLogReader(append(format.Schema.Fields(), stamps...), c.memory.Logs, c.work.Scratch)
}

// replay makes the net changes of the reader's files the rows of the work.
func (c *compaction) replay(ctx context.Context, logs *logReader) error {
	changes, err := logs.merged(ctx)
	if err != nil {
		return err
	}
	format := c.work.Format
	c.work.Rows, err = merge.Runs(&format.Format, []merge.Run{logs.netChanges(changes, format)})
	return err
}

// netChanges returns a run with one change for each key, in a format that keeps
// stamps. The reader's columns must be the format's and then the stamps.
func (r *logReader) netChanges(changes *merge.Cursor, to *change.Format) merge.Run {
	from := r.vectorsFor(to)
	var refs []column.Ref
	var sources []*column.Vector
	return func(dst *merge.Block) (bool, error) {
		defer changes.Release()
		refs = refs[:0]
		for size := 0; changes.Valid() && (len(refs) == 0 || size < int(r.memory.Block) && changes.Held() < int(r.memory.Held)); {
			net, err := r.nextNetChange(changes)
			if err != nil {
				return false, err
			}
			refs = append(refs, net.row)
			size += changes.RowBytes(net.row)
		}
		dst.Reset(&to.Format)
		for i := range dst.Vectors {
			sources = changes.AppendSources(sources[:0], from[i])
			if err := dst.Vectors[i].Gather(sources, refs); err != nil {
				return false, err
			}
		}
		return len(refs) > 0, nil
	}
}

// vectorsFor returns, for each vector of a format that keeps stamps, the reader's vector that has its values.
func (r *logReader) vectorsFor(to *change.Format) []int {
	from := make([]int, len(to.Shapes))
	leaves := len(to.Schema.Leaves())
	for leaf := range leaves {
		from[leaf] = leaf
	}
	from[to.Stamps], from[to.Stamps+1] = leaves, leaves+1
	from[to.Op] = r.op
	from[to.Arrival] = r.Arrival
	from[to.DeletedAt] = r.deletedAt
	if !to.Key.Plain() {
		from[to.SortKey] = r.SortKey
	}
	return from
}
