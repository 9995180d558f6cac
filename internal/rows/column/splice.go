package column

import (
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
)

// Span names the rows from First up to End in one of several sources.
type Span struct{ Source, First, End uint32 }

// Splice is Gather for rows that mostly follow one another in their sources.
func (v *Vector) Splice(sources []*Vector, spans []Span) error {
	v.Reset(v.Shape)
	coded := slices.ContainsFunc(sources, func(s *Vector) bool { return s != nil && len(s.Codes) > 0 })
	if v.MaxRep == 0 && !coded {
		return v.spliceFlat(sources, spans)
	}
	for _, span := range spans {
		v.AppendRows(sources[span.Source], int(span.First), int(span.End))
		if len(v.Data) > MaxBytes {
			return ErrTooLarge
		}
	}
	return nil
}

// spliceFlat is Splice where each row is one entry, and no source is coded. Spans are often short, so it makes room only once.
func (v *Vector) spliceFlat(sources []*Vector, spans []Span) error {
	for _, span := range spans {
		v.Len += int(span.End - span.First)
	}
	if anyDefs(sources) {
		v.spliceDef(sources, spans)
	}
	if v.Width == 0 {
		return v.spliceVariable(sources, spans)
	}
	if v.Len*v.Width > MaxBytes {
		return ErrTooLarge
	}
	v.Data = Resize(v.Data, v.Len*v.Width)
	out, width := v.Data, v.Width
	for _, span := range spans {
		out = out[copy(out, sources[span.Source].Data[int(span.First)*width:int(span.End)*width]):]
	}
	return nil
}

func (v *Vector) spliceDef(sources []*Vector, spans []Span) {
	v.Def = Resize(v.Def, v.Len)
	out := v.Def
	for _, span := range spans {
		defs := out[:span.End-span.First]
		out = out[len(defs):]
		if from := sources[span.Source].Def; len(from) > 0 {
			copy(defs, from[span.First:])
			continue
		}
		for i := range defs {
			defs[i] = v.MaxDef
		}
	}
	if !slices.ContainsFunc(v.Def, func(def uint8) bool { return def < v.MaxDef }) {
		v.Def = v.Def[:0]
	}
}

func (v *Vector) spliceVariable(sources []*Vector, spans []Span) error {
	total := 0
	for _, span := range spans {
		offsets := sources[span.Source].Offsets
		total += int(offsets[span.End] - offsets[span.First])
	}
	if total > MaxBytes {
		return ErrTooLarge
	}
	v.Data = Resize(v.Data, total)
	v.Offsets = Resize(v.Offsets, v.Len+1)
	v.Offsets[0] = 0
	data, ends := v.Data, v.Offsets[1:]
	var at uint32
	for _, span := range spans {
		src := sources[span.Source]
		start, from := src.Offsets[span.First], src.Offsets[span.First+1:span.End+1]
		to, shift := ends[:len(from)], at-start
		for i, end := range from {
			to[i] = end + shift
		}
		ends = ends[len(from):]
		at += uint32(copy(data[at:], src.Data[start:src.Offsets[span.End]]))
	}
	return nil
}

// AppendRow adds a row of src, which has v's shape.
func (v *Vector) AppendRow(src *Vector, row int) { v.AppendRows(src, row, row+1) }

// AppendRows adds the rows from first up to end of src, which has v's shape.
func (v *Vector) AppendRows(src *Vector, first, end int) {
	if len(src.Codes) > 0 {
		for e := first; e < end; e++ {
			if src.IsNull(e) {
				v.AppendNull(src.Def[e], 0)
			} else {
				v.Append(src.Value(e), 0)
			}
		}
		return
	}
	lo, hi := first, end
	if v.MaxRep > 0 {
		lo, hi = src.Start(first), src.Start(end)
		v.Rep = append(v.Rep, src.Rep[lo:hi]...)
		v.Starts = appendShifted(v.Starts, src.Starts[first:end], uint32(v.Len-lo))
	}
	if v.Width > 0 {
		v.Data = append(v.Data, src.Data[lo*v.Width:hi*v.Width]...)
	} else {
		v.Offsets = appendShifted(v.Offsets, src.Offsets[lo+1:hi+1], uint32(len(v.Data))-src.Offsets[lo])
		v.Data = append(v.Data, src.Data[src.Offsets[lo]:src.Offsets[hi]]...)
	}
	if len(src.Def) > 0 && (len(v.Def) > 0 || hi > lo && slices.Min(src.Def[lo:hi]) < v.MaxDef) {
		v.SpellOutDef()
		v.Def = append(v.Def, src.Def[lo:hi]...)
	}
	v.Len += hi - lo
	if len(v.Def) > 0 {
		v.SpellOutDef()
	}
}

func appendShifted(dst, places []uint32, by uint32) []uint32 {
	dst = slices.Grow(dst, len(places))
	added := dst[len(dst):][:len(places)]
	for i, place := range places {
		added[i] = place + by
	}
	return dst[:len(dst)+len(places)]
}

// Patch writes the rows that refs names over the given rows of v. It changes nothing,
// and reports false, unless each takes just the room of the one that it replaces.
func (v *Vector) Patch(sources []*Vector, refs []Ref, rows []uint32) bool {
	if v.MaxRep > 0 || !v.sameNulls(sources, refs, rows) {
		return false
	}
	switch v.Width {
	case 0:
		return v.patchVariable(sources, refs, rows)
	case 1:
		patchAs[uint8](v.Data, sources, refs, rows)
	case 4:
		patchAs[uint32](v.Data, sources, refs, rows)
	case 8:
		patchAs[uint64](v.Data, sources, refs, rows)
	default:
		for i, r := range refs {
			copy(v.Value(int(rows[i])), sources[r.Source].Value(int(r.Row)))
		}
	}
	return true
}

func (v *Vector) sameNulls(sources []*Vector, refs []Ref, rows []uint32) bool {
	if len(v.Def) == 0 && !anyDefs(sources) {
		return true
	}
	for i, r := range refs {
		if v.DefAt(int(rows[i])) != sources[r.Source].DefAt(int(r.Row)) {
			return false
		}
	}
	return true
}

func patchAs[T uint8 | uint32 | uint64](dst []byte, sources []*Vector, refs []Ref, rows []uint32) {
	var few [32][]T
	values := appendValuesOf(few[:0], sources)
	out := unsafecast.Slice[T](dst)
	for i, r := range refs {
		out[rows[i]] = values[r.Source][r.Row]
	}
}

func (v *Vector) patchVariable(sources []*Vector, refs []Ref, rows []uint32) bool {
	data, offsets := v.Data, v.Offsets
	for i, r := range refs {
		start, end := sources[r.Source].bounds(r.Row)
		if to := rows[i]; offsets[to+1]-offsets[to] != end-start {
			return false
		}
	}
	for i, r := range refs {
		src := sources[r.Source]
		start, end := src.bounds(r.Row)
		copy(data[offsets[rows[i]]:], src.Data[start:end])
	}
	return true
}
