package filegroup

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// overlay reads a slice that has logs: the base file's rows in key order, with the
// net change of each key laid over them.
type overlay struct {
	*logReader
	memory  memory.Overlay
	changes *merge.Cursor
	// least, if set, lets rows with lesser keys be left out. It may grow between batches.
	least []byte
	// filter, if set, lets rows of the base file be left out.
	filter RowFilter

	// spans is the next batch. Source 0 is the base file's rows, and i+1 block i of the changes.
	spans []column.Span
	// changed counts the bytes of the changes among them.
	changed int
	// patches are the same changes, and patched the rows that they replace.
	patches []column.Ref
	patched []uint32
	// out borrows each vector from the base file's rows, or from gathered.
	gathered, out *column.Batch
	vectors       []*column.Vector
	keyBuf        column.Vector
}

// spareVectors carries the memory of gathered from one slice to the next.
var spareVectors sync.Pool

func (r *Reader) newOverlay(wanted *schema.Schema, budget int64, scratch *spill.Dir) (*overlay, error) {
	parts := memory.ForOverlay(budget)
	logs, err := r.newLogReader(wanted.Fields(), parts.Logs, scratch)
	if err != nil {
		return nil, err
	}
	return &overlay{logReader: logs, memory: parts, gathered: column.NewBatch(wanted), out: column.NewBatch(wanted)}, nil
}

// rows returns the slice's rows, sorted. It can be called once.
func (o *overlay) rows(ctx context.Context, slice Slice) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		defer o.close()
		if spare, ok := spareVectors.Get().(*[]column.Vector); ok {
			for i := range min(len(*spare), len(o.gathered.Vectors())) {
				v := &o.gathered.Vectors()[i]
				(*spare)[i].Reset(v.Shape)
				*v = (*spare)[i]
			}
		}
		defer spareVectors.Put(new(o.gathered.Vectors()))
		emit := func(b *column.Batch) error {
			if !yield(b, nil) {
				return errNoMoreWanted
			}
			return ctx.Err()
		}
		if err := o.run(ctx, slice, emit); err != nil && !errors.Is(err, errNoMoreWanted) {
			yield(nil, err)
		}
	}
}

func (o *overlay) run(ctx context.Context, slice Slice, emit func(*column.Batch) error) error {
	base, err := o.openBase(ctx, slice)
	if err != nil {
		return err
	}
	if o.changes, err = o.logReader.changes(ctx, slice, o.reader.logsOf(slice)); err != nil {
		return err
	}
	for b, err := range base {
		if err != nil {
			return err
		}
		var keys *column.Vector
		if o.changes.Valid() {
			if keys, err = o.sortKeys(&o.keyBuf, b); err != nil {
				return o.reader.nameIn(*slice.Base, err)
			}
		}
		if err := o.mergeBatch(b, keys, emit); err != nil {
			return err
		}
	}
	for o.changes.Valid() {
		if _, err := o.mergeKey(nil, 0, false, emit); err != nil {
			return err
		}
	}
	return o.flush(nil, false, emit)
}

// openBase returns the base file's rows, sorted, to be read once the changes are open.
func (o *overlay) openBase(ctx context.Context, slice Slice) (iter.Seq2[*column.Batch, error], error) {
	if slice.Base == nil {
		return func(func(*column.Batch, error) bool) {}, nil
	}
	file, closer, err := o.reader.open(ctx, *slice.Base, 0)
	if err != nil {
		return nil, err
	}
	o.closers = append(o.closers, func() { _ = closer.Close() })
	note, err := readNote(file)
	if err != nil {
		return nil, err
	}
	if note != nil && !o.byText {
		skip := func(group int) bool { return bytes.Compare(note.LastKeys[group], o.least) < 0 }
		want := Selection{Columns: o.columns, Filter: o.filter, Memory: o.memory.Base}
		want.batchBytes = memory.OverlaidBatch(len(o.columns.Leaves()))
		return o.reader.filteredRows(ctx, file, want, skip), nil
	}
	o.needSorter() // even for a file with no rows
	err = o.sort(ctx, unsortedBase, rowPieces(o.reader.fileRows(ctx, file, o.columns, o.memory.UnsortedBase)))
	return o.sortedBase(ctx), storedRowError(file, err)
}

