package filegroup

import (
	"bytes"
	"context"
	"io"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// sortedCopy writes the rows of a file that another tool wrote to a temporary
// one, in the order and form that bucketlake's own files have.
func sortedCopy(ctx context.Context, file *parquet.File, work *change.Work, parts memory.FileSort) (*parquet.File, io.Closer, error) {
	stored := column.Shapes(work.Format.Stored)
	format := &merge.Format{Shapes: append(stored, column.Text, merge.ArrivalShape), SortKey: len(stored), Arrival: len(stored) + 1}
	sorter := spill.NewSorter(format, work.Scratch, parts.Sorter, 1)
	if err := addStoredRows(ctx, sorter, file, work.Format, parts.Read); err != nil {
		return nil, nil, err
	}
	sorter.Seal()
	rows, err := sorter.Cursor(ctx, 0, parts.Cursor)
	if err != nil {
		return nil, nil, err
	}
	return writeTemporary(ctx, work.Scratch, func(to io.Writer) (int64, error) {
		w := &fileWriter{Writer: parquet.NewWriter(to, work.Format.Stored, parquet.Snappy), sorted: true}
		err := writeSorted(w, rows.Blocks(int(parts.RowGroup)), format, file.Name())
		return w.Size(), err
	})
}

func addStoredRows(ctx context.Context, sorter *spill.Sorter, file *parquet.File, format *change.Format, budget int64) error {
	var scatter spill.Scatter
	var sortKeyBuf column.Vector
	for b, err := range Batches(ctx, file, format.Stored, budget) {
		if err != nil {
			return err
		}
		vectors := column.Pointers(b.Vectors())
		var parts []*column.Vector
		for _, c := range format.Key.Columns {
			parts = append(parts, vectors[schema.MetaLeaves+c.Leaf])
		}
		sortKeys, err := format.Key.SortKeys(&sortKeyBuf, parts)
		if err != nil {
			return err
		}
		noArrival := &column.Vector{Shape: merge.ArrivalShape, Len: b.Rows(), Data: make([]byte, b.Rows()*merge.ArrivalShape.Width)}
		if err := sorter.Add(ctx, &scatter, append(vectors, sortKeys, noArrival), make([]int32, b.Rows())); err != nil {
			return err
		}
	}
	return nil
}

// writeSorted makes a row group of each block, and fails at a key that the source file has twice.
func writeSorted(w *fileWriter, blocks merge.Run, format *merge.Format, source string) error {
	var block merge.Block
	var previous []byte
	for {
		ok, err := blocks(&block)
		if err != nil {
			return err
		}
		if !ok {
			return w.finish(nil)
		}
		keys := &block.Vectors[format.SortKey]
		for row := range keys.Len {
			if previous != nil && bytes.Equal(previous, keys.Value(row)) {
				recordKey := block.Vectors[schema.RecordKeyLeaf].ValueOrNil(row)
				return fault.Corrupt("%s holds the key %s twice", source, scalar.Quote(recordKey))
			}
			previous = keys.Value(row)
		}
		previous = bytes.Clone(previous)
		for leaf := range format.SortKey {
			if err := w.WriteVector(&block.Vectors[leaf]); err != nil {
				return err
			}
		}
		w.endRowGroup(keys.Len, previous)
	}
}
