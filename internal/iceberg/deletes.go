package iceberg

import (
	"context"
	"encoding/binary"
	"io"
	"iter"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/bitset"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// The ids that Iceberg reserves for the columns of a position delete file.
const (
	deletedPathID     = 2147483546
	deletedPositionID = 2147483545
)

var (
	deleteColumns, _  = schema.ParseSQL("file_path STRING, pos BIGINT")
	positionColumn, _ = deleteColumns.Select("pos")
)

// positionsPerGroup bounds what is held of a delete file, which is written and read a row group at a time.
const positionsPerGroup = 1 << 17

// WriteDeletes writes a position delete file for the data file at url, and returns its size.
func WriteDeletes(to io.Writer, url string, positions bitset.Set) (int64, error) {
	w := parquet.NewWriter(to, deleteColumns, parquet.Snappy)
	w.Require()
	w.SetFieldIDs(map[*schema.Node]int32{deleteColumns.Columns()[0]: deletedPathID, deleteColumns.Columns()[1]: deletedPositionID})
	w.SortedBy([]int{0, 1})
	w.SetBounds(1, parquet.Ascending)
	held := column.Vector{Shape: column.Shape{Width: 8}}
	left := positions.Count()
	for position := range positions.All() {
		held.Data = binary.LittleEndian.AppendUint64(held.Data, uint64(position))
		held.Len++
		left--
		if held.Len < positionsPerGroup && left > 0 {
			continue
		}
		if err := w.WriteConstant(url, held.Len); err != nil {
			return 0, err
		}
		if err := w.WriteVector(&held); err != nil {
			return 0, err
		}
		w.EndRowGroup(held.Len)
		held.Reset(held.Shape)
	}
	err := w.Close()
	return w.Size(), err
}

// Positions reads one of the delete files of a data file.
func (f DataFile) Positions(ctx context.Context, store storage.Store, deletes File) (bitset.Set, error) {
	return f.positions(ctx, store, deletes, positionColumn)
}

func (f DataFile) positions(ctx context.Context, store storage.Store, deletes File, columns *schema.Schema) (positions bitset.Set, _ error) {
	file, closer, err := deletes.Open(ctx, store)
	if err != nil {
		return nil, err
	}
	defer closer.Close()
	pos := columns.Column("pos")
	for b, err := range filegroup.Batches(ctx, file, columns, 32*positionsPerGroup) {
		if err != nil {
			return nil, err
		}
		for row := range b.Rows() {
			position := scalar.Int(b.Leaf(pos).Value(row))
			if position < 0 || position >= f.Rows {
				return nil, fault.Damaged(file.Name(), "it deletes row %d of a file that has %d", position, f.Rows)
			}
			positions.Add(int(position))
		}
	}
	return positions, nil
}

// Open reads the file's footer, and checks it against what the view says of the file.
func (f File) Open(ctx context.Context, store storage.Store) (*parquet.File, io.Closer, error) {
	file, closer, err := filegroup.OpenParquet(ctx, store, f.Path, f.Bytes)
	if err == nil && file.TotalRows() != f.Rows {
		_ = closer.Close()
		return nil, nil, fault.Damaged(file.Name(), "it has %d rows, and the Iceberg view says %d", file.TotalRows(), f.Rows)
	}
	return file, closer, err
}

// LiveRows reads the rows of a file that its delete files leave. It reads those whole, and so finds any damage in them.
func (f DataFile) LiveRows(ctx context.Context, store storage.Store, columns *schema.Schema, budget int64) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		var deleted bitset.Set
		for _, deletes := range f.Deletes {
			positions, err := f.positions(ctx, store, deletes, deleteColumns)
			if err != nil {
				yield(nil, err)
				return
			}
			deleted.AddAll(positions)
		}
		file, closer, err := f.Open(ctx, store)
		if err != nil {
			yield(nil, err)
			return
		}
		defer closer.Close()
		Without(filegroup.Batches(ctx, file, columns, budget), deleted.Has)(yield)
	}
}

// Without leaves out of a file's rows those at the deleted positions.
func Without(rows iter.Seq2[*column.Batch, error], deleted func(position int) bool) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		var live []column.Ref
		first := 0
		for b, err := range rows {
			if err == nil {
				live = live[:0]
				for row := range b.Rows() {
					if !deleted(first + row) {
						live = append(live, column.Ref{Row: uint32(row)})
					}
				}
				first += b.Rows()
				if len(live) == 0 {
					continue
				} else if len(live) < b.Rows() {
					b, err = b.Pick(b.Schema(), live)
				}
			}
			if !yield(b, err) {
				return
			}
		}
	}
}
