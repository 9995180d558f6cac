package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// packer appends plain values to a Snappy block. It knows which earlier value each is like, and so needs no
// search. It reports false if the values are not as it expects, which a search would then compress better.
// dst has room for the values twice.
type packer func(dst, values []byte) (_ []byte, ok bool)

// leastPacked is the bytes of values from which a packer is tried.
const leastPacked = 1024

func packerFor(codec Codec, kind schema.Kind, bounds Bounds) packer {
	switch {
	case codec != Snappy:
		return nil
	case bounds == Numbered:
		return packNumbered
	case kind == schema.BigInt || kind == schema.Timestamp:
		return packCloseIntegers
	default:
		return nil
	}
}

// startSnappy begins a block of size bytes with some that are not compressed, and makes room for a packer.
func startSnappy(buf, start []byte, size int) []byte {
	buf = binary.AppendUvarint(slices.Grow(buf[:0], 2*size+4*column.ShortValue), uint64(size))
	return appendLiteral(buf, start)
}

func appendLiteral(dst, literal []byte) []byte {
	switch n := len(literal); {
	case n == 0:
		return dst
	case n <= 60:
		dst = append(dst, byte(n-1)<<2)
	default:
		dst = binary.LittleEndian.AppendUint32(append(dst, literalWithFourLengthBytes), uint32(n-1))
	}
	return append(dst, literal...)
}

// packCloseIntegers is for eight-byte numbers that differ from the one before only in their lowest
// bytes, as those of a sorted key do. Each becomes those bytes, and a copy of the rest.
func packCloseIntegers(dst, values []byte) ([]byte, bool) {
	const width, mostPerValue, sample = 8, 5, 256
	le := binary.LittleEndian
	start := len(dst)
	dst = appendLiteral(dst, values[:width])
	out, at := dst[:cap(dst)], len(dst)
	before := le.Uint64(values)
	for i := width; i+width <= len(values); i += width {
		value := le.Uint64(values[i:])
		differing := (bits.Len64(value^before) + 7) / 8
		before = value
		if differing > 4 { // a copy has at least four bytes
			differing = width
		}
		// All parts are written, and those that are not needed are then overwritten.
		entry := (*[1 + width + 2]byte)(out[at:])
		entry[0] = byte(differing-1) << 2
		le.PutUint64(entry[1:], value)
		at += differing + min(differing, 1)
		if differing < width {
			le.PutUint16(out[at:], uint16(width-differing-4)<<2|1|width<<8)
			at += 2
		}
		if i%(sample*width) == 0 && at-start > i/width*mostPerValue {
			return dst, false
		}
	}
	return out[:at], at-start <= len(values)/width*mostPerValue
}

// packNumbered is for [Numbered] values. Each becomes a copy from the last that had its prefix, and the bytes that differ.
func packNumbered(dst, values []byte) ([]byte, bool) {
	// The prefix is an instant, of which these bytes tell the seconds and what is finer.
	const telling, words, mostPerValue = column.PrefixLen + 9, 5, 8
	le := binary.LittleEndian
	var last [1 << 9]int // by the hash of those bytes
	start, count := len(dst), 0
	for at := 0; at < len(values); count++ {
		value := values[at:]
		size := column.PrefixLen + int(le.Uint32(value))
		same := 0
		if len(value) >= 8*words {
			slot := &last[le.Uint64(value[telling:])*0x9E3779B97F4A7C15>>55]
			if offset := at - *slot; offset > 0 && offset < 1<<16 {
				same = min(sharedBytes((*[8 * words]byte)(value), (*[8 * words]byte)(values[*slot:])), size)
			}
			if same > 0 {
				dst = append(dst, byte(same-1)<<2|2, byte(at-*slot), byte((at-*slot)>>8))
			}
			*slot = at
		}
		if size-same == 1 {
			dst = append(dst, 0, value[same])
		} else {
			dst = appendLiteral(dst, value[same:size])
		}
		at += size
	}
	return dst, len(dst)-start <= count*mostPerValue
}

// sharedBytes returns how many bytes a and b start with alike.
func sharedBytes(a, b *[40]byte) int {
	for i := 0; i < len(a); i += 8 {
		if differ := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]); differ != 0 {
			return i + bits.TrailingZeros64(differ)/8
		}
	}
	return len(a)
}
