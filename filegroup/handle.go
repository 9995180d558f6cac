package filegroup

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
)

// Handle writes one commit's changes to one file group.
type Handle interface {
	// Write applies staged changes and stores the new file, which only counts once its
	// instant is committed. If nothing changes it stores nothing, and returns nil.
	Write(ctx context.Context, work *change.Work) (*timeline.WriteStat, error)
}

// NewHandle returns the handle that writes a slice's [Snapshot.Target].
func NewHandle(snapshot *Snapshot, slice Slice, target File) Handle {
	h := newHandle(snapshot, slice, target)
	switch {
	case target.IsLog():
		return &AppendHandle{handle: h}
	case slice.Empty():
		return &CreateHandle{handle: h}
	default:
		return &MergeHandle{handle: h}
	}
}

// A row weighs its bytes, but no less than leastWeight. That bounds the rows of a row group.
const (
	rowGroupRows = 128 << 10
	leastWeight  = memory.RowGroupBytes / rowGroupRows
)

// handle is what the three handles share. Each walks the sorted changes a key at a time, and
// reads only keys and ordering values to decide on a row. It notes its decisions in a
// plan, and when that makes a row group, the output moves the columns.
type handle struct {
	reader *Reader
	slice  Slice
	target File
	writeState
}

// writeState is the state of one write of a handle.
type writeState struct {
	work *change.Work
	plan plan
	out  output
	// tombstones is nil if deletes need no remembering.
	tombstones *tombstoneWriter
	stat       timeline.WriteStat
	// changed is whether the new file would differ from the old.
	changed bool
	// fullWeight is the weight of a full row group, and maxHeld the bytes of changes that may wait for one.
	fullWeight, maxHeld int

	// columns has, for partial rows, the row that each column of the current key comes from.
	columns []column.Ref
	// recordKey is a buffer.
	recordKey []byte
	// lastOp is that of the current key's last change so far.
	lastOp change.Op
	// guard is nil unless the input lacks a column. It asks storedHas whether
	// the current key's stored row has a value for a node of the work's omissions.
	guard     *change.Guard
	storedHas func(node int) (bool, error)
}

func newHandle(snapshot *Snapshot, slice Slice, target File) *handle {
	return &handle{reader: NewReader(snapshot), slice: slice, target: target}
}

// begin starts a write. The caller then says where its bytes go.
func (h *handle) begin(work *change.Work, parts memory.Handle) {
	h.writeState = writeState{
		work:       work,
		out:        output{table: h.reader.table, file: h.target, work: work},
		fullWeight: int(parts.RowGroup),
		maxHeld:    int(parts.Changes),
		guard:      change.NewGuard(work.Format, work.Omissions),
	}
	if work.Format.Partial() {
		h.columns = make([]column.Ref, len(work.Format.Schema.Columns()))
	}
}

type handleBuffers struct {
	plan plan
	base baseBuffers
	out  outputBuffers
}

var handleBufferPool = sync.Pool{New: func() any { return new(handleBuffers) }}

// takeBuffers borrows the buffers of an earlier write, until release is called.
func (h *handle) takeBuffers() (base *baseBuffers, release func()) {
	buffers := handleBufferPool.Get().(*handleBuffers)
	h.plan = buffers.plan
	h.plan.start(0)
	h.out.outputBuffers = &buffers.out
	return &buffers.base, func() {
		clear(buffers.out.sources)
		buffers.plan = h.plan
		handleBufferPool.Put(buffers)
	}
}

// create starts the upload of the target, once the work allows it.
func (h *handle) create(ctx context.Context) (storage.Upload, error) {
	if h.work.Starting != nil {
		if err := h.work.Starting(); err != nil {
			return nil, err
		}
	}
	upload, err := h.reader.store.Create(ctx, h.target.Path)
	h.work.Direct.Lend(upload)
	return upload, err
}

// storeBase stores the base file that compute writes, unless nothing changed. The upload
// starts only when there is something to write. compute must free its memory before it returns.
func (h *handle) storeBase(previous string, compute func() error,
	commit func(storage.Upload) error,
) (*timeline.WriteStat, error) {
	var upload storage.Upload
	h.out.create = func(ctx context.Context) (_ io.Writer, err error) {
		upload, err = h.create(ctx)
		return upload, err
	}
	defer func() {
		if upload != nil {
			upload.Abort()
		}
	}()
	if err := compute(); err != nil || !h.changed {
		return nil, err
	}
	if h.work.DryRun {
		return &h.stat, nil
	}
	if err := h.work.Computed(); err != nil {
		return nil, err
	}
	if err := commit(upload); err != nil {
		return nil, err
	}
	return h.target.stat(h.stat, previous, h.out.w.rows, h.out.w.Size()), nil
}

