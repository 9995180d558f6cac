package publish

import (
	"context"
	"io"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
)

func hasHudiLogs(slice filegroup.Slice) bool {
	return slices.ContainsFunc(slice.Logs, filegroup.File.Foreign)
}

// isPublished reports whether a group of the view has just the slice's rows. A block that Hudi
// has appended to a log begins to count when its commit completes, with no change to the file.
func (b *build) isPublished(g iceberg.Group, slice filegroup.Slice) bool {
	mayHaveNewBlocks := hasHudiLogs(slice) && b.gap.MayName(g.GroupID)
	return g.Logs == len(slice.Logs) && g.Precedes(slice) && !mayHaveNewBlocks
}

// updateGroup builds on what the view had of a file group, which may be nil, as far as it can.
func (b *build) updateGroup(ctx context.Context, before *iceberg.Group, slice filegroup.Slice) (g iceberg.Group, err error) {
	g = iceberg.GroupOf(slice)
	// A change in a log of Hudi's can win among the logs and lose to the base file, so those are all read again.
	if before != nil && before.Precedes(slice) && !hasHudiLogs(slice) && !slices.ContainsFunc(before.Files, isUnsorted) {
		g.Files, err = b.flatten(ctx, slice, before.Files, before.Logs)
		return g, err
	}
	if g.Files, err = b.baseFile(ctx, before, slice); err != nil || len(slice.Logs) == 0 {
		return g, err
	}
	g.Files, err = b.flatten(ctx, slice, g.Files, 0)
	return g, err
}

func isUnsorted(f iceberg.DataFile) bool { return !f.Sorted }

// baseFile returns the slice's base file with no deletes, or nothing if that has no rows. It is copied
// if engines would misread it, or if it has logs and its rows cannot be found by their keys.
func (b *build) baseFile(ctx context.Context, before *iceberg.Group, slice filegroup.Slice) (files []iceberg.DataFile, _ error) {
	if slice.Base == nil {
		return nil, nil
	}
	serves := func(f iceberg.DataFile) bool { return f.Sorted || len(slice.Logs) == 0 }
	if before != nil && before.Base == slice.Base.Path && len(before.Files) > 0 && before.Files[0].IsBase && serves(before.Files[0]) {
		base := before.Files[0]
		base.Deletes = nil
		return []iceberg.DataFile{base}, nil
	}
	empty := false
	err := b.reader.WithParquet(ctx, *slice.Base, 0, func(file *parquet.File) error {
		if empty = file.TotalRows() == 0; empty || !b.design.canShow(file) {
			return nil
		}
		base, err := b.describe(ctx, slice, slice.Base.Path, file)
		if serves(base) {
			files = append(files, base)
		}
		return err
	})
	if err == nil && !empty && len(files) == 0 {
		files, err = b.copyBase(ctx, slice)
	}
	for i := range files {
		files[i].IsBase = true
	}
	return files, err
}

func (b *build) copyBase(ctx context.Context, slice filegroup.Slice) ([]iceberg.DataFile, error) {
	if err := b.room.Acquire(ctx, b.whole); err != nil {
		return nil, err
	}
	defer b.room.Release(b.whole)
	want := filegroup.Selection{Columns: b.design.columns, Sorted: true, Memory: b.memory.Logs, SpillDir: b.round.table.Options().SpillDir}
	return b.writeRows(ctx, slice, "base.parquet", func(write func(*column.Batch) error) error {
		for rows, err := range b.reader.Select(ctx, filegroup.SliceOf(*slice.Base), want) {
			if err == nil {
				err = write(rows)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// writeRows stores the sorted rows that produce gives as one file, or as none if there are no rows.
func (b *build) writeRows(ctx context.Context, slice filegroup.Slice, suffix string,
	produce func(write func(*column.Batch) error) error,
) ([]iceberg.DataFile, error) {
	written := iceberg.File{Path: b.files.next(iceberg.DataFolder, suffix)}
	var err error
	written.Bytes, err = b.files.stream(ctx, written.Path, func(to io.Writer) (int64, error) {
		w, err := filegroup.NewPlainWriter(to, b.snapshot, b.design.ids, b.memory.RowGroup)
		if err != nil {
			return 0, err
		}
		err = produce(func(rows *column.Batch) error {
			written.Rows += int64(rows.Rows())
			return w.Write(rows)
		})
		if err != nil || written.Rows == 0 {
			return 0, err
		}
		return w.Close()
	})
	if err != nil || written.Rows == 0 {
		return nil, err
	}
	file, closer, err := written.Open(ctx, b.store)
	if err != nil {
		return nil, ownFile(err)
	}
	defer closer.Close()
	described, err := b.describe(ctx, slice, written.Path, file)
	return []iceberg.DataFile{described}, err
}
