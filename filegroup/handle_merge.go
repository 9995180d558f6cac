package filegroup

import (
	"bytes"
	"context"
	"math"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
)

// MergeHandle writes the next base file of a file group. It walks the changes and the stored
// keys together, and copies the row groups and column chunks that do not change.
type MergeHandle struct {
	*handle
	base *baseFile
	// A row of the base's current row group has about baseBytes, and weighs baseWeight.
	baseBytes, baseWeight int
	// keys and ordering are those of the changes that updateSingles is at. pause counts the keys until it tries again.
	keys, ordering column.Vector
	pause          int
}

// Write implements [Handle].
func (h *MergeHandle) Write(ctx context.Context, work *change.Work) (*timeline.WriteStat, error) {
	parts := memory.ForMerge(work.Memory)
	h.begin(work, parts.Handle)
	return h.storeBase(h.slice.BaseInstant(), func() error { return h.compute(ctx, parts) }, storage.Upload.Commit)
}

func (h *MergeHandle) compute(ctx context.Context, parts memory.Merge) (err error) {
	buffers, release := h.takeBuffers()
	defer release()
	if h.base, err = openBaseFile(ctx, h.reader, h.slice, h.work, parts, buffers); err != nil {
		return err
	}
	defer h.base.Close()
	h.storedHas = func(node int) (bool, error) { return h.base.hasValue(h.work.Omissions.Nodes[node], h.plan.next) }
	return h.buildBase(ctx, h.base, h.mergeRowGroups)
}

// mergeRowGroups merges the changes into each row group that has some. The output copies the others.
func (h *MergeHandle) mergeRowGroups(ctx context.Context) error {
	if h.base.RowGroups() == 0 {
		return h.mergeRows(ctx, nil)
	}
	changes, lastKeys := h.work.Rows, h.base.note.LastKeys
	changes.Prefetch(h.work.Format.Deciding()...)
	for _, vector := range h.work.Format.Deciding() {
		changes.PrefetchFor(vector, math.MaxInt)
	}
	for group, lastKey := range lastKeys {
		if group == len(lastKeys)-1 {
			lastKey = nil // the last row group takes all greater keys too
		}
		if !changes.Valid() || (lastKey != nil && bytes.Compare(changes.Key(), lastKey) > 0) {
			continue
		}
		// Until a change takes effect there may be no new file, so copying waits for that.
		if h.out.started() {
			if err := h.out.copyUpTo(ctx, group); err != nil {
				return err
			}
		}
		if err := h.base.start(group); err != nil {
			return err
		}
		if err := h.base.readKeys(); err != nil {
			return err
		}
		h.plan.start(h.base.Rows(group))
		h.baseBytes = h.base.rowBytes()
		h.baseWeight = max(h.baseBytes, leastWeight)
		if err := h.mergeRows(ctx, lastKey); err != nil {
			return err
		}
	}
	return nil
}

// mergeRows merges the changes up to lastKey, or all if it is nil, into the base's current row group.
func (h *MergeHandle) mergeRows(ctx context.Context, lastKey []byte) error {
	for changes := h.work.Rows; changes.Valid(); {
		if err := h.updateSingles(ctx); err != nil {
			return err
		}
		if !changes.Valid() {
			break
		}
		key := changes.Key()
		stored, err := h.seekStored(ctx, key)
		if err != nil {
			return err
		}
		if h.plan.next == h.plan.groupRows && lastKey != nil && bytes.Compare(key, lastKey) > 0 {
			break
		}
		if err := h.resolve(ctx, stored); err != nil {
			return err
		}
		if changes.Held() > h.maxHeld || h.full() {
			if err := h.writePlan(ctx); err != nil {
				return err
			}
		}
	}
	if _, err := h.seekStored(ctx, nil); err != nil {
		return err
	}
	return h.writePlan(ctx)
}