// buildBase writes a base file whose rows come from fill. It carries over the tombstones
// and the key summary of the old file, which is nil if there is none.
func (h *handle) buildBase(ctx context.Context, old *baseFile, fill func(context.Context) error) (err error) {
	if remembersDeletes(h.reader.table) {
		if h.tombstones, err = newTombstoneWriter(ctx, h.reader.table, h.work, old); err != nil {
			return err
		}
		defer h.tombstones.close()
	}
	if summary := h.work.Summary; summary != nil {
		var keys change.StoredKeys
		if old != nil {
			keys = keyFile{old.File, h.work.Format, old.memory.StoredKeys}
		}
		if err := summary.Start(ctx, keys); err != nil {
			return err
		}
	}
	h.out.base = old
	if err := fill(ctx); err != nil {
		return err
	}
	return h.finish(ctx)
}

// finish completes the file, if there is to be one.
func (h *handle) finish(ctx context.Context) error {
	if !h.changed || h.work.DryRun {
		return nil
	}
	return h.out.finish(ctx, h.tombstones)
}

// resolveAll calls resolve for each key, and writes a row group whenever the plan is full.
// It is for a file that takes over no stored rows.
func (h *handle) resolveAll(ctx context.Context, resolve func(context.Context) error) error {
	for changes := h.work.Rows; changes.Valid(); {
		if err := resolve(ctx); err != nil {
			return err
		}
		if changes.Held() > h.maxHeld || h.plan.weight >= h.fullWeight {
			if err := h.writePlan(ctx); err != nil {
				return err
			}
		}
	}
	return h.writePlan(ctx)
}

// beforeChange may alter a key's state before a change is applied, and report that the changes so far have lost.
type beforeChange func(row column.Ref) (lost bool, _ error)

// applyChanges applies all the changes of the next key to its state, and returns the last that won. before may be nil.
func (h *handle) applyChanges(ctx context.Context, state *change.State, before beforeChange) (winner column.Ref, won bool, err error) {
	changes, format := h.work.Rows, h.work.Format
	// Only a delete that comes before any row of its key has missed, and the key is listed once.
	mayMiss := h.work.ListMisses
	for {
		row := changes.Ref()
		if before != nil {
			lost, err := before(row)
			if err != nil {
				return winner, won, err
			}
			won = won && !lost
		}
		for i := 0; !won && i < len(h.columns); i++ {
			h.columns[i] = fromStored
		}
		var ordering []byte
		if format.Ordering != nil {
			ordering = changes.Value(row, format.Ordering.Leaf)
		}
		h.lastOp = format.OpOf(changes, row)
		wasLive := state.Live
		if mayMiss && !wasLive && h.lastOp == change.Delete {
			h.noteMiss(row)
		}
		mayMiss = mayMiss && !wasLive && h.lastOp != change.Delete
		if format.Apply(state, h.lastOp, ordering) {
			if h.guard != nil {
				h.guard.Follow(changes, row, wasLive, !won)
			}
			winner, won = row, true
			for i := range h.columns { // a new row takes its absent columns too, which are null
				if !wasLive || change.ColumnSet(changes.Value(row, format.Present)).Has(i) {
					h.columns[i] = row
				}
			}
		}
		if err := changes.Advance(); err != nil {
			return winner, won, err
		}
		if !changes.Continues(row) {
			if won && h.guard != nil {
				err = h.guard.Check(changes, winner, h.storedHas)
			}
			return winner, won, err
		}
		if changes.Held() > h.fullWeight { // one key can have more changes than fit in memory
			state.Ordering = bytes.Clone(state.Ordering)
			if err := h.writePlan(ctx, append(slices.Clone(h.columns), winner)...); err != nil {
				return winner, won, err
			}
		}
	}
}

// countUnchanged counts a key whose changes all lost, or left it without a row as before.
func (h *handle) countUnchanged(won, stored bool) {
	op := h.lastOp
	if won {
		op = change.Delete
	}
	h.work.Outcome.Unchanged.Count(op, stored)
}

// noteMiss lists the key of a delete that found no row.
func (h *handle) noteMiss(row column.Ref) {
	work := h.work
	if len(work.Outcome.Misses) < change.MaxMisses {
		work.Outcome.Misses = append(work.Outcome.Misses, change.Miss{
			SortKey:   bytes.Clone(work.Rows.Value(row, work.Format.SortKey)),
			RecordKey: string(work.Format.AppendRecordKey(nil, work.Rows, row)),
		})
	}
}

// summarizeKey tells the index's summary of a key that the old file lacks.
func (h *handle) summarizeKey(row column.Ref) {
	h.recordKey = h.work.Format.AppendRecordKey(h.recordKey[:0], h.work.Rows, row)
	h.work.Summary.Add(h.recordKey)
}

// writePlan writes the plan as a row group, and frees the changes that were passed, but for
// those in keep. A plan that so far leaves a stored row group as it is, is continued instead.
func (h *handle) writePlan(ctx context.Context, keep ...column.Ref) error {
	defer h.work.Rows.Release(keep...)
	if h.plan.untouched() {
		return ctx.Err()
	}
	err := h.out.write(ctx, &h.plan)
	h.plan.clear()
	return err
}
