// Package key spells a row's identity as Hudi does, in its record key and its
// partition path, and gives keys the order in which files are sorted.
package key

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/table"
)

// Hudi's spellings of the parts of a composite key that have no text.
const (
	nullPart  = "__null__"
	emptyPart = "__empty__"
)

// Codec makes the texts and sort keys of one table's keys. Its methods take the
// key columns' vectors, called parts, in the order of Columns.
type Codec struct {
	// Columns holds the key's columns in the order that the table lists them.
	Columns []*schema.Node
	// Hashed holds the positions of the bucket columns in Columns, in the order that they are hashed.
	Hashed []int
	// Sorted is Hashed followed by the other positions: the order of a file.
	Sorted []int
	// Named is the table's Spelling.NamedKey.
	Named bool
	// Hash is "" for Hudi's.
	Hash table.Hash
}

// NewCodec finds the named columns, of which bucketBy must be a subset.
func NewCodec(s *schema.Schema, names, bucketBy []string) (*Codec, error) {
	c := &Codec{}
	var rest []int
	for i, name := range names {
		n, err := s.Find(name)
		if err != nil {
			return nil, fault.BadInput("key: %w", err)
		}
		if !Takes(n.Type) {
			return nil, fault.BadInput("key: column %s is %s, which has no exact text for Hudi to use as a key; "+
				"if that type was inferred, state another with %s", name, n.Type, fault.Option("load.Job.Schema"))
		}
		c.Columns = append(c.Columns, n)
		if slices.Contains(bucketBy, name) {
			c.Hashed = append(c.Hashed, i)
		} else {
			rest = append(rest, i)
		}
	}
	c.Sorted = slices.Concat(c.Hashed, rest)
	return c, nil
}

// HashAs gives the codec another engine's hash, which takes the bucket columns in the order given.
func (c *Codec) HashAs(hash table.Hash, bucketBy []string) {
	slices.SortFunc(c.Hashed, func(a, b int) int {
		return slices.Index(bucketBy, c.Columns[a].Name) - slices.Index(bucketBy, c.Columns[b].Name)
	})
	copy(c.Sorted, c.Hashed)
	c.Hash = hash
}

// Plain reports whether the key is one string, which is its own text and sort key.
func (c *Codec) Plain() bool { return c.bare() && c.Columns[0].Type.Kind == schema.String }

// bare reports whether the key's text is just its value's.
func (c *Codec) bare() bool { return len(c.Columns) == 1 && !c.Named }

// HashedText returns what Hudi 1.x hashes of a record key of one column. It looks
// for the column's name only in a key that has a comma; Hudi 0.x always does.
func (c *Codec) HashedText(recordKey []byte) []byte {
	if c.Named && bytes.IndexByte(recordKey, ',') >= 0 {
		return recordKey[len(c.Columns[0].Name)+1:]
	}
	return recordKey
}

// SpelledAsInteger reports whether the text of a key's value is that of its [scalar.Int].
func SpelledAsInteger(kind schema.Kind) bool {
	return kind == schema.Int || kind == schema.BigInt || kind == schema.Timestamp
}

// AppendText appends a key or partition value as Hudi's Spark writer spells it.
func AppendText(dst []byte, t schema.Type, value []byte) []byte {
	switch {
	case SpelledAsInteger(t.Kind):
		return strconv.AppendInt(dst, scalar.Int(value), 10)
	case t.Kind == schema.Decimal:
		return scalar.AppendJavaDecimal(dst, t, value)
	default:
		return scalar.Format(dst, t, value)
	}
}

// Texts returns the rows' record keys, in buf unless the key is plain. The rows
// must have passed Check.
func (c *Codec) Texts(buf *column.Vector, parts []*column.Vector) *column.Vector {
	if c.Plain() {
		return parts[0]
	}
	buf.Reset(column.Text)
	buf.AppendEach(parts[0].Len, func(dst []byte, row int) []byte { return c.AppendRecordKey(dst, parts, row) })
	return buf
}

// AppendRecordKey appends the record key of one row.
func (c *Codec) AppendRecordKey(dst []byte, parts []*column.Vector, row int) []byte {
	if c.bare() {
		return AppendText(dst, c.Columns[0].Type, parts[0].Value(row))
	}
	for i, part := range parts {
		n := c.Columns[i]
		dst = append(append(dst, n.Name...), ':')
		switch {
		case part.IsNull(row):
			dst = append(dst, nullPart...)
		case SpelledAsInteger(n.Type.Kind):
			dst = strconv.AppendInt(dst, scalar.Int(part.Value(row)), 10)
		case len(part.Value(row)) == 0:
			dst = append(dst, emptyPart...)
		default:
			dst = AppendText(dst, n.Type, part.Value(row))
		}
		dst = append(dst, ',')
	}
	return dst[:len(dst)-1]
}

var errNullKey = errors.New("the key is null or empty")

// SortKeys returns bytes that order the rows by their typed values, nulls
// first, in buf unless the key is plain. Base files record some of them, so the
// encoding is a stored format. It does not depend on an integer's width.
func (c *Codec) SortKeys(buf *column.Vector, parts []*column.Vector) (*column.Vector, error) {
	if len(parts) == 1 && len(parts[0].Def) > 0 {
		if row := slices.Index(parts[0].Def, 0); row >= 0 {
			return nil, &fault.RowError{Row: row, Column: c.Columns[0].Name, Cause: errNullKey}
		}
	}
	if c.Plain() {
		return parts[0], nil
	}
	columns := make([]*schema.Node, len(parts))
	sorted := make([]*column.Vector, len(parts))
	for place, i := range c.Sorted {
		columns[place] = c.Columns[i]
		sorted[place] = parts[i]
	}
	Sortable(buf, columns, sorted)
	return buf, nil
}

// Takes reports whether a column of this type can be part of a key.
func Takes(t schema.Type) bool {
	return !t.Kind.Nested() && t.Kind != schema.Float && t.Kind != schema.Double && t.Kind != schema.Bytes
}
