package reader

import (
	"cmp"
	"math"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/filter"
	"github.com/bucketlake/bucketlake/internal/schema"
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
	// AsOf, a time that [ParseTime] takes, reads the table as its commits up to
	// then left it, with the columns that it had. By default it is read as it is now.
	AsOf string
	// BaseOnly leaves out the logs of a merge-on-read table, as some engines do. Each
	// file group is then as its last compaction left it.
	BaseOnly bool
	// Memory is the bytes that the read may hold; 640 MiB by default, and at least 16 MiB.
	Memory int64
	// SpillDir takes the logs that must be sorted and pass Memory; os.TempDir by default.
	SpillDir string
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

// Condition compares a column, which must not be nested, with a value.
type Condition struct {
	Column string
	Is     Comparison
	// Value is text of the column's type, such as 42, 12.50, 2024-01-15 or
	// 2024-01-15T08:30:00Z. Bytes are in base64.
	Value string
}

const defaultMemory, leastMemory = 640 << 20, 16 << 20

// boundQuery is a query that was checked against a schema.
type boundQuery struct {
	// input has the columns of output, and those that the conditions need.
	input, output *schema.Schema
	where         filter.Filter
	limit         int
	baseOnly      bool
	memory        int64
	spillDir      string
}

func bind(own *schema.Schema, q Query) (*boundQuery, error) {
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
	b := &boundQuery{limit: q.Limit, baseOnly: q.BaseOnly, memory: cmp.Or(q.Memory, defaultMemory), spillDir: q.SpillDir}
	if b.memory < leastMemory {
		return nil, fault.BadInput("the memory budget is %d bytes, and must be at least %d MiB", q.Memory, leastMemory>>20)
	}
	if q.Limit < 0 {
		return nil, fault.BadInput("the limit is %d", q.Limit)
	} else if q.Limit == 0 {
		b.limit = math.MaxInt
	}
	if b.output, err = selectColumns(own, all, names); err != nil {
		return nil, err
	}
	for _, c := range q.Where {
		bound, err := filter.Bind(own, c.Column, string(c.Is), c.Value)
		if err != nil {
			return nil, err
		}
		b.where = append(b.where, bound)
	}
	b.input, err = all.Select(b.where.Extend(b.output.Names())...)
	return b, err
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

func (q *boundQuery) selection(memory int64) filegroup.Selection {
	want := filegroup.Selection{Columns: q.input, Memory: memory, SpillDir: q.spillDir}
	if len(q.where) > 0 {
		want.Sieve = q.where
	}
	return want
}

// apply returns up to limit matching rows of a batch that has the input's
// columns, as the output.
func (q *boundQuery) apply(b *column.Batch, limit int) (*column.Batch, error) {
	if len(q.where) == 0 && b.Rows() <= limit && b.Schema().Equal(q.output) {
		return b, nil
	}
	rows := q.where.Rows(b)
	return b.Pick(q.output, rows[:min(len(rows), limit)])
}
