package publish

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sort"
	"sync"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/bitset"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// finder finds the positions of ascending keys in one sorted file. It reads the key columns of
// only those row groups that a key falls into, and of those only what is not cached.
type finder struct {
	iceberg.DataFile
	*build
	cached *cachedFile
	// ordering is nil if the table has no such column.
	ordering *schema.Node
	rule     change.Rule

	// file is nil until it is needed.
	file   *parquet.File
	closer io.Closer
	// deleted has the positions in each of the file's delete files, once they are needed.
	deleted []bitset.Set
	// replaced has those that the new logs add.
	replaced bitset.Set

	// held is the row group with the number group, and row the place in it of the last key that was sought.
	held       rowGroup
	group, row int
	// borrowed has the vectors that it was read into.
	borrowed []*column.Vector
}

// spareVectors spares each row group fresh memory, which took longer to get than the keys to read.
var spareVectors = sync.Pool{New: func() any { return new(column.Vector) }}

// rowGroup is what a finder needs of one. Each vector is nil until it is read.
type rowGroup struct {
	firstRow       int
	lastKey        []byte
	keys, ordering *column.Vector
}

func (b *build) newFinder(group iceberg.GroupID, f iceberg.DataFile) *finder {
	ordering := b.design.columns.Column(b.snapshot.Layout().Ordering)
	return &finder{DataFile: f, build: b, cached: b.round.keys.of(group, f.Path), ordering: ordering, rule: change.NewRule(ordering)}
}

// explain marks the damage of a file that the view can make again.
func (f *finder) explain(err error) error {
	if f.Owned() {
		return ownFile(err)
	}
	return err
}

func (f *finder) open(ctx context.Context) (err error) {
	if f.file != nil {
		return nil
	}
	if f.file, f.closer, err = f.Open(ctx, f.store); err != nil {
		return f.explain(err)
	}
	f.file.Remote = f.store.Remote()
	return nil
}

// close frees what the finder holds for seeking.
func (f *finder) close() {
	if f.file != nil {
		_ = f.closer.Close()
	}
	f.file = nil
	f.leaveGroup()
}

func (f *finder) borrow() *column.Vector {
	v := spareVectors.Get().(*column.Vector)
	f.borrowed = append(f.borrowed, v)
	return v
}

func (f *finder) leaveGroup() {
	for _, v := range f.borrowed {
		spareVectors.Put(v)
	}
	f.borrowed = nil
	f.held = rowGroup{}
}

func (f *finder) readFooter(ctx context.Context) error {
	if err := f.open(ctx); err != nil {
		return err
	}
	lastKeys, err := filegroup.LastKeys(f.file)
	if err != nil {
		return f.explain(err)
	} else if lastKeys == nil {
		return ownFile(fault.Damaged(f.file.Name(), "it is no longer the sorted file that was published"))
	}
	first := 0
	for group, key := range lastKeys {
		f.cached.groups = append(f.cached.groups, rowGroup{firstRow: first, lastKey: key})
		first += f.file.Rows(group)
	}
	if f.ordering != nil {
		_, f.cached.greatestOrdering = iceberg.Extremes(f.file, f.ordering)
	}
	return nil
}

// seek reports whether the file has a row for a sort key, deleted or not, and makes that the current row.
func (f *finder) seek(ctx context.Context, key []byte) (bool, error) {
	if f.cached.groups == nil {
		if err := f.readFooter(ctx); err != nil {
			return false, err
		}
	}
	for ; f.group < len(f.cached.groups) && bytes.Compare(f.cached.groups[f.group].lastKey, key) < 0; f.group++ {
		f.leaveGroup()
	}
	if f.group == len(f.cached.groups) {
		return false, nil
	}
	if f.held.keys == nil {
		if err := f.enterGroup(ctx); err != nil {
			return false, err
		}
	}
	// The next key is most often near, so the search doubles its reach from the last one.
	keys, reach := f.held.keys, 16
	for ; f.row+reach < keys.Len && bytes.Compare(keys.Value(f.row+reach), key) < 0; reach *= 2 {
		f.row += reach
	}
	f.row += sort.Search(min(reach, keys.Len-1-f.row), func(i int) bool { return bytes.Compare(keys.Value(f.row+i), key) >= 0 })
	return bytes.Equal(keys.Value(f.row), key), nil
}

func (f *finder) enterGroup(ctx context.Context) error {
	f.held, f.row = f.cached.groups[f.group], 0
	if f.held.keys != nil {
		return nil
	}
	codec, err := f.snapshot.Layout().Codec(f.design.columns)
	if err != nil {
		return err
	}
	parts := make([]*column.Vector, len(codec.Columns))
	for i, c := range codec.Columns {
		if parts[i], err = f.readColumn(ctx, c); err != nil {
			return err
		}
	}
	if f.held.keys, err = codec.SortKeys(f.borrow(), parts); err != nil {
		return err
	}
	f.cached.groups[f.group].keys = f.cached.copyOf(f.held.keys)
	return nil
}

// readColumn reads all of the current row group's values of a column that is not nested.
func (f *finder) readColumn(ctx context.Context, c *schema.Node) (*column.Vector, error) {
	if err := f.open(ctx); err != nil {
		return nil, err
	}
	alone, err := schema.New(c.Field)
	if err != nil {
		return nil, err
	}
	mapping, err := column.NewMapping(f.file.Schema(), alone)
	if err != nil {
		return nil, err
	}
	values := f.borrow()
	leaf := f.file.Leaf(f.group, mapping.Leaves[0], int(f.memory.Keys))
	return values, f.explain(leaf.Read(values, f.file.Rows(f.group)))
}

func (f *finder) readDeletes(ctx context.Context) error {
	for _, deletes := range f.Deletes[len(f.deleted):] {
		positions, ok := f.cached.positions[deletes.Path]
		if !ok {
			var err error
			if positions, err = f.Positions(ctx, f.store, deletes); err != nil {
				return ownFile(err)
			}
			f.cached.keepPositions(deletes.Path, positions)
		}
		f.deleted = append(f.deleted, positions)
	}
	return nil
}

func (f *finder) isDeleted(position int) bool {
	return slices.ContainsFunc(f.deleted, func(positions bitset.Set) bool { return positions.Has(position) })
}

// replace reports whether a change with the given ordering value wins against the current row, and if so notes that row.
// A row that is deleted holds nothing back: the writer has kept out of the logs what its tombstone would.
func (f *finder) replace(ctx context.Context, ordering []byte) (bool, error) {
	position := f.held.firstRow + f.row
	if err := f.readDeletes(ctx); err != nil || f.isDeleted(position) {
		return true, err
	}
	greatest := f.cached.greatestOrdering
	if ordering != nil && (greatest == nil || !f.rule.Replaces(ordering, greatest)) {
		if err := f.readOrdering(ctx); err != nil {
			return false, err
		}
		if !f.rule.Replaces(ordering, f.held.ordering.ValueOrNil(f.row)) {
			return false, nil
		}
	}
	f.replaced.Add(position)
	return true, nil
}

func (f *finder) readOrdering(ctx context.Context) (err error) {
	if f.held.ordering != nil {
		return nil
	}
	if f.held.ordering, err = f.readColumn(ctx, f.ordering); err != nil {
		return err
	}
	f.cached.groups[f.group].ordering = f.cached.copyOf(f.held.ordering)
	return nil
}
