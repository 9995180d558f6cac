package parquet

import (
	"bytes"
	"math"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// maxBoundLen keeps long values out of the footer. Their chunks get no bounds,
// as readers may take a shortened one for a real value.
const maxBoundLen = 512

// bounds returns v's least and greatest values, or nils if it has none that a
// reader could rely on.
func bounds(kind schema.Kind, v *column.Vector) (least, greatest []byte) {
	var lo, hi int
	switch kind {
	case schema.Int, schema.Date:
		lo, hi = numberBounds[int32](v)
	case schema.BigInt, schema.Timestamp:
		lo, hi = numberBounds[int64](v)
	case schema.Float:
		lo, hi = numberBounds[float32](v)
	case schema.Double:
		lo, hi = numberBounds[float64](v)
	default:
		lo, hi = byteBounds(v, scalar.Comparer(kind))
	}
	if lo < 0 || len(v.Value(lo)) > maxBoundLen || len(v.Value(hi)) > maxBoundLen {
		return nil, nil
	}
	least, greatest = bytes.Clone(v.Value(lo)), bytes.Clone(v.Value(hi))
	if kind == schema.Float || kind == schema.Double { // the format wants -0 below and +0 above
		if sign := v.Width - 1; scalar.Float(least) == 0 {
			least[sign] = 0x80
		}
		if sign := v.Width - 1; scalar.Float(greatest) == 0 {
			greatest[sign] = 0
		}
	}
	return least, greatest
}

// numberBounds returns the entries of the least and greatest values, or -1 if
// there is no value or a NaN, which engines order differently.
func numberBounds[T int32 | int64 | float32 | float64](v *column.Vector) (lo, hi int) {
	lo, hi = -1, -1
	var least, greatest T
	for e, x := range unsafecast.Slice[T](v.Data) {
		switch {
		case lo >= 0 && x >= least && x <= greatest, v.IsNull(e):
		case math.IsNaN(float64(x)):
			return -1, -1
		case lo < 0:
			lo, hi, least, greatest = e, e, x, x
		case x < least:
			lo, least = e, x
		default:
			hi, greatest = e, x
		}
	}
	return lo, hi
}

func byteBounds(v *column.Vector, compare func(a, b []byte) int) (lo, hi int) {
	lo, hi = -1, -1
	var least, greatest []byte
	for e := range v.Len {
		if v.IsNull(e) {
			continue
		}
		switch value := v.Value(e); {
		case lo < 0:
			lo, hi, least, greatest = e, e, value, value
		case compare(value, greatest) > 0:
			hi, greatest = e, value
		case compare(value, least) < 0:
			lo, least = e, value
		}
	}
	return lo, hi
}
