package column

import (
	"errors"
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
)

// MaxBytes is the most data that one vector holds.
const MaxBytes = math.MaxInt32

// ErrTooLarge reports values that together pass MaxBytes.
var ErrTooLarge = errors.New("more than 2 GiB of one column's values in a batch of rows")

// Ref names a row in one of several sources.
type Ref struct{ Source, Row uint32 }

// Gather replaces v's entries with the given rows of sources, which have v's
// shape. Sorting, merging, filtering and spilling all move data through it. A
// source that no ref names may be nil.
func (v *Vector) Gather(sources []*Vector, refs []Ref) error {
	v.Reset(v.Shape)
	if v.MaxRep > 0 {
		refs = v.gatherRep(sources, refs)
	}
	v.Len = len(refs)
	if anyDefs(sources) {
		v.gatherDef(sources, refs)
	}
	if v.Width == 0 {
		return v.gatherVariable(sources, refs)
	}
	v.gatherFixed(sources, refs)
	return nil
}

func anyDefs(sources []*Vector) bool {
	return slices.ContainsFunc(sources, func(s *Vector) bool { return s != nil && len(s.Def) > 0 })
}

// gatherRep fills Rep and Starts, and returns a ref to each entry of the rows.
func (v *Vector) gatherRep(sources []*Vector, rows []Ref) []Ref {
	v.Starts = Resize(v.Starts, len(rows))
	for i, r := range rows {
		s := sources[r.Source]
		v.Starts[i] = uint32(len(v.Rep))
		v.Rep = append(v.Rep, s.Rep[s.Start(int(r.Row)):s.Start(int(r.Row)+1)]...)
	}
	entries := make([]Ref, 0, len(v.Rep))
	for _, r := range rows {
		s := sources[r.Source]
		for e, end := s.Start(int(r.Row)), s.Start(int(r.Row)+1); e < end; e++ {
			entries = append(entries, Ref{r.Source, uint32(e)})
		}
	}
	return entries
}

func (v *Vector) gatherDef(sources []*Vector, refs []Ref) {
	v.Def = Resize(v.Def, len(refs))
	least := v.MaxDef
	for i, r := range refs {
		def := sources[r.Source].DefAt(int(r.Row))
		v.Def[i] = def
		least = min(least, def)
	}
	if least == v.MaxDef {
		v.Def = v.Def[:0]
	}
}

// Permute is Gather for all the rows of one source. A coded source gives a coded result.
func (v *Vector) Permute(source *Vector, refs []Ref) error {
	if len(source.Codes) == 0 {
		return v.Gather([]*Vector{source}, refs)
	}
	v.Reset(v.Shape)
	v.Len = len(refs)
	if len(source.Def) > 0 {
		v.gatherDef([]*Vector{source}, refs)
	}
	v.Data = append(v.Data, source.Data...)
	v.Offsets = append(v.Offsets[:0], source.Offsets...)
	v.Expanded = source.Expanded
	v.Codes = Resize(v.Codes, len(refs))
	for i, r := range refs {
		v.Codes[i] = source.Codes[r.Row]
	}
	return nil
}

func (v *Vector) gatherFixed(sources []*Vector, refs []Ref) {
	v.Data = Resize(v.Data, len(refs)*v.Width)
	switch width := v.Width; width {
	case 1:
		gatherAs[uint8](v.Data, sources, refs)
	case 4:
		gatherAs[uint32](v.Data, sources, refs)
	case 8:
		gatherAs[uint64](v.Data, sources, refs)
	default:
		gatherWide(v.Data, width, sources, refs)
	}
}

// gatherWide is gatherAs for values of any width, as decimals have.
func gatherWide(out []byte, width int, sources []*Vector, refs []Ref) {
	for i, r := range refs {
		s := sources[r.Source]
		MoveFixed(out, i*width, s.Data, s.place(r.Row)*width, width)
	}
}

func gatherAs[T uint8 | uint32 | uint64](dst []byte, sources []*Vector, refs []Ref) {
	var few [256][]T
	values := appendValuesOf(few[:0], sources)
	out := unsafecast.Slice[T](dst)[:len(refs)]
	for i, r := range refs {
		out[i] = values[r.Source][r.Row]
	}
}

func appendValuesOf[T uint8 | uint32 | uint64](values [][]T, sources []*Vector) [][]T {
	for _, s := range sources {
		values = append(values, nil)
		if s != nil {
			values[len(values)-1] = unsafecast.Slice[T](s.Data)
		}
	}
	return values
}

// ShortValue is the size up to which a value, with its prefix, is copied by
// MoveShort. That is several times faster than a call that copies it exactly.
const ShortValue = 48

// MoveShort copies ShortValue bytes, in pieces that the compiler does inline.
func MoveShort(dst, src *[ShortValue]byte) {
	*(*[16]byte)(dst[:]) = *(*[16]byte)(src[:])
	*(*[16]byte)(dst[16:]) = *(*[16]byte)(src[16:])
	*(*[16]byte)(dst[32:]) = *(*[16]byte)(src[32:])
}

// MoveFixed copies width bytes between the given places. It may overwrite what follows them in dst.
func MoveFixed(dst []byte, to int, src []byte, from, width int) {
	if width <= 16 && to+16 <= len(dst) && from+16 <= len(src) {
		*(*[16]byte)(dst[to : to+16 : to+16]) = [16]byte(src[from : from+16 : from+16])
	} else {
		copy(dst[to:to+width], src[from:])
	}
}

// gatherVariable finds all the places before it copies. In one pass, where each
// value goes would depend on a cache miss for the one before, and processors
// that do not let loads pass such stores would take those misses one at a time.
func (v *Vector) gatherVariable(sources []*Vector, refs []Ref) error {
	v.Offsets = Resize(v.Offsets, len(refs)+1)
	v.Offsets[0] = 0
	ends := v.Offsets[1:][:len(refs)]
	total := 0
	for i, r := range refs {
		start, end := sources[r.Source].bounds(r.Row)
		total += int(end - start)
		ends[i] = uint32(total)
	}
	if total > MaxBytes {
		return ErrTooLarge
	}
	v.Data = Resize(v.Data, total)
	var buffers [2][fetchStep][]byte
	values := locate(&buffers[0], sources, refs)
	for first, step := 0, 1; first < len(refs); step++ {
		end := first + len(values)
		next := locate(&buffers[step%2], sources, refs[end:])
		moveValues(v.Data[v.Offsets[first]:], values)
		first, values = end, next
	}
	return nil
}

// moveValues puts values end to end. It may overwrite the rest of out.
func moveValues(out []byte, values [][]byte) {
	at := 0
	for _, value := range values {
		if len(value) <= ShortValue && at+ShortValue <= len(out) && cap(value) >= ShortValue {
			MoveShort((*[ShortValue]byte)(out[at:at+ShortValue:at+ShortValue]), (*[ShortValue]byte)(value[:ShortValue]))
		} else {
			copy(out[at:], value)
		}
		at += len(value)
	}
}
