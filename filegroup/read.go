package filegroup

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/parquet"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/record"
)

// readMemory is what a reader of one file may hold.
const readMemory = 128 << 20

// Read returns a slice's rows with the given columns, which may include Hudi's
// meta columns. A batch is valid only until the next one is asked for.
func (s *Snapshot) Read(ctx context.Context, slice Slice, columns *record.Schema) iter.Seq2[*record.Batch, error] {
	return func(yield func(*record.Batch, error) bool) {
		file, closer, err := openParquet(ctx, s.store, slice.Path, slice.Size)
		if err != nil {
			yield(nil, err)
			return
		}
		defer closer.Close()
		// Where requests are slow, one for a row group beats one for each of many columns.
		wanted := (*schema.Schema)(columns)
		whole := s.store.Remote() && 3*len(wanted.Leaves()) >= len(file.Schema().Leaves())-schema.MetaLeaves
		for group := range file.RowGroups() {
			if whole && file.StoredSize(group) <= readMemory/2 {
				if err := file.Prefetch(group); err != nil {
					yield(nil, err)
					return
				}
			}
			if !readRowGroup(ctx, file, group, wanted, readMemory/2, func(b *column.Batch, err error) bool { return yield((*record.Batch)(b), err) }) {
				return
			}
		}
	}
}

func openParquet(ctx context.Context, store storage.Store, name string, size int64) (*parquet.File, io.Closer, error) {
	src, err := store.Open(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	file, err := openSealed(src, size, store.URL()+"/"+name)
	if err != nil {
		return nil, nil, errors.Join(err, src.Close())
	}
	return file, src, nil
}

// openSealed opens a file of a table. If one of ours could lose its seal unseen,
// it would pass for another tool's, and lose its tombstones too.
func openSealed(src io.ReaderAt, size int64, name string) (*parquet.File, error) {
	file, err := parquet.Open(src, size, name)
	if err != nil {
		return nil, err
	}
	return file, file.CheckSeal()
}

// batches reads a whole file, and ends after an error.
func batches(ctx context.Context, file *parquet.File, columns *schema.Schema, memory int64) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		for group := range file.RowGroups() {
			if !readRowGroup(ctx, file, group, columns, memory, yield) {
				return
			}
		}
	}
}

// readRowGroup reports whether it gave all the rows, and more are wanted.
func readRowGroup(ctx context.Context, file *parquet.File, group int, columns *schema.Schema, memory int64, yield func(*column.Batch, error) bool) bool {
	r, err := file.NewReader(group, columns, int(memory))
	if err == nil {
		defer r.Close()
	}
	for err == nil {
		var b *column.Batch
		if err = ctx.Err(); err == nil {
			b, err = r.Next()
		}
		if err == nil && !yield(b, nil) {
			return false
		}
	}
	if !errors.Is(err, io.EOF) {
		yield(nil, storedRowError(file, err))
		return false
	}
	return true
}

// storedRowError keeps a stored value that does not fit the table's schema from
// being blamed on the caller's input.
func storedRowError(file *parquet.File, err error) error {
	if errors.Is(err, fault.ErrBadInput) {
		return fault.Corrupt("%s does not match the table's schema: %s", file.Name(), err.Error())
	}
	return err
}
