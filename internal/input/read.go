package input

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input/decode"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// Sink takes a batch of one or more rows, which starts at row firstRow of its
// split and is only valid during the call. It may blame one of them with a
// *fault.RowError.
type Sink func(b *column.Batch, split, firstRow int) error

// Read decodes all rows as target's types, in parallel. It calls newSink once
// for each worker, one call at a time; a sink sees rows in input order.
//
// A batch has those of target's columns that its file has, in target's order;
// for JSON Lines that is all. Hudi's meta columns are ignored, and any other
// column or field that target lacks is an error. Of several errors, Read
// returns that of the first split.
func (in *Input) Read(ctx context.Context, target *schema.Schema, newSink func() Sink) error {
	columns := newProjection(target)
	p := &pass{files: in.files, budget: in.budget, progress: in.progress, begin: func(s *source) (err error) {
		s.columns, err = columns.of(s)
		return err
	}}
	return p.run(ctx, func() func(split) error {
		w := &worker{pass: p, sink: newSink()}
		return func(s split) error {
			if s.format == formatParquet {
				return w.readRowGroup(ctx, s)
			}
			return w.readBlock(ctx, s)
		}
	})
}

// worker decodes splits into one sink.
type worker struct {
	pass *pass
	sink Sink

	// decoder and its batch are kept for as long as files have its header.
	decoder   decode.Decoder
	header    *header
	rowStarts []int32 // by row of the batch, its offset in the block
}

func (w *worker) readRowGroup(ctx context.Context, s split) error {
	w.decoder = nil // its memory is needed
	rows, err := s.parquet.NewReader(s.group, s.columns, w.pass.budget.worker)
	if err != nil {
		return s.blame(err)
	}
	defer rows.Close()
	bytesPerRow := s.parquet.StoredSize(s.group) / int64(max(s.parquet.Rows(s.group), 1))
	for firstRow := 0; ; {
		if err := w.pass.check(ctx, s.number); err != nil {
			return err
		}
		b, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return atParquetRow(s, 0, s.blame(err))
		}
		count := b.Rows()
		if err := w.sink(b, s.number, firstRow); err != nil {
			return atParquetRow(s, firstRow, err)
		}
		firstRow += count
		s.consumed(int64(count) * bytesPerRow)
	}
}

// atParquetRow restates a *fault.RowError that counts from the split's firstRow.
func atParquetRow(s split, firstRow int, err error) error {
	rowErr, ok := errors.AsType[*fault.RowError](err)
	if !ok {
		return err
	}
	row := firstRow + rowErr.Row + 1
	for group := range s.group {
		row += s.parquet.Rows(group)
	}
	return rowErr.At(fmt.Sprintf("%s, row %d", s.name, row))
}

func (w *worker) readBlock(ctx context.Context, s split) error {
	w.useDecoderFor(s.source)
	w.decoder.Reset(s.block.data)
	for firstRow := 0; ; firstRow += len(w.rowStarts) {
		// The rows before a bad one go to the sink first, since it may refuse one
		// of them: the error must not depend on where batches end.
		end := w.fillBatch()
		if err := w.deliver(s, firstRow); err != nil {
			return err
		}
		if errors.Is(end, io.EOF) {
			s.consumed(int64(len(s.block.data)))
			return nil
		} else if end != nil {
			return s.block.fail(s.name, w.decoder.RowStart(), end)
		}
		if err := w.pass.check(ctx, s.number); err != nil {
			return err
		}
	}
}

func (w *worker) useDecoderFor(s *source) {
	switch {
	case w.decoder != nil && w.header.equal(s.header):
	case s.format == formatJSONL:
		w.decoder = decode.NewJSONLines(s.columns)
	default:
		w.decoder = decode.NewCSV(s.columns, s.header.names, s.header.dialect)
	}
	w.header = s.header
}

// fillBatch returns nil if the batch is full, and else what stopped the decoder.
func (w *worker) fillBatch() error {
	const rowsBetweenChecks = 16
	b := w.decoder.Batch()
	b.Reset()
	w.rowStarts = w.rowStarts[:0]
	for b.Size()+4*len(w.rowStarts) < w.pass.budget.batch {
		for range rowsBetweenChecks {
			if err := w.decoder.Next(); err != nil {
				return err
			}
			w.rowStarts = append(w.rowStarts, int32(w.decoder.RowStart()))
		}
	}
	return nil
}

func (w *worker) deliver(s split, firstRow int) error {
	if len(w.rowStarts) == 0 {
		return nil
	}
	err := w.sink(w.decoder.Batch(), s.number, firstRow)
	if rowErr, ok := errors.AsType[*fault.RowError](err); ok {
		return s.block.fail(s.name, int(w.rowStarts[rowErr.Row]), rowErr)
	}
	return err
}