// seekStored keeps the stored rows before key, or all if it is nil, and reports
// whether the next stored row has that key.
func (h *MergeHandle) seekStored(ctx context.Context, key []byte) (bool, error) {
	p := &h.plan
	for p.next < p.groupRows {
		if key != nil {
			if order := bytes.Compare(h.base.keys.Value(p.next), key); order >= 0 {
				return order == 0, nil
			}
		}
		p.keepStored(h.baseWeight)
		if h.full() {
			if err := h.writePlan(ctx); err != nil {
				return false, err
			}
		}
	}
	return false, nil
}

// resolve applies the changes of the next key, and plans the row or the tombstone that is left.
// stored is whether the next stored row has that key.
func (h *MergeHandle) resolve(ctx context.Context, stored bool) (err error) {
	changes, format := h.work.Rows, h.work.Format
	before := change.State{Live: stored}
	if stored && h.base.ordering != nil {
		before.Ordering = h.base.ordering.ValueOrNil(h.plan.next)
	} else if !stored && h.tombstones != nil && h.tombstones.hasOld() {
		if before.Ordering, err = h.tombstones.seek(changes.Key()); err != nil {
			return err
		}
	}
	hadTombstone := !stored && before.Ordering != nil
	state := before
	if hadTombstone && format.Stamped() && format.OpOf(changes, changes.Ref()) == change.Upsert {
		// Hudi may have logged a row that is older than the tombstone. Readers have returned it, so a compaction keeps it.
		state.Ordering = nil
	}
	winner, won, err := h.applyChanges(ctx, &state, nil)
	if err != nil {
		return err
	}
	staysAbsent := !stored && !state.Live
	if !won || staysAbsent {
		h.countUnchanged(won, stored)
	}
	switch {
	case !won && stored:
		h.plan.keepStored(h.baseWeight)
		return nil
	case !won, staysAbsent && (h.tombstones == nil || state.Same(before)):
		return nil // late, or a delete that adds nothing to what is known
	}
	h.changed = true
	switch {
	case stored:
		h.plan.next++
	case hadTombstone:
		h.tombstones.drop()
	case h.work.Summary != nil:
		h.summarizeKey(winner)
	}
	if !state.Live {
		return h.planDelete(winner, stored, state.Ordering)
	}
	size := changes.RowBytes(winner)
	if len(h.columns) > 0 {
		h.plan.addColumns(h.columns, h.plan.next-1)
		size += h.baseBytes
	}
	h.plan.addStaged(winner, stored, size)
	if stored {
		h.stat.Updated++
	} else {
		h.stat.Inserted++
	}
	return nil
}

// planDelete notes that a key is left without a row, and gives it a tombstone if it has an ordering value.
func (h *MergeHandle) planDelete(winner column.Ref, stored bool, ordering []byte) error {
	if stored {
		h.plan.reshaped = true
		h.stat.Deleted++
	}
	if h.tombstones == nil || ordering == nil {
		return nil
	}
	if _, err := h.tombstones.seek(h.work.Rows.Value(winner, h.work.Format.SortKey)); err != nil {
		return err
	}
	return h.tombstones.add(winner, ordering)
}

// full reports whether the plan makes a row group.
func (h *MergeHandle) full() bool {
	return h.plan.weight >= h.fullWeight && (h.plan.stagedBytes > h.maxHeld || h.worthSplitting())
}

// worthSplitting is false if ending the row group here would leave few rows for the next, or would
// split one that is only updated, whose chunks could be copied. In either case the row
// group may grow by half, and no more.
func (h *MergeHandle) worthSplitting() bool {
	p := &h.plan
	if p.first == 0 && !p.reshaped {
		return len(p.staged) > 0 && p.weight > max(h.fullWeight, min(p.groupRows*h.baseWeight, memory.RowGroupBytes))*3/2
	}
	return p.next == p.first || p.weight >= h.fullWeight*3/2 || (p.groupRows-p.next)*h.baseWeight >= h.fullWeight/4
}
