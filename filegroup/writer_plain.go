package filegroup

import (
	"bytes"
	"io"

	"github.com/bucketlake/bucketlake/internal/hudi/fieldid"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
)

// PlainWriter writes a sorted Parquet file of a snapshot's columns, with nothing of Hudi's in it.
type PlainWriter struct {
	file  fileWriter
	codec *key.Codec
	// held is the next row group, which is written once it has groupBytes.
	held       *column.Batch
	groupBytes int64
}

// NewPlainWriter starts a file. ids are those of the snapshot's schema.
func NewPlainWriter(to io.Writer, s *Snapshot, ids fieldid.IDs, groupBytes int64) (*PlainWriter, error) {
	codec, err := s.Layout().Codec(s.schema)
	if err != nil {
		return nil, err
	}
	w := &PlainWriter{codec: codec, held: column.NewBatch(s.schema), groupBytes: groupBytes}
	w.file.Writer = parquet.NewWriter(to, s.schema, codecs[s.table.Settings().Compression])
	w.file.SetFieldIDs(ids)
	w.file.SkipSmallDictionaries()
	w.file.sortBy(s.schema, codec)
	return w, nil
}

// Write adds rows, which must follow the earlier ones in key order.
func (w *PlainWriter) Write(b *column.Batch) error {
	for leaf := range b.Vectors() {
		w.held.Vectors()[leaf].AppendRows(&b.Vectors()[leaf], 0, b.Rows())
	}
	if int64(w.held.Size()) < w.groupBytes && w.held.Rows() < rowGroupRows {
		return nil
	}
	return w.flush()
}

func (w *PlainWriter) flush() error {
	rows := w.held.Rows()
	if rows == 0 {
		return nil
	}
	last, err := w.held.Pick(w.held.Schema(), []column.Ref{{Row: uint32(rows - 1)}})
	if err != nil {
		return err
	}
	keys, err := keyedColumns{key: w.codec}.sortKeys(new(column.Vector), last)
	if err != nil {
		return err
	}
	for leaf := range w.held.Vectors() {
		if err := w.file.WriteVector(&w.held.Vectors()[leaf]); err != nil {
			return err
		}
	}
	w.file.endRowGroup(rows, bytes.Clone(keys.Value(0)))
	w.held.Reset()
	return nil
}

// Close ends the file, and returns its size.
func (w *PlainWriter) Close() (int64, error) {
	if err := w.flush(); err != nil {
		return 0, err
	}
	err := w.file.finish(nil)
	return w.file.Size(), err
}
