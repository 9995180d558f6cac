package parquet

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// LeafReader reads one leaf of one row group, in order. It holds buffers only
// from its first row to its last, so leaves read one after another share them.
type LeafReader struct {
	file    *File
	group   int
	mapping column.LeafMapping
	memory  int
	row     int
	buffers *leafBuffers
}

type leafBuffers struct {
	chunk             chunkReader
	physical, logical column.Vector
}

var leafBufferPool = sync.Pool{New: func() any { return new(leafBuffers) }}

// Leaf returns a reader that makes a leaf from this file as mapping says. It
// streams the pages that it cannot hold in about memory bytes.
func (f *File) Leaf(group int, mapping column.LeafMapping, memory int) LeafReader {
	return LeafReader{file: f, group: group, mapping: mapping, memory: max(memory, 64<<10)}
}

// Read replaces v's entries with the next rows. The first value that does not
// fit gives a *fault.RowError, with its row counted from the row group's start.
func (r *LeafReader) Read(v *column.Vector, rows int) error {
	var bad badRows
	if err := r.advance(v, rows, &bad); err != nil || len(bad) == 0 {
		return err
	}
	r.Close()
	return bad.inOrder()[0]
}

// advance is Read that adds bad values to bad and goes on.
func (r *LeafReader) advance(v *column.Vector, rows int, bad *badRows) error {
	err := r.read(v, rows, bad)
	if r.row += rows; err != nil || r.row == r.file.Rows(r.group) {
		r.Close()
	}
	return err
}

func (r *LeafReader) read(v *column.Vector, rows int, bad *badRows) error {
	from := r.mapping.From
	if from == nil {
		return r.mapping.Convert(v, nil, rows)
	}
	if r.buffers == nil {
		if err := checkCodec(r.file.name, r.file.chunk(r.group, from.Leaf).Codec); err != nil {
			return err
		}
		r.buffers = leafBufferPool.Get().(*leafBuffers)
		r.buffers.chunk.open(r.file, r.group, from.Leaf, r.memory)
	}
	convert, logical := r.buffers.chunk.leaf.convert, v
	if !r.mapping.Identity() {
		logical = &r.buffers.logical
	}
	physical := logical
	if convert != nil {
		physical = &r.buffers.physical
	}
	err := r.buffers.chunk.read(physical, rows)
	if err == nil && r.row+rows == r.file.Rows(r.group) {
		err = r.buffers.chunk.checkSpent()
	}
	if err != nil {
		if failed, ok := errors.AsType[ioError](err); ok {
			return failed.error
		}
		if errors.Is(err, column.ErrTooLarge) {
			return fmt.Errorf("%s, column %s: %w", r.file.name, from.Path, err)
		}
		return r.file.corrupt("column %s: %v", from.Path, err)
	}
	if logical != v && r.mapping.To.Path != from.Path { // a missing field takes only levels from its neighbour
		return r.mapping.Convert(v, physical, rows)
	}
	if convert != nil {
		logical.Reset(column.ShapeOf(from))
		r.transform(logical, physical, bad, convert)
	}
	if logical != v {
		r.cast(v, logical, bad)
	}
	return nil
}

// Row returns how many rows were read.
func (r *LeafReader) Row() int { return r.row }

// Close gives the buffers back. It is needed only before the last row.
func (r *LeafReader) Close() {
	if r.buffers != nil {
		pages := &r.buffers.chunk.pages
		pages.chunk, pages.stream, pages.body.src = fileRange{}, nil, nil
		leafBufferPool.Put(r.buffers)
		r.buffers = nil
	}
}

// maxBatchBytes keeps a batch within the processor's caches.
const maxBatchBytes = 4 << 20

// Reader reads one row group in batches.
type Reader struct {
	// OnBadValue, if set, is told of each row with a value that does not convert
	// or fit: once, in order, and before Next returns the row, in which such values
	// are null. Rows are counted from the row group's start.
	OnBadValue func(*fault.RowError)

	leaves     []LeafReader
	batch      *column.Batch
	left       int // rows
	step       int // rows in the next batch
	batchBytes int
}

// NewReader reads a row group as target, matching columns by name. It keeps
// within about memory bytes if the file's pages can be held or streamed.
func (f *File) NewReader(group int, target *schema.Schema, memory int) (*Reader, error) {
	mapping, err := column.NewMapping(f.schema, target)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	// The first batch is small, as a footer does not tell how large rows are.
	r := &Reader{batch: column.NewBatch(target), left: f.Rows(group), step: 16, batchBytes: min(memory/4, maxBatchBytes)}
	for _, leaf := range mapping.Leaves {
		r.leaves = append(r.leaves, f.Leaf(group, leaf, (memory-r.batchBytes)/len(mapping.Leaves)))
	}
	return r, nil
}

// Next returns the next rows, valid until the next call, or io.EOF. Without
// OnBadValue, the earliest row with a bad value gives a *fault.RowError.
func (r *Reader) Next() (*column.Batch, error) {
	if r.left == 0 {
		return nil, io.EOF
	}
	rows := min(r.step, r.left)
	var bad badRows
	for i := range r.leaves {
		if err := r.leaves[i].advance(&r.batch.Vectors()[i], rows, &bad); err != nil {
			return nil, err
		}
	}
	for _, c := range r.batch.Schema().Columns() {
		if !levelsAgree(r.batch, c, nil) {
			return nil, r.leaves[0].file.corrupt("column %s: its parts disagree on its nulls or lengths", c.Name)
		}
	}
	for _, e := range bad.inOrder() {
		if r.OnBadValue == nil {
			return nil, e
		}
		r.OnBadValue(e)
	}
	r.left -= rows
	r.step = max(1, min(32*rows, rows*r.batchBytes/r.batch.Size()))
	return r.batch, nil
}

// Close releases the reader's buffers.
func (r *Reader) Close() {
	for i := range r.leaves {
		r.leaves[i].Close()
	}
}
