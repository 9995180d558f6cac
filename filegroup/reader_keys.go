package filegroup

import (
	"context"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/table"
)

// WithKeys calls use with the keys that a file holds.
func (r *Reader) WithKeys(ctx context.Context, stored File, format *change.Format, memory int64, use func(change.StoredKeys) error) error {
	return r.WithParquet(ctx, stored, memory, func(file *parquet.File) error { return use(keyFile{file, format, memory}) })
}

// keyFile is a base file, as an index sees it.
type keyFile struct {
	*parquet.File
	format *change.Format
	memory int64
}

// Each implements [change.StoredKeys].
func (f keyFile) Each(ctx context.Context, visit func(recordKeys *column.Vector, live bool)) error {
	recordKey, err := recordKeyColumn(f.format)
	if err != nil {
		return err
	}
	for b, err := range Batches(ctx, f.File, recordKey, f.memory) {
		if err != nil {
			return err
		}
		visit(&b.Vectors()[0], true)
	}
	var texts column.Vector
	return eachTombstones(ctx, f.File, f.format.Key, f.format.Ordering, f.memory, func(parts []*column.Vector, _, _ *column.Vector) error {
		visit(f.format.Key.Texts(&texts, parts), false)
		return nil
	})
}

// recordKeyColumn returns a schema with only _hoodie_record_key.
func recordKeyColumn(format *change.Format) (*schema.Schema, error) {
	return format.Stored.Select(format.Stored.Columns()[schema.RecordKeyLeaf].Name)
}

// keyedColumns is the columns that are read from files in order to merge them by key.
type keyedColumns struct {
	// columns starts with those that are wanted.
	columns *schema.Schema
	key     *key.Codec
	// byText is whether _hoodie_record_key stands for the key. No file is sorted by that.
	byText bool
}

// withKey adds the key's columns, and the named ones, to those that are wanted.
func (r *Reader) withKey(wanted []schema.Field, byText bool, needed ...string) (k keyedColumns, _ error) {
	stored, err := r.snapshot.schema.WithMeta()
	if err != nil {
		return k, err
	}
	layout := r.table.Layout()
	// Another tool's table may have a key that only its text can stand for.
	if _, err := key.NewCodec(stored, layout.Key, nil); byText || err != nil || len(layout.Key) == 0 {
		k.byText = true
		layout = hoodie.Layout{Layout: table.Layout{Key: []string{stored.Names()[schema.RecordKeyLeaf]}}}
	}
	wanted = slices.Clone(wanted)
	for _, name := range slices.Concat(layout.Key, needed) {
		if !slices.ContainsFunc(wanted, func(f schema.Field) bool { return f.Name == name }) {
			wanted = append(wanted, stored.Column(name).Field)
		}
	}
	if k.columns, err = schema.New(wanted...); err != nil {
		return k, err
	}
	k.key, err = layout.Codec(k.columns)
	return k, err
}

func (k keyedColumns) sortKeys(buf *column.Vector, b *column.Batch) (*column.Vector, error) {
	parts := make([]*column.Vector, len(k.key.Columns))
	for i, c := range k.key.Columns {
		parts[i] = b.Leaf(c)
	}
	return k.key.SortKeys(buf, parts)
}
