package change

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
)

// Guard follows one key at a time through its changes, and refuses them if the row
// that is left has lost a value only because the input lacks its column. The value
// may be the stored row's, or that of an earlier row of the same input.
type Guard struct {
	omissions *Omissions
	format    *Format
	// values is by node of the omissions.
	values []guardedValue
}

type guardedValue struct {
	// was is what the last row that had the node said of it.
	was presence
	// omitted is set if a row has lacked the node since, which came from that segment.
	omitted bool
	segment int
}

type presence uint8

const (
	asStored presence = iota
	null
	filled
)

// NewGuard returns nil if o is.
func NewGuard(f *Format, o *Omissions) *Guard {
	if o == nil {
		return nil
	}
	return &Guard{omissions: o, format: f, values: make([]guardedValue, len(o.Nodes))}
}

func (g *Guard) segmentOf(rows *merge.Cursor, row column.Ref) int {
	arrival := binary.LittleEndian.Uint64(rows.Value(row, g.format.Arrival))
	segments := g.omissions.Segments
	return sort.Search(len(segments), func(i int) bool { return segments[i].First > arrival }) - 1
}

// Lacks reports whether a row lacks anything, and so has to meet the stored one. g may be nil.
func (g *Guard) Lacks(rows *merge.Cursor, row column.Ref) bool {
	return g != nil && len(g.omissions.Segments[g.segmentOf(rows, row)].Paths) > 0
}

// Follow takes a change that won. wasLive is whether the key had a row before it, and
// first whether no change of the key has won before.
func (g *Guard) Follow(rows *merge.Cursor, row column.Ref, wasLive, first bool) {
	if first {
		clear(g.values)
	}
	deleted := g.format.OpOf(rows, row) == Delete
	segment := g.segmentOf(rows, row)
	for i, n := range g.omissions.Nodes {
		value, leaf := &g.values[i], rows.Vector(row, n.Leaf)
		switch {
		case deleted:
			*value = guardedValue{was: null}
		case wasLive && g.keeps(rows, row, n.Leaf):
		case Reaches(leaf, int(row.Row), n.Def):
			*value = guardedValue{was: filled}
		case wasLive && g.omissions.lacks[segment][i] && Reaches(leaf, int(row.Row), n.Def-1): // a null struct lacks no field
			value.omitted = true
			value.segment = segment
		default:
			*value = guardedValue{was: null}
		}
	}
}

// keeps reports whether a row is partial, and leaves a leaf's column as it is.
func (g *Guard) keeps(rows *merge.Cursor, row column.Ref, leaf int) bool {
	return g.format.Partial() && !ColumnSet(rows.Value(row, g.format.Present)).Has(g.format.ColumnOf[leaf])
}

// Check follows the last change of a key, of which winner is one. stored reports whether
// the stored row has a value for a node of the omissions, and is asked only if that matters.
func (g *Guard) Check(rows *merge.Cursor, winner column.Ref, stored func(node int) (bool, error)) error {
	for i, value := range g.values {
		if !value.omitted || value.was == null {
			continue
		}
		harm := "would clear the value that an earlier row of the input gives to the key "
		if value.was == asStored {
			has, err := stored(i)
			if err != nil {
				return err
			}
			if !has {
				continue
			}
			harm = "would clear the value that is stored for the key "
		}
		key := scalar.Quote(g.format.AppendRecordKey(nil, rows, winner))
		return g.omissions.Segments[value.segment].Refuse(g.omissions.Nodes[i], harm+key, true)
	}
	return nil
}

// Reaches reports whether a row of a leaf has an entry at a definition level or above.
// With a node's level, that is whether the node has a value in the row.
func Reaches(leaf *column.Vector, row int, def uint8) bool {
	if len(leaf.Def) == 0 {
		return true
	}
	return slices.Max(leaf.Def[leaf.Start(row):leaf.Start(row+1)]) >= def
}

// LeafIn returns the first leaf of one of Nodes in a batch that has its whole column.
func (o *Omissions) LeafIn(f *Format, b *column.Batch, node int) *column.Vector {
	n := o.Nodes[node]
	top := f.Schema.Columns()[f.ColumnOf[n.Leaf]]
	return &b.Vectors()[b.Schema().Column(top.Name).Leaf+n.Leaf-top.Leaf]
}
