package column

import "slices"

// Span names the rows from First up to End in one of several sources.
type Span struct{ Source, First, End uint32 }

// Splice is Gather for rows that mostly follow one another in their sources.
func (v *Vector) Splice(sources []*Vector, spans []Span) error {
	v.Reset(v.Shape)
	for _, span := range spans {
		v.AppendRows(sources[span.Source], int(span.First), int(span.End))
		if len(v.Data) > MaxBytes {
			return ErrTooLarge
		}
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
	if v.MaxRep > 0 {
		return false
	}
	nulls := anyDefs(sources) || len(v.Def) > 0
	for i := 0; i < len(refs) && (nulls || v.Width == 0); i++ {
		src := sources[refs[i].Source]
		from := int(refs[i].Row)
		to := int(rows[i])
		if nulls && v.DefAt(to) != src.DefAt(from) || v.Width == 0 && v.RowSize(to) != src.RowSize(from) {
			return false
		}
	}
	for i, r := range refs {
		switch src, from, to := sources[r.Source], int(r.Row), int(rows[i]); v.Width {
		case 0:
			start, end := src.bounds(r.Row)
			copy(v.Data[v.Offsets[to]:], src.Data[start:end])
		case 8:
			*(*[8]byte)(v.Data[to*8:]) = [8]byte(src.Data[from*8:])
		default:
			copy(v.Value(to), src.Value(from))
		}
	}
	return true
}
