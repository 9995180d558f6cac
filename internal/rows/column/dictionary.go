package column

import (
	"encoding/binary"
	"hash/maphash"
)

// The limits of a Dictionary.
const (
	MaxDictionaryValues = 1 << 14
	MaxDictionaryBytes  = 1 << 20
	// DictionaryTrial is how many values may be nearly all distinct before a dictionary is given up.
	DictionaryTrial = 512
)

const slotBits = 16

var dictionarySeed = maphash.MakeSeed()

// Dictionary finds the distinct values of a vector. The zero value is ready to use.
type Dictionary struct {
	// Values has each of them once.
	Values Vector
	// Indexes has a position in Values for each value of the vector. Nulls have none.
	Indexes []int32

	// slots is an open hash table of positions in prints. Position 0 stands for an empty slot.
	slots  [1 << slotBits]uint16
	prints []fingerprint
	used   []uint16 // the slots to clear
	last   int      // the index that was last searched for
	// known has, for each code of the sources in turn, its index plus one, or 0 before its first use.
	known []int32
	// firsts has where each source starts in known.
	firsts []int
}

// fingerprint is the whole of a value of up to 15 bytes, with its length in the last byte.
// For a longer one it is a hash, with longValue in that byte.
type fingerprint struct{ low, high uint64 }

const (
	longestPrinted = 15
	longValue      = 0xFF << 56
	// noValue is the fingerprint of position 0, which equals no other.
	noValue = 0xFE << 56
)

// slot spreads numbers that follow one another evenly, as its first factor is the golden ratio's.
func (f fingerprint) slot() uint16 {
	return uint16((f.low*0x9E3779B97F4A7C15 + f.high*0xD6E8FEB86659FD93) >> (64 - slotBits))
}

// printMasks keeps, for each length, that many bytes of a fingerprint.
var printMasks = func() (masks [longestPrinted + 1]fingerprint) {
	for size := range masks {
		masks[size] = fingerprint{1<<(8*size) - 1, 1<<(8*max(size-8, 0)) - 1}
	}
	return masks
}()

func (d *Dictionary) reset(width int) {
	for _, slot := range d.used {
		d.slots[slot] = 0
	}
	d.used = d.used[:0]
	d.prints = append(d.prints[:0], fingerprint{high: noValue})
	d.Values.Reset(Shape{Width: width})
}

// Build reports whether v has few enough distinct values, and if so holds them.
func (d *Dictionary) Build(v *Vector) bool {
	d.reset(v.Width)
	d.Indexes = Resize(d.Indexes, v.Len)
	if len(v.Codes) > 0 {
		return d.buildFromCodes(v)
	}
	if d.buildFromRange(v) {
		return true
	}
	found := 0
	for e := 0; e < v.Len; e++ {
		e, found = d.takeKnown(v, e, found)
		if e == v.Len || v.IsNull(e) {
			continue
		}
		index, ok := d.find(v.Value(e), found)
		if !ok {
			return false
		}
		d.Indexes[found] = index
		found++
	}
	d.Indexes = d.Indexes[:found]
	return found > 0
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

// distinct returns a number that all of a coded vector's codes are below.
func (v *Vector) distinct() int {
	if v.Width > 0 {
		return len(v.Data) / v.Width
	}
	return len(v.Offsets)
}

// takeKnown indexes entries from e on for as long as each is null, or is short and in the first slot that it could have.
// Those are nearly all, and the loop makes no call. It returns the next entry and the number of indexes.
func (d *Dictionary) takeKnown(v *Vector, e, found int) (int, int) {
	data, offsets, defs, width := v.Data, v.Offsets, v.Def, v.Width
	indexes, prints := d.Indexes, d.prints
	if width > 0 && width <= 8 && len(defs) == 0 {
		mask, high := printMasks[width].low, uint64(width)<<56
		for rest := data[e*width:]; len(rest) >= 8; rest = rest[width:] {
			mark := fingerprint{binary.LittleEndian.Uint64(rest) & mask, high}
			at := d.slots[mark.slot()]
			if prints[at] != mark {
				break
			}
			indexes[e] = int32(at) - 1
			e++
		}
		return e, e
	}
	for ; e < v.Len; e++ {
		if e < len(defs) && defs[e] < v.MaxDef {
			continue
		}
		start, size := e*width, width
		if width == 0 {
			start = int(offsets[e]) + PrefixLen
			size = int(offsets[e+1]) - start
		}
		if uint(size) > longestPrinted || start+16 > len(data) {
			break
		}
		mark := shortPrint((*[16]byte)(data[start:]), size)
		at := d.slots[mark.slot()]
		if prints[at] != mark {
			break
		}
		indexes[found] = int32(at) - 1
		found++
	}
	return e, found
}

func shortPrint(from *[16]byte, size int) fingerprint {
	mask := &printMasks[size&longestPrinted]
	return fingerprint{binary.LittleEndian.Uint64(from[:]) & mask.low, binary.LittleEndian.Uint64(from[8:])&mask.high | uint64(size)<<56}
}

// find returns the index of a value that comes after seen others. It adds a
// new value, unless so many are distinct that a dictionary will not pay.
func (d *Dictionary) find(value []byte, seen int) (index int32, ok bool) {
	var mark fingerprint
	switch {
	case len(value) <= longestPrinted:
		var padded [16]byte
		copy(padded[:], value)
		mark = shortPrint(&padded, len(value))
	case d.last < d.Values.Len && string(value) == string(d.Values.Value(d.last)):
		return int32(d.last), true
	default:
		mark = fingerprint{maphash.Bytes(dictionarySeed, value), longValue}
	}
	slot := mark.slot()
	for ; d.slots[slot] != 0; slot++ {
		at := int(d.slots[slot])
		if d.prints[at] == mark && (mark.high != longValue || string(value) == string(d.Values.Value(at-1))) {
			d.last = at - 1
			return int32(d.last), true
		}
	}
	size := d.Values.Len
	if size == MaxDictionaryValues || len(d.Values.Data)+len(value) > MaxDictionaryBytes ||
		(size == DictionaryTrial && seen < DictionaryTrial+DictionaryTrial/64) {
		return 0, false
	}
	d.Values.Append(value, 0)
	d.slots[slot] = uint16(len(d.prints))
	d.prints = append(d.prints, mark)
	d.used = append(d.used, slot)
	return int32(size), true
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

// PlainBytes returns what the indexed values take in a vector that is not coded.
func (d *Dictionary) PlainBytes() int {
	if d.Values.Width > 0 {
		return len(d.Indexes) * d.Values.Width
	}
	offsets := d.Values.Offsets
	total := 0
	for _, i := range d.Indexes {
		total += int(offsets[i+1] - offsets[i])
	}
	return total
}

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
		if len(v.Def) > 0 && v.Def[e] < v.MaxDef {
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
