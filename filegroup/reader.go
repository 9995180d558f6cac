package filegroup

import (
	"context"
	"iter"

	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// Reader reads the slices and files of a snapshot. It is safe for concurrent use.
type Reader struct {
	snapshot *Snapshot
	table    *hoodie.Table
	store    storage.Store
	// everyLog is set if logs are read even where a rollup repeats them.
	everyLog bool
	// lookup is set if few rows are wanted of a store whose requests are slow.
	lookup bool
}

// NewReader returns a reader of a snapshot's files. It opens none of them.
func NewReader(snapshot *Snapshot) *Reader {
	return &Reader{snapshot: snapshot, table: snapshot.table, store: snapshot.table.Store()}
}

// Selection is what is wanted of a slice.
type Selection struct {
	// Columns must include those of the Filter.
	Columns *schema.Schema
	// Filter, if set, lets rows be left out. Some rows that it does not take may still be returned.
	Filter RowFilter
	// Sorted asks for the order of bucketlake's files, whoever wrote the slice. The
	// table's layout must then be known.
	Sorted bool
	Memory int64
	// SpillDir takes what must be sorted and does not fit in Memory; os.TempDir by default.
	SpillDir string

	// batchBytes, if set, asks for smaller batches than Memory allows.
	batchBytes int64
}

// RowFilter tells which rows a query wants.
type RowFilter interface {
	// Columns names those that it looks at.
	Columns() []string
	// Admits reports whether a row group, whose columns are described, can hold a wanted row.
	Admits(describe func(schema.Field) parquet.Summary) bool
	// Rows returns the wanted rows of a batch, in order.
	Rows(*column.Batch) []column.Ref
	// Within returns a filter that looks only at some columns and takes at least the same rows, or nil.
	Within(columns []string) RowFilter
}

// Select returns the wanted columns of a slice, which may include Hudi's meta columns.
// A batch is valid only until the next one is asked for.
func (r *Reader) Select(ctx context.Context, slice Slice, want Selection) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		var err error
		switch {
		case len(slice.Logs) > 0 || want.Sorted:
			err = r.selectMerged(ctx, slice, want, yield)
		case slice.Base != nil:
			err = r.WithParquet(ctx, *slice.Base, want.Memory, func(file *parquet.File) error {
				r.filteredRows(ctx, file, want, nil)(yield)
				return nil
			})
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// selectMerged yields the rows of a slice in key order, with its logs applied. It returns only an error of getting ready.
func (r *Reader) selectMerged(ctx context.Context, slice Slice, want Selection, yield func(*column.Batch, error) bool) error {
	scratch := spill.NewDir(want.SpillDir)
	defer func() { _ = scratch.Remove() }()
	o, err := r.newOverlay(want.Columns, want.Memory, scratch)
	if err != nil {
		return err
	}
	o.filter = r.baseFilter(slice, want.Filter)
	o.rows(ctx, slice)(yield)
	return nil
}

// baseFilter returns the filter for a slice's base file. Under logs it goes by the key alone,
// as a stored row that is not wanted may still win against an older, logged one that is.
func (r *Reader) baseFilter(slice Slice, filter RowFilter) RowFilter {
	if filter == nil || len(slice.Logs) == 0 {
		return filter
	}
	return filter.Within(r.table.Layout().Key)
}

// Admitted returns how many row groups of a slice's base file a filter leaves in by
// the footer alone, and how many the file has.
func (r *Reader) Admitted(ctx context.Context, slice Slice, filter RowFilter) (admitted, all int, err error) {
	if slice.Base == nil {
		return 0, 0, nil
	}
	filter = r.baseFilter(slice, filter)
	err = r.WithParquet(ctx, *slice.Base, 0, func(file *parquet.File) error {
		all = file.RowGroups()
		for group := range all {
			if admits(filter, file, group) {
				admitted++
			}
		}
		return nil
	})
	return admitted, all, err
}

// CountRows returns how many rows a slice has. Without logs it reads only a footer.
func (r *Reader) CountRows(ctx context.Context, slice Slice, memory int64, spillDir string) (rows int64, _ error) {
	if slice.Base != nil && len(slice.Logs) == 0 {
		err := r.WithParquet(ctx, *slice.Base, 0, func(file *parquet.File) error {
			for group := range file.RowGroups() {
				rows += int64(file.Rows(group))
			}
			return nil
		})
		return rows, err
	}
	keys, err := r.snapshot.schema.Select(r.table.Layout().Key...)
	if err != nil {
		return 0, err
	}
	err = eachBatch(r.Select(ctx, slice, Selection{Columns: keys, Memory: memory, SpillDir: spillDir}), func(b *column.Batch) error {
		rows += int64(b.Rows())
		return nil
	})
	return rows, err
}
