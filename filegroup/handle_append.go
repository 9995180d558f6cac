package filegroup

import (
	"context"
	"io"
	"path"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
	"github.com/bucketlake/bucketlake/timeline"
)

// AppendHandle adds a log to a file group of a merge-on-read table.
//
// A whole upsert goes into the log unchecked, as any reader can merge it. What Hudi's readers could not
// work out from the log, or would disagree on, is decided here against the slice: deletes, inserts, partial
// rows, and rows that come after a delete. So are rows that lack a column, as they may clear a value.
type AppendHandle struct {
	*handle
	stored *seeker
}

// Write implements [Handle].
func (h *AppendHandle) Write(ctx context.Context, work *change.Work) (*timeline.WriteStat, error) {
	parts := memory.ForAppend(work.Memory)
	h.begin(work, parts.Handle)
	// A block starts with its length, so it has to be whole before it is written.
	block := spill.NewSpool(ctx, work.Scratch, int(parts.Block))
	defer block.Close()
	h.out.create = func(context.Context) (io.Writer, error) { return block, nil }
	if err := h.compute(ctx, parts.Lookup); err != nil || !h.changed {
		return nil, err
	}
	if work.DryRun {
		return &h.stat, nil
	}
	rows := h.out.w.rows
	if h.target.IsRollup() {
		own := block
		block = spill.NewSpool(ctx, work.Scratch, int(parts.Block))
		defer block.Close()
		var err error
		if rows, err = h.rollUp(ctx, own, block, parts.Rollup); err != nil {
			return nil, err
		}
		own.Close()
	}
	upload, err := h.create(ctx)
	if err != nil {
		return nil, err
	}
	defer upload.Abort()
	size, err := writeLog(ctx, upload, h.reader.table, h.target, work.Format, block)
	if err != nil {
		return nil, err
	}
	block.Close()
	if err := work.Computed(); err != nil {
		return nil, err
	}
	return h.logStat(rows, size), upload.Commit()
}

func (h *AppendHandle) logStat(rows, size int64) *timeline.WriteStat {
	log := h.target.log
	stat := h.target.stat(h.stat, log.time, rows, size)
	stat.LogVersion = log.version
	stat.LogFiles = []string{path.Base(h.target.Path)}
	if h.slice.BaseInstant() == log.time {
		stat.BaseFile = path.Base(h.slice.Base.Path)
	}
	return stat
}

// compute writes the log's Parquet block, and frees its memory.
func (h *AppendHandle) compute(ctx context.Context, lookup memory.Lookup) (err error) {
	_, release := h.takeBuffers()
	defer release()
	h.stored = newSeeker(h.reader, h.slice, h.work, lookup)
	defer h.stored.close()
	if err := h.stored.openTombstones(ctx); err != nil {
		return err
	}
	h.storedHas = func(node int) (bool, error) { return h.stored.hasValue(node), nil }
	// Every delete of a log is one of its tombstones, whether or not the table remembers deletes.
	if h.tombstones, err = newTombstoneWriter(ctx, h.reader.table, h.work, nil); err != nil {
		return err
	}
	defer h.tombstones.close()
	if h.work.Format.Partial() {
		h.out.storedRows = column.NewBatch(h.work.Format.Stored)
	}
	if err := h.resolveAll(ctx, h.resolve); err != nil {
		return err
	}
	return h.finish(ctx)
}

// resolve decides whether the changes of the next key belong in the log. A stale delete is
// left out, because Hudi's readers would apply it whatever its ordering value.
func (h *AppendHandle) resolve(ctx context.Context) error {
	changes, format := h.work.Rows, h.work.Format
	tombstone, err := h.stored.tombstone(changes.Key())
	if err != nil {
		return err
	}
	// before stays zero unless one of the changes needs the stored row looked up.
	var state, before change.State
	lookedUp := false
	winner, won, err := h.applyChanges(ctx, &state, func(row column.Ref) (lost bool, err error) {
		if lookedUp || tombstone == nil && format.Blind(changes, row) && !h.guard.Lacks(changes, row) {
			return false, nil
		}
		lookedUp = true
		if before, err = h.lookUp(ctx, tombstone); err != nil {
			return false, err
		}
		// The changes so far were whole upserts, so their winner stands for them all.
		unchecked := state
		state = before
		return unchecked.Live && !format.Apply(&state, change.Upsert, unchecked.Ordering), nil
	})
	if err != nil {
		return err
	}
	if !won || !before.Live && !state.Live {
		h.countUnchanged(won, before.Live)
	}
	switch {
	case !won:
		return nil
	case state.Live:
		h.changed = true
		h.planRow(winner, before.Live)
		return nil
	case before.Live:
		h.stat.Deleted++
	case !remembersDeletes(h.reader.table) || state.Same(before):
		return nil // a delete that adds nothing to what is known
	}
	h.changed = true
	return h.tombstones.add(winner, state.Ordering)
}

// lookUp returns the current key's state in the slice, given the ordering value of its tombstone.
func (h *AppendHandle) lookUp(ctx context.Context, tombstone []byte) (change.State, error) {
	found, err := h.stored.seek(ctx, h.work.Rows.Key())
	if !found {
		return change.State{Ordering: tombstone}, err
	}
	return change.State{Live: true, Ordering: h.stored.ordering()}, nil
}

// planRow plans a row of the log. A partial row is completed from the stored one, as a log has only whole rows.
func (h *AppendHandle) planRow(row column.Ref, stored bool) {
	size := h.work.Rows.RowBytes(row)
	storedRow := 0
	if stored && !h.work.DryRun && slices.Contains(h.columns, fromStored) {
		storedRow = h.out.storedRows.Rows()
		size += h.stored.copyRow(h.out.storedRows)
	}
	h.plan.addStaged(row, false, size)
	h.plan.addColumns(h.columns, storedRow)
	h.stat.Updated++
}
