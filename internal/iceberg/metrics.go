package iceberg

import (
	"bytes"
	"unicode/utf8"

	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Metric is what a manifest says of one column of a file.
type Metric struct {
	ID    int32 `json:"id"`
	Nulls int64 `json:"nulls,omitzero"`
	// NoNaN is set for a column of floats that is known to have none.
	NoNaN bool `json:"no_nan,omitzero"`
	// Lower and Upper are in Iceberg's binary form. Either both are nil or neither is.
	Lower []byte `json:"lower,omitzero"`
	Upper []byte `json:"upper,omitzero"`
}

// boundLength is the characters or bytes to which a long bound is cut.
const boundLength = 32

// MetricOf sums up a column that is not nested from a file's footer. It reports false if that tells nothing.
func MetricOf(file *parquet.File, c *schema.Node, id int32) (Metric, bool) {
	stored := file.Schema().Column(c.Name)
	if stored == nil || !file.Native() {
		return Metric{}, false
	}
	m := Metric{ID: id, Nulls: file.Nulls(stored)}
	least, greatest := Extremes(file, c)
	if greatest != nil {
		m.Lower, m.Upper = bounds(c.Type.Kind, least, greatest)
	}
	isFloat := c.Type.Kind == schema.Float || c.Type.Kind == schema.Double
	m.NoNaN = isFloat && (greatest != nil || m.Nulls == file.TotalRows()) // a chunk with a NaN has no bounds
	return m, true
}

// Extremes returns a column's least and greatest values by a file's footer, or nils. The file may have a narrower type.
func Extremes(file *parquet.File, c *schema.Node) (least, greatest []byte) {
	stored := file.Schema().Column(c.Name)
	if stored == nil {
		return nil, nil
	}
	s := file.WholeSummary(stored.Field)
	if s.Greatest == nil || stored.Type.Equal(c.Type) {
		return bytes.Clone(s.Least), bytes.Clone(s.Greatest)
	}
	least, leastErr := scalar.Cast(nil, stored.Type, c.Type, s.Least)
	greatest, greatestErr := scalar.Cast(nil, stored.Type, c.Type, s.Greatest)
	if leastErr != nil || greatestErr != nil {
		return nil, nil
	}
	return least, greatest
}

// binaryForm turns a value in package scalar's form into Iceberg's. They differ only in that a decimal has no padding.
func binaryForm(kind schema.Kind, value []byte) []byte {
	for kind == schema.Decimal && len(value) > 1 && value[0] == byte(int8(value[1])>>7) {
		value = value[1:]
	}
	return value
}

// bounds returns short values that enclose two others, or nils if there are none.
func bounds(kind schema.Kind, least, greatest []byte) (lower, upper []byte) {
	switch kind {
	case schema.String:
		lower, upper = textBounds(least, greatest)
	case schema.Bytes:
		lower, upper = least[:min(len(least), boundLength)], bytesAbove(greatest)
	default:
		lower, upper = binaryForm(kind, least), binaryForm(kind, greatest)
	}
	if upper == nil {
		return nil, nil
	}
	return lower, upper
}

func textBounds(least, greatest []byte) (lower, upper []byte) {
	if !utf8.Valid(least) || !utf8.Valid(greatest) {
		return nil, nil
	}
	low, high := bytes.Runes(least), bytes.Runes(greatest)
	lower = []byte(string(low[:min(len(low), boundLength)]))
	if len(high) <= boundLength {
		return lower, greatest
	}
	for n := boundLength; n > 0; n-- {
		if next := high[n-1] + 1; utf8.ValidRune(next) {
			return lower, utf8.AppendRune([]byte(string(high[:n-1])), next)
		}
	}
	return nil, nil
}

func bytesAbove(greatest []byte) []byte {
	if len(greatest) <= boundLength {
		return greatest
	}
	for n := boundLength; n > 0; n-- {
		if greatest[n-1] != 0xff {
			return append(bytes.Clone(greatest[:n-1]), greatest[n-1]+1)
		}
	}
	return nil
}
