package parquet

import (
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// mostCodedBytes bounds a dictionary that each batch gets a copy of.
const mostCodedBytes = 32 << 10

// keepsCodes reports whether the next entries stay indexes, in a vector that will have so many rows.
func (c *chunkReader) keepsCodes(v *column.Vector, rows int) bool {
	if !c.coded || c.source != &c.dict || c.dictionaries != 1 {
		return false
	}
	return len(v.Codes) > 0 || v.Len == 0 && len(c.dict.Data) <= mostCodedBytes && c.dict.Len <= min(rows/4, column.MaxDictionaryValues)
}

// appendCodes gives v's entries from first on their codes. So many of them have values.
func (c *chunkReader) appendCodes(v *column.Vector, first, values int, room int64) error {
	c.scratch = column.Resize(c.scratch, values)
	if err := c.indexes.read(c.scratch); err != nil {
		return err
	}
	if first == 0 {
		v.SetDistinct(&c.dict)
		v.Expanded = 0
	}
	null, size := uint32(c.dict.Len), (v.Len-first)*v.Width
	v.Codes = extend(v.Codes, v.Len-first)
	codes, offsets := v.Codes[first:], c.dict.Offsets
	for n, index := range c.scratch {
		i := uint32(index)
		if i >= null {
			return errIndex
		}
		codes[n] = uint16(i)
		if len(offsets) > 0 {
			size += int(offsets[i+1] - offsets[i])
		}
	}
	for e := len(codes) - 1; e >= values; e-- { // as in spread
		if v.IsNull(first + e) {
			codes[e] = uint16(null)
		} else {
			values--
			codes[e] = codes[values]
		}
	}
	v.Expanded += size
	if v.Width == 0 && int64(size) > room {
		return errBatchSize
	} else if v.Expanded > column.MaxBytes {
		return column.ErrTooLarge
	}
	return nil
}
