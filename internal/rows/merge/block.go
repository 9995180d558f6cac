// Package merge puts rows in key order: it sorts rows that are in memory, and
// merges runs that are already sorted. Either way it hands out references to
// rows, which the caller moves a column at a time.
package merge

import (
	"encoding/binary"
	"sync"

	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// ArrivalShape is the shape of the vector that breaks ties between equal keys.
var ArrivalShape = column.Shape{Width: 8, MaxDef: 1}

// Format describes the vectors of the blocks that are sorted together.
type Format struct {
	Shapes []column.Shape
	// SortKey and Arrival are the vectors that rows ascend by: the first
	// bytewise, the second as unsigned integers. Neither holds nulls.
	SortKey, Arrival int
}

// Block is some rows in a Format.
type Block struct {
	Vectors []column.Vector
	// Buffer is memory that a Run may make the vectors of Borrow refer to.
	Buffer []byte
	// Vectors is one of these. They are kept apart because filling a vector that
	// once referred to Buffer would overwrite its neighbours.
	owned, borrowed []column.Vector
}

var blockPool = sync.Pool{New: func() any { return new(Block) }}

// Reset empties the block and gives it a format, keeping its memory.
func (b *Block) Reset(f *Format) {
	b.owned = column.Resize(b.owned, len(f.Shapes))
	for i, shape := range f.Shapes {
		b.owned[i].Reset(shape)
	}
	b.Vectors = b.owned
}

// Borrow gives the block vectors that the caller sets, and nobody then changes.
func (b *Block) Borrow(f *Format) {
	b.borrowed = column.Resize(b.borrowed, len(f.Shapes))
	b.Vectors = b.borrowed
}

// Rows returns the number of rows.
func (b *Block) Rows() int { return b.Vectors[0].Rows() }

// Size returns the bytes in use.
func (b *Block) Size() (size int) {
	for i := range b.Vectors {
		size += b.Vectors[i].Size()
	}
	return size
}

// VectorBytes is what a vector of a block costs beside its values.
const VectorBytes = 224

// Footprint returns the bytes in use, and those that describe them.
func (b *Block) Footprint() int { return b.Size() + len(b.Vectors)*VectorBytes }

func (f *Format) key(b *Block, row uint32) []byte { return b.Vectors[f.SortKey].Value(int(row)) }

func (f *Format) arrival(b *Block, row uint32) uint64 {
	return binary.LittleEndian.Uint64(b.Vectors[f.Arrival].Value(int(row)))
}
