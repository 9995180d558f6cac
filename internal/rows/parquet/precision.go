package parquet

import (
	"fmt"
	"strings"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// checkPrecision takes the decimals that have more digits than their type for bad values. A
// file's bytes have room for such values, which engines read as nulls or refuse.
func (r *LeafReader) checkPrecision(v *column.Vector, bad *badRows) {
	t := r.mapping.To.Type
	least, greatest := decimalRange(t)
	if allWithin(v, least, greatest) {
		return
	}
	compare := scalar.Comparer(schema.Decimal)
	unchecked := *v
	*v = column.Vector{}
	v.Reset(unchecked.Shape)
	r.transform(v, &unchecked, bad, func(dst, value []byte) ([]byte, error) {
		if compare(value, least) < 0 || compare(value, greatest) > 0 {
			return dst, fmt.Errorf("the value has more digits than its type, %s", t)
		}
		return append(dst, value...), nil
	})
}

func decimalRange(t schema.Type) (least, greatest []byte) {
	nines, whole := strings.Repeat("9", t.Precision), schema.DecimalOf(t.Precision, 0)
	least, _ = scalar.Parse(nil, whole, []byte("-"+nines))
	greatest, _ = scalar.Parse(nil, whole, []byte(nines))
	return least, greatest
}

// allWithin looks at all of v's Data, in which a null is zero.
func allWithin(v *column.Vector, least, greatest []byte) bool {
	if v.Width > 8 {
		compare := scalar.Comparer(schema.Decimal)
		for rest := v.Data; len(rest) >= v.Width; rest = rest[v.Width:] {
			if value := rest[:v.Width]; compare(value, least) < 0 || compare(value, greatest) > 0 {
				return false
			}
		}
		return true
	}
	limit := column.BigEndianAt(greatest, 0, v.Width)
	for i := range len(v.Data) / v.Width {
		if n := column.BigEndianAt(v.Data, i, v.Width); n > limit || n < -limit {
			return false
		}
	}
	return true
}
