package filegroup

import (
	"bytes"
	"context"

	"github.com/bucketlake/bucketlake/filegroup/manifest"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
)

// fileSummary is all that a manifest keeps of a file's content.
type fileSummary struct {
	Size
	bounds, keyRange, keyFilter []byte
}

// summarizer reads files for a manifest.
type summarizer struct {
	reader  *Reader
	bounded []manifest.BoundedColumn
	// keyed is nil unless the table is global.
	keyed *keyedColumns
}

func newSummarizer(s *Snapshot) (summarizer, error) {
	z := summarizer{reader: NewReader(s), bounded: manifest.BoundedColumns(s.schema, s.favouredColumn)}
	if layout := s.table.Layout(); !layout.Global || len(layout.Partition) == 0 {
		return z, nil
	}
	keyed, err := z.reader.withKey(nil, false)
	if !keyed.byText {
		z.keyed = &keyed
	}
	return z, err
}

// summarize reads a file's footer, and in a global table its keys.
func (z summarizer) summarize(ctx context.Context, f File, parts memory.FileSummary) (summary *fileSummary, _ error) {
	err := z.reader.WithParquet(ctx, f, parts.Read, func(file *parquet.File) error {
		summary = &fileSummary{Size: Size{RowGroups: file.RowGroups()}, bounds: manifest.BoundsOf(file, z.bounded)}
		for group := range file.RowGroups() {
			summary.Rows += int64(file.Rows(group))
		}
		if z.keyed == nil {
			return nil
		}
		return z.addKeys(ctx, summary, file, parts)
	})
	return summary, err
}

func (z summarizer) addKeys(ctx context.Context, to *fileSummary, file *parquet.File, parts memory.FileSummary) error {
	note, err := readNote(file)
	if err != nil || note == nil {
		return err
	}
	count := to.Rows
	if note.Tombstones.Length > 0 {
		tombstones, err := openTombstones(file, note)
		if err != nil {
			return err
		}
		count += tombstones.TotalRows()
	}
	keys := keySummary{codec: z.keyed.key, filter: manifest.NewKeyFilter(count, parts.Filter)}
	if err := eachBatch(Batches(ctx, file, z.keyed.columns, parts.Read), func(b *column.Batch) error {
		return keys.add(keyParts(keys.codec, b))
	}); err != nil {
		return err
	}
	if err := eachTombstones(ctx, file, keys.codec, nil, parts.Read, func(key []*column.Vector, _, _ *column.Vector) error {
		return keys.add(key)
	}); err != nil {
		return err
	}
	to.keyFilter = keys.filter
	to.keyRange = manifest.NewKeyRange(keys.least, keys.greatest)
	return nil
}

// keySummary gathers a file's keys.
type keySummary struct {
	codec           *key.Codec
	filter          manifest.KeyFilter
	least, greatest []byte
	seen            bool
	buf             column.Vector
}

// add takes some keys, which ascend.
func (k *keySummary) add(parts []*column.Vector) error {
	keys, err := k.codec.SortKeys(&k.buf, parts)
	if err != nil || keys.Len == 0 {
		return err
	}
	for i := range keys.Len {
		k.filter.Add(manifest.HashOf(keys.Value(i)))
	}
	if first := keys.Value(0); !k.seen || bytes.Compare(first, k.least) < 0 {
		k.least = bytes.Clone(first)
	}
	if last := keys.Value(keys.Len - 1); bytes.Compare(last, k.greatest) > 0 {
		k.greatest = bytes.Clone(last)
	}
	k.seen = true
	return nil
}
