// Package column holds rows as typed vectors, one per leaf of a schema, with
// Parquet's definition and repetition levels. Nothing is allocated per value.
package column

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// PrefixLen is the size of the length before each variable-width value.
const PrefixLen = 4

// Shape is what a vector needs to know of its leaf.
type Shape struct {
	Width          int // 0 if values vary in size
	MaxDef, MaxRep uint8
}

// Codable reports whether a vector of this shape may be coded: one of text or decimals, in no list.
// Values of one, four or eight bytes are moved as machine words, which is as fast as moving codes.
func (s Shape) Codable() bool { return s.MaxRep == 0 && s.Width != 1 && s.Width != 4 && s.Width != 8 }

// Text is the shape of a top-level string or bytes column.
var Text = Shape{MaxDef: 1}

// ShapeOf returns a leaf's shape.
func ShapeOf(leaf *schema.Node) Shape { return Shape{leaf.Type.Width(), leaf.Def, leaf.Rep} }

// Shapes returns the shape of each of a schema's leaves.
func Shapes(s *schema.Schema) []Shape {
	shapes := make([]Shape, len(s.Leaves()))
	for i, leaf := range s.Leaves() {
		shapes[i] = ShapeOf(leaf)
	}
	return shapes
}

// Vector is a run of one leaf's entries. An entry is a value or, below MaxDef,
// a null or empty ancestor. Outside lists and maps, entry i is row i.
type Vector struct {
	Shape
	Len int // entries
	// Data holds Width bytes per entry, zeros if it has no value. With no Width
	// it is Parquet's plain encoding, so that pages need no copy: each value
	// follows its length, and other entries take no room.
	Data []byte
	// Offsets, with no Width, has Len+1 positions in Data.
	Offsets []uint32
	// Codes is empty unless the vector is coded, as some are on their way into a table. Data and Offsets then
	// hold each distinct value once, and entry i has the one at Codes[i]. Such a vector can only be read.
	Codes []uint16
	// Expanded is what Data would take if a coded vector were not.
	Expanded int
	// Def is empty while every entry has a value.
	Def []uint8
	// Rep, and Starts, the first entry of each row, are kept if MaxRep > 0.
	Rep    []uint8
	Starts []uint32
}

// Reset empties the vector and gives it a shape, keeping its memory.
func (v *Vector) Reset(shape Shape) {
	v.Shape = shape
	v.Len = 0
	v.Data = v.Data[:0]
	v.Offsets = v.Offsets[:0]
	v.Codes = v.Codes[:0]
	v.Def = v.Def[:0]
	v.Rep = v.Rep[:0]
	v.Starts = v.Starts[:0]
	if shape.Width == 0 {
		v.Offsets = append(v.Offsets, 0)
	}
}

// Rows returns how many rows the entries make.
func (v *Vector) Rows() int {
	if v.MaxRep > 0 {
		return len(v.Starts)
	}
	return v.Len
}

// Start returns a row's first entry, and Len for the row after the last.
func (v *Vector) Start(row int) int {
	switch {
	case v.MaxRep == 0:
		return row
	case row == len(v.Starts):
		return v.Len
	default:
		return int(v.Starts[row])
	}
}

// RowOf returns the row that an entry belongs to.
func (v *Vector) RowOf(entry int) int {
	if v.MaxRep == 0 {
		return entry
	}
	return sort.Search(len(v.Starts), func(row int) bool { return int(v.Starts[row]) > entry }) - 1
}

// DefAt returns an entry's definition level.
func (v *Vector) DefAt(entry int) uint8 {
	if len(v.Def) == 0 {
		return v.MaxDef
	}
	return v.Def[entry]
}

// RepAt returns an entry's repetition level.
func (v *Vector) RepAt(entry int) uint8 {
	if v.MaxRep == 0 {
		return 0
	}
	return v.Rep[entry]
}

// IsNull reports whether an entry has no value.
func (v *Vector) IsNull(entry int) bool { return len(v.Def) > 0 && v.Def[entry] < v.MaxDef }

// Value returns the value of an entry that has one, in package scalar's form.
func (v *Vector) Value(entry int) []byte {
	if len(v.Codes) > 0 {
		entry = int(v.Codes[entry])
	}
	if v.Width > 0 {
		return v.Data[entry*v.Width : (entry+1)*v.Width]
	}
	return v.Data[v.Offsets[entry]+PrefixLen : v.Offsets[entry+1]]
}

// place returns which of the values in Data an entry has.
func (v *Vector) place(entry uint32) int {
	if len(v.Codes) > 0 {
		return int(v.Codes[entry])
	}
	return int(entry)
}

