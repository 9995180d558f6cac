package column

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
)

// Matches reports whether the given rows of v equal those that refs has in their places. It stops soon after the first difference.
func (v *Vector) Matches(sources []*Vector, refs []Ref, rows []uint32) bool {
	switch {
	case v.MaxRep > 0:
		return v.matchesLists(sources, refs, rows)
	case !v.matchesDefs(sources, refs, rows):
		return false
	case v.Width == 1:
		return matchesAs[uint8](v, sources, refs, rows)
	case v.Width == 4:
		return matchesAs[uint32](v, sources, refs, rows)
	case v.Width == 8:
		return matchesAs[uint64](v, sources, refs, rows)
	case v.Width > 0:
		return v.matchesFixed(sources, refs, rows)
	default:
		return v.matchesVariable(sources, refs, rows)
	}
}

func (v *Vector) matchesDefs(sources []*Vector, refs []Ref, rows []uint32) bool {
	if len(v.Def) == 0 && !anyDefs(sources) {
		return true
	}
	for _, row := range rows {
		if r := refs[row]; v.DefAt(int(row)) != sources[r.Source].DefAt(int(r.Row)) {
			return false
		}
	}
	return true
}

// matchesAs and matchesFixed need not look at levels, as a null is zeros.
func matchesAs[T uint8 | uint32 | uint64](v *Vector, sources []*Vector, refs []Ref, rows []uint32) bool {
	var few [256][]T
	values := appendValuesOf(few[:0], sources)
	own := unsafecast.Slice[T](v.Data)
	for _, row := range rows {
		if r := refs[row]; own[row] != values[r.Source][r.Row] {
			return false
		}
	}
	return true
}

func (v *Vector) matchesFixed(sources []*Vector, refs []Ref, rows []uint32) bool {
	width := v.Width
	for _, row := range rows {
		r := refs[row]
		if s := sources[r.Source]; !sameBytes(v.Data[v.place(row)*width:], s.Data[s.place(r.Row)*width:], width) {
			return false
		}
	}
	return true
}

func (v *Vector) matchesVariable(sources []*Vector, refs []Ref, rows []uint32) bool {
	var step [fetchStep]Ref
	var values [fetchStep][]byte
	for some := range slices.Chunk(rows, fetchStep) {
		for i, row := range some {
			step[i] = refs[row]
		}
		locate(&values, sources, step[:len(some)])
		for i, row := range some {
			start, end := v.bounds(row)
			if value := values[i]; len(value) != int(end-start) || !sameBytes(v.Data[start:], value[:cap(value)], len(value)) {
				return false
			}
		}
	}
	return true
}

// sameBytes reports whether a and b start with the same n bytes. For a few it makes no call.
func sameBytes(a, b []byte, n int) bool {
	if n > longestPrinted || len(a) < 16 || len(b) < 16 {
		return string(a[:n]) == string(b[:n])
	}
	le, mask := binary.LittleEndian, &printMasks[n&longestPrinted]
	return (le.Uint64(a)^le.Uint64(b))&mask.low|(le.Uint64(a[8:])^le.Uint64(b[8:]))&mask.high == 0
}

func (v *Vector) matchesLists(sources []*Vector, refs []Ref, rows []uint32) bool {
	for _, row := range rows {
		r := refs[row]
		s := sources[r.Source]
		a, b, end := v.Start(int(row)), s.Start(int(r.Row)), v.Start(int(row)+1)
		if string(v.Rep[a:end]) != string(s.Rep[b:s.Start(int(r.Row)+1)]) {
			return false
		}
		for ; a < end; a, b = a+1, b+1 {
			if v.DefAt(a) != s.DefAt(b) || !v.IsNull(a) && string(v.Value(a)) != string(s.Value(b)) {
				return false
			}
		}
	}
	return true
}
