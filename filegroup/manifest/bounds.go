package manifest

import (
	"bytes"
	"encoding/binary"

	"github.com/spaolacci/murmur3"

	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Bounds is what a file's footer says of its columns, for the whole file. For each column it has the
// [ColumnID], a byte of flags, and the least and the greatest value, each after a byte with its length.
type Bounds []byte

const (
	anyNull = 1 << iota
	anyValue
)

const (
	// maxBounded is how many columns get bounds, beside those that the table's layout names.
	maxBounded = 100
	// maxBoundBytes is the length to which a text or a key is cut.
	maxBoundBytes = 64
)

// ColumnID stands for a column's name and type, so bounds of another type are never compared.
type ColumnID uint64

// IDOf returns a column's id.
func IDOf(c schema.Field) ColumnID {
	return ColumnID(murmur3.Sum64([]byte(c.Name + " " + c.Type.String())))
}

// BoundedColumn is a column that gets bounds.
type BoundedColumn struct {
	field schema.Field
	id    ColumnID
}

// BoundedColumns chooses among a table's columns, without its meta columns. It takes all that are favoured.
func BoundedColumns(columns *schema.Schema, favoured func(name string) bool) []BoundedColumn {
	commitTime := schema.Field{Name: schema.CommitTime, Type: schema.Type{Kind: schema.String}}
	chosen := []BoundedColumn{{commitTime, IDOf(commitTime)}}
	for _, c := range columns.Columns() {
		if !c.Type.Kind.Nested() && (len(chosen) <= maxBounded || favoured(c.Name)) {
			chosen = append(chosen, BoundedColumn{c.Field, IDOf(c.Field)})
		}
	}
	return chosen
}

// BoundsOf sums up a file's row groups. It leaves out the columns of which the footer says nothing.
func BoundsOf(file *parquet.File, columns []BoundedColumn) (b Bounds) {
	for _, c := range columns {
		s := file.WholeSummary(c.field)
		if s.AnyNull && s.AnyValue && s.Greatest == nil {
			continue
		}
		if kind := c.field.Type.Kind; kind == schema.String || kind == schema.Bytes {
			s.Least, s.Greatest = widened(s.Least, s.Greatest)
		}
		var flags byte
		if s.AnyNull {
			flags |= anyNull
		}
		if s.AnyValue {
			flags |= anyValue
		}
		b = binary.LittleEndian.AppendUint64(b, uint64(c.id))
		b = append(b, flags)
		b = appendPair(b, s.Least, s.Greatest)
	}
	return b
}

// widened cuts long bounds short, so that they still enclose the same values. It returns nil if there are no such bounds.
func widened(least, greatest []byte) (_, _ []byte) {
	least = least[:min(len(least), maxBoundBytes)]
	if len(greatest) <= maxBoundBytes {
		return least, greatest
	}
	for n := maxBoundBytes; n > 0; n-- {
		if greatest[n-1] != 0xff {
			return least, append(bytes.Clone(greatest[:n-1]), greatest[n-1]+1)
		}
	}
	return nil, nil
}

func appendPair(dst, least, greatest []byte) []byte {
	dst = append(dst, byte(len(least)))
	dst = append(dst, least...)
	dst = append(dst, byte(len(greatest)))
	return append(dst, greatest...)
}

// cutPair undoes appendPair. An empty greatest value stands for no bounds, and gives nil for both.
func cutPair(data []byte) (least, greatest, rest []byte) {
	least, data = cutValue(data)
	greatest, rest = cutValue(data)
	if len(greatest) == 0 {
		return nil, nil, rest
	}
	return least, greatest, rest
}

func cutValue(data []byte) (value, rest []byte) {
	if len(data) == 0 || len(data) <= int(data[0]) {
		return nil, nil
	}
	end := 1 + int(data[0])
	return data[1:end], data[end:]
}

// Summary describes one column. It knows nothing of one that has no bounds here.
func (b Bounds) Summary(id ColumnID) parquet.Summary {
	const headBytes = 9
	for len(b) > headBytes {
		least, greatest, rest := cutPair(b[headBytes:])
		if ColumnID(binary.LittleEndian.Uint64(b)) == id {
			flags := b[headBytes-1]
			return parquet.Summary{Least: least, Greatest: greatest, AnyNull: flags&anyNull != 0, AnyValue: flags&anyValue != 0}
		}
		b = rest
	}
	return parquet.Summary{AnyNull: true, AnyValue: true}
}
