package spill

import (
	"context"
	"fmt"
	"slices"

	"github.com/bucketlake/bucketlake/internal/rows/merge"
)

// Cursor returns a group's rows. If it has more runs than memory has room for a
// block of each, some are first merged into longer ones.
func (s *Sorter) Cursor(ctx context.Context, group int32, memory int64) (*merge.Cursor, error) {
	extents := slices.Clone(s.extents[group])
	var spilled int64
	for _, e := range extents {
		spilled += e.end - e.offset
	}
	if len(extents) == 0 || spilled <= memory*3/4 && len(s.spans[group]) > 0 {
		return s.sortWhole(ctx, group, memory/4)
	}
	inMemory := merge.Sort(s.format, s.spans[group])
	largest := s.blockBytes
	for _, e := range extents {
		largest = max(largest, e.largest)
	}
	for fanIn := max(int(memory)/largest, 4) - 1; len(extents) > fanIn; {
		n := min(fanIn+1, len(extents)-fanIn+1)
		merged, err := s.mergeRuns(ctx, s.read(ctx, extents[:n], memory))
		if err != nil {
			return nil, fmt.Errorf("merging spilled rows in %s: %w", s.dir.URL(), err)
		}
		extents = append(extents[n:], merged)
	}
	return merge.Runs(s.format, append(s.read(ctx, extents, memory), inMemory.Blocks(s.blockBytes)))
}

// sortWhole reads what was spilled of a group back, and sorts it with the rest. A merge would first have to move all the rest.
func (s *Sorter) sortWhole(ctx context.Context, group int32, memory int64) (*merge.Cursor, error) {
	spans := slices.Clip(s.spans[group])
	for _, e := range s.extents[group] {
		for run := s.read(ctx, []extent{e}, memory)[0]; ; {
			block := new(merge.Block)
			if ok, err := run(block); err != nil {
				return nil, err
			} else if !ok {
				break
			}
			spans = append(spans, merge.Span{Block: block, Hi: uint32(block.Rows())})
		}
	}
	return merge.Sort(s.format, spans), nil
}

// read returns the runs of some extents. They read ahead in what memory a block of each leaves.
func (s *Sorter) read(ctx context.Context, extents []extent, memory int64) []merge.Run {
	spare := 0
	if s.direct != nil {
		spare = min(int(memory)-(len(extents)+1)*s.blockBytes, int(s.sizes.ReadAhead)*len(extents))
	}
	var runs []merge.Run
	for i, ahead := range newReadAheads(len(extents), spare) {
		runs = append(runs, extents[i].read(ctx, s.dir, s.format, ahead))
	}
	return runs
}

func (s *Sorter) mergeRuns(ctx context.Context, runs []merge.Run) (extent, error) {
	c, err := merge.Runs(s.format, runs)
	if err != nil {
		return extent{}, err
	}
	w, err := newRunWriter(ctx, s.dir, s.direct)
	if err != nil {
		return extent{}, err
	}
	defer w.upload.Abort()
	e, err := w.write(c.Blocks(s.blockBytes))
	if err != nil {
		return extent{}, err
	}
	return e, w.commit()
}