// sortedBase returns the rows of a base file that went through the sorter.
func (o *overlay) sortedBase(ctx context.Context) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		rows, err := o.sorter.Cursor(ctx, unsortedBase, o.memory.BaseCursor)
		if err != nil {
			yield(nil, err)
			return
		}
		next := rows.Blocks(int(o.memory.Logs.Block))
		var block merge.Block
		b := column.NewBatch(o.columns)
		for {
			ok, err := next(&block)
			if err != nil {
				yield(nil, err)
			}
			if !ok || err != nil {
				return
			}
			copy(b.Vectors(), block.Vectors)
			if !yield(b, nil) {
				return
			}
		}
	}
}

// mergeBatch gives out a batch of the base file, with the changes up to its last key.
func (o *overlay) mergeBatch(b *column.Batch, keys *column.Vector, emit func(*column.Batch) error) error {
	row, rows := 0, b.Rows()
	if !o.changes.Valid() || bytes.Compare(o.changes.Key(), keys.Value(rows-1)) > 0 {
		copy(o.out.Vectors(), b.Vectors())
		return emit(o.out)
	}
	sorted := newSortedKeys(keys)
	for row < rows && o.changes.Valid() {
		at, stored := sorted.seek(row, o.changes.Key())
		o.add(0, row, at)
		row = at
		if row == rows {
			break
		}
		replaced, err := o.mergeKey(b, row, stored, emit)
		if err != nil {
			return err
		}
		if replaced {
			row++
		}
	}
	o.add(0, row, rows)
	return o.flush(b, true, emit)
}

// add adds some rows of a source to the spans.
func (o *overlay) add(source uint32, first, end int) {
	if last := len(o.spans) - 1; last >= 0 && o.spans[last].Source == source && o.spans[last].End == uint32(first) {
		o.spans[last].End = uint32(end)
	} else if first < end {
		o.spans = append(o.spans, column.Span{Source: source, First: uint32(first), End: uint32(end)})
	}
}

// mergeKey passes the next key's changes, and reports whether they took the place of
// the given row of b. stored is whether that row has their key.
func (o *overlay) mergeKey(b *column.Batch, row int, stored bool, emit func(*column.Batch) error) (replaced bool, _ error) {
	// A change before least is left out, as the stored row that it might lose to may have been skipped.
	unwanted := o.least != nil && bytes.Compare(o.changes.Key(), o.least) < 0
	net, err := o.nextNetChange(o.changes)
	if err != nil {
		return false, err
	}
	wins := !stored || o.ordering == nil || o.rule.Replaces(net.ordering, b.Leaf(o.ordering).ValueOrNil(row))
	if wins && net.op == change.Upsert && !unwanted {
		o.add(net.row.Source+1, int(net.row.Row), int(net.row.Row)+1)
		o.changed += o.changes.RowBytes(net.row)
	}
	if o.changed >= int(o.memory.Batch) || o.changes.Held() >= int(o.memory.Logs.Held) {
		err = o.flush(b, false, emit)
	}
	return wins && stored, err
}

// findPatches reports whether the spans are all of b's rows, with some replaced, and
// if so notes those.
func (o *overlay) findPatches(b *column.Batch) bool {
	o.patches, o.patched = o.patches[:0], o.patched[:0]
	var at uint32
	for _, span := range o.spans {
		if span.Source == 0 && span.First != at {
			return false
		}
		for row := span.First; row < span.End && span.Source != 0; row++ {
			o.patches = append(o.patches, column.Ref{Source: span.Source, Row: row})
			o.patched = append(o.patched, at+row-span.First)
		}
		at += span.End - span.First
	}
	return int(at) == b.Rows()
}

// flush gives out the spans. last is whether b is done with, and then the changes may be written over its rows.
func (o *overlay) flush(b *column.Batch, last bool, emit func(*column.Batch) error) error {
	inPlace := last && o.findPatches(b)
	for leaf := range o.gathered.Vectors() {
		o.vectors = append(o.vectors[:0], nil)
		if b != nil {
			o.vectors[0] = &b.Vectors()[leaf]
		}
		o.vectors = o.changes.AppendSources(o.vectors, leaf)
		v := o.vectors[0]
		if !inPlace || !v.Patch(o.vectors, o.patches, o.patched) {
			v = &o.gathered.Vectors()[leaf]
			if err := v.Splice(o.vectors, o.spans); err != nil {
				return err
			}
		}
		o.out.Vectors()[leaf] = *v
	}
	o.changes.Release()
	o.spans = o.spans[:0]
	o.changed = 0
	if o.out.Rows() == 0 {
		return nil
	}
	return emit(o.out)
}
