package input

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/source/input/decode"
	"github.com/bucketlake/bucketlake/internal/source/input/infer"
	"github.com/bucketlake/bucketlake/internal/source/input/jsonscan"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
)

// worker decodes splits into one sink.
type worker struct {
	pass *pass
	sink Sink
	// survey, if set, is told of the rows. metBadRow is set by each row that is refused.
	survey    *infer.Survey
	metBadRow bool

	// decoder and its batch are reused while files have the same layout as the file decoding.
	decoder  decode.Decoder
	decoding *source
	spans    []span // by row of the batch
	// counted is where the last rejected row starts, so that lines are counted once.
	counted struct{ offset, line int }
}

// span is where a row lies in its block.
type span struct{ start, end int32 }

func (w *worker) readBlock(ctx context.Context, s split) error {
	w.useDecoderFor(s.source)
	w.decoder.Reset(s.block.data)
	w.counted.offset, w.counted.line = 0, s.block.line
	rows := Rows{Batch: w.decoder.Batch(), File: s.name, Split: s.number, Present: w.decoder.Present()}
	refused := func(row int, err *fault.RowError) error { return w.refuse(s, w.spans[row], err) }
	for {
		// The rows before a bad one go to the sink first, since it may refuse one
		// of them: the error must not depend on where batches end.
		end := w.fillBatch(s)
		if len(w.spans) > 0 && !w.shareFindings() {
			rows.Fields = w.decoder.Fields()
			taken, err := offer(s.withConstants(w.sink), rows, nil, refused)
			if err != nil {
				return err
			}
			rows.First += taken
		}
		if errors.Is(end, io.EOF) {
			w.shareFindings()
			return nil
		} else if end != nil {
			return end
		}
		if err := w.pass.check(ctx, s.number); err != nil {
			return err
		}
	}
}

// shareFindings adds the decoder's findings to those of the pass. It reports whether any value is
// still undecided, in which case the rows of this pass will be discarded.
func (w *worker) shareFindings() (undecided bool) {
	w.pass.found.update(func(f *Findings) {
		w.decoder.Facts(f.note)
		f.Undecided = f.Undecided || w.decoder.Undecided()
		undecided = f.Undecided
	})
	return undecided
}

func (w *worker) useDecoderFor(s *source) {
	p := w.pass
	opts := decode.Options{
		Column: p.styles.column, Shaping: &p.opts.Shaping, Named: p.named, Survey: w.survey, RowEnd: s.rowEnd, Partial: p.opts.Partial,
	}
	switch {
	case w.decoder != nil && w.decoding.columns == s.columns && w.decoding.rowEnd == s.rowEnd && w.decoding.csv.Equal(s.csv):
	case s.format.isJSON():
		w.decoder = decode.NewJSON(s.columns, opts)
	default:
		w.decoder = decode.NewCSV(s.columns, s.csv, opts)
	}
	w.decoding = s
}

// fillBatch returns nil if the batch is full, and else what stopped the decoder.
func (w *worker) fillBatch(s split) error {
	const rowsBetweenChecks, spanSize = 16, 8
	b := w.decoder.Batch()
	b.Reset()
	w.spans = w.spans[:0]
	for b.Size()+spanSize*len(w.spans) < w.pass.budget.batch {
		for range rowsBetweenChecks {
			err := w.decoder.Next()
			start, end := w.decoder.Row()
			at := span{int32(start), int32(end)}
			if err == nil {
				w.spans = append(w.spans, at)
				continue
			}
			if rowErr, ok := errors.AsType[*fault.RowError](err); ok {
				err = w.refuse(s, at, rowErr)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// refuse rejects a row, or returns the error that ends the read.
func (w *worker) refuse(s split, at span, err *fault.RowError) error {
	w.metBadRow = true
	err.Cause = withEncodingAdvice(err.Cause)
	start, data := int(at.start), s.block.data
	text := bytes.TrimRight(data[start:max(start, int(at.end))], "\r\n"+string(rune(jsonscan.RecordEnd)))
	if w.pass.opts.Reject == nil || !isConfinedToRow(err) {
		return s.block.fail(s.name, start, w.pass.withAdvice(err, "correct it, or give "+option.Rejects.String()))
	}
	if from := w.counted.offset; from <= start {
		w.counted.line += countLines(data[from:start])
	} else {
		w.counted.line -= countLines(data[start:from])
	}
	w.counted.offset = start
	return w.pass.opts.Reject(Rejected{
		File: s.name, Line: w.counted.line, Column: err.Column, Reason: err.Cause.Error(), Text: string(text), Split: s.number, Row: start,
	})
}
