package filegroup

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/hudi/fieldid"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
	"github.com/bucketlake/bucketlake/table"
)

var codecs = map[table.Compression]parquet.Codec{table.Snappy: parquet.Snappy, table.Zstd: parquet.Zstd, table.Gzip: parquet.Gzip}

// fileWriter writes a base file, or the Parquet block of a log, which has the same form.
// Its user writes a row group a leaf at a time, then any tombstones, and then calls finish.
type fileWriter struct {
	*parquet.Writer
	// sorted is set if the rows come in key order, with each key once. Only then does the footer get the note.
	sorted bool
	note   footerNote
	rows   int64
}

// newFileWriter starts a file with the table's codec and the footer entries that Hudi needs.
// columns starts with the meta columns. ids is nil only for a file that is not stored in the table.
func newFileWriter(to io.Writer, tbl *hoodie.Table, file File, columns *schema.Schema, ids fieldid.IDs) *fileWriter {
	w := &fileWriter{Writer: parquet.NewWriter(to, columns, codecs[tbl.Settings().Compression])}
	w.SetFieldIDs(ids)
	avroSchema := columns.Avro(tbl.Name())
	if !file.IsLog() {
		w.SetMetadata(avroSchemaKey, avroSchema)
		w.SetMetadata("writer.model.name", "avro")
		return w
	}
	// A small log is mostly what it says about its rows, so it leaves out what no reader uses. Its header has the schema.
	w.note.SchemaChecksum = crc32.ChecksumIEEE([]byte(avroSchema))
	w.SkipSmallDictionaries()
	for _, leaf := range []int{schema.CommitTimeLeaf, schema.PartitionPathLeaf, schema.FileNameLeaf} {
		w.SetBounds(leaf, parquet.Unbounded)
	}
	return w
}

// newSortedWriter is newFileWriter for rows that are sorted by a key.
func newSortedWriter(to io.Writer, tbl *hoodie.Table, file File, columns *schema.Schema, ids fieldid.IDs, codec *key.Codec) *fileWriter {
	w := newFileWriter(to, tbl, file, columns, ids)
	w.sortBy(columns, codec)
	w.SetBounds(schema.CommitSeqnoLeaf, parquet.Numbered)
	if codec.Plain() {
		w.SetBounds(schema.RecordKeyLeaf, parquet.Ascending)
	}
	return w
}

func (w *fileWriter) sortBy(columns *schema.Schema, codec *key.Codec) {
	w.sorted = true
	leaves := make([]int, len(codec.Sorted))
	for i, part := range codec.Sorted {
		leaves[i] = columns.Column(codec.Columns[part].Name).Leaf
	}
	w.SortedBy(leaves)
}

// canCopy reports whether a stored chunk has the type and codec that are written.
func (w *fileWriter) canCopy(from *parquet.File, group int, m column.LeafMapping) bool {
	return m.Identity() && from.Codec(group, m.From.Leaf) == w.Codec()
}

// copyLeaf writes a leaf of a stored row group with its values unchanged. If the chunk cannot
// be copied as it is, it is decoded into buf by a reader that keeps to budget.
func (w *fileWriter) copyLeaf(from *parquet.File, group int, m column.LeafMapping, buf *column.Vector, budget int64) error {
	if w.canCopy(from, group, m) {
		return w.CopyChunk(from, group, m.From.Leaf)
	}
	if err := readWholeLeaf(buf, from, group, m, budget); err != nil {
		return err
	}
	return w.WriteVector(buf)
}

// endRowGroup follows the last leaf of a row group. lastKey, which the writer keeps, is
// the sort key of its last row, or nil in a file that is not sorted.
func (w *fileWriter) endRowGroup(rows int, lastKey []byte) {
	w.EndRowGroup(rows)
	w.rows += int64(rows)
	w.note.LastKeys = append(w.note.LastKeys, lastKey)
}

// writeTombstones notes the place of what write writes: a Parquet file of tombstones, or nothing.
func (w *fileWriter) writeTombstones(write func(io.Writer) error) error {
	start := w.Size()
	if err := write(w.Writer); err != nil {
		return err
	}
	if w.Size() > start {
		w.note.Tombstones = byteRange{start, w.Size() - start}
	}
	return nil
}

// finish writes the footer. summary may be nil.
func (w *fileWriter) finish(summary change.KeySummary) error {
	if summary != nil {
		entries := summary.Footer()
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			w.SetMetadata(name, entries[name])
		}
	}
	if w.sorted {
		if err := w.note.writeTo(w.Writer); err != nil {
			return err
		}
	}
	return w.Close()
}

// writeTemporary has write make a Parquet file in a scratch folder, and opens it. The file
// is deleted when it is closed, so that those of a commit's groups do not add up.
func writeTemporary(ctx context.Context, scratch *spill.Dir, write func(io.Writer) (size int64, _ error)) (*parquet.File, io.Closer, error) {
	name := scratch.NewName()
	upload, err := scratch.Create(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	defer upload.Abort()
	size, err := write(upload)
	if err != nil {
		return nil, nil, err
	}
	if err := upload.Commit(); err != nil {
		return nil, nil, err
	}
	file, src, err := OpenParquet(ctx, scratch, name, size)
	if err != nil {
		return nil, nil, err
	}
	return file, closerFunc(func() error { return errors.Join(src.Close(), scratch.Delete(ctx, name)) }), nil
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }
