package parquet

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
)

var errNullKey = errors.New("the map has a null key")

// badRows holds the first bad value of each row, by its place in the row group.
type badRows map[int]*fault.RowError

// inOrder returns the errors by row.
func (b badRows) inOrder() []*fault.RowError {
	if len(b) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Values(b), func(x, y *fault.RowError) int { return x.Row - y.Row })
}

// transform appends src's entries to dst, converted. A bad value becomes null,
// or empty if it is a map's key, so that dst still agrees with the other leaves.
func (r *LeafReader) transform(dst, src *column.Vector, bad *badRows, convert converter) {
	var buf []byte
	for e := range src.Len {
		def, rep := src.DefAt(e), src.RepAt(e)
		if def < dst.MaxDef {
			dst.AppendNull(def, rep)
			continue
		}
		err := errNullKey // only a nullable key has a level more than we have
		if def == src.MaxDef {
			buf, err = convert(buf[:0], src.Value(e))
			if err == nil {
				dst.Append(buf, rep)
				continue
			}
		}
		if *bad == nil {
			*bad = badRows{}
		}
		if row := r.row + src.RowOf(e); (*bad)[row] == nil {
			(*bad)[row] = &fault.RowError{Row: row, Column: r.mapping.To.Path, Cause: r.file.explain(r.mapping.From, err)}
		}
		if from := r.mapping.From; !r.file.isIndex(from) && r.file.leaves[from.Leaf].key {
			dst.Append(nil, rep)
		} else {
			dst.AppendNull(dst.MaxDef-1, rep)
		}
	}
}

// appendDecimals is transform from integers to the empty dst's decimals, which is the usual way to store those. It
// reports false, and leaves dst empty, if they are wider than eight bytes or in a list, or if any does not fit.
func appendDecimals(dst, src *column.Vector) bool {
	const word = 8
	if dst.Width > word || src.MaxRep > 0 || src.MaxDef != dst.MaxDef {
		return false
	}
	size := len(src.Data) / src.Width * dst.Width
	data := column.Resize(dst.Data, size+word)
	unused := uint(64-8*dst.Width) & 63
	var lost int64
	for in, out := src.Data, data; len(in) > 0; in, out = in[src.Width:], out[dst.Width:] {
		n := scalar.Int(in[:src.Width])
		lost |= n ^ n<<unused>>unused
		binary.BigEndian.PutUint64(out, uint64(n)<<unused) // the next value overwrites the excess
	}
	if lost != 0 {
		return false
	}
	dst.Data = data[:size]
	dst.Codes = append(dst.Codes, src.Codes...)
	dst.Expanded = src.Len * dst.Width
	dst.Def = append(dst.Def, src.Def...)
	dst.Len = src.Len
	return true
}
