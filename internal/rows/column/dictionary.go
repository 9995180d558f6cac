package column

import (
	"encoding/binary"
	"hash/maphash"
	"sync"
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

var dictionaryPool = sync.Pool{New: func() any { return new(Dictionary) }}

// BorrowDictionary spares those who need one only briefly from keeping its table. Return gives it back.
func BorrowDictionary() *Dictionary { return dictionaryPool.Get().(*Dictionary) }

// Return ends the use of a dictionary from [BorrowDictionary].
func (d *Dictionary) Return() { dictionaryPool.Put(d) }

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
