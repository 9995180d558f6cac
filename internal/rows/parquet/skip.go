package parquet

import (
	"errors"

	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Span is the rows of a row group from First up to End. It is never empty.
type Span struct{ First, End int }

// Whole returns the spans of all of a row group's rows.
func (f *File) Whole(group int) []Span {
	if f.Rows(group) == 0 {
		return nil
	}
	return []Span{{0, f.Rows(group)}}
}

// Sparse reports whether spans are so small a part of a row group that only their pages are fetched.
func (f *File) Sparse(group int, spans []Span) bool {
	rows := 0
	for _, span := range spans {
		rows += span.End - span.First
	}
	return f.Native() && rows < f.Rows(group)/8
}

// Summary is what a footer says of a column's values in one row group.
type Summary struct {
	// Least and Greatest are nil if they are not known.
	Least, Greatest   []byte
	AnyNull, AnyValue bool
}

// Summary describes a column that is not nested. It knows nothing of one that is stored as
// another type, or of another tool's file: writers differ in how they order and shorten bounds.
func (f *File) Summary(group int, c schema.Field) Summary {
	stored := f.schema.Column(c.Name)
	if !f.Native() || stored == nil || !stored.Type.Equal(c.Type) {
		return Summary{AnyNull: true, AnyValue: true}
	}
	m := f.chunk(group, stored.Leaf)
	s := Summary{AnyNull: m.Statistics.NullCount > 0, AnyValue: m.Statistics.NullCount < m.NumValues}
	if len(m.Statistics.MaxValue) > 0 {
		s.Least = append([]byte{}, m.Statistics.MinValue...)
		s.Greatest = m.Statistics.MaxValue
	}
	return s
}

// WholeSummary is [File.Summary] for all row groups together.
func (f *File) WholeSummary(c schema.Field) (all Summary) {
	compare := scalar.Comparer(c.Type.Kind)
	bounded := true
	for group := range f.RowGroups() {
		s := f.Summary(group, c)
		all.AnyNull = all.AnyNull || s.AnyNull
		all.AnyValue = all.AnyValue || s.AnyValue
		switch {
		case !s.AnyValue:
		case s.Greatest == nil:
			bounded = false
		case all.Greatest == nil:
			all.Least, all.Greatest = s.Least, s.Greatest
		default:
			if compare(s.Least, all.Least) < 0 {
				all.Least = s.Least
			}
			if compare(s.Greatest, all.Greatest) > 0 {
				all.Greatest = s.Greatest
			}
		}
	}
	if !bounded {
		all.Least, all.Greatest = nil, nil
	}
	return all
}

// Nulls counts those of a column that is not nested, in a native file.
func (f *File) Nulls(stored *schema.Node) (nulls int64) {
	for group := range f.RowGroups() {
		nulls += f.chunk(group, stored.Leaf).Statistics.NullCount
	}
	return nulls
}

// Only leaves out all rows but those of spans, which ascend. It comes before the first
// batch. In a native file, pages with none of them are not read.
func (r *Reader) Only(spans []Span) {
	r.rows = 0
	r.spans = spans
	for i := range r.leaves {
		r.leaves[i].sparse = r.leaves[i].file.Sparse(r.leaves[i].group, spans)
	}
}

// pass skips every leaf forward to the next row that is wanted.
func (r *Reader) pass() error {
	for i := 0; i < len(r.leaves); i++ {
		leaf, dropped := &r.leaves[i], &r.batch.Vectors()[i]
		if err := leaf.jump(r.given); err != nil {
			return err
		}
		for step := firstStep; leaf.row < r.given; {
			rows := min(step, r.maxStep, r.given-leaf.row)
			r.allowFor(rows)
			err := leaf.advance(dropped, rows, new(badRows))
			if errors.Is(err, errBatchSize) {
				if rows == 1 {
					return leaf.refuse()
				}
				r.rewind(rows)
				i = -1
				break
			} else if err != nil {
				return err
			}
			step = nextStep(rows, dropped.Size(), r.batchBytes/len(r.leaves))
		}
	}
	return nil
}

// jump moves to the start of a row's page, if the seal tells where that is and it lies ahead.
func (r *LeafReader) jump(row int) error {
	if row == r.row || r.mapping.From == nil || r.file.isIndex(r.mapping.From) || !r.file.Native() {
		return nil
	}
	if err := r.open(); err != nil {
		return err
	}
	c := &r.buffers.chunk
	if row < c.pages.nextRow {
		return nil
	}
	if err := c.passPages(row); err != nil {
		return r.describe(err)
	}
	r.row = c.pages.nextRow
	return nil
}

// passPages drops the rest of this page, and those that end before a row. It reads only a dictionary.
func (c *chunkReader) passPages(row int) error {
	c.left = 0
	p := &c.pages
	err := p.endStream()
	for err == nil && len(p.sums) > 0 && p.nextRow+p.sums.first().rows <= row {
		if page := p.sums.first(); page.rows == 0 {
			err = c.nextPage()
		} else {
			c.unread -= int64(page.entries)
			err = p.passPage(page)
		}
	}
	return err
}

func (p *pageReader) passPage(page pageSize) error {
	p.sums = p.sums[entryLen:]
	p.nextRow += page.rows
	held := min(page.bytes, len(p.stored.data))
	unread := int64(page.bytes - held)
	if unread > p.stored.left {
		return errShort
	}
	p.stored.data = p.stored.data[held:]
	p.stored.left -= unread
	p.chunk.offset += unread
	return nil
}
