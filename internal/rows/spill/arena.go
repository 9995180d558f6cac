package spill

import (
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/bucketlake/bucketlake/internal/base/hugepage"
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// arena hands out the memory of segments from a few large slabs, which are used
// again once all their segments are spilled. Large slabs can have huge pages;
// with small pages, faults and TLB misses cost as much as decoding the input.
type arena struct {
	// maxSlab bounds the slabs, which start small for the sake of small commits.
	maxSlab, allocated int
	current            *slab
	free               []*slab
}

type slab struct {
	memory      []byte
	used, users int
}

// take returns size bytes, and how many bytes it left unused to get them.
func (a *arena) take(size int) (from *slab, memory []byte, wasted int) {
	if old := a.current; old == nil || old.used+size > len(old.memory) {
		a.current = a.slabFor(size)
		if old != nil && old.users > 0 {
			wasted = len(old.memory) - old.used
		}
	}
	s := a.current
	s.used += size
	s.users++
	return s, s.memory[s.used-size : s.used : s.used], wasted
}

func (a *arena) slabFor(size int) *slab {
	for len(a.free) > 0 { // those that are too small are left to the collector
		s := a.free[0]
		a.free = slices.Delete(a.free, 0, 1)
		if len(s.memory) >= size {
			return s
		}
		a.allocated -= len(s.memory)
	}
	memory := hugepage.Make(max(size+size/16, min(a.allocated, a.maxSlab)))
	a.allocated += len(memory)
	return &slab{memory: memory}
}

// shrink leaves free slabs to the collector until the arena holds no more than limit.
func (a *arena) shrink(limit int) {
	for len(a.free) > 0 && a.allocated > limit {
		a.allocated -= len(a.free[0].memory)
		a.free = slices.Delete(a.free, 0, 1)
	}
}

func (a *arena) release(s *slab) {
	s.users--
	if s.users == 0 {
		s.used = 0
		if s != a.current {
			a.free = append(a.free, s)
		}
	}
}

// parts counts the slices of a vector.
const parts = 6

// partsOf returns the memory that a vector uses, in the order that lay takes.
func partsOf(v *column.Vector) [parts][]byte {
	return [...][]byte{v.Data, v.Def, v.Rep, unsafecast.Slice[byte](v.Offsets), unsafecast.Slice[byte](v.Starts), unsafecast.Slice[byte](v.Codes)}
}

// padded rounds a part's size up, so that the next part is aligned.
func padded(size int) int { return (size + 7) &^ 7 }

// lay returns a vector whose parts have the given sizes and lie at the start of
// memory, and the rest of memory.
func lay(shape column.Shape, entries int, sizes [parts]int, memory []byte) (column.Vector, []byte) {
	var own [parts][]byte
	for i, size := range sizes {
		own[i] = memory[:size:size]
		memory = memory[padded(size):]
	}
	return column.Vector{
		Shape: shape, Len: entries, Data: own[0], Def: own[1], Rep: own[2],
		Offsets: unsafecast.Slice[uint32](own[3]), Starts: unsafecast.Slice[uint32](own[4]), Codes: unsafecast.Slice[uint16](own[5]),
	}, memory
}

func sizesOf(v *column.Vector) (sizes [parts]int, total int) {
	for i, part := range partsOf(v) {
		sizes[i] = len(part)
		total += padded(len(part))
	}
	return sizes, total
}
