package change

import "github.com/bucketlake/bucketlake/internal/column"

// ColumnSet is a bitmap of a schema's top-level columns.
type ColumnSet []byte

// NewColumnSet returns an empty set with room for the table's columns.
func (f *Format) NewColumnSet() ColumnSet { return make(ColumnSet, (len(f.Schema.Columns())+7)/8) }

// Has reports whether the set holds a column.
func (s ColumnSet) Has(column int) bool { return s[column/8]&(1<<(column%8)) != 0 }

// Add puts a column in the set.
func (s ColumnSet) Add(column int) { s[column/8] |= 1 << (column % 8) }

// AllowPartial lets each staged row say which columns it has. The others keep
// the values of the row that it replaces, and are null if there is none.
func (f *Format) AllowPartial() { f.Present = f.add(column.Text) }

// Partial reports whether staged rows say which columns they have.
func (f *Format) Partial() bool { return f.Present >= 0 }
