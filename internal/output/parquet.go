package output

import (
	"io"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/parquet"
	"github.com/bucketlake/bucketlake/internal/schema"
)

const rowGroupBytes = 32 << 20

// parquetWriter joins small batches, each of which would be a row group.
type parquetWriter struct {
	file    *parquet.Writer
	schema  *schema.Schema
	limit   int
	pending []*column.Batch // copies, as callers reuse theirs
	held    int             // bytes in pending
}

func newParquetWriter(w io.Writer, s *schema.Schema) *parquetWriter {
	return &parquetWriter{file: parquet.NewWriter(w, s, parquet.Snappy), schema: s, limit: rowGroupBytes}
}

func (p *parquetWriter) Write(b *column.Batch) error {
	if b.Rows() == 0 {
		return nil
	}
	if p.held+b.Size() > p.limit {
		if err := p.flush(); err != nil {
			return err
		}
	}
	if len(p.pending) == 0 && b.Size() > p.limit/2 {
		return p.file.WriteBatch(b)
	}
	kept, err := p.join(b)
	if err != nil {
		return err
	}
	p.pending = append(p.pending, kept)
	for i := range kept.Vectors() {
		p.held += kept.Vectors()[i].Footprint()
	}
	return nil
}

// join copies the rows of batches into a new one.
func (p *parquetWriter) join(batches ...*column.Batch) (*column.Batch, error) {
	var refs []column.Ref
	for source, b := range batches {
		for row := range b.Rows() {
			refs = append(refs, column.Ref{Source: uint32(source), Row: uint32(row)})
		}
	}
	joined, sources := column.NewBatch(p.schema), make([]*column.Vector, len(batches))
	for _, leaf := range p.schema.Leaves() {
		for i, b := range batches {
			sources[i] = b.Leaf(leaf)
		}
		if err := joined.Leaf(leaf).Gather(sources, refs); err != nil {
			return nil, err
		}
	}
	return joined, nil
}

func (p *parquetWriter) flush() error {
	if len(p.pending) == 0 {
		return nil
	}
	group, err := p.join(p.pending...)
	if err != nil {
		return err
	}
	p.pending, p.held = nil, 0
	return p.file.WriteBatch(group)
}

func (p *parquetWriter) Close() error {
	if err := p.flush(); err != nil {
		return err
	}
	return p.file.Close()
}
