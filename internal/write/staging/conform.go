package staging

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// conformer turns batches into the table's columns, and finds each row's operation.
type conformer struct {
	format  *change.Format
	markers []marker
	from    *schema.Schema
	op      change.Op
	mapping *column.Mapping
	// ignored has columns that a batch may have though the table lacks them.
	ignored []string
	// named has the columns that each row of the next batch names, or is nil for all.
	named *column.Vector
	// unordered lets any row lack its ordering value.
	unordered bool
	// deletes has the rows of the next batch that are deletes, whatever its operation.
	deletes []int
	// These two apply to partial rows. keepsAbsent keeps the stored values of the columns that the next batch's
	// schema lacks. keepsUnnamed keeps those of the columns that the schema has but a row does not name.
	keepsAbsent, keepsUnnamed bool
	// global is set if the key alone identifies a row.
	global bool

	converted, derived []column.Vector
	ops, present       column.Vector
}

func newConformer(format *change.Format, rules []DeleteWhen, ignored []string) conformer {
	flag := DeleteWhen{Column: schema.DeleteFlag, Deletes: [][]byte{scalar.AppendBool(nil, true)}}
	var markers []marker
	for _, rule := range append(slices.Clone(rules), flag) {
		markers = append(markers, marker{DeleteWhen: rule})
	}
	return conformer{
		format:       format,
		global:       format.Global,
		markers:      markers,
		keepsAbsent:  format.Partial(),
		keepsUnnamed: format.Partial(),
		ignored:      ignored,
		converted:    make([]column.Vector, len(format.Schema.Leaves())),
		derived:      make([]column.Vector, len(format.Partitions)),
	}
}

// conform sets the vectors of the schema's leaves and of the operation.
func (c *conformer) conform(vectors []*column.Vector, b *column.Batch, op change.Op) error {
	if b.Schema() != c.from || op != c.op {
		if err := c.prepareFor(b.Schema(), op); err != nil {
			return err
		}
	}
	if err := checkRowSizes(b); err != nil {
		return err
	}
	for leaf, m := range c.mapping.Leaves {
		var src *column.Vector
		if m.From != nil {
			src = b.Leaf(m.From)
		}
		vectors[leaf] = src
		if !m.Identity() {
			vectors[leaf] = &c.converted[leaf]
			if err := m.Convert(vectors[leaf], src, b.Rows()); err != nil {
				return err
			}
		} else if m.To.Type.Kind == schema.String {
			if err := checkUTF8(src, m.To.Path); err != nil {
				return err
			}
		}
	}
	for _, n := range c.format.Key.Columns { // keys are hashed and sorted as plain values
		if v := vectors[n.Leaf]; len(v.Codes) > 0 {
			vectors[n.Leaf] = &c.converted[n.Leaf]
			vectors[n.Leaf].Reset(v.Shape)
			vectors[n.Leaf].AppendRows(v, 0, v.Len)
		}
	}
	for i, p := range c.format.Partitions {
		if p.Derived() {
			leaf := c.format.PartitionColumns[i].Leaf
			p.Derive(&c.derived[i], vectors[c.format.Schema.Column(p.Source).Leaf], vectors[leaf])
			vectors[leaf] = &c.derived[i]
		}
	}
	if err := c.findOps(b, op); err != nil {
		return err
	}
	vectors[c.format.Op] = &c.ops
	return cmp.Or(c.checkPlaced(), c.checkOrdering(vectors))
}

// prepareFor prepares for batches of another schema. It refuses one that lacks a key or partition column.
func (c *conformer) prepareFor(from *schema.Schema, op change.Op) error {
	m, err := column.NewMapping(from, c.format.Schema)
	if err != nil {
		return err
	}
	for _, path := range m.Unused {
		marks := slices.ContainsFunc(c.markers, func(m marker) bool { return m.Column == path })
		if op != change.Delete && !schema.IsMeta(path) && !marks && !slices.Contains(c.ignored, path) {
			return fault.BadInput("the table has no column %q", path)
		}
	}
	for _, n := range c.format.Key.Columns {
		if !c.supplies(from, n.Name) {
			return fault.BadInput("the rows lack the key column %s", n.Name)
		}
	}
	for _, p := range c.format.Partitions {
		if !c.supplies(from, p.Name) && !c.global {
			return fault.BadInput("the rows lack the partition column %s; a row is identified by its partition and key", p)
		}
	}
	c.from, c.op, c.mapping = from, op, m
	return nil
}

func (c *conformer) supplies(from *schema.Schema, name string) bool {
	for _, p := range c.format.Partitions {
		if p.Name == name && p.Derived() && from.Column(p.Source) != nil {
			return true
		}
	}
	return from.Column(name) != nil
}

func (c *conformer) findOps(b *column.Batch, op change.Op) error {
	c.ops.Reset(change.OpShape)
	c.ops.Len = b.Rows()
	c.ops.Data = column.Resize(c.ops.Data, b.Rows())
	for row := range c.ops.Data {
		c.ops.Data[row] = byte(op)
	}
	for _, row := range c.deletes {
		c.ops.Data[row] = byte(change.Delete)
	}
	if op == change.Delete {
		return nil
	}
	for i := range c.markers {
		if err := c.markers[i].mark(c.ops.Data, b, c.named); err != nil {
			return err
		}
	}
	return nil
}

var errNoOrdering = errors.New("the ordering value is missing; only a delete can do without")

func (c *conformer) checkOrdering(vectors []*column.Vector) error {
	if c.format.Ordering == nil || c.unordered {
		return nil
	}
	for row, def := range vectors[c.format.Ordering.Leaf].Def {
		if def == 0 && change.Op(c.ops.Data[row]) != change.Delete {
			return &fault.RowError{Row: row, Column: c.format.Ordering.Name, Cause: errNoOrdering}
		}
	}
	return nil
}

// maxRowBytes is well within what a reader takes from a file, however well it compresses.
const maxRowBytes = 128 << 20

func checkRowSizes(b *column.Batch) error {
	if b.Size() <= maxRowBytes {
		return nil
	}
	for row := range b.Rows() {
		size := 0
		for i := range b.Vectors() {
			size += b.Vectors()[i].RowSize(row)
		}
		if size > maxRowBytes {
			return &fault.RowError{Row: row, Cause: fmt.Errorf("the row takes %d MiB, and the limit is %d MiB", size>>20, maxRowBytes>>20)}
		}
	}
	return nil
}

func checkUTF8(v *column.Vector, name string) error {
	if isASCII(v.Data) {
		return nil
	}
	for e := range v.Len {
		if value := v.ValueOrNil(e); !utf8.Valid(value) {
			return &fault.RowError{Row: v.RowOf(e), Column: name, Cause: scalar.NotUTF8(value)}
		}
	}
	return nil
}

// isASCII checks a vector's whole buffer at once. The buffer holds the values' lengths too, so
// a long value can make the answer false; the caller then checks each value.
func isASCII(data []byte) bool {
	var all uint64
	for le := binary.LittleEndian; len(data) >= 32; data = data[32:] {
		all |= le.Uint64(data) | le.Uint64(data[8:]) | le.Uint64(data[16:]) | le.Uint64(data[24:])
	}
	for _, b := range data {
		all |= uint64(b)
	}
	return all&0x8080808080808080 == 0
}
