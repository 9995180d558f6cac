package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// createdBy has the form that parquet-java must be able to parse before it
// trusts the bounds of strings and decimals.
const createdBy = "bucketlake version 1.0.0 (build go)"

// Writer writes a file a row group at a time, and each of those a leaf at a
// time, so that it holds no more than one chunk.
type Writer struct {
	*writeBuffers
	// sink is the buffer, or the output itself if that has its own.
	sink   io.Writer
	offset int64
	schema *schema.Schema
	codec  Codec
	paths  [][]string
	nodes  []*schema.Node // by element of the footer's schema
	bounds []Bounds
	footer format.FileMetaData
	group  format.RowGroup
	sorted []format.SortingColumn
	seal   []byte // its list so far
	// required is set if no column has levels.
	required bool
}

type writeBuffers struct {
	out     *bufio.Writer
	encoder encoder
	chunk   Chunk
}

var writeBufferPool = sync.Pool{New: func() any { return &writeBuffers{out: bufio.NewWriterSize(nil, 256<<10)} }}

// NewWriter starts a file.
func NewWriter(out io.Writer, s *schema.Schema, codec Codec) *Writer {
	flat := flatten(s)
	w := &Writer{
		writeBuffers: writeBufferPool.Get().(*writeBuffers),
		schema:       s, codec: codec, paths: flat.paths, nodes: flat.nodes, bounds: make([]Bounds, len(flat.paths)),
	}
	w.out.Reset(out)
	w.sink = w.out
	if storage.Buffered(out) {
		w.sink = out
	}
	w.encoder.plainUpTo = 0
	w.footer = format.FileMetaData{Version: 1, Schema: flat.elements, CreatedBy: createdBy, RowGroups: []format.RowGroup{}}
	for range s.Leaves() {
		w.footer.ColumnOrders = append(w.footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	_, _ = w.Write([]byte(magic)) // a failure shows in the next write too
	return w
}

// SortedBy states that rows ascend by these leaves, nulls first.
func (w *Writer) SortedBy(leaves []int) {
	for _, leaf := range leaves {
		w.sorted = append(w.sorted, format.SortingColumn{ColumnIdx: int32(leaf), NullsFirst: true})
	}
}

// SetFieldIDs gives the nodes of the writer's schema their ids, which must not be 0.
func (w *Writer) SetFieldIDs(ids map[*schema.Node]int32) {
	for i, n := range w.nodes {
		w.footer.Schema[i].FieldID = ids[n]
	}
}

// Require states that no column has nulls. None may be nested, and their vectors must have a MaxDef of 0.
func (w *Writer) Require() {
	w.required = true
	for i := 1; i < len(w.footer.Schema); i++ {
		w.footer.Schema[i].RepetitionType.Set(format.Required)
	}
}

// SetBounds says how to find a leaf's least and greatest values without looking at them all.
func (w *Writer) SetBounds(leaf int, b Bounds) { w.bounds[leaf] = b }

// SkipSmallDictionaries writes the smallest chunks plain, as a dictionary's page would take more bytes than it saves.
func (w *Writer) SkipSmallDictionaries() { w.encoder.plainUpTo = 512 }

// SetMetadata adds a key and value to the footer.
func (w *Writer) SetMetadata(key, value string) {
	w.footer.KeyValueMetadata = append(w.footer.KeyValueMetadata, format.KeyValue{Key: key, Value: value})
}

// Codec returns how pages are compressed.
func (w *Writer) Codec() Codec { return w.codec }

// Size returns the bytes written so far.
func (w *Writer) Size() int64 { return w.offset }

// Write adds raw bytes. Between row groups, readers pass over them.
func (w *Writer) Write(p []byte) (int, error) {
	n, err := w.sink.Write(p)
	w.offset += int64(n)
	return n, err
}

// WriteBatch writes b as one row group.
func (w *Writer) WriteBatch(b *column.Batch) error {
	if b.Rows() == 0 {
		return nil
	}
	return w.WriteRowGroup(b.Vectors())
}

// WriteRowGroup writes a vector for each leaf.
func (w *Writer) WriteRowGroup(vectors []column.Vector) error {
	for i := range vectors {
		if err := w.WriteVector(&vectors[i]); err != nil {
			return err
		}
	}
	w.EndRowGroup(vectors[0].Rows())
	return nil
}

// WriteVector writes the row group's next leaf.
func (w *Writer) WriteVector(v *column.Vector) error { return w.WriteAndKeep(&w.chunk, v) }

// WriteAndKeep is WriteVector that leaves the chunk in c, for WriteChunk.
func (w *Writer) WriteAndKeep(c *Chunk, v *column.Vector) error {
	leaf := len(w.group.Columns)
	if err := w.encoder.encode(c, w.codec, w.schema.Leaves()[leaf].Type.Kind, w.bounds[leaf], v); err != nil {
		return err
	}
	return w.WriteChunk(c)
}

// WriteGathered writes the next leaf from some rows of sources. It may gather them in buf, which has their shape.
func (w *Writer) WriteGathered(buf *column.Vector, sources []*column.Vector, refs []column.Ref) error {
	if leaf := len(w.group.Columns); w.encoder.dict.Gather(sources, refs) {
		done, err := w.encoder.encodeGathered(&w.chunk, w.codec, w.schema.Leaves()[leaf].Type.Kind, w.bounds[leaf], buf.Shape)
		if err != nil {
			return err
		} else if done {
			return w.WriteChunk(&w.chunk)
		}
	}
	if err := buf.Gather(sources, refs); err != nil {
		return err
	}
	return w.WriteVector(buf)
}

// WriteConstant writes the next leaf, a top-level string, with one value in all rows.
func (w *Writer) WriteConstant(value string, rows int) error {
	if err := w.encoder.encodeConstant(&w.chunk, w.codec, w.bounds[len(w.group.Columns)], value, rows, w.required); err != nil {
		return err
	}
	return w.WriteChunk(&w.chunk)
}

// WriteChunk writes the next leaf from a chunk of its type.
func (w *Writer) WriteChunk(c *Chunk) error {
	w.addChunk(c.meta, c.meta.DataPageOffset, c.sums)
	written := 0
	for _, b := range c.borrowed {
		if _, err := w.Write(c.data[written:b.at]); err != nil {
			return err
		}
		if _, err := w.Write(b.values); err != nil {
			return err
		}
		written = b.at
	}
	_, err := w.Write(c.data[written:])
	return err
}

// CopyChunk writes the next leaf as the compressed bytes of a leaf of f, which
// must be native and have the same type. It fails if they are damaged, so that a
// rewrite does not carry that into a new file.
func (w *Writer) CopyChunk(f *File, group, leaf int) error {
	var pages pageReader
	pages.open(f, group, leaf, math.MaxInt)
	m := f.chunk(group, leaf)
	w.addChunk(*m, m.DataPageOffset-chunkStart(m), pages.sums)
	if held := pages.stored.data; held != nil {
		if _, err := w.Write(held); err != nil {
			return err
		}
	} else {
		pages.stored.src = io.TeeReader(&pages.chunk, storageWriter{w})
	}
	pages.stored.buf = w.chunk.data
	err := pages.checkChunk()
	w.chunk.data = pages.stored.buf
	if failed, ok := errors.AsType[ioError](err); ok {
		return failed.error
	} else if err != nil {
		return f.corrupt("column %s: %v", f.schema.Leaves()[leaf].Path, err)
	}
	return nil
}

// storageWriter marks failures as the storage's.
type storageWriter struct{ to io.Writer }

func (s storageWriter) Write(p []byte) (int, error) {
	if _, err := s.to.Write(p); err != nil {
		return 0, ioError{err}
	}
	return len(p), nil
}

// addChunk records the chunk that is about to be written.
func (w *Writer) addChunk(m format.ColumnMetaData, dictionaryLen int64, sums headerSums) {
	w.seal = append(append(w.seal, sums...), 0)
	if len(w.group.Columns) == 0 {
		w.group.FileOffset = w.offset
	}
	m.PathInSchema = w.paths[len(w.group.Columns)]
	m.DictionaryPageOffset = 0
	m.DataPageOffset = w.offset + dictionaryLen
	if dictionaryLen > 0 {
		m.DictionaryPageOffset = w.offset
	}
	w.group.Columns = append(w.group.Columns, format.ColumnChunk{MetaData: m})
	w.group.TotalByteSize += m.TotalUncompressedSize
	w.group.TotalCompressedSize += m.TotalCompressedSize
}

// EndRowGroup follows the last leaf of a row group.
func (w *Writer) EndRowGroup(rows int) {
	w.group.NumRows = int64(rows)
	w.group.SortingColumns = w.sorted
	w.group.Ordinal = int16(len(w.footer.RowGroups))
	w.footer.RowGroups = append(w.footer.RowGroups, w.group)
	w.footer.NumRows += int64(rows)
	w.group = format.RowGroup{}
}

// Close writes the seal and the footer. It does not close the underlying writer,
// and only Size may be called after it.
func (w *Writer) Close() error {
	footer, err := encodeThrift(&w.footer)
	if err != nil {
		return err
	}
	end := append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...)
	if _, err := w.Write(appendSeal(w.seal, end, w.offset)); err != nil {
		return err
	}
	err = w.out.Flush()
	w.out.Reset(nil)
	writeBufferPool.Put(w.writeBuffers)
	w.writeBuffers = nil
	return err
}
