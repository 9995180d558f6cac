package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/rows/column"
)

var errIndex = errors.New("a page refers to a value that its dictionary lacks")

// appendPlain adds n values to v's Data and Offsets. Those that vary in size may take room bytes.
func appendPlain(v *column.Vector, src *window, n int, room int64) error {
	if v.Width > 0 {
		data, err := src.take(n * v.Width)
		v.Data = append(v.Data, data...)
		return err
	}
	for n > 0 {
		// Take the values that the window holds whole, then refill it.
		data := src.data
		at := 0
		want := column.PrefixLen
		if len(v.Data)+len(data) > column.MaxBytes {
			return column.ErrTooLarge
		}
		base := uint32(len(v.Data))
		offsets := v.Offsets
		for ; n > 0 && len(data)-at >= column.PrefixLen; n-- {
			size := column.PrefixLen + int(binary.LittleEndian.Uint32(data[at:]))
			if size > len(data)-at {
				want = size
				break
			}
			at += size
			offsets = append(offsets, base+uint32(at))
		}
		room -= int64(at)
		if room < 0 {
			return errBatchSize
		}
		v.Data = append(v.Data, data[:at]...)
		v.Offsets = offsets
		src.data = data[at:]
		if n > 0 {
			if int64(want) > room && int64(want-len(src.data)) <= src.left {
				return errBatchSize
			}
			if err := src.need(want); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendIndexed is appendPlain for a dictionary's values.
func appendIndexed(v, dict *column.Vector, indexes []int32, room int64) error {
	var greatest uint32
	for _, i := range indexes {
		greatest = max(greatest, uint32(i))
	}
	if len(indexes) > 0 && int64(greatest) >= int64(dict.Len) {
		return errIndex
	}
	start := len(v.Data)
	if v.Width > 0 {
		v.Data = extend(v.Data, len(indexes)*v.Width)
		switch out := v.Data[start:]; v.Width {
		case 4:
			lookUp[uint32](out, dict.Data, indexes)
		case 8:
			lookUp[uint64](out, dict.Data, indexes)
		default:
			values := dict.Data[:cap(dict.Data)]
			width := v.Width
			for n, i := range indexes {
				column.MoveFixed(out, n*width, values, int(i)*width, width)
			}
		}
		return nil
	}
	first := len(v.Offsets)
	v.Offsets = extend(v.Offsets, len(indexes))
	ends := v.Offsets[first:]
	from := dict.Offsets
	end := start
	var longest uint32
	for n, i := range indexes {
		size := from[i+1] - from[i]
		longest = max(longest, size)
		end += int(size)
		ends[n] = uint32(end)
	}
	tiny := longest <= 16
	if int64(end-start) > room {
		return errBatchSize
	}
	if end > column.MaxBytes {
		return column.ErrTooLarge
	}
	v.Data = extend(v.Data, end-start)
	const short = column.ShortValue
	out := v.Data
	values := dict.Data[:cap(dict.Data)]
	at := start
	for n, i := range indexes {
		first, next := int(from[i]), int(ends[n])
		switch size := next - at; {
		case size > short || at+short > len(out) || first+short > len(values):
			copy(out[at:next], values[first:])
		case tiny:
			*(*[16]byte)(out[at : at+16 : at+16]) = [16]byte(values[first : first+16 : first+16])
		default:
			column.MoveShort((*[short]byte)(out[at:at+short:at+short]), (*[short]byte)(values[first:first+short:first+short]))
		}
		at = next
	}
	return nil
}

func lookUp[T uint32 | uint64](dst, dict []byte, indexes []int32) {
	out := unsafecast.Slice[T](dst)
	values := unsafecast.Slice[T](dict)
	for n, i := range indexes {
		out[n] = values[i]
	}
}

// extend lengthens s by n elements of undefined content.
func extend[T any](s []T, n int) []T {
	if size := len(s) + n; size > cap(s) {
		const leastSlack = 1 << 18 // small vectors double, so that their growth leaves little garbage
		return append(make([]T, 0, size+max(size/8, min(size, leastSlack))), s...)[:size]
	}
	return s[:len(s)+n]
}

// spread moves the values just appended for v's entries from first on, which
// are packed together, to their places among the nulls.
func spread(v *column.Vector, first, values int) {
	nulls := v.Len - first - values
	if v.Width == 0 {
		v.Offsets = extend(v.Offsets, nulls)
	} else {
		v.Data = extend(v.Data, nulls*v.Width)
	}
	packed := first + values // the end of the values not yet moved
	for e := v.Len - 1; e >= packed; e-- {
		present := v.Def[e] == v.MaxDef
		switch {
		case v.Width == 0:
			v.Offsets[e+1] = v.Offsets[packed]
		case present:
			copy(v.Value(e), v.Value(packed-1))
		default:
			clear(v.Value(e))
		}
		if present {
			packed--
		}
	}
}

// toPlain decodes up to n values of any other encoding into plain ones, with a
// byte for each boolean.
func toPlain(dst []byte, leaf *storedLeaf, encoding format.Encoding, src []byte, n int, h *holdings) ([]byte, error) {
	dst = dst[:0]
	switch boolean := leaf.physical == format.Boolean; {
	case boolean && encoding == format.Plain:
		if err := h.hold(forDecoded, int64(min(n, 8*len(src)))); err != nil {
			return dst, err
		}
		return unpackBooleans(dst, src, n), nil
	case encoding == format.ByteStreamSplit && leaf.width > 0:
		if err := h.hold(forDecoded, int64(len(src))); err != nil {
			return dst, err
		}
		count := len(src) / leaf.width
		for i := range count {
			for b := range leaf.width {
				dst = append(dst, src[b*count+i])
			}
		}
		return dst, nil
	case encoding == format.DeltaBinaryPacked && (leaf.physical == format.Int32 || leaf.physical == format.Int64):
		return appendDeltaIntegers(dst, src, leaf.width, n, h)
	case encoding == format.DeltaLengthByteArray && leaf.physical == format.ByteArray,
		encoding == format.DeltaByteArray && (leaf.physical == format.ByteArray || leaf.physical == format.FixedLenByteArray):
		return appendDeltaBytes(dst, src, leaf.width, n, encoding == format.DeltaByteArray, h)
	default:
		return dst, fmt.Errorf("%s values cannot have the encoding %s", leaf.physical, encoding)
	}
}

// unpackBooleans replaces dst with a byte for each of up to n bits.
func unpackBooleans(dst, src []byte, n int) []byte {
	dst = column.Resize(dst, min(n, 8*len(src)))
	for i := range dst {
		dst[i] = src[i/8] >> (i % 8) & 1
	}
	return dst
}
