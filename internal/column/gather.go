package column

import (
	"encoding/binary"
	"errors"
	"math"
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
	for _, s := range sources {
		if s != nil && len(s.Def) > 0 {
			v.gatherDef(sources, refs)
			break
		}
	}
	if v.Width == 0 {
		return v.gatherVariable(sources, refs)
	}
	v.gatherFixed(sources, refs)
	return nil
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

func (v *Vector) gatherFixed(sources []*Vector, refs []Ref) {
	v.Data = Resize(v.Data, len(refs)*v.Width)
	out, le := v.Data, binary.LittleEndian
	switch width := v.Width; width {
	case 1:
		for i, r := range refs {
			out[i] = sources[r.Source].Data[r.Row]
		}
	case 4:
		for i, r := range refs {
			at := int(r.Row) * 4
			le.PutUint32(out[i*4:i*4+4], le.Uint32(sources[r.Source].Data[at:at+4]))
		}
	case 8:
		for i, r := range refs {
			at := int(r.Row) * 8
			le.PutUint64(out[i*8:i*8+8], le.Uint64(sources[r.Source].Data[at:at+8]))
		}
	default:
		for i, r := range refs {
			copy(out[i*width:(i+1)*width], sources[r.Source].Data[int(r.Row)*width:])
		}
	}
}

func (v *Vector) gatherVariable(sources []*Vector, refs []Ref) error {
	v.Offsets = Resize(v.Offsets, len(refs)+1)
	v.Offsets[0] = 0
	ends, size := v.Offsets[1:], 0
	for i, r := range refs {
		from := sources[r.Source].Offsets[r.Row : r.Row+2]
		size += int(from[1] - from[0])
		ends[i] = uint32(size)
	}
	if size > MaxBytes {
		return ErrTooLarge
	}
	v.Data = Resize(v.Data, size)
	out, at := v.Data, uint32(0)
	for i, r := range refs {
		s := sources[r.Source]
		copy(out[at:ends[i]], s.Data[s.Offsets[r.Row]:])
		at = ends[i]
	}
	return nil
}
