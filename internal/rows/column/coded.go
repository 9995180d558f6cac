package column

// Code makes dst a coded copy of v, which is [Shape.Codable]. It
// reports false, and leaves dst undefined, if that would not save a quarter of the memory.
func (d *Dictionary) Code(dst, v *Vector) bool {
	if !d.Build(v) {
		return false
	}
	dst.Reset(v.Shape)
	dst.Len = v.Len
	dst.Def = append(dst.Def, v.Def...)
	dst.SetDistinct(&d.Values)
	dst.Codes = Resize(dst.Codes, v.Len)
	indexes := d.Indexes
	for e := range dst.Codes {
		if v.IsNull(e) {
			dst.Codes[e] = uint16(d.Values.Len)
		} else {
			dst.Codes[e] = uint16(indexes[0])
			indexes = indexes[1:]
		}
	}
	dst.Expanded = len(v.Data)
	return len(dst.Data)+4*len(dst.Offsets)+2*len(dst.Codes) < v.Size()*3/4
}

// SetDistinct gives a coded vector its values. The code of a null is their number.
func (v *Vector) SetDistinct(values *Vector) {
	if v.Width == 0 {
		v.Offsets = append(append(v.Offsets[:0], values.Offsets...), values.Offsets[values.Len])
	}
	// The padding has the zeros of a null, and lets any value be moved as a short one.
	v.Data = append(append(v.Data[:0], values.Data...), make([]byte, ShortValue)...)
}

// Expand makes a coded vector a plain one.
func (v *Vector) Expand() {
	if len(v.Codes) > 0 {
		coded := *v
		*v = Vector{}
		v.Reset(coded.Shape)
		v.AppendRows(&coded, 0, coded.Len)
	}
}

// distinct returns a number that all of a coded vector's codes are below.
func (v *Vector) distinct() int {
	if v.Width > 0 {
		return len(v.Data) / v.Width
	}
	return len(v.Offsets)
}

func (d *Dictionary) buildFromCodes(v *Vector) bool {
	d.known = Resize(d.known, v.distinct())
	clear(d.known)
	found := 0
	for e, code := range v.Codes {
		if v.IsNull(e) {
			continue
		}
		if d.known[code] == 0 {
			index, ok := d.find(v.Value(e), found)
			if !ok {
				return false
			}
			d.known[code] = index + 1
		}
		d.Indexes[found] = d.known[code] - 1
		found++
	}
	d.Indexes = d.Indexes[:found]
	return found > 0
}

// Gather is [Vector.Gather] and Build at once, which moves no value twice. It reports false, and holds
// nothing, unless the sources are all coded, with no null and with few distinct values.
func (d *Dictionary) Gather(sources []*Vector, refs []Ref) bool {
	d.firsts = d.firsts[:0]
	values, width := 0, 0
	for _, s := range sources {
		d.firsts = append(d.firsts, values)
		if s == nil {
			continue
		}
		if len(s.Codes) == 0 || len(s.Def) > 0 {
			return false
		}
		width = s.Width
		values += s.distinct()
	}
	if values > len(refs) || len(refs) == 0 {
		return false
	}
	d.reset(width)
	d.known = Resize(d.known, values)
	clear(d.known)
	d.Indexes = Resize(d.Indexes, len(refs))
	known, firsts, indexes := d.known, d.firsts, d.Indexes
	for i, r := range refs {
		indexes[i] = int32(firsts[r.Source] + int(sources[r.Source].Codes[r.Row]))
	}
	for i, place := range indexes {
		if known[place] == 0 {
			index, ok := d.find(sources[refs[i].Source].Value(int(refs[i].Row)), i)
			if !ok {
				return false
			}
			known[place] = index + 1
		}
		indexes[i] = known[place] - 1
	}
	return true
}
