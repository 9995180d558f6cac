package filegroup

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// errNoMoreWanted ends a producer of rows when its consumer has stopped.
var errNoMoreWanted = errors.New("no more rows are wanted")

// fileRows reads a file of the table, and ends after an error.
func (r *Reader) fileRows(ctx context.Context, file *parquet.File, columns *schema.Schema, budget int64) iter.Seq2[*column.Batch, error] {
	return r.filteredRows(ctx, file, Selection{Columns: columns, Memory: budget}, nil)
}

// filteredRows is fileRows for a selection. skip, which may be nil, is asked before each row group.
func (r *Reader) filteredRows(ctx context.Context, file *parquet.File, want Selection,
	skip func(group int) bool,
) iter.Seq2[*column.Batch, error] {
	parts := memory.ForScan(want.Memory)
	return func(yield func(*column.Batch, error) bool) {
		for group := range file.RowGroups() {
			if skip != nil && skip(group) {
				continue
			}
			spans, err := r.fetchSpans(ctx, file, group, want, parts)
			if err == nil && len(spans) == 0 {
				continue
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !readSpans(ctx, file, group, spans, want.Columns, parts.Decode, want.batchBytes, yield) {
				return
			}
		}
	}
}

// fetchSpans is wantedSpans that also fetches those rows, where requests are slow and that saves some.
func (r *Reader) fetchSpans(ctx context.Context, file *parquet.File, group int, want Selection, parts memory.Scan) ([]parquet.Span, error) {
	pages := memory.Each(parts.Prefetch, 2) // the filter's are held until the rows' are read
	if r.lookup {
		if err := prefetchFilter(file, group, want, pages); err != nil {
			return nil, err
		}
	}
	spans, err := wantedSpans(ctx, file, group, want, parts.Decode)
	if err != nil || len(spans) == 0 || !r.store.Remote() {
		return spans, err
	}
	switch {
	case file.StoredSize(group) <= parts.Prefetch && worthPrefetching(file, group, want.Columns, spans):
		err = file.Prefetch(group)
	case r.lookup && file.Sparse(group, spans):
		err = file.PrefetchPages(group, want.Columns, spans, pages)
	}
	return spans, err
}

// worthPrefetching reports whether one slow request for a row group beats some for each wanted column.
func worthPrefetching(file *parquet.File, group int, columns *schema.Schema, spans []parquet.Span) bool {
	const requestBytes = 512 << 10 // what could be fetched while a request is waited for
	leaves := len(columns.Leaves())
	manyColumns := 3*leaves >= len(file.Schema().Leaves())-schema.MetaLeaves
	return manyColumns && (!file.Sparse(group, spans) || file.StoredSize(group) <= int64(leaves*len(spans))*requestBytes)
}

func admits(filter RowFilter, file *parquet.File, group int) bool {
	return filter == nil || filter.Admits(func(c schema.Field) parquet.Summary { return file.Summary(group, c) })
}

// wantedSpans returns the parts of a row group that hold all its wanted rows. It reads only the filter's columns.
func wantedSpans(ctx context.Context, file *parquet.File, group int, want Selection, budget int64) (spans []parquet.Span, _ error) {
	// A shorter gap is not worth another batch.
	const leastGap = 1024
	if !admits(want.Filter, file, group) {
		return nil, nil
	}
	if want.Filter == nil || len(want.Filter.Columns()) == len(want.Columns.Columns()) {
		return file.Whole(group), nil
	}
	columns, err := want.Columns.Select(want.Filter.Columns()...)
	if err != nil {
		return nil, err
	}
	rows := func(yield func(*column.Batch, error) bool) {
		readSpans(ctx, file, group, file.Whole(group), columns, budget, 0, yield)
	}
	first := 0
	err = eachBatch(rows, func(b *column.Batch) error {
		for _, ref := range want.Filter.Rows(b) {
			if row, last := first+int(ref.Row), len(spans)-1; last >= 0 && row-spans[last].End < leastGap {
				spans[last].End = row + 1
			} else {
				spans = append(spans, parquet.Span{First: row, End: row + 1})
			}
		}
		first += b.Rows()
		return nil
	})
	return spans, err
}

// Batches reads a whole file, and ends after an error.
func Batches(ctx context.Context, file *parquet.File, columns *schema.Schema, budget int64) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		for group := range file.RowGroups() {
			if !readSpans(ctx, file, group, file.Whole(group), columns, budget, 0, yield) {
				return
			}
		}
	}
}

// readSpans yields some rows of a row group. It reports whether it gave them all, and more are wanted.
// With a batchBytes of 0, batches are as large as the budget allows.
func readSpans(ctx context.Context, file *parquet.File, group int, spans []parquet.Span, columns *schema.Schema,
	budget, batchBytes int64, yield func(*column.Batch, error) bool,
) bool {
	fail := func(err error) bool {
		yield(nil, storedRowError(file, err))
		return false
	}
	r, err := file.NewReader(group, columns, int(budget))
	if err != nil {
		return fail(err)
	}
	defer r.Close()
	r.Only(spans)
	if batchBytes > 0 {
		r.AimAt(int(batchBytes))
	}
	for ctx.Err() == nil {
		b, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			return true
		case err != nil:
			return fail(err)
		case !yield(b, nil):
			return false
		}
	}
	return fail(ctx.Err())
}

// readWholeLeaf reads all the rows of one leaf of a row group.
func readWholeLeaf(dst *column.Vector, file *parquet.File, group int, m column.LeafMapping, budget int64) error {
	r := file.Leaf(group, m, int(budget))
	return storedRowError(file, r.Read(dst, file.Rows(group)))
}

func eachBatch(rows iter.Seq2[*column.Batch, error], visit func(*column.Batch) error) error {
	for b, err := range rows {
		if err != nil {
			return err
		}
		if err := visit(b); err != nil {
			return err
		}
	}
	return nil
}
