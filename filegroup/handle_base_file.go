package filegroup

import (
	"context"
	"io"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// baseFile is the sorted file that changes are merged into. It is read one row group
// at a time: first its keys, then a leaf at a time.
type baseFile struct {
	*parquet.File
	io.Closer
	note    *footerNote
	format  *change.Format
	mapping []column.LeafMapping // by leaf of format.Stored
	memory  memory.Merge
	// prefetching is set where one large read is better than one for each column.
	prefetching bool

	// group is the current row group.
	group   int
	readers []parquet.LeafReader
	// deciding holds the row group's key and ordering columns whole, by leaf.
	deciding       map[int]*column.Vector
	keys, ordering *column.Vector
	// filled says, for each node that was asked about, which of the row group's rows have a value.
	filled map[*schema.Node][]bool
	*baseBuffers
}

type baseBuffers struct {
	whole          []column.Vector
	sortKeys, part column.Vector
	window         storage.Window
}

// openBaseFile opens a slice that is not empty for merging. A slice with logs is first compacted
// into a temporary file, and a file that another tool wrote is sorted into one.
func openBaseFile(ctx context.Context, r *Reader, slice Slice, work *change.Work, parts memory.Merge,
	buffers *baseBuffers,
) (*baseFile, error) {
	b := &baseFile{format: work.Format, memory: parts, baseBuffers: buffers}
	var err error
	if len(slice.Logs) > 0 {
		b.File, b.Closer, err = compactTemporarily(ctx, r.snapshot, slice, *work)
	} else {
		b.prefetching = r.store.Remote() || work.Direct != nil
		b.File, b.Closer, err = r.open(ctx, *slice.Base, 0)
	}
	if err != nil {
		return nil, err
	}
	if err := b.prepare(ctx, work); err != nil {
		_ = b.Close()
		return nil, storedRowError(b.File, err)
	}
	return b, nil
}

func (b *baseFile) prepare(ctx context.Context, work *change.Work) (err error) {
	if b.note, err = readNote(b.File); err != nil {
		return err
	}
	if b.note == nil {
		sorted, closer, err := sortedCopy(ctx, b.File, work, b.memory.Sort)
		if err != nil {
			return err
		}
		_ = b.Close()
		b.File, b.Closer = sorted, closer
		b.prefetching = false
		return b.prepare(ctx, work)
	}
	m, err := column.NewMapping(b.Schema(), b.format.Stored)
	if err != nil {
		return err
	}
	b.mapping = m.Leaves
	b.readers = make([]parquet.LeafReader, len(m.Leaves))
	return nil
}

// start moves to a row group.
func (b *baseFile) start(group int) error {
	b.group = group
	b.deciding = nil
	b.filled = make(map[*schema.Node][]bool)
	each := int(memory.Each(b.memory.Leaves, len(b.mapping)))
	for leaf, m := range b.mapping {
		b.readers[leaf].Close()
		b.readers[leaf] = b.Leaf(group, m, each)
		b.readers[leaf].Coded = true
	}
	return b.prefetch(group)
}

// prefetch reads a row group at once. The file is about to be replaced, so it need not enter the page cache.
func (b *baseFile) prefetch(group int) error {
	if !b.prefetching || b.StoredSize(group) > b.memory.Prefetch {
		return nil
	}
	return b.PrefetchInto(&b.window, group, true)
}

// readWhole reads all of one leaf of a row group.
func (b *baseFile) readWhole(dst *column.Vector, group, leaf int) error {
	return readWholeLeaf(dst, b.File, group, b.mapping[leaf], b.memory.WholeLeaf)
}

// readKeys reads the current row group's keys and ordering values.
func (b *baseFile) readKeys() (err error) {
	columns := b.format.Key.Columns
	if b.format.Ordering != nil {
		columns = append(slices.Clone(columns), b.format.Ordering)
	}
	b.whole = column.Resize(b.whole, len(columns))
	b.deciding = make(map[int]*column.Vector)
	vectors := column.Pointers(b.whole)
	for i, c := range columns {
		leaf := schema.MetaLeaves + c.Leaf
		b.deciding[leaf] = vectors[i]
		if err := b.readWhole(vectors[i], b.group, leaf); err != nil {
			return err
		}
	}
	if b.format.Ordering != nil {
		b.ordering = vectors[len(vectors)-1]
	}
	b.keys, err = b.format.Key.SortKeys(&b.sortKeys, vectors[:len(b.format.Key.Columns)])
	return storedRowError(b.File, err)
}

// read returns some rows of a leaf, which may be coded, valid until the next call. The rows of
// each leaf must be asked for in order.
func (b *baseFile) read(leaf, first, rows int) (*column.Vector, error) {
	if v := b.deciding[leaf]; v != nil && rows == v.Len {
		return v, nil
	}
	r := &b.readers[leaf]
	if skipped := first - r.Row(); skipped > 0 {
		if err := r.Read(&b.part, skipped); err != nil {
			return nil, storedRowError(b.File, err)
		}
	}
	return &b.part, storedRowError(b.File, r.Read(&b.part, rows))
}

// hasValue reports whether a row of the current row group has a value for a node.
func (b *baseFile) hasValue(n *schema.Node, row int) (bool, error) {
	if b.filled[n] == nil {
		if err := b.readWhole(&b.part, b.group, schema.MetaLeaves+n.Leaf); err != nil {
			return false, err
		}
		filled := make([]bool, b.Rows(b.group))
		for row := range filled {
			filled[row] = change.Reaches(&b.part, row, n.Def)
		}
		b.filled[n] = filled
	}
	return b.filled[n][row], nil
}

// rowBytes estimates the size of a row of the current row group, meta columns aside.
func (b *baseFile) rowBytes() int {
	var size int64
	for _, m := range b.mapping[schema.MetaLeaves:] {
		if m.From != nil {
			size += b.DecodedLeafSize(b.group, m.From.Leaf)
		}
	}
	return int(size) / max(b.Rows(b.group), 1)
}
