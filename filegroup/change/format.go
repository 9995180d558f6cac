// Package change defines a staged row, and the rule by which it meets the
// stored row of its key.
package change

import (
	"slices"

	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// OpShape is the shape of the vector of operations.
var OpShape = column.Shape{Width: 1, MaxDef: 1}

// Format lays out the staged rows of one table: first the schema's leaves, then
// the operation and the arrival, then the sort key unless
// the key's own column serves as that, and last the columns that a partial row has.
type Format struct {
	merge.Format
	// Op and Present are places among the vectors. Present is -1 unless rows may be partial.
	Op, Present int
	// For rows that are replayed from logs, Stamps is the place of the commit time, which the sequence
	// number follows, and DeletedAt that of the time of a delete. In other formats both are 0.
	Stamps, DeletedAt int
	// ColumnOf has the position of each leaf's top-level column.
	ColumnOf []int
	// Schema is the table's, and Stored that of its base files.
	Schema, Stored *schema.Schema
	Key            *key.Codec
	// Partitions are the layout's entries, and PartitionColumns their columns.
	Partitions       []key.Partition
	PartitionColumns []*schema.Node
	Paths            *key.Paths
	// Global is whether a row can move between partitions.
	Global bool
	// Ordering is nil if the later row always wins.
	Ordering *schema.Node
	Rule
	// whole is the columns that a partial row must have to count as a whole one.
	whole ColumnSet
}

// NewFormat finds the layout's columns in s.
func NewFormat(s *schema.Schema, layout hoodie.Layout) (*Format, error) {
	f := &Format{Schema: s, Present: -1, Global: layout.Global && len(layout.Partition) > 0}
	var err error
	if f.Stored, err = s.WithMeta(); err != nil {
		return nil, err
	}
	if f.Key, err = layout.Codec(s); err != nil {
		return nil, err
	}
	var names []string
	for _, spec := range layout.Partition {
		p, err := key.ParsePartition(spec)
		if err == nil && p.Derived() {
			_, err = p.AddTo(s)
		}
		if err != nil {
			return nil, err
		}
		f.Partitions = append(f.Partitions, p)
		names = append(names, p.Name)
	}
	if f.Paths, err = key.NewPaths(s, names, layout.Spelling()); err != nil {
		return nil, err
	}
	f.PartitionColumns = f.Paths.Columns
	if layout.Ordering != "" {
		if f.Ordering, err = s.Find(layout.Ordering); err != nil {
			return nil, err
		}
		f.Rule = NewRule(f.Ordering)
	}
	for i, c := range s.Columns() {
		f.ColumnOf = append(f.ColumnOf, slices.Repeat([]int{i}, c.EndLeaf-c.Leaf)...)
	}
	f.Shapes = column.Shapes(s)
	f.Op = f.add(OpShape)
	f.Arrival = f.add(merge.ArrivalShape)
	if f.Key.Plain() {
		f.SortKey = f.Key.Columns[0].Leaf
	} else {
		f.SortKey = f.add(column.Text)
	}
	return f, nil
}

func (f *Format) add(shape column.Shape) int {
	f.Shapes = append(f.Shapes, shape)
	return len(f.Shapes) - 1
}

// KeepStamps makes the format one for rows that are replayed from logs.
func (f *Format) KeepStamps() {
	f.Stamps = f.add(column.Text)
	f.add(column.Text) // the sequence number
	f.DeletedAt = f.add(merge.ArrivalShape)
}

// Stamped reports whether the rows are replayed from logs.
func (f *Format) Stamped() bool { return f.Stamps > 0 }

// OpOf returns what a row asks for.
func (f *Format) OpOf(rows *merge.Cursor, row column.Ref) Op {
	return Op(rows.Vector(row, f.Op).Data[row.Row])
}

// AppendRecordKey appends a row's record key.
func (f *Format) AppendRecordKey(dst []byte, rows *merge.Cursor, row column.Ref) []byte {
	parts := make([]*column.Vector, 0, 8)
	for _, c := range f.Key.Columns {
		parts = append(parts, rows.Vector(row, c.Leaf))
	}
	return f.Key.AppendRecordKey(dst, parts, int(row.Row))
}

// Deciding returns the vectors that decide what a row does.
func (f *Format) Deciding() []int {
	if f.Ordering == nil {
		return []int{f.SortKey, f.Op}
	}
	return []int{f.SortKey, f.Op, f.Ordering.Leaf}
}