// bounds returns where in Data an entry of varying size lies, with its length.
func (v *Vector) bounds(entry uint32) (start, end uint32) {
	at := v.place(entry)
	both := v.Offsets[at : at+2]
	return both[0], both[1]
}

// ValueOrNil is Value, but nil for an entry that has none.
func (v *Vector) ValueOrNil(entry int) []byte {
	if v.IsNull(entry) {
		return nil
	}
	return v.Value(entry)
}

// Append adds a value at a repetition level; 0 starts a row.
func (v *Vector) Append(value []byte, rep uint8) {
	if v.Width == 0 {
		v.Data = append(binary.LittleEndian.AppendUint32(v.Data, uint32(len(value))), value...)
		v.Offsets = append(v.Offsets, uint32(len(v.Data)))
	} else {
		v.Data = append(v.Data, value...)
	}
	v.EndValue(rep)
}

// EndValue is Append for a value of fixed width that the caller has appended to Data.
func (v *Vector) EndValue(rep uint8) {
	if len(v.Def) > 0 {
		v.Def = append(v.Def, v.MaxDef)
	}
	v.endEntry(rep)
}

// AppendEach adds n values of varying size to a vector that is in no list and has no null. Each is what spell appends.
func (v *Vector) AppendEach(n int, spell func(dst []byte, i int) []byte) {
	data, offsets := v.Data, slices.Grow(v.Offsets, n)
	for i := range n {
		start := len(data)
		data = spell(append(data, 0, 0, 0, 0), i)
		binary.LittleEndian.PutUint32(data[start:], uint32(len(data)-start-PrefixLen))
		offsets = append(offsets, uint32(len(data)))
	}
	v.Data = data
	v.Offsets = offsets
	v.Len += n
}

// AppendNull adds an entry with no value, defined up to def.
func (v *Vector) AppendNull(def, rep uint8) {
	if v.Width == 0 {
		v.Offsets = append(v.Offsets, uint32(len(v.Data)))
	} else {
		v.Data = append(v.Data, make([]byte, v.Width)...)
	}
	v.SpellOutDef()
	v.Def = append(v.Def, def)
	v.endEntry(rep)
}

// AppendOrNull adds a top-level scalar, null if value is nil.
func (v *Vector) AppendOrNull(value []byte) {
	if value == nil {
		v.AppendNull(0, 0)
	} else {
		v.Append(value, 0)
	}
}

func (v *Vector) endEntry(rep uint8) {
	if v.MaxRep > 0 {
		if rep == 0 {
			v.Starts = append(v.Starts, uint32(v.Len))
		}
		v.Rep = append(v.Rep, rep)
	}
	v.Len++
}

// SpellOutDef gives every entry so far a level in Def.
func (v *Vector) SpellOutDef() {
	for len(v.Def) < v.Len {
		v.Def = append(v.Def, v.MaxDef)
	}
}

// DataSize returns the length of Data, as it would be if the vector were not coded.
func (v *Vector) DataSize() int {
	if len(v.Codes) > 0 {
		return v.Expanded
	}
	return len(v.Data)
}

// Size returns the bytes in use, as they would be if the vector were not coded.
func (v *Vector) Size() int {
	size := v.DataSize() + len(v.Def) + len(v.Rep) + 4*len(v.Starts)
	if v.Width == 0 {
		size += 4 * (v.Len + 1)
	}
	return size
}

// RowSize returns the bytes of a row's values.
func (v *Vector) RowSize(row int) int {
	first, end := v.Start(row), v.Start(row+1)
	if v.Width > 0 {
		return (end - first) * v.Width
	}
	if len(v.Codes) > 0 {
		first = int(v.Codes[first])
		end = first + 1
	}
	return int(v.Offsets[end] - v.Offsets[first])
}

// Footprint returns the bytes held, used or not.
func (v *Vector) Footprint() int {
	const header = 176
	return header + cap(v.Data) + cap(v.Def) + cap(v.Rep) + 2*cap(v.Codes) + 4*(cap(v.Offsets)+cap(v.Starts))
}

// Resize returns s with length n and undefined content. It grows with a little
// slack, as vectors are reused for batches of nearly one size.
func Resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, n+n/16)
	}
	return s[:n]
}

// Pointers returns the address of each vector.
func Pointers(vectors []Vector) []*Vector {
	all := make([]*Vector, len(vectors))
	for i := range vectors {
		all[i] = &vectors[i]
	}
	return all
}
