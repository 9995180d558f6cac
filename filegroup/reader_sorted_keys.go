package filegroup

import (
	"bytes"
	"encoding/binary"

	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// sortedKeys finds places among ascending keys. It passes most of them by one comparison
// of integers: the eight bytes that follow the start that all of them share.
type sortedKeys struct {
	keys   *column.Vector
	shared []byte
}

// newSortedKeys takes one or more keys, none of them null.
func newSortedKeys(keys *column.Vector) sortedKeys {
	first, last := keys.Value(0), keys.Value(keys.Len-1)
	n := 0
	for n < min(len(first), len(last)) && first[n] == last[n] {
		n++
	}
	// Where few bytes are left, the eight start earlier, so that they can be loaded at once.
	n = max(min(n, len(first)-8), 0)
	return sortedKeys{keys, bytes.Clone(first[:n])}
}

// seek returns the first row, from the given one on, whose key is not less than key, and whether it is equal.
func (s sortedKeys) seek(row int, key []byte) (at int, equal bool) {
	skip := len(s.shared)
	if !bytes.HasPrefix(key, s.shared) {
		if bytes.Compare(key, s.shared) < 0 {
			return row, false
		}
		return s.keys.Len, false
	}
	wanted := leadingDigits(key[skip:])
	data, offsets := s.keys.Data, s.keys.Offsets[:s.keys.Len+1]
	for ; row+1 < len(offsets); row++ {
		stored := data[offsets[row]+column.PrefixLen : offsets[row+1]]
		if len(stored) >= skip && leadingDigits(stored[skip:]) < wanted {
			continue
		}
		if order := bytes.Compare(stored, key); order >= 0 {
			return row, order == 0
		}
	}
	return row, false
}

// leadingDigits returns the first eight bytes as a number, with zeros for any that are missing.
func leadingDigits(b []byte) uint64 {
	if len(b) >= 8 {
		return binary.BigEndian.Uint64(b)
	}
	var digits uint64
	for i, c := range b {
		digits |= uint64(c) << (56 - 8*i)
	}
	return digits
}
