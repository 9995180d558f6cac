package column

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/bitpack/unsafecast"
)

// buildFromRange is Build for integers with no null that all lie close together, as dates and small numbers do. Their
// lowest 16 bits tell them apart, so they need no hash. It reports false, and leaves d empty, for other values.
func (d *Dictionary) buildFromRange(v *Vector) bool {
	if v.Width < 2 || v.Width > 8 || len(v.Def) > 0 || v.Len < DictionaryTrial {
		return false
	}
	limit := uint64(min(v.Len/2, MaxDictionaryValues))
	least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
	for first := 0; first < v.Len; first += DictionaryTrial {
		lowest := d.Indexes[first:min(first+DictionaryTrial, v.Len)]
		least, greatest = noteIntegers(lowest, v.Data[first*v.Width:], v.Width, least, greatest)
		if uint64(greatest-least) >= limit {
			return false
		}
	}
	slots := &d.slots
	for _, low := range d.Indexes {
		slots[uint16(low)] = 1
	}
	for i := range greatest - least + 1 {
		if n := least + i; slots[uint16(n)] != 0 {
			slots[uint16(n)] = uint16(d.Values.Len)
			d.used = append(d.used, uint16(n))
			d.Values.Data = appendInteger(d.Values.Data, n, v.Width)
			d.Values.Len++
		}
	}
	for i, low := range d.Indexes {
		d.Indexes[i] = int32(slots[uint16(low)])
	}
	return true
}

// noteIntegers fills lowest with the low bits of data's values, and widens a range to hold them.
// Values of four or eight bytes are taken as little-endian, and others as the big-endian ones of decimals.
// Either reading gives each value a number of its own, so a wrong one only makes the range wide.
func noteIntegers(lowest []int32, data []byte, width int, least, greatest int64) (int64, int64) {
	switch width {
	case 4:
		return noteAs(lowest, unsafecast.Slice[int32](data), least, greatest)
	case 8:
		return noteAs(lowest, unsafecast.Slice[int64](data), least, greatest)
	}
	for i := range lowest {
		n := BigEndianAt(data, i, width)
		lowest[i] = int32(n)
		least = min(least, n)
		greatest = max(greatest, n)
	}
	return least, greatest
}

func noteAs[T int32 | int64](lowest []int32, values []T, least, greatest int64) (int64, int64) {
	for i, n := range values[:len(lowest)] {
		lowest[i] = int32(n)
		least = min(least, int64(n))
		greatest = max(greatest, int64(n))
	}
	return least, greatest
}

// BigEndianAt returns value i of data, whose values are signed and have up to eight bytes.
func BigEndianAt(data []byte, i, width int) int64 {
	var word [8]byte
	if rest := data[i*width:]; len(rest) >= len(word) {
		word = [8]byte(rest)
	} else {
		copy(word[:], rest)
	}
	return int64(binary.BigEndian.Uint64(word[:])) >> (uint(64-8*width) & 63)
}

// appendInteger undoes the reading of noteIntegers.
func appendInteger(dst []byte, n int64, width int) []byte {
	if width == 4 || width == 8 {
		return binary.LittleEndian.AppendUint64(dst, uint64(n))[:len(dst)+width]
	}
	return binary.BigEndian.AppendUint64(dst, uint64(n)<<(64-8*width))[:len(dst)+width]
}
