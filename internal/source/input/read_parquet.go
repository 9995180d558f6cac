package input

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

func (w *worker) readRowGroup(ctx context.Context, s split) error {
	w.decoder = nil // its memory is needed
	// A date in a folder's name may be ambiguous so far. The input is then read again anyway.
	var undecided bool
	w.pass.found.update(func(f *Findings) { undecided = f.Undecided })
	if undecided {
		return nil
	}
	reader, err := s.parquet.NewReader(s.group, s.spelled, w.pass.budget.worker)
	if err != nil {
		return s.asBadInput(err)
	}
	defer reader.Close()
	if w.pass.opts.AllowCodes {
		reader.AllowCodes()
	}
	var before, read int // rows of earlier groups, and of this one
	for group := range s.group {
		before += s.parquet.Rows(group)
	}
	refused := func(row int, err *fault.RowError) error {
		row += read
		if w.pass.opts.Reject == nil {
			return w.pass.withTypeAdvice(err, s.source).At(fmt.Sprintf("%s, row %d", s.name, before+row+1))
		}
		return w.pass.opts.Reject(Rejected{
			File: s.name, Line: before + row + 1, Column: err.Column, Reason: err.Cause.Error(), Split: s.number, Row: row,
		})
	}
	var badValues []*fault.RowError
	if w.pass.opts.Reject != nil {
		reader.OnBadValue = func(err *fault.RowError) { badValues = append(badValues, err) }
	}
	rows := Rows{Batch: column.NewBatch(s.columns), File: s.name, Fields: s.fields, Split: s.number}
	bytesPerRow := s.parquet.StoredSize(s.group) / int64(max(s.parquet.Rows(s.group), 1))
	for {
		if err := w.pass.check(ctx, s.number); err != nil {
			return err
		}
		badValues = badValues[:0]
		b, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if rowErr, ok := errors.AsType[*fault.RowError](err); ok {
			return w.pass.withTypeAdvice(rowErr, s.source).At(fmt.Sprintf("%s, row %d", s.name, before+rowErr.Row+1))
		} else if err != nil {
			return s.asBadInput(err)
		}
		count := b.Rows()
		dropped, err := drop(badValues, read, count, refused)
		if err != nil {
			return err
		}
		copy(rows.Batch.Vectors(), b.Vectors())
		taken, err := offer(s.withConstants(w.sink), rows, dropped, refused)
		if err != nil {
			return err
		}
		rows.First += taken
		read += count
		s.consumed(int64(count) * bytesPerRow)
	}
}

// drop refuses each row of a batch that holds a bad value, once, and returns which rows those
// are. badValues count rows from the start of the row group, in which the batch starts at row first.
func drop(badValues []*fault.RowError, first, count int, refused func(int, *fault.RowError) error) ([]bool, error) {
	if len(badValues) == 0 {
		return nil, nil
	}
	dropped := make([]bool, count)
	for _, bad := range badValues {
		if row := bad.Row - first; !dropped[row] {
			dropped[row] = true
			if err := refused(row, bad); err != nil {
				return nil, err
			}
		}
	}
	return dropped, nil
}
