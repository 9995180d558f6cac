package filegroup

import (
	"context"
	"io"
	"iter"
	"slices"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/key"
	"github.com/bucketlake/bucketlake/internal/merge"
	"github.com/bucketlake/bucketlake/internal/parquet"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// diffRows reads slices as runs that can be merged: the leaves of columns, then
// the sort key and the end that the row is from.
type diffRows struct {
	snapshot *Snapshot
	// columns starts with those that are given out.
	columns *schema.Schema
	format  merge.Format
	key     *key.Codec
	// seqno is the leaf of the sequence number, and compared those of the table's own columns.
	seqno    int
	compared []int
}

func newDiffRows(s *Snapshot, wanted []schema.Field) (*diffRows, error) {
	stored, err := s.schema.WithMeta()
	if err != nil {
		return nil, err
	}
	layout, meta := s.table.Layout(), stored.Fields()
	needed := []schema.Field{meta[schema.CommitSeqnoLeaf]}
	if _, err := key.NewCodec(stored, layout.Key, nil); err != nil || len(layout.Key) == 0 {
		// Another tool's table may have a key that only its text can stand for.
		needed, layout.Key = append(needed, meta[schema.RecordKeyLeaf]), []string{meta[schema.RecordKeyLeaf].Name}
	}
	for _, f := range needed {
		if !slices.ContainsFunc(wanted, func(w schema.Field) bool { return w.Name == f.Name }) {
			wanted = append(wanted, f)
		}
	}
	r := &diffRows{snapshot: s}
	if r.columns, err = schema.New(wanted...); err != nil {
		return nil, err
	}
	if r.key, err = key.NewCodec(r.columns, layout.Key, layout.BucketBy); err != nil {
		return nil, err
	}
	shapes := column.Shapes(r.columns)
	r.format = merge.Format{Shapes: append(shapes, column.Text, merge.ArrivalShape), SortKey: len(shapes), Arrival: len(shapes) + 1}
	r.seqno = r.columns.Column(needed[0].Name).Leaf
	for _, c := range r.columns.Columns() {
		for leaf := c.Leaf; leaf < c.EndLeaf && !schema.IsMeta(c.Name); leaf++ {
			r.compared = append(r.compared, leaf)
		}
	}
	return r, nil
}

func (r *diffRows) keyText(rows *merge.Cursor, row column.Ref) string {
	var text []byte
	for i, c := range r.key.Columns {
		if i > 0 {
			text = append(text, ',')
		}
		if value := rows.Value(row, c.Leaf); value != nil {
			text = scalar.Format(text, c.Type, value)
		}
	}
	return scalar.Quote(text)
}

// sliceRun is one slice that is being read.
type sliceRun struct {
	*diffRows
	// sorted is false for a file that another tool wrote.
	sorted bool
	end    uint64

	file   *parquet.File
	closer io.Closer
	pull   func() (*column.Batch, error, bool)
	stop   func()
	keyBuf column.Vector
}

func (r *diffRows) open(ctx context.Context, slice Slice, end int) (*sliceRun, error) {
	store := r.snapshot.store
	file, closer, err := openParquet(ctx, store, slice.Path, slice.Size)
	if err != nil {
		return nil, err
	}
	run := &sliceRun{diffRows: r, end: uint64(end), file: file, closer: closer}
	run.pull, run.stop = iter.Pull2(func(yield func(*column.Batch, error) bool) {
		for group := range file.RowGroups() {
			if store.Remote() && file.StoredSize(group) <= readMemory/2 {
				if err := file.Prefetch(group); err != nil {
					yield(nil, err)
					return
				}
			}
			if !readRowGroup(ctx, file, group, r.columns, readMemory/4, yield) {
				return
			}
		}
	})
	note, err := readNote(file)
	if err != nil {
		run.close()
		return nil, err
	}
	run.sorted = note != nil
	return run, nil
}

func (r *sliceRun) close() {
	r.stop()
	_ = r.closer.Close()
}

// next copies a batch, as a merge holds on to rows for longer than a reader does.
func (r *sliceRun) next(dst *merge.Block) (bool, error) {
	b, err, ok := r.pull()
	if !ok || err != nil {
		return false, err
	}
	parts := make([]*column.Vector, len(r.key.Columns))
	for i, c := range r.key.Columns {
		parts[i] = b.Leaf(c)
	}
	sortKeys, err := r.key.SortKeys(&r.keyBuf, parts)
	if err != nil {
		return false, storedRowError(r.file, err)
	}
	dst.Reset(&r.format)
	for i := range b.Vectors() {
		copyVector(&dst.Vectors[i], &b.Vectors()[i])
	}
	copyVector(&dst.Vectors[r.format.SortKey], sortKeys)
	ends := &dst.Vectors[r.format.Arrival]
	for ; ends.Len < b.Rows(); ends.Len++ {
		ends.Data = scalar.AppendInt64(ends.Data, int64(r.end))
	}
	return true, nil
}

func copyVector(dst, src *column.Vector) {
	*dst = column.Vector{
		Shape: src.Shape, Len: src.Len, Data: append(dst.Data[:0], src.Data...), Offsets: append(dst.Offsets[:0], src.Offsets...),
		Def: append(dst.Def[:0], src.Def...), Rep: append(dst.Rep[:0], src.Rep...), Starts: append(dst.Starts[:0], src.Starts...),
	}
}
