package key

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/table"
)

// Check refuses keys that have no value or no bucket, and keys whose text Hudi 1.x would
// split into other values than they hold: it hashes what it reads back from the
// text, and two such keys can share one text. Check also reports whether any
// key holds a ':' or a ',', which Hudi 0.x splits differently.
func (c *Codec) Check(parts []*column.Vector) (separators bool, err error) {
	mayBeBlank := !slices.ContainsFunc(parts, func(v *column.Vector) bool { return v.Width > 0 && len(v.Def) == 0 })
	for row := 0; mayBeBlank && row < parts[0].Len; row++ {
		if blank(parts, row) {
			name := ""
			if len(parts) == 1 {
				name = c.Columns[0].Name
			}
			return false, &fault.RowError{Row: row, Column: name, Cause: errNullKey}
		}
	}
	if err := c.checkHasBucket(parts); err != nil {
		return false, err
	}
	for i, part := range parts {
		n := c.Columns[i]
		// Length prefixes can hold these bytes too, which only costs the shortcut.
		if n.Type.Kind != schema.String || (bytes.IndexByte(part.Data, ':') < 0 && bytes.IndexByte(part.Data, ',') < 0 &&
			(c.bare() || !bytes.Contains(part.Data, []byte("__")))) {
			continue
		}
		for row := range part.Len {
			value := part.ValueOrNil(row)
			separators = separators || bytes.ContainsAny(value, ":,")
			if reason := c.misread(n.Name, value); reason != "" {
				return false, &fault.RowError{Row: row, Column: n.Name,
					Cause: fmt.Errorf("%s cannot be in a key: Hudi would read %s", scalar.Quote(value), reason)}
			}
		}
	}
	return separators, nil
}

var errNullBucket = errors.New("the iceberg hash has no bucket for a null; " +
	"give the row a value, or use a table with another hash or bucket column")

// checkHasBucket refuses a null under Iceberg's hash. Iceberg's readers look for nulls
// only in files that are in no bucket, so they would miss the row.
func (c *Codec) checkHasBucket(parts []*column.Vector) error {
	if c.Hash != table.IcebergHash {
		return nil
	}
	hashed := c.Hashed[0]
	if row := slices.Index(parts[hashed].Def, 0); row >= 0 {
		return &fault.RowError{Row: row, Column: c.Columns[hashed].Name, Cause: errNullBucket}
	}
	return nil
}

func blank(parts []*column.Vector, row int) bool {
	for _, part := range parts {
		if len(part.ValueOrNil(row)) > 0 {
			return false
		}
	}
	return true
}

// misread says how Hudi would misread a value of the named column, or "".
func (c *Codec) misread(name string, value []byte) string {
	if c.bare() {
		if holdsPair(value, name) {
			return fmt.Sprintf("only its part after %q", name+":")
		}
		return ""
	}
	if string(value) == nullPart || string(value) == emptyPart {
		return "it as its own mark for a missing value"
	}
	if _, rest, _ := bytes.Cut(value, []byte(",")); bytes.IndexByte(rest, ':') >= 0 {
		return "the text between its ',' and its ':' as another column's name"
	}
	return ""
}

// holdsPair reports whether Hudi would find a pair name:value in a simple key.
// It looks for pairs in any key with both separators. The first name starts the
// key, and each later one lies between a ':' and the last ',' before it.
func holdsPair(text []byte, name string) bool {
	first, rest, found := bytes.Cut(text, []byte(":"))
	return found && bytes.IndexByte(text, ',') >= 0 &&
		(string(first) == name || bytes.Contains(rest, []byte(","+name+":")))
}
