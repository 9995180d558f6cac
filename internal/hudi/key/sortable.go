package key

import (
	"encoding/binary"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Sortable fills dst with bytes that order rows by the given columns, nulls first, as
// files are sorted. They do not depend on an integer's or a decimal's width.
func Sortable(dst *column.Vector, columns []*schema.Node, parts []*column.Vector) {
	dst.Reset(column.Text)
	integers := true
	for i, c := range columns {
		integers = integers && len(parts[i].Def) == 0 && c.Type.Kind != schema.Decimal && parts[i].Width >= 4
	}
	if integers {
		sortableIntegers(dst, parts)
		return
	}
	dst.AppendEach(parts[0].Len, func(sortKey []byte, row int) []byte {
		for i, c := range columns {
			sortKey = appendSortable(sortKey, c.Type.Kind, parts[i].ValueOrNil(row))
		}
		return sortKey
	})
}

// sortableIntegers is Sortable for the commonest columns: those of integers, with no null.
func sortableIntegers(dst *column.Vector, parts []*column.Vector) {
	const partBytes = 1 + 8
	size := partBytes * len(parts)
	stride := column.PrefixLen + size
	dst.Len = parts[0].Len
	dst.Data = column.Resize(dst.Data, dst.Len*stride)
	dst.Offsets = column.Resize(dst.Offsets, dst.Len+1)
	data, offsets := dst.Data, dst.Offsets
	offsets[0] = 0
	for row := range dst.Len {
		binary.LittleEndian.PutUint32(data[row*stride:], uint32(size))
		offsets[row+1] = uint32((row + 1) * stride)
	}
	for i, v := range parts {
		at := column.PrefixLen + i*partBytes
		for values, width := v.Data, v.Width; len(values) > 0; values = values[width:] {
			entry := (*[partBytes]byte)(data[at:])
			entry[0] = 1
			binary.BigEndian.PutUint64(entry[1:], uint64(scalar.Int(values[:width]))^1<<63)
			at += stride
		}
	}
}

func appendSortable(dst []byte, kind schema.Kind, value []byte) []byte {
	if value == nil {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	switch kind {
	case schema.Boolean:
		return append(dst, value[0])
	case schema.Decimal:
		sign := len(dst)
		dst, _ = scalar.AppendResized(dst, value, 16)
		dst[sign] ^= 0x80
		return dst
	case schema.String: // 00 00 ends it, so 00 within it becomes 00 FF
		for _, b := range value {
			dst = append(dst, b)
			if b == 0 {
				dst = append(dst, 0xFF)
			}
		}
		return append(dst, 0, 0)
	default:
		return binary.BigEndian.AppendUint64(dst, uint64(scalar.Int(value))^1<<63)
	}
}
