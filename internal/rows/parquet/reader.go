package parquet

import (
	"errors"
	"sync"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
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
	limit   *allowance
	// sparse is whether few of the pages will be read.
	sparse bool
	// Coded, set before the first read, lets values that have a dictionary be read into coded vectors.
	Coded bool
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
	r.row += rows
	if err != nil || r.row == r.file.Rows(r.group) {
		r.Close()
	}
	return err
}

func (r *LeafReader) read(v *column.Vector, rows int, bad *badRows) error {
	from := r.mapping.From
	if from == nil {
		return r.mapping.Convert(v, nil, rows)
	}
	if r.file.isIndex(from) {
		r.readIndex(v, rows, bad)
		return nil
	}
	if err := r.open(); err != nil {
		return err
	}
	convert, cast := r.converters()
	logical := v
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
		return r.describe(err)
	}
	if r.levelsOnly() {
		return r.mapping.Convert(v, physical, rows)
	}
	if convert != nil {
		logical.Reset(column.ShapeOf(from))
		if !r.file.leaves[from.Leaf].integerDecimal || !appendDecimals(logical, physical) {
			r.transform(logical, physical, bad, convert)
		}
	}
	if logical != v {
		v.Reset(column.ShapeOf(r.mapping.To))
		r.transform(v, logical, bad, cast)
	}
	if r.file.input && r.mapping.To.Type.Kind == schema.Decimal {
		r.checkPrecision(v, bad)
	}
	return nil
}

func (r *LeafReader) open() error {
	if r.buffers != nil {
		return nil
	}
	from := r.mapping.From
	if err := checkCodec(r.file.name, r.file.chunk(r.group, from.Leaf).Codec); err != nil {
		return err
	}
	if leaf := &r.file.leaves[from.Leaf]; leaf.unsupported != "" && (!r.levelsOnly() || leaf.width > maxFixedWidth) {
		return fault.InFile(fault.ErrUnsupported, r.file.name, ": column %s has %s, which is not supported", from.Path, leaf.unsupported)
	}
	r.buffers = leafBufferPool.Get().(*leafBuffers)
	r.buffers.chunk.open(r.file, r.group, from.Leaf, r.memory, r.limit)
	r.buffers.chunk.pages.sparse = r.sparse
	r.buffers.chunk.coded = r.Coded && r.mapping.Identity() && column.ShapeOf(from).Codable()
	return nil
}

// describe gives a failure of the chunk's reader its kind and place.
func (r *LeafReader) describe(err error) error {
	switch failed, ok := errors.AsType[ioError](err); {
	case ok:
		return failed.error
	case errors.Is(err, errTooMuchText):
		return r.file.refuseText()
	case errors.Is(err, errExpansion):
		return r.refuse()
	case errors.Is(err, column.ErrTooLarge), errors.Is(err, errBatchSize):
		return fault.InFile(nil, r.file.name, ", column %s: %w", r.mapping.From.Path, err)
	default:
		return r.file.corrupt("column %s: %v", r.mapping.From.Path, err)
	}
}

// Row returns how many rows were read.
func (r *LeafReader) Row() int { return r.row }

// levelsOnly reports whether the leaf is a missing field, which takes only the levels of its neighbour.
func (r *LeafReader) levelsOnly() bool {
	return r.mapping.To.Path != r.mapping.From.Path && !r.mapping.Identity()
}

func (r *LeafReader) refuse() error {
	return fault.InFile(fault.ErrUnsupported, r.file.name, ", column %s: %v", r.mapping.To.Path, errExpansion)
}

// Close gives the buffers back. It is needed only before the last row.
func (r *LeafReader) Close() {
	if r.buffers != nil {
		pages := &r.buffers.chunk.pages
		pages.chunk = fileRange{}
		pages.stream = nil
		pages.stored.setBytes(nil)
		pages.body.setBytes(nil)
		pages.from = nil
		pages.sums = nil
		leafBufferPool.Put(r.buffers)
		r.buffers = nil
	}
}
