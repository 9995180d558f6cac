package filegroup

import (
	"context"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// updateSingles is mergeRows for the next changes, as long as each is the only one of its key and replaces a stored
// row whole. Sorted changes lie all over memory, so their keys and ordering values are first gathered together.
func (h *MergeHandle) updateSingles(ctx context.Context) error {
	const leastStep, mostStep = 16, 512
	if h.guard != nil || len(h.columns) > 0 {
		return nil
	}
	if h.pause > 0 {
		h.pause--
		return nil
	}
	changes, format := h.work.Rows, h.work.Format
	for step := leastStep; ; step = min(2*step, mostStep) {
		rows := changes.Singles(step)
		if err := h.gatherDeciding(rows); err != nil {
			return err
		}
		for i, row := range rows {
			stored, err := h.seekStored(ctx, h.keys.Value(i))
			if err != nil {
				return err
			}
			state := change.State{Live: true}
			var ordering []byte
			if stored && format.Ordering != nil {
				state.Ordering = h.base.ordering.ValueOrNil(h.plan.next)
				ordering = h.ordering.ValueOrNil(i)
			}
			if !stored || !format.Apply(&state, format.OpOf(changes, row), ordering) || !state.Live {
				rows = rows[:i]
				break
			}
			changes.Skip(1)
			h.changed = true
			h.stat.Updated++
			h.plan.next++
			h.plan.addStaged(row, true, changes.RowBytes(row))
			if h.full() {
				if err := h.writePlan(ctx); err != nil {
					return err
				}
			}
		}
		if len(rows) < step {
			if step == leastStep { // other changes are common here
				h.pause = mostStep / 2
			}
			return nil
		}
	}
}

func (h *MergeHandle) gatherDeciding(rows []column.Ref) error {
	format := h.work.Format
	if len(rows) == 0 {
		return nil
	}
	if format.Ordering != nil {
		h.ordering.Reset(format.Shapes[format.Ordering.Leaf])
		if err := h.work.Rows.Gather(&h.ordering, format.Ordering.Leaf, rows); err != nil {
			return err
		}
	}
	h.keys.Reset(column.Text)
	return h.work.Rows.Gather(&h.keys, format.SortKey, rows)
}
