package filegroup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
)

// smallLogBytes is the size up to which one read of a whole local log costs less than one for each column.
const smallLogBytes = 256 * memory.KiB

// These carry memory from one slice to the next.
var (
	heldBlocks = sync.Pool{New: func() any { return new(merge.Block) }}
	logBuffers = sync.Pool{New: func() any { return new([]byte) }}
)

// heldChanges is changes that stay in the blocks that they were decoded into, and are sorted by reference.
type heldChanges struct {
	spans []merge.Span
	// bytes counts the blocks, and what their sort will take.
	bytes int64
}

// takeBlock returns a block for about so many bytes. One with far more room is
// dropped, or in time each tiny log would be held in the memory of a large one.
func takeBlock(size int64) *merge.Block {
	b := heldBlocks.Get().(*merge.Block)
	room := 0
	for i := range b.Vectors {
		room += b.Vectors[i].Footprint() - merge.VectorBytes
	}
	if int64(room) > size*3/2+4*memory.KiB {
		return new(merge.Block)
	}
	return b
}

func heldSize(b *merge.Block) int64 { return int64(b.Footprint() + b.Rows()*merge.SortBytesPerRow) }

func (h *heldChanges) add(b *merge.Block) {
	if b.Rows() > 0 {
		h.spans = append(h.spans, merge.Span{Block: b, Hi: uint32(b.Rows())})
		h.bytes += heldSize(b)
	}
}

func (h *heldChanges) release() {
	for _, span := range h.spans {
		heldBlocks.Put(span.Block)
	}
	*h = heldChanges{}
}

// mayHold reports whether so many more bytes can be held. They come out of the sorter's part, which is fixed once it is made.
func (r *logReader) mayHold(size int64) bool {
	return r.sorter == nil && r.held.bytes+size <= r.memory.Small
}

// isSmall reports whether one of our files is a log that addSmall takes.
func (r *logReader) isSmall(f File) bool {
	return f.IsLog() && !r.reader.store.Remote() && f.Bytes > 0 && f.Bytes <= min(smallLogBytes, r.memory.OneLog/2)
}

// withoutSmallest leaves out as many small logs as can likely be held once they are decoded.
func (r *logReader) withoutSmallest(files []File) []File {
	const expansion = 4
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Bytes, b.Bytes) })
	var size int64
	return slices.DeleteFunc(files, func(f File) bool {
		if !r.isSmall(f) {
			return false
		}
		size += expansion * f.Bytes
		return size <= r.memory.Small
	})
}

// addSmall reads a log with one call, into a buffer that the next will use too.
func (r *logReader) addSmall(ctx context.Context, f File) error {
	buffer := logBuffers.Get().(*[]byte)
	defer logBuffers.Put(buffer)
	file, closer, err := r.reader.openInto(ctx, f, buffer)
	if err != nil {
		return err
	}
	return errors.Join(r.takeIn(ctx, f, file, r.memory.OneLog/2), closer.Close())
}

// takeIn adds all the changes of one of our files, which is not needed afterwards.
func (r *logReader) takeIn(ctx context.Context, f File, file *parquet.File, budget int64) error {
	size, err := r.rowsSize(f, file)
	if err != nil {
		return err
	}
	if size == 0 || !r.mayHold(size) {
		return r.addOwn(ctx, f, file, budget, r.sorting(ctx))
	}
	if err := r.holdRows(file, size, budget); err != nil {
		return storedRowError(file, err)
	}
	return r.addTombstones(ctx, file, budget, r.sorting(ctx))
}

// rowsSize estimates what it takes to hold the wanted rows of one of our files.
func (r *logReader) rowsSize(f File, file *parquet.File) (int64, error) {
	if !f.IsLog() || r.deletesOnly {
		return 0, nil
	}
	size, err := r.whole.Size(file)
	size += file.TotalRows()*(besideRow+merge.SortBytesPerRow) + int64(file.RowGroups()*len(r.Shapes)*merge.VectorBytes)
	return size, storedRowError(file, err)
}

// holdRows decodes each row group of a log into a block. size is that of them all.
func (r *logReader) holdRows(file *parquet.File, size, budget int64) error {
	arrival := r.nextSource()
	for group := range file.RowGroups() {
		block := takeBlock(size / int64(file.RowGroups()))
		block.Reset(&r.Format)
		leaves := block.Vectors[:r.SortKey]
		if err := r.whole.Read(leaves, file, group, int(budget)); err != nil {
			return err
		}
		if err := r.complete(block, piece{op: change.Upsert, leaves: column.Pointers(leaves)}, arrival); err != nil {
			return err
		}
		arrival += uint64(block.Rows())
		r.held.add(block)
	}
	return nil
}
