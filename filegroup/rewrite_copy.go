package filegroup

import (
	"context"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
)

// Recommit copies a base file that a write stored before it lost a conflict to the write's new instant.
// It is for a group that nobody else has changed. Only the meta columns are encoded again.
func Recommit(ctx context.Context, s *Snapshot, written timeline.WriteStat, target File, work *change.Work) (*timeline.WriteStat, error) {
	old, err := NamedFile(written.Path, written.Size)
	if err != nil {
		return nil, err
	}
	c := newSliceCopy(s, SliceOf(old), target, work, func(commitTime []byte) bool { return string(commitTime) == old.Instant })
	c.stat = written
	return c.storeBase(written.Previous, func() error { return c.compute(ctx) }, storage.Upload.Commit)
}

// CopySlice writes the rows of an old slice, which may be empty, as the next
// base file of a group. All of them count as written now.
func CopySlice(ctx context.Context, s *Snapshot, old, group Slice, work *change.Work) (*timeline.WriteStat, error) {
	c := newSliceCopy(s, old, group.At(work.Instant), work, func([]byte) bool { return true })
	return c.storeBase(group.BaseInstant(), func() error { return c.compute(ctx) }, storage.Upload.Commit)
}

// sliceCopy writes a slice as a new base file, in which some rows get the work's commit time.
type sliceCopy struct {
	*handle
	memory memory.Merge
	// renews tells those rows by their old commit time.
	renews func(commitTime []byte) bool
}

func newSliceCopy(s *Snapshot, old Slice, target File, work *change.Work, renews func(commitTime []byte) bool) *sliceCopy {
	c := &sliceCopy{handle: newHandle(s, old, target), memory: memory.ForMerge(work.Memory), renews: renews}
	c.begin(work, c.memory.Handle)
	c.changed = true
	return c
}

func (c *sliceCopy) compute(ctx context.Context) error {
	buffers, release := c.takeBuffers()
	defer release()
	if c.slice.Empty() {
		return c.buildBase(ctx, nil, func(context.Context) error { return nil })
	}
	base, err := openBaseFile(ctx, c.reader, c.slice, c.work, c.memory, buffers)
	if err != nil {
		return err
	}
	defer base.Close()
	return c.buildBase(ctx, base, c.copyRowGroups)
}

func (c *sliceCopy) copyRowGroups(ctx context.Context) error {
	if c.work.DryRun {
		return nil
	}
	out := &c.out
	for group := range out.base.RowGroups() {
		if err := out.start(ctx); err != nil {
			return err
		}
		if err := out.base.prefetch(group); err != nil {
			return err
		}
		if err := c.writeStamps(group); err != nil {
			return err
		}
		if err := out.copyLeaves(group, schema.CommitSeqnoLeaf+1); err != nil {
			return err
		}
		out.copied++
	}
	return nil
}

// writeStamps writes a row group's commit times and sequence numbers, which are its first two leaves.
func (c *sliceCopy) writeStamps(group int) error {
	out := &c.out
	var old [2]column.Vector
	for leaf := range old {
		if err := out.base.readWhole(&old[leaf], group, leaf); err != nil {
			return err
		}
	}
	rows := out.base.Rows(group)
	out.made.Reset(column.Text)
	out.makeSeqnos(rows)
	instant := []byte(c.work.Instant)
	for leaf := range old {
		out.gathered.Reset(column.Text)
		for row := range rows {
			switch {
			case !c.renews(old[schema.CommitTimeLeaf].ValueOrNil(row)):
				out.gathered.AppendOrNull(old[leaf].ValueOrNil(row))
			case leaf == schema.CommitTimeLeaf:
				out.gathered.Append(instant, 0)
			default:
				out.gathered.Append(out.made.Value(row), 0)
			}
		}
		if err := out.w.WriteVector(&out.gathered); err != nil {
			return err
		}
	}
	return nil
}
