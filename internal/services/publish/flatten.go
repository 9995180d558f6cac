package publish

import (
	"cmp"
	"context"
	"io"
	"iter"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/bitset"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// In the view a slice is a stack of sorted files: its base file, and over that the rows that its logs have put in the table.
// New logs add one file, and a position delete file for each lower one in which they replace or delete rows.
//
// The new file also takes in the top files, as long as each is at most mergeRatio times the size of all that is
// above it. So sizes grow down the stack, and a row is copied about once for each doubling of the logs. A
// file's position deletes are stacked in the same way. A reader of a bucket opens at most
// (1 + mostChangeFiles) * (1 + mostDeleteFiles) files.
const (
	mergeRatio      = 2
	mostChangeFiles = 5
	mostDeleteFiles = 2
)

// toMerge returns how many of a stack's top files a new one takes in, so that it has at most so many.
func toMerge(stack []int64, added int64, most int) (n int) {
	for _, size := range slices.Backward(stack) {
		if size > mergeRatio*added && len(stack)-n < most {
			break
		}
		added += size
		n++
	}
	return n
}

// flatten returns a stack, which has the slice's first few logs, with the others applied.
func (b *build) flatten(ctx context.Context, slice filegroup.Slice, stack []iceberg.DataFile, applied int) ([]iceberg.DataFile, error) {
	var sizes []int64
	finders := make([]*finder, len(stack))
	for i, f := range stack {
		if !f.IsBase {
			sizes = append(sizes, f.Bytes)
		}
		finders[i] = b.newFinder(iceberg.IDOf(slice), f)
		defer finders[i].close()
	}
	stay := len(stack) - toMerge(sizes, filegroup.TotalBytes(slice.Unapplied(applied)), mostChangeFiles)
	top, err := b.writeWinners(ctx, slice, applied, finders[:stay], finders[stay:])
	if err != nil {
		return nil, err
	}
	lower, err := parallel.Collect(ctx, parallel.Requests, finders[:stay], b.writeDeletes)
	return append(lower, top...), err
}

// writeWinners writes the top of the stack from the new logs and the merged files. The finders of the lower files note the rows that go.
func (b *build) writeWinners(ctx context.Context, slice filegroup.Slice, applied int, lower, merged []*finder) ([]iceberg.DataFile, error) {
	// Small changes mostly wait for the storage, so more of them run at once than there are workers.
	stored, keys := filegroup.TotalBytes(slice.Unapplied(applied)), int64(0)
	for _, f := range merged {
		stored += f.Bytes
	}
	for _, f := range lower {
		keys += f.Rows
	}
	need := min(memory.ToFlatten(stored, keys), b.whole)
	if err := b.room.Acquire(ctx, need); err != nil {
		return nil, err
	}
	defer b.room.Release(need)
	want := filegroup.Winners{
		Applied: applied, Memory: b.memory.Logs, SpillDir: b.round.table.Options().SpillDir,
		Wins: func(key, ordering []byte) (bool, error) {
			// Only the highest row of a key can be live.
			for _, f := range slices.Backward(lower) {
				if found, err := f.seek(ctx, key); err != nil {
					return false, err
				} else if found {
					return f.replace(ctx, ordering)
				}
			}
			return true, nil
		},
	}
	for _, f := range merged {
		want.Earlier = append(want.Earlier, f.liveRows(ctx, memory.Each(b.memory.Earlier, len(merged))))
	}
	defer func() {
		for _, f := range lower {
			f.close()
		}
	}()
	return b.writeRows(ctx, slice, "changes.parquet", func(write func(*column.Batch) error) error {
		return b.reader.EachWinner(ctx, slice, want, write)
	})
}

// liveRows returns the rows of the finder's file that are not deleted.
func (f *finder) liveRows(ctx context.Context, budget int64) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		err := cmp.Or(f.open(ctx), f.readDeletes(ctx))
		if err != nil {
			yield(nil, err)
			return
		}
		for rows, err := range iceberg.Without(filegroup.Batches(ctx, f.file, f.design.columns, budget), f.isDeleted) {
			if !yield(rows, f.explain(err)) {
				return
			}
		}
	}
}

// writeDeletes returns the finder's file with deletes for the rows that it has noted, or nothing if no row is left.
func (b *build) writeDeletes(ctx context.Context, f *finder) ([]iceberg.DataFile, error) {
	data, count := f.DataFile, int64(f.replaced.Count())
	if count == 0 {
		return []iceberg.DataFile{data}, nil
	} else if count == data.Live() {
		return nil, nil
	}
	// So few positions take less room than a file's footer and its lines in the manifests.
	const leastPositions = 256
	var sizes []int64
	for _, deletes := range data.Deletes {
		sizes = append(sizes, deletes.Rows)
	}
	stay := len(sizes) - toMerge(sizes, max(count, leastPositions), mostDeleteFiles)
	var positions bitset.Set
	positions.AddAll(f.replaced)
	for _, earlier := range f.deleted[stay:] {
		positions.AddAll(earlier)
	}
	path := b.files.next(iceberg.DataFolder, "deletes.parquet")
	size, err := b.files.stream(ctx, path, func(to io.Writer) (int64, error) {
		return iceberg.WriteDeletes(to, b.draft.TableURL+"/"+data.Path, positions)
	})
	data.Deletes = append(slices.Clone(data.Deletes[:stay]), b.added(path, size, int64(positions.Count())))
	f.cached.keepPositions(path, positions)
	return []iceberg.DataFile{data}, err
}
