package parquet

import (
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// WholeReader reads small row groups in one step, straight into vectors that its caller keeps. What
// it works out for one file serves the next, so it suits many small files better than a [Reader] does.
type WholeReader struct {
	// batch has the target's columns. It borrows the caller's vectors, to check them.
	batch *column.Batch
	// mapping makes the target from files of the schema from.
	from    *schema.Schema
	mapping *column.Mapping
}

// NewWholeReader returns a reader that gives row groups as target, matching columns by name.
func NewWholeReader(target *schema.Schema) *WholeReader {
	return &WholeReader{batch: column.NewBatch(target)}
}

func (w *WholeReader) match(f *File) error {
	if w.from == f.schema {
		return nil
	}
	mapping, err := column.NewMapping(f.schema, w.batch.Schema())
	if err != nil {
		return fault.InFile(nil, f.name, ": %w", err)
	}
	w.from, w.mapping = f.schema, mapping
	return nil
}

// Size estimates the bytes that Read makes of all the row groups of a native file.
func (w *WholeReader) Size(f *File) (size int64, _ error) {
	if err := w.match(f); err != nil {
		return 0, err
	}
	for group := range f.RowGroups() {
		for _, m := range w.mapping.Leaves {
			entries := int64(f.Rows(group))
			if m.From != nil {
				entries = f.chunk(group, m.From.Leaf).NumValues
				size += f.DecodedLeafSize(group, m.From.Leaf)
			}
			if !m.Identity() {
				size += entries * int64(1+max(m.To.Type.Width(), column.PrefixLen))
			}
		}
	}
	return size, nil
}

// Read replaces the entries of a vector for each of the target's leaves with a row group's.
// The first value that does not fit gives a *fault.RowError.
func (w *WholeReader) Read(dst []column.Vector, f *File, group, budget int) error {
	if err := w.match(f); err != nil {
		return err
	}
	most := max(int64(budget), baseAllowance)
	limit := allowance{pages: most, batch: most}
	for i, m := range w.mapping.Leaves {
		leaf := f.Leaf(group, m, budget)
		leaf.limit = &limit
		if err := leaf.Read(&dst[i], f.Rows(group)); err != nil {
			return err
		}
		limit.batch -= int64(dst[i].Size())
	}
	return w.checkLevels(dst, f)
}

func (w *WholeReader) checkLevels(vectors []column.Vector, f *File) error {
	columns := w.batch.Schema().Columns()
	if !slices.ContainsFunc(columns, func(c *schema.Node) bool { return c.Type.Kind.Nested() }) {
		return nil
	}
	copy(w.batch.Vectors(), vectors)
	return f.checkLevels(w.batch)
}
