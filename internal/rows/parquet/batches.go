package parquet

import (
	"errors"
	"io"
	"math"
	"sync"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

const (
	// A batch of several rows is started again with fewer once it passes the reader's memory, or this if that is more.
	minBatchLimit = 4 * memory.MaxBatch
	// firstStep is small, as a footer does not tell how large rows are.
	firstStep = 16
)

// Reader reads one row group in batches.
type Reader struct {
	// OnBadValue, if set, is told of each row with a value that does not convert
	// or fit: once, in order, and before Next returns the row, in which such values
	// are null. Rows are counted from the row group's start.
	OnBadValue func(*fault.RowError)

	file          *File
	leaves        []LeafReader
	batch         *column.Batch
	given, rows   int    // the next row to give, and the end of its span
	spans         []Span // those to come
	step, maxStep int    // rows in the next batch, and in any
	batchBytes    int

	allowance            allowance
	batchLimit, rowLimit int64
}

// NewReader reads a row group as target, matching columns by name. It keeps
// within about budget bytes if the file's pages can be held or streamed, and
// refuses those that expand out of all proportion: see baseAllowance.
func (f *File) NewReader(group int, target *schema.Schema, budget int) (*Reader, error) {
	mapping, err := column.NewMapping(f.schema, target)
	if err != nil {
		return nil, fault.InFile(nil, f.name, ": %w", err)
	}
	parts := memory.ForRowGroup(int64(budget), len(mapping.Leaves))
	r := &Reader{
		file: f, batch: column.NewBatch(target), rows: f.Rows(group), batchBytes: int(parts.Batch),
		step: firstStep, maxStep: math.MaxInt,
		batchLimit: int64(max(budget, minBatchLimit)),
	}
	if spare, ok := spareVectors.Get().(*[]column.Vector); ok {
		copy(r.batch.Vectors(), *spare)
	}
	var stored int64
	for _, m := range mapping.Leaves {
		leaf := f.Leaf(group, m, int(parts.Leaf))
		leaf.limit = &r.allowance
		r.leaves = append(r.leaves, leaf)
		if m.From != nil && !f.isIndex(m.From) {
			stored += f.chunk(group, m.From.Leaf).TotalCompressedSize
		}
	}
	r.rowLimit = min(max(int64(budget), baseAllowance), math.MaxInt64/2) + maxExpansion*min(stored, f.size)
	r.allowance.pages = r.rowLimit
	return r, nil
}

// AimAt makes batches aim at so many bytes, if the budget would allow more.
func (r *Reader) AimAt(batchBytes int) { r.batchBytes = min(r.batchBytes, batchBytes) }

// AllowCodes lets batches have coded vectors. It comes before the first.
func (r *Reader) AllowCodes() {
	for i := range r.leaves {
		r.leaves[i].Coded = true
	}
}

// Next returns the next rows, valid until the next call, or io.EOF. Without
// OnBadValue, the earliest row with a bad value gives a *fault.RowError.
func (r *Reader) Next() (*column.Batch, error) {
	for r.given < r.rows || len(r.spans) > 0 {
		if r.given == r.rows {
			r.given = r.spans[0].First
			r.rows = r.spans[0].End
			r.spans = r.spans[1:]
		}
		if err := r.pass(); err != nil {
			return nil, err
		}
		rows := min(r.step, r.maxStep, r.rows-r.given)
		bad, err := r.fill(rows)
		if errors.Is(err, errBatchSize) {
			r.rewind(rows)
			continue
		} else if err != nil {
			return nil, err
		}
		if err := r.file.chargeText(r.batch); err != nil {
			return nil, err
		}
		r.step = nextStep(rows, r.batch.Size(), r.batchBytes)
		for _, e := range bad.inOrder() {
			if r.OnBadValue == nil {
				return nil, e
			}
			r.OnBadValue(e)
		}
		r.given += rows
		return r.batch, nil
	}
	return nil, io.EOF
}

// nextStep returns how many rows may take wanted bytes, after some took size.
func nextStep(rows, size, wanted int) int { return max(1, min(32*rows, rows*wanted/max(size, 1))) }

func (r *Reader) allowFor(rows int) {
	r.allowance.batch = r.batchLimit
	if rows == 1 {
		r.allowance.batch = r.rowLimit
	}
}

// fill reads the next rows into the batch. It gives errBatchSize if fewer might fit.
func (r *Reader) fill(rows int) (bad badRows, err error) {
	r.allowFor(rows)
	for i := range r.leaves {
		v := &r.batch.Vectors()[i]
		if err := r.leaves[i].advance(v, rows, &bad); rows == 1 && errors.Is(err, errBatchSize) {
			return nil, r.leaves[i].refuse()
		} else if err != nil {
			return nil, err
		}
		r.allowance.batch -= int64(v.Size())
	}
	return bad, r.file.checkLevels(r.batch)
}

// rewind starts the row group again with smaller batches, after rows turned out
// far larger than those before them. A page cannot be entered in the middle.
func (r *Reader) rewind(tooMany int) {
	for i := range r.leaves {
		r.leaves[i].Close()
		r.leaves[i].row = 0
	}
	r.maxStep = max(1, tooMany/16)
	r.allowance.pages = r.rowLimit
}

// spareVectors carries a batch's memory from one row group's reader to the next.
var spareVectors sync.Pool

// Close releases the reader's buffers, the last batch among them.
func (r *Reader) Close() {
	for i := range r.leaves {
		r.leaves[i].Close()
	}
	if r.batch != nil {
		spareVectors.Put(new(r.batch.Vectors()))
		r.batch = nil
	}
}
