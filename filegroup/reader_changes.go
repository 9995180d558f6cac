package filegroup

import (
	"encoding/binary"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// changeFormat lays out the rows and deletes of a slice's logs for merging: the
// leaves of columns, the sort key, the place in the logs, the operation, and the
// time of a delete.
type changeFormat struct {
	merge.Format
	keyedColumns
	op, deletedAt int
	// ordering is nil if the later change always wins.
	ordering *schema.Node
	rule     change.Rule
}

// besideRow is the bytes of a change's arrival, operation and time of deletion, and of a sort key of a usual length.
const besideRow = 8 + 1 + 9 + 48

var timeShape = column.Shape{Width: 8, MaxDef: 1}

func (r *Reader) newChangeFormat(wanted []schema.Field) (*changeFormat, error) {
	layout := r.table.Layout()
	var needed []string
	for _, name := range []string{layout.Ordering, schema.DeleteFlag} {
		if r.snapshot.schema.Column(name) != nil {
			needed = append(needed, name)
		}
	}
	// Hudi merges by a key's text, and another tool's table may spell that in any way.
	keyed, err := r.withKey(wanted, layout.Index == "", needed...)
	if err != nil {
		return nil, err
	}
	leaves := len(keyed.columns.Leaves())
	f := &changeFormat{keyedColumns: keyed, op: leaves + 2, deletedAt: leaves + 3}
	shapes := append(column.Shapes(f.columns), column.Text, merge.ArrivalShape, change.OpShape, timeShape)
	f.Format = merge.Format{Shapes: shapes, SortKey: leaves, Arrival: leaves + 1}
	if layout.Ordering != "" {
		f.ordering = f.columns.Column(layout.Ordering)
		if f.ordering == nil || f.ordering.Type.Kind.Nested() {
			return nil, fault.Unsupported("%s is ordered by %s, which is not a plain top-level column", r.table.URL(), layout.Ordering)
		}
		f.rule = change.NewRule(f.ordering)
	}
	return f, nil
}

// piece is some changes of one kind from one file.
type piece struct {
	op change.Op
	// leaves has the vectors of the format's columns, and nil for one that is all null.
	leaves    []*column.Vector
	deletedAt *column.Vector
}

// size estimates the bytes of a block that is filled with p.
func (p piece) size() int64 {
	rows, size := 0, 0
	for _, v := range p.leaves {
		if v != nil {
			rows = v.Rows()
			size += v.Size()
		}
	}
	return int64(size + rows*(besideRow+8*len(p.leaves)))
}

// deletesPiece makes a piece of deletes from the key's columns and the ordering values, which may be nil.
func (f *changeFormat) deletesPiece(op change.Op, parts []*column.Vector, ordering, deletedAt *column.Vector) piece {
	p := piece{op: op, leaves: make([]*column.Vector, f.SortKey), deletedAt: deletedAt}
	if f.ordering != nil {
		p.leaves[f.ordering.Leaf] = ordering
	}
	for i, c := range f.key.Columns {
		p.leaves[c.Leaf] = parts[i]
	}
	return p
}

// keyParts returns the key's columns in a piece.
func (f *changeFormat) keyParts(p piece) []*column.Vector {
	parts := make([]*column.Vector, len(f.key.Columns))
	for i, c := range f.key.Columns {
		parts[i] = p.leaves[c.Leaf]
	}
	return parts
}

// fill copies a piece into a block, as a merge holds on to rows for longer than a reader does.
// The piece's first row gets the given arrival.
func (f *changeFormat) fill(dst *merge.Block, p piece, arrival uint64) error {
	dst.Reset(&f.Format)
	return f.complete(dst, p, arrival)
}

// complete is fill for a block that is empty but for any of the piece's leaves that were decoded into it.
func (f *changeFormat) complete(dst *merge.Block, p piece, arrival uint64) error {
	parts := f.keyParts(p)
	rows := parts[0].Len
	set := func(vector int, src *column.Vector) {
		if v := &dst.Vectors[vector]; src == nil {
			fillWithNulls(v, rows)
		} else if src != v {
			copyVector(v, src)
		}
	}
	sortKeys, err := f.key.SortKeys(&dst.Vectors[f.SortKey], parts)
	if err != nil {
		return err
	}
	set(f.SortKey, sortKeys)
	set(f.deletedAt, p.deletedAt)
	for leaf, v := range p.leaves {
		set(leaf, v)
	}
	arrivals, ops := &dst.Vectors[f.Arrival], &dst.Vectors[f.op]
	arrivals.Len, ops.Len = rows, rows
	for row := range rows {
		arrivals.Data = binary.LittleEndian.AppendUint64(arrivals.Data, arrival+uint64(row))
		ops.Data = append(ops.Data, byte(p.op))
	}
	if flag := f.columns.Column(schema.DeleteFlag); flag != nil && flag.Type.Kind == schema.Boolean && p.op == change.Upsert {
		for row, deleted := range dst.Vectors[flag.Leaf].Data { // a null is zero
			if deleted != 0 {
				ops.Data[row] = byte(change.Delete)
			}
		}
	}
	return nil
}

// netChange is what all the logs of a slice do to one key.
type netChange struct {
	row column.Ref
	op  change.Op
	// ordering is nil if the change wins against any row.
	ordering []byte
}

// nextNetChange passes the changes of the next key, and returns the one that wins. As in Hudi, the
// logs are merged among themselves first, and only their winner is compared with the base file's row.
func (f *changeFormat) nextNetChange(changes *merge.Cursor) (net netChange, _ error) {
	for {
		next := netChange{row: changes.Ref(), op: change.Op(changes.Value(changes.Ref(), f.op)[0])}
		if f.ordering != nil && next.op != change.LoggedDelete {
			next.ordering = changes.Value(next.row, f.ordering.Leaf)
		}
		if f.rule.Replaces(next.ordering, net.ordering) {
			net = next
		}
		if err := changes.Advance(); err != nil || !changes.Continues(next.row) {
			return net, err
		}
	}
}

// fillWithNulls gives an empty vector rows that are null.
func fillWithNulls(v *column.Vector, rows int) {
	if v.MaxRep > 0 {
		for range rows {
			v.AppendNull(0, 0)
		}
		return
	}
	v.Len = rows
	v.Def = append(v.Def, make([]uint8, rows)...)
	v.Data = append(v.Data, make([]byte, rows*v.Width)...)
	if v.Width == 0 {
		v.Offsets = append(v.Offsets, make([]uint32, rows)...)
	}
}

func copyVector(dst, src *column.Vector) {
	*dst = column.Vector{
		Shape: src.Shape, Len: src.Len, Data: append(dst.Data[:0], src.Data...), Offsets: append(dst.Offsets[:0], src.Offsets...),
		Def: append(dst.Def[:0], src.Def...), Rep: append(dst.Rep[:0], src.Rep...), Starts: append(dst.Starts[:0], src.Starts...),
	}
}
