package parquet

import (
	"errors"
	"math"
	"sync/atomic"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// Dictionaries, runs and shared prefixes let a few stored bytes stand for more than any
// disk holds, though each row is small enough to read. So a whole input file may hold
// only so many values, nulls included, and so many bytes of text and binary.
const (
	baseValues    = 100_000_000
	valuesPerByte = 10_000
	baseText      = 1 << 30
	textPerByte   = 1000
)

var errTooMuchText = errors.New("the file expands to too much text")

// limitExpansion refuses a file whose footer already shows too much. The readers count the rest.
func (f *File) limitExpansion() error {
	if f.opts.AllowExpansion {
		return nil
	}
	values := baseValues + valuesPerByte*f.size
	text := baseText + textPerByte*f.size
	f.textLeft = new(atomic.Int64)
	f.textLeft.Store(text)
	for group := range f.RowGroups() {
		for leaf := range f.leaves {
			m := f.chunk(group, leaf)
			values -= m.NumValues
			if values < 0 {
				return fault.InFile(fault.ErrUnsupported, f.name,
					" holds more values than is allowed, which is %d million and %d for each stored byte; %s",
					baseValues/1_000_000, valuesPerByte, allowExpansion())
			}
			text -= max(m.SizeStatistics.UnencodedByteArrayDataBytes, 0)
			if text < 0 {
				return f.refuseText()
			}
		}
	}
	return nil
}

func allowExpansion() string { return "if you trust the file, pass " + allowExpansionOption.String() }

func (f *File) refuseText() error {
	return fault.InFile(fault.ErrUnsupported, f.name,
		" expands to more text and binary than is allowed, which is %d GiB and %d times its size; %s",
		baseText>>30, textPerByte, allowExpansion())
}

// chargeText counts a batch's text and binary against the file's limit, which its readers share.
func (f *File) chargeText(b *column.Batch) error {
	if f.textLeft == nil {
		return nil
	}
	var size int
	for i := range b.Vectors() {
		if v := &b.Vectors()[i]; v.Width == 0 {
			size += max(v.DataSize()-column.PrefixLen*v.Len, 0)
		}
	}
	if f.textLeft.Add(-int64(size)) < 0 {
		return f.refuseText()
	}
	return nil
}

// checkIndexedText refuses a page of dictionary indexes before it is expanded, if
// its text alone passes what is left. A page of ordinary values is not looked at.
func (c *chunkReader) checkIndexedText() error {
	if c.textLeft == nil || c.dict.Width > 0 {
		return nil
	}
	room := c.textLeft.Load()
	if c.longest*int64(c.left) <= room {
		return nil
	}
	defs := c.defs
	indexes := c.indexes
	present := int32(len(c.leaf.defs) - 1)
	var level, index [1]int32
	for range c.left {
		// A damaged page is left for the reading of its values to report.
		if present > 0 && defs.read(level[:]) != nil {
			break
		}
		if level[0] != present {
			continue
		}
		if indexes.read(index[:]) != nil || int64(uint32(index[0])) >= int64(c.dict.Len) {
			break
		}
		room -= int64(len(c.dict.Value(int(index[0]))))
		if room < 0 {
			return errTooMuchText
		}
	}
	return nil
}

// longestValue returns the bytes of the longest of a vector's values, if they vary in size.
func longestValue(v *column.Vector) int64 {
	var longest uint32
	for i := 1; i < len(v.Offsets); i++ {
		longest = max(longest, v.Offsets[i]-v.Offsets[i-1])
	}
	return int64(min(longest, math.MaxInt32))
}
