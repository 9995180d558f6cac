package parquet

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// maxBoundLen keeps long values out of the footer. Their chunks get no bounds,
// as readers may take a shortened one for a real value.
const maxBoundLen = 512

// Bounds says how a leaf's least and greatest values are found.
type Bounds uint8

// By default every value is looked at.
const (
	// Ascending values, with no null among them, are bounded by the first and the last.
	Ascending Bounds = iota + 1
	// Unbounded is for values that nobody searches by.
	Unbounded
	// Numbered values are unbounded too. Each is one of a few prefixes, and then a number that counts up.
	Numbered
)

// find returns v's least and greatest values, or nils if it has none that a
// reader could rely on.
func (b Bounds) find(kind schema.Kind, v *column.Vector) (least, greatest []byte) {
	var lo, hi int
	switch {
	case b == Unbounded, b == Numbered:
		return nil, nil
	case b == Ascending:
		lo, hi = 0, v.Len-1
	case kind == schema.Int || kind == schema.Date:
		lo, hi = numberBounds[int32](v)
	case kind == schema.BigInt || kind == schema.Timestamp:
		lo, hi = numberBounds[int64](v)
	case kind == schema.Float:
		lo, hi = numberBounds[float32](v)
	case kind == schema.Double:
		lo, hi = numberBounds[float64](v)
	case kind == schema.Boolean:
		lo, hi = numberBounds[uint8](v)
	case kind == schema.Decimal && v.Width <= 8:
		lo, hi = decimalBounds(v)
	default:
		lo, hi = byteBounds(v, scalar.Comparer(kind))
	}
	if lo < 0 || len(v.Value(lo)) > maxBoundLen || len(v.Value(hi)) > maxBoundLen {
		return nil, nil
	}
	least = bytes.Clone(v.Value(lo))
	greatest = bytes.Clone(v.Value(hi))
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
func numberBounds[T uint8 | int32 | int64 | float32 | float64](v *column.Vector) (lo, hi int) {
	lo, hi = -1, -1
	var least, greatest T
	for e, x := range unsafecast.Slice[T](v.Data) {
		switch {
		case lo >= 0 && x >= least && x <= greatest, v.IsNull(e):
		case math.IsNaN(float64(x)):
			return -1, -1
		case lo < 0:
			lo = e
			hi = e
			least = x
			greatest = x
		case x < least:
			lo, least = e, x
		default:
			hi, greatest = e, x
		}
	}
	return lo, hi
}

// decimalBounds is numberBounds for decimals of up to eight bytes.
func decimalBounds(v *column.Vector) (lo, hi int) {
	lo, hi = -1, -1
	var least, greatest int64
	for e := range v.Len {
		x := column.BigEndianAt(v.Data, e, v.Width)
		if lo >= 0 && x >= least && x <= greatest || v.IsNull(e) {
			continue
		}
		if lo < 0 || x < least {
			lo, least = e, x
		}
		if hi < 0 || x > greatest {
			hi, greatest = e, x
		}
	}
	return lo, hi
}

func byteBounds(v *column.Vector, compare func(a, b []byte) int) (lo, hi int) {
	lo, hi = -1, -1
	var least, greatest []byte
	// Text that starts between these is inside the bounds, as most is.
	var above, below uint64
	for e := range v.Len {
		if v.IsNull(e) {
			continue
		}
		switch value := v.Value(e); {
		case len(value) >= 8 && binary.BigEndian.Uint64(value) > above && binary.BigEndian.Uint64(value) < below:
			continue
		case lo < 0:
			lo = e
			hi = e
			least = value
			greatest = value
		case compare(value, greatest) > 0:
			hi, greatest = e, value
		case compare(value, least) < 0:
			lo, least = e, value
		default:
			continue
		}
		above, below = 0, 0
		if v.Width == 0 && len(least) >= 8 && len(greatest) >= 8 {
			above = binary.BigEndian.Uint64(least)
			below = binary.BigEndian.Uint64(greatest)
		}
	}
	return lo, hi
}
