package spill

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
)

// Rows opens a cursor over sorted rows, which needs about memory bytes at most.
type Rows func(ctx context.Context, memory int64) (*merge.Cursor, error)

// Rows returns a group's rows.
func (s *Sorter) Rows(group int32) Rows {
	return func(ctx context.Context, memory int64) (*merge.Cursor, error) { return s.Cursor(ctx, group, memory) }
}

// Twice returns two cursors over a group's rows, which share a budget.
func (s *Sorter) Twice(ctx context.Context, group int32, budget int64) (ahead, behind *merge.Cursor, err error) {
	if ahead, err = s.Cursor(ctx, group, memory.Each(budget, 2)); err != nil {
		return nil, nil, err
	}
	if len(s.extents[group]) == 0 {
		return ahead, ahead.Subset(ahead.Rest()), nil
	}
	behind, err = s.Cursor(ctx, group, memory.Each(budget, 2))
	return ahead, behind, err
}

// Split divides a group's rows into numbered parts. assign is called until the
// rows run out; it passes some, and returns the part of each. Rows that are in
// memory stay where they are, and spilled ones are spilled again by part.
func (s *Sorter) Split(ctx context.Context, group int32, budget int64, assign func(*merge.Cursor) ([]int32, error)) (map[int32]Rows, error) {
	ahead, behind, err := s.Twice(ctx, group, memory.Each(budget, 2))
	if err != nil {
		return nil, err
	}
	if len(s.extents[group]) == 0 {
		return splitInMemory(ahead, behind, assign)
	}
	w, err := newRunWriter(ctx, s.dir, s.direct)
	if err != nil {
		return nil, err
	}
	defer w.upload.Abort()
	extents := make(map[int32][]extent)
	for ahead.Valid() {
		parts, err := assign(ahead)
		if err != nil {
			return nil, err
		}
		for len(parts) > 0 {
			refs := make(map[int32][]column.Ref)
			if parts, err = deal(behind, parts, refs, int(memory.Each(budget, 2))); err != nil {
				return nil, err
			}
			for _, part := range slices.Sorted(maps.Keys(refs)) {
				e, err := w.write(behind.Subset(refs[part]).Blocks(s.blockBytes))
				if err != nil {
					return nil, fmt.Errorf("spilling rows to %s: %w", s.dir.URL(), err)
				}
				extents[part] = append(extents[part], e)
			}
			behind.Release()
		}
	}
	split := make(map[int32]Rows, len(extents))
	for part, inOrder := range extents {
		split[part] = func(ctx context.Context, memory int64) (*merge.Cursor, error) {
			return merge.Runs(s.format, []merge.Run{s.chain(ctx, inOrder, memory)})
		}
	}
	return split, w.commit()
}

func splitInMemory(ahead, behind *merge.Cursor, assign func(*merge.Cursor) ([]int32, error)) (map[int32]Rows, error) {
	refs := make(map[int32][]column.Ref)
	for ahead.Valid() {
		parts, err := assign(ahead)
		if err == nil {
			_, err = deal(behind, parts, refs, 0)
		}
		if err != nil {
			return nil, err
		}
	}
	split := make(map[int32]Rows, len(refs))
	for part, own := range refs {
		rows := behind.Subset(own)
		split[part] = func(context.Context, int64) (*merge.Cursor, error) { return rows.Subset(rows.Rest()), nil }
	}
	return split, nil
}

// deal adds c's next rows to their parts until c holds more than limit bytes,
// and returns the parts of the rows that it did not get to.
func deal(c *merge.Cursor, parts []int32, refs map[int32][]column.Ref, limit int) ([]int32, error) {
	for ; len(parts) > 0 && c.Held() <= limit; parts = parts[1:] {
		refs[parts[0]] = append(refs[parts[0]], c.Ref())
		if err := c.Advance(); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// chain reads extents one after another.
func (s *Sorter) chain(ctx context.Context, extents []extent, memory int64) merge.Run {
	current := extent{}.read(ctx, s.dir, s.format, nil)
	return func(dst *merge.Block) (bool, error) {
		for {
			if ok, err := current(dst); ok || err != nil || len(extents) == 0 {
				return ok, err
			}
			current = s.read(ctx, extents[:1], memory)[0]
			extents = extents[1:]
		}
	}
}
