package filegroup

import (
	"context"
	"math"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
)

// CreateHandle writes the first base file of a file group.
type CreateHandle struct{ *handle }

// Write implements [Handle].
func (h *CreateHandle) Write(ctx context.Context, work *change.Work) (*timeline.WriteStat, error) {
	h.begin(work, memory.ForHandle(work.Memory))
	return h.storeBase("", func() error { return h.compute(ctx) }, storage.Upload.Commit)
}

func (h *CreateHandle) compute(ctx context.Context) error {
	_, release := h.takeBuffers()
	defer release()
	h.storedHas = func(int) (bool, error) { return false, nil }
	h.work.Rows.PrefetchFor(h.work.Format.Op, math.MaxInt)
	return h.buildBase(ctx, nil, func(ctx context.Context) error { return h.resolveAll(ctx, h.resolve) })
}

// resolve applies the changes of the next key, and plans the row or the tombstone that is left.
func (h *CreateHandle) resolve(ctx context.Context) error {
	if h.takeSingles() {
		return nil
	}
	var state change.State
	winner, won, err := h.applyChanges(ctx, &state, nil)
	if err != nil {
		return err
	}
	if !state.Live {
		h.countUnchanged(won, false)
		if h.tombstones == nil || state.Same(change.State{}) {
			return nil // a delete that need not be remembered
		}
	}
	h.changed = true
	if h.work.Summary != nil {
		h.summarizeKey(winner)
	}
	if !state.Live {
		return h.tombstones.add(winner, state.Ordering)
	}
	h.plan.addStaged(winner, false, h.work.Rows.RowBytes(winner))
	h.plan.addColumns(h.columns, 0)
	h.stat.Inserted++
	return nil
}

// takeSingles is resolve for the next keys that have one whole row and no other change, as
// nearly all do in a first load. Nothing can make such a row lose. It reports whether there were any.
func (h *CreateHandle) takeSingles() bool {
	const step = 256
	changes := h.work.Rows
	adds := func(row column.Ref) bool { return h.work.Format.OpOf(changes, row).Puts() }
	if h.guard != nil || len(h.columns) > 0 || !adds(changes.Ref()) {
		return false
	}
	taken := 0
	for _, row := range changes.Singles(step) {
		if h.plan.weight >= h.fullWeight || !adds(row) {
			break
		}
		if h.work.Summary != nil {
			h.summarizeKey(row)
		}
		h.plan.addStaged(row, false, changes.RowBytes(row))
		taken++
	}
	changes.Skip(taken)
	h.stat.Inserted += int64(taken)
	h.changed = h.changed || taken > 0
	return taken > 0
}
