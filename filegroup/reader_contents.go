package filegroup

import (
	"context"
	"io"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// Contents reads all of a slice. One without logs is read as it is stored: its rows
// may be in any order and may repeat keys. It is for checking a table and for
// rewriting it. What it passes on is valid only during the call.
type Contents struct {
	reader *Reader
	slice  Slice
	// stored is the one file that is read, if it is one of the table's.
	stored File
	// file is nil for a slice with logs, and for a log that Hudi wrote.
	file   *parquet.File
	memory int64
	// old is set if the file is from before a change of types.
	old *oldTypes
}

// WithFile is [Reader.WithContents] for one file, whether or not it is current. A log's deletes count
// as its tombstones. A log of Hudi's is read with all its blocks, even those that were undone. A file from
// before a change of types is read with the snapshot's types, and a value that does not fit them is null.
func (r *Reader) WithFile(ctx context.Context, f File, memory int64, use func(Contents) error) error {
	old, err := r.oldTypesOf(f)
	if err != nil {
		return err
	}
	return r.withStored(ctx, f, memory, func(c Contents) error {
		c.old = old
		return use(c)
	})
}

func (r *Reader) withStored(ctx context.Context, f File, memory int64, use func(Contents) error) error {
	if f.Foreign() {
		return use(Contents{reader: r, stored: f, memory: memory})
	}
	return r.WithParquet(ctx, f, memory, func(file *parquet.File) error {
		return use(Contents{reader: r, stored: f, file: file, memory: memory})
	})
}

// Compacted returns the base file that a compaction would make of a slice. It is kept in the
// work's scratch folder until it is closed. The same work gives the same file again.
func (r *Reader) Compacted(ctx context.Context, slice Slice, work change.Work) (Contents, io.Closer, error) {
	file, closer, err := compactTemporarily(ctx, r.snapshot, slice, work)
	return Contents{reader: r, file: file, memory: work.Memory}, closer, err
}

// WithContents calls use with a slice, which it reads in about memory bytes.
func (r *Reader) WithContents(ctx context.Context, slice Slice, memory int64, use func(Contents) error) error {
	if slice.Base != nil && len(slice.Logs) == 0 {
		return r.withStored(ctx, *slice.Base, memory, use)
	}
	return use(Contents{reader: r, slice: slice, memory: memory})
}

// Rows passes the rows with the given columns.
func (c Contents) Rows(ctx context.Context, columns *schema.Schema, visit func(*column.Batch) error) error {
	switch {
	case c.old != nil:
		return c.old.rows(ctx, c.asStored(), columns, visit)
	case c.file != nil:
		return eachBatch(c.reader.fileRows(ctx, c.file, columns, c.memory), visit)
	case c.stored.Foreign():
		return c.hudiRows(ctx, columns, visit)
	default:
		return eachBatch(c.reader.Select(ctx, c.slice, Selection{Columns: columns, Memory: c.memory}), visit)
	}
}

// ReadOthers decodes a file's columns that known lacks, only to find any damage in them.
func (c Contents) ReadOthers(ctx context.Context, known *schema.Schema) error {
	if c.file == nil {
		return nil
	}
	names := slices.DeleteFunc(c.file.Schema().Names(), func(name string) bool { return known.Column(name) != nil })
	if len(names) == 0 {
		return nil
	}
	others, err := c.file.Schema().Select(names...)
	if err != nil {
		return err
	}
	return c.Rows(ctx, others, func(*column.Batch) error { return nil })
}

// Tombstones passes the remembered deletes, expired or not: the key's columns, the
// ordering values, and the times of the deletes in microseconds. The ordering values are
// nil for a log of Hudi's, and in a table with no ordering column, where only logs have any.
func (c Contents) Tombstones(ctx context.Context, format *change.Format, visit tombstoneVisitor) error {
	switch {
	case c.old != nil:
		return c.old.tombstones(ctx, c.asStored(), visit)
	case c.file != nil:
		return eachTombstones(ctx, c.file, format.Key, format.Ordering, memory.ForScan(c.memory).Decode, visit)
	case c.stored.Foreign():
		return c.hudiDeletes(ctx, visit)
	case format.Ordering == nil || c.reader.table.Layout().Index == "":
		return nil
	}
	scratch := spill.NewDir("")
	defer func() { _ = scratch.Remove() }()
	logs, err := c.reader.newLogReader(nil, memory.ForLogs(c.memory), scratch)
	if err != nil {
		return err
	}
	defer logs.close()
	changes, err := logs.changes(ctx, c.slice, c.slice.Files())
	for err == nil && changes.Valid() {
		err = logs.nextTombstones(changes, visit)
	}
	return err
}

// Keys passes the record keys of the rows, which are live, and then of the tombstones.
func (c Contents) Keys(ctx context.Context, format *change.Format, visit func(recordKeys *column.Vector, live bool)) error {
	recordKey, err := recordKeyColumn(format)
	if err != nil {
		return err
	}
	if err := c.Rows(ctx, recordKey, func(b *column.Batch) error {
		visit(&b.Vectors()[0], true)
		return nil
	}); err != nil {
		return err
	}
	var texts column.Vector
	return c.Tombstones(ctx, format, func(parts []*column.Vector, _, _ *column.Vector) error {
		visit(format.Key.Texts(&texts, parts), false)
		return nil
	})
}

// Indexed returns a Parquet file as an index sees it, and nil for anything else.
func (c Contents) Indexed(format *change.Format) change.StoredKeys {
	if c.file == nil {
		return nil
	}
	return keyFile{c.file, format, c.memory}
}

// nextTombstones passes some of our deletes that no later change has undone.
func (r *logReader) nextTombstones(changes *merge.Cursor, visit tombstoneVisitor) error {
	defer changes.Release()
	var refs []column.Ref
	for changes.Valid() && changes.Held() < tombstoneBatchBytes && len(refs) < 1<<14 {
		net, err := r.nextNetChange(changes)
		if err != nil {
			return err
		}
		if net.op == change.LoggedDelete && changes.Value(net.row, r.ordering.Leaf) != nil {
			refs = append(refs, net.row)
		}
	}
	if len(refs) == 0 {
		return nil
	}
	var vectors []*column.Vector
	for _, vector := range append([]int{r.ordering.Leaf, r.deletedAt}, leavesOf(r.key.Columns)...) {
		v := &column.Vector{Shape: r.Shapes[vector]}
		if err := v.Gather(changes.AppendSources(nil, vector), refs); err != nil {
			return err
		}
		vectors = append(vectors, v)
	}
	return visit(vectors[2:], vectors[0], vectors[1])
}

func leavesOf(columns []*schema.Node) (leaves []int) {
	for _, c := range columns {
		leaves = append(leaves, c.Leaf)
	}
	return leaves
}
