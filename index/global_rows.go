package index

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// placedRows gathers what a placer decides for one bucket, and stages it a block at a time.
type placedRows struct {
	into   *change.Staged
	format *change.Format
	bucket int
	from   *merge.Cursor
	groups map[string]int32
	// size is the bytes that wait, and limit those of a block.
	size, limit int

	// puts are rows of from. partial has, for each in turn, the row that each column comes from.
	puts, partial []column.Ref
	putGroups     []int32
	// built has the deletes and the stored rows.
	built, gathered merge.Block
	builtGroups     []int32

	all     change.ColumnSet
	refs    []column.Ref
	sources []*column.Vector
	scatter spill.Scatter
}

// The arrivals of placed rows. In one partition a key has one of each at most.
const (
	storedArrival = iota
	changeArrival
)

func newPlacedRows(into *change.Staged, bucket int, from *merge.Cursor, limit int) *placedRows {
	o := &placedRows{into: into, format: into.Format, bucket: bucket, from: from, groups: make(map[string]int32), limit: limit, all: into.Format.AllColumns()}
	o.built.Reset(&o.format.Format)
	return o
}

func (o *placedRows) group(partition string) int32 {
	number, ok := o.groups[partition]
	if !ok {
		number = o.into.Number(change.Group{Partition: partition, Bucket: o.bucket})
		o.groups[partition] = number
	}
	return number
}

func (o *placedRows) put(partition string, row column.Ref, columns []column.Ref) {
	o.puts = append(o.puts, row)
	o.partial = append(o.partial, columns...)
	o.putGroups = append(o.putGroups, o.group(partition))
	o.size += o.from.RowBytes(row) + 8*len(columns)
}

// delete takes its key from a row of o.from.
func (o *placedRows) delete(partition string, key column.Ref, ordering []byte) {
	format := o.format
	o.into.Deletes.Store(true)
	o.build(o.group(partition), change.Delete, changeArrival, func(v *column.Vector, i int) {
		switch {
		case i == format.SortKey, slices.ContainsFunc(format.Key.Columns, func(c *schema.Node) bool { return c.Leaf == i }):
			v.AppendOrNull(o.from.Value(key, i))
		case format.Ordering != nil && i == format.Ordering.Leaf:
			v.AppendOrNull(ordering)
		default:
			v.AppendNull(0, 0)
		}
	})
}

// stored takes a row with meta columns.
func (o *placedRows) stored(group int32, sortKey []byte, b *column.Batch, row int) {
	o.build(group, change.PlacedUpsert, storedArrival, func(v *column.Vector, i int) {
		if i < o.format.Op {
			v.AppendRow(&b.Vectors()[schema.MetaLeaves+i], row)
		} else {
			v.Append(sortKey, 0)
		}
	})
}

// build adds a whole row. fill appends its columns and its keys.
func (o *placedRows) build(group int32, op change.Op, arrival uint64, fill func(v *column.Vector, i int)) {
	for i := range o.built.Vectors {
		v := &o.built.Vectors[i]
		before := v.Size()
		switch i {
		case o.format.Op, o.format.Arrival:
			o.appendMark(v, i, op, arrival)
		case o.format.Present:
			v.Append(o.all, 0)
		default:
			fill(v, i)
		}
		o.size += v.Size() - before
	}
	o.builtGroups = append(o.builtGroups, group)
}

func (o *placedRows) appendMark(v *column.Vector, i int, op change.Op, arrival uint64) {
	v.Len++
	if i == o.format.Op {
		v.Data = append(v.Data, byte(op))
	} else {
		v.Data = binary.LittleEndian.AppendUint64(v.Data, arrival)
	}
}

func (o *placedRows) full() bool { return o.size >= o.limit || o.from.Held() >= 2*o.limit }

// flush stages the rows that wait, and frees those that o.from has passed.
func (o *placedRows) flush(ctx context.Context, keep ...column.Ref) error {
	if err := o.gather(); err != nil {
		return err
	}
	if err := o.into.Sorter.Add(ctx, &o.scatter, column.Pointers(o.gathered.Vectors), o.putGroups); err != nil {
		return err
	}
	if err := o.into.Sorter.Add(ctx, &o.scatter, column.Pointers(o.built.Vectors), o.builtGroups); err != nil {
		return err
	}
	o.size = 0
	o.puts, o.partial = o.puts[:0], o.partial[:0]
	o.putGroups, o.builtGroups = o.putGroups[:0], o.builtGroups[:0]
	o.built.Reset(&o.format.Format)
	o.from.Release(keep...)
	return ctx.Err()
}

// gather makes the puts' block.
func (o *placedRows) gather() error {
	o.gathered.Reset(&o.format.Format)
	for i := range o.gathered.Vectors {
		switch v := &o.gathered.Vectors[i]; i {
		case o.format.Op, o.format.Arrival:
			for range o.puts {
				o.appendMark(v, i, change.PlacedUpsert, changeArrival)
			}
		case o.format.Present:
			set := o.format.NewColumnSet()
			for columns := range slices.Chunk(o.partial, len(o.format.Schema.Columns())) {
				for c, row := range columns {
					set.Put(c, row != fromStored)
				}
				v.Append(set, 0)
			}
		default:
			o.sources = o.from.AppendSources(o.sources[:0], i)
			if err := v.Gather(o.sources, o.refsOf(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// refsOf returns the rows that a vector of the puts comes from.
func (o *placedRows) refsOf(vector int) []column.Ref {
	if len(o.partial) == 0 || vector >= o.format.Op {
		return o.puts
	}
	o.refs = append(o.refs[:0], o.puts...)
	for n := range o.refs {
		if row := o.partial[n*len(o.format.Schema.Columns())+o.format.ColumnOf[vector]]; row != fromStored {
			o.refs[n] = row
		}
	}
	return o.refs
}
