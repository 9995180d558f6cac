package reader

import (
	"math"
	"slices"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/record"
)

// Query chooses rows and columns. The zero value is the whole table.
type Query struct {
	// Columns lists the columns to read, which may include Hudi's meta columns.
	// By default they are all of the table's own, or those that a struct has.
	Columns []string
	// Meta puts Hudi's five meta columns before the others.
	Meta bool
	// Where holds conditions that a row must all meet.
	Where []Condition
	// Limit is the most rows to return; 0 means no limit.
	Limit int
}

// Comparison is how a [Condition] compares. A null meets only IsNull.
type Comparison string

// The comparisons.
const (
	Equal          Comparison = "="
	Less           Comparison = "<"
	LessOrEqual    Comparison = "<="
	Greater        Comparison = ">"
	GreaterOrEqual Comparison = ">="
	IsNull         Comparison = "is null"
)

// accepted holds, for each comparison, whether it takes a lesser, an equal and
// a greater value.
var accepted = map[Comparison][3]bool{
	Equal: {false, true, false}, Less: {true, false, false}, LessOrEqual: {true, true, false},
	Greater: {false, false, true}, GreaterOrEqual: {false, true, true}, IsNull: {},
}

// Condition compares a column, which must not be nested, with a value.
type Condition struct {
	Column string
	Is     Comparison
	// Value is text of the column's type, such as 42, 12.50, 2024-01-15 or
	// 2024-01-15T08:30:00Z. Bytes are in base64.
	Value string
}

type boundCondition struct {
	column *schema.Node // of the query's input
	is     Comparison
	value  []byte // nil for IsNull
}

// boundQuery is a query that was checked against a schema.
type boundQuery struct {
	// input has the columns of output, and those that the conditions need.
	input, output *schema.Schema
	conditions    []boundCondition
	limit         int
}

func bind(table *record.Schema, q Query) (*boundQuery, error) {
	own := (*schema.Schema)(table)
	all, err := own.WithMeta()
	if err != nil {
		return nil, err
	}
	names := q.Columns
	if len(names) == 0 {
		names = own.Names()
	}
	if q.Meta {
		names = slices.Concat(all.Names()[:schema.MetaLeaves], slices.DeleteFunc(slices.Clone(names), schema.IsMeta))
	}
	b := &boundQuery{limit: q.Limit}
	if q.Limit < 0 {
		return nil, fault.BadInput("the limit is %d", q.Limit)
	} else if q.Limit == 0 {
		b.limit = math.MaxInt
	}
	if b.output, err = selectColumns(own, all, names); err != nil {
		return nil, err
	}
	names = b.output.Names()
	for _, c := range q.Where {
		if !slices.Contains(names, c.Column) {
			names = append(names, c.Column)
		}
	}
	if b.input, err = selectColumns(own, all, names); err != nil {
		return nil, err
	}
	for _, c := range q.Where {
		bound, err := c.bind(b.input.Column(c.Column))
		if err != nil {
			return nil, err
		}
		b.conditions = append(b.conditions, bound)
	}
	return b, nil
}

// selectColumns takes meta columns too, but does not offer them in its error.
func selectColumns(own, all *schema.Schema, names []string) (*schema.Schema, error) {
	for _, name := range names {
		if _, err := own.Find(name); err != nil && !schema.IsMeta(name) {
			return nil, err
		}
	}
	return all.Select(names...)
}

func (c Condition) bind(n *schema.Node) (boundCondition, error) {
	bound := boundCondition{column: n, is: c.Is}
	if _, ok := accepted[c.Is]; !ok {
		return bound, fault.BadInput("%q is not a comparison", c.Is)
	}
	if n.Type.Kind.Nested() {
		return bound, fault.BadInput("column %s is %s, which cannot be compared", n.Name, n.Type)
	}
	if c.Is == IsNull {
		return bound, nil
	}
	var err error
	if bound.value, err = scalar.Parse([]byte{}, n.Type, []byte(c.Value)); err != nil {
		return bound, fault.BadInput("column %s: %w", n.Name, err)
	}
	return bound, nil
}

// pinned returns the one value that a column can have, which is nil for null.
func (q *boundQuery) pinned(name string) (value []byte, ok bool) {
	for _, c := range q.conditions {
		if c.column.Name == name && (c.is == Equal || c.is == IsNull) {
			return c.value, true
		}
	}
	return nil, false
}

// apply returns up to limit matching rows of an input batch, as the output.
func (q *boundQuery) apply(b *column.Batch, limit int) (*column.Batch, error) {
	if len(q.conditions) == 0 && b.Rows() <= limit {
		return b, nil
	}
	rows := make([]column.Ref, b.Rows())
	for i := range rows {
		rows[i].Row = uint32(i)
	}
	for _, c := range q.conditions {
		v, compare, takes := b.Leaf(c.column), scalar.Comparer(c.column.Type.Kind), accepted[c.is]
		rows = slices.DeleteFunc(rows, func(r column.Ref) bool {
			if null := v.IsNull(int(r.Row)); null || c.is == IsNull {
				return null != (c.is == IsNull)
			}
			return !takes[1+compare(v.Value(int(r.Row)), c.value)]
		})
	}
	return b.Pick(q.output, rows[:min(len(rows), limit)])
}
