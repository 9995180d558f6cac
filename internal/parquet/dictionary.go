package parquet

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"

	"github.com/bucketlake/bucketlake/internal/column"
)

const (
	maxDictionaryValues = 1 << 14
	maxDictionaryBytes  = 1 << 20
	// dictionaryTrial is how many values may be nearly all distinct before a
	// column is written plain.
	dictionaryTrial = 512
)

var dictionarySeed = maphash.MakeSeed()

// dictionary finds the distinct values of a vector.
type dictionary struct {
	values  column.Vector
	indexes []int32 // one for each value of the vector; nulls have none
	prints  []fingerprint
	// slots is an open hash table of positions in values, plus one.
	slots [2 * maxDictionaryValues]uint16
	used  []uint16 // the slots to clear
}

// fingerprint is the whole of an encoded value of up to 16 bytes, and a hash
// and the length of a longer one.
type fingerprint struct{ a, b uint64 }

func fingerprintOf(encoded []byte) fingerprint {
	le := binary.LittleEndian
	switch n := len(encoded); {
	case n > 16:
		return fingerprint{uint64(n), maphash.Bytes(dictionarySeed, encoded)}
	case n >= 8:
		return fingerprint{le.Uint64(encoded), le.Uint64(encoded[n-8:])}
	case n >= 4:
		return fingerprint{uint64(le.Uint32(encoded)), uint64(le.Uint32(encoded[n-4:]))}
	default:
		return fingerprint{uint64(encoded[0]) | uint64(encoded[n/2])<<8, uint64(encoded[n-1])}
	}
}

// encodedValue is a value with its length prefix, if it has one.
func encodedValue(v *column.Vector, entry int) []byte {
	if v.Width > 0 {
		return v.Data[entry*v.Width : (entry+1)*v.Width]
	}
	return v.Data[v.Offsets[entry]:v.Offsets[entry+1]]
}

// build reports whether a dictionary makes v smaller, and if so holds it.
func (d *dictionary) build(v *column.Vector) bool {
	for _, slot := range d.used {
		d.slots[slot] = 0
	}
	d.values.Reset(column.Shape{Width: v.Width})
	d.prints, d.used = d.prints[:0], d.used[:0]
	indexes, n := column.Resize(d.indexes, v.Len), 0
	d.indexes = indexes
	var previous []byte
	for e := range v.Len {
		if v.IsNull(e) {
			continue
		}
		encoded := encodedValue(v, e)
		if len(encoded) > 16 && string(encoded) == string(previous) {
			indexes[n] = indexes[n-1]
			n++
			continue
		}
		previous = encoded
		mark := fingerprintOf(encoded)
		hi, lo := bits.Mul64(mark.a^0x9E3779B97F4A7C15, mark.b^0xD6E8FEB86659FD93)
		for slot := (hi ^ lo) % uint64(len(d.slots)); ; slot = (slot + 1) % uint64(len(d.slots)) {
			if d.slots[slot] == 0 {
				if !d.add(v.Value(e), n) {
					return false
				}
				d.slots[slot], d.prints, d.used = uint16(d.values.Len), append(d.prints, mark), append(d.used, uint16(slot))
			}
			i := int(d.slots[slot]) - 1
			if d.prints[i] == mark && (len(encoded) <= 16 || string(encoded) == string(encodedValue(&d.values, i))) {
				indexes[n] = int32(i)
				break
			}
		}
		n++
	}
	d.indexes = indexes[:n]
	plain := len(v.Data)
	if v.Width > 0 {
		plain = n * v.Width
	}
	return n > 0 && len(d.values.Data)+n*d.indexWidth()/8 < plain*3/4
}

// add takes a new value, found after seen others, unless it is time to give up.
func (d *dictionary) add(value []byte, seen int) bool {
	size := d.values.Len
	if size == maxDictionaryValues || len(d.values.Data)+len(value) > maxDictionaryBytes ||
		(size == dictionaryTrial && seen < dictionaryTrial+dictionaryTrial/64) {
		return false
	}
	d.values.Append(value, 0)
	return true
}

func (d *dictionary) indexWidth() int { return max(1, bits.Len(uint(d.values.Len-1))) }
