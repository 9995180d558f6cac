package publish

import (
	"bytes"
	"context"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// canShow reports whether engines that go by the view's schema find a file's true values in it.
// Hudi's two-level lists and its timestamps in milliseconds are what most often rules that out.
func (d *design) canShow(file *parquet.File) bool {
	if !file.Standard() {
		return false
	}
	ids := file.FieldIDs()
	stored := slices.DeleteFunc(slices.Clone(file.Schema().Columns()), func(c *schema.Node) bool { return schema.IsMeta(c.Name) })
	hasIDs := ids[file.Schema().Columns()[0]] != 0
	var matches func(stored, wanted *schema.Node) bool
	matches = func(stored, wanted *schema.Node) bool {
		switch {
		case wanted == nil, hasIDs && ids[stored] != d.ids[wanted], !hasIDs && ids[stored] != 0:
			return false
		case !stored.Type.Kind.Nested():
			return schema.Holds(wanted.Type, stored.Type)
		}
		return stored.Type.Kind == wanted.Type.Kind &&
			!slices.ContainsFunc(stored.Children, func(child *schema.Node) bool { return !matches(child, wanted.Child(child.Name)) })
	}
	return !slices.ContainsFunc(stored, func(c *schema.Node) bool { return !matches(c, d.columns.Column(c.Name)) })
}

// describe returns what the manifest of the new snapshot says of a file of a slice's rows.
func (b *build) describe(ctx context.Context, slice filegroup.Slice, path string, file *parquet.File) (iceberg.DataFile, error) {
	f := iceberg.DataFile{File: b.added(path, file.Size(), file.TotalRows())}
	lastKeys, err := filegroup.LastKeys(file)
	if err != nil {
		return f, err
	}
	f.Sorted = lastKeys != nil
	for _, c := range b.design.bounded {
		if metric, ok := iceberg.MetricOf(file, c, b.design.ids[c]); ok {
			f.Metrics = append(f.Metrics, metric)
		}
	}
	// Engines take a partition column's value from the manifest, so the file's rows decide it and not the folder's name.
	for _, c := range b.design.identity {
		value, same, err := onlyValue(ctx, file, c)
		if err != nil {
			return f, err
		}
		f.Partition = append(f.Partition, value)
		f.Mixed = f.Mixed || !same
	}
	if count := b.design.buckets; count > 0 {
		f.Partition = append(f.Partition, scalar.AppendInt32(nil, int32(slice.Bucket%count)))
		f.Mixed = f.Mixed || slice.Bucket < 0 || slice.Bucket >= b.snapshot.Layout().BucketsIn(slice.Partition)
	}
	if f.Mixed {
		f.Partition = nil
	}
	return f, nil
}

func (b *build) added(path string, size, rows int64) iceberg.File {
	return iceberg.File{Path: path, Bytes: size, Rows: rows, Sequence: b.draft.Sequence, Snapshot: b.draft.ID}
}

// onlyValue reports whether all rows of a file have the same value in a column, and returns that. It
// reads the column only if the footer does not tell.
func onlyValue(ctx context.Context, file *parquet.File, c *schema.Node) (value []byte, same bool, _ error) {
	if stored := file.Schema().Column(c.Name); stored != nil && file.Native() {
		least, greatest := iceberg.Extremes(file, c)
		if nulls := file.Nulls(stored); nulls > 0 || greatest != nil {
			return greatest, nulls == file.TotalRows() || nulls == 0 && bytes.Equal(least, greatest), nil
		}
	}
	alone, err := schema.New(c.Field)
	if err != nil {
		return nil, false, err
	}
	const budget = 1 << 20
	seen := false
	for rows, err := range filegroup.Batches(ctx, file, alone, budget) {
		if err != nil {
			return nil, false, err
		}
		for row := range rows.Rows() {
			next := rows.Vectors()[0].ValueOrNil(row)
			if !seen {
				value, seen = bytes.Clone(next), true
			} else if (next == nil) != (value == nil) || !bytes.Equal(next, value) {
				return nil, false, nil
			}
		}
	}
	return value, true, nil
}
