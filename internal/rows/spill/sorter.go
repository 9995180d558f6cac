package spill

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// Sorter takes rows of numbered groups, and gives each group's back in order.
// Add may be called concurrently; then Seal once; then Cursor, concurrently and
// as often as needed.
type Sorter struct {
	format     *merge.Format
	dir        *Dir
	sizes      memory.Sorter
	parallel   int
	blockBytes int
	coding     bool
	// direct is nil if the spills are small enough to be left to the page cache.
	direct *storage.Buffers

	mu       sync.Mutex
	roomMade sync.Cond
	budget   int64
	eager    bool  // once the first spills were not enough
	used     int64 // by segments, those being filled or spilled too
	spilling int   // goroutines
	bytes    int64 // of all rows
	segments []*segment
	arena    arena
	counts   map[int32]int
	extents  map[int32][]extent
	spans    map[int32][]merge.Span // set by Seal
}

// NewSorter returns a sorter that holds budget bytes of rows, and expects up to
// parallel goroutines to use it.
func NewSorter(f *merge.Format, dir *Dir, budget int64, parallel int) *Sorter {
	sizes := memory.ForSorter(budget, parallel)
	s := &Sorter{
		format: f, dir: dir, budget: budget, sizes: sizes, parallel: parallel, direct: storage.NewBuffers(sizes.Direct, parallel),
		arena:      arena{maxSlab: int(sizes.Slab)},
		blockBytes: max(int(sizes.Block), 2*len(f.Shapes)*merge.VectorBytes),
		extents:    make(map[int32][]extent), counts: make(map[int32]int),
	}
	s.roomMade.L = &s.mu
	return s
}

// AllowCodes lets the sorter keep rows in coded vectors, which their readers must then expect. It comes before Add.
func (s *Sorter) AllowCodes() *Sorter {
	s.coding = true
	return s
}

// Add copies rows, given as the vectors of the format and each row's group.
// After an error, rows that were added before may be lost too.
func (s *Sorter) Add(ctx context.Context, scatter *Scatter, vectors []*column.Vector, groups []int32) error {
	if len(groups) == 0 {
		return nil
	}
	places := scatter.arrange(groups)
	const spanBytes = 48
	size, plainSize, largest := 0, 0, 0
	for _, v := range vectors {
		plainSize += v.Size()
	}
	if s.coding {
		vectors = scatter.code(vectors, s.format.SortKey)
	}
	for _, v := range vectors {
		_, total := sizesOf(v)
		size += total
	}
	for _, p := range places {
		largest = max(largest, int(p.hi-p.lo))
	}
	sorting := min(len(groups), largest*s.parallel) * merge.SortBytesPerRow
	seg := &segment{groups: places, cost: int64(size + sorting + len(places)*spanBytes + len(vectors)*merge.VectorBytes)}
	memory, err := s.reserve(ctx, seg, size)
	if err != nil {
		return err
	}
	seg.block.Vectors = make([]column.Vector, len(vectors))
	for i := 0; i < len(vectors) && err == nil; i++ {
		sizes, _ := sizesOf(vectors[i])
		seg.block.Vectors[i], memory = lay(s.format.Shapes[i], 0, sizes, memory)
		err = seg.block.Vectors[i].Permute(vectors[i], scatter.order)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.roomMade.Broadcast()
	if err != nil {
		s.release(seg)
		return err
	}
	s.segments = append(s.segments, seg)
	s.bytes += int64(plainSize)
	for _, p := range places {
		s.counts[p.group] += int(p.hi - p.lo)
	}
	return nil
}

// reserve makes room for a segment, by spilling or by waiting for a goroutine
// that does. One that is larger than the budget gets it all.
func (s *Sorter) reserve(ctx context.Context, seg *segment, size int) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.used > 0 && s.used+seg.cost > s.budget || s.diskIsIdle() {
		if len(s.segments) == 0 {
			s.roomMade.Wait()
		} else if err := s.spillShare(ctx); err != nil {
			return nil, fmt.Errorf("spilling rows to %s: %w", s.dir.URL(), err)
		}
	}
	from, memory, wasted := s.arena.take(size)
	seg.slab = from
	seg.cost += int64(wasted)
	s.used += seg.cost
	return memory, nil
}

// diskIsIdle reports whether to spill before memory is full, so that other goroutines can add rows meanwhile.
func (s *Sorter) diskIsIdle() bool {
	return s.parallel > 1 && s.spilling == 0 && s.eager && len(s.segments) > 0 && s.budget-s.used < s.sizes.Spill/2
}

func (s *Sorter) release(seg *segment) {
	s.arena.release(seg.slab)
	s.used -= seg.cost
}

// spillShare spills part of the rows, leaving others for other goroutines to
// spill meanwhile. It unlocks while it writes.
func (s *Sorter) spillShare(ctx context.Context) error {
	var cost int64
	n := 0
	share := s.sizes.FirstSpill
	if s.Spilled() {
		share = s.sizes.Spill
		s.eager = true
	}
	for ; n < len(s.segments) && cost <= share; n++ {
		cost += s.segments[n].cost
	}
	taken := slices.Clone(s.segments[:n])
	s.segments = slices.Delete(s.segments, 0, n)
	s.spilling++
	s.mu.Unlock()
	written, err := s.write(ctx, taken)
	s.mu.Lock()
	s.spilling--
	for group, e := range written {
		s.extents[group] = append(s.extents[group], e)
	}
	for _, seg := range taken {
		s.release(seg)
	}
	if s.spilling == 0 || s.eager {
		s.budget = s.sizes.AfterSpill
	}
	s.arena.shrink(int(s.budget))
	s.roomMade.Broadcast()
	return err
}

func (s *Sorter) write(ctx context.Context, segments []*segment) (map[int32]extent, error) {
	w, err := newRunWriter(ctx, s.dir, s.direct)
	if err != nil {
		return nil, err
	}
	defer w.upload.Abort()
	spans := spansByGroup(segments)
	written := make(map[int32]extent, len(spans))
	for _, group := range slices.Sorted(maps.Keys(spans)) {
		if written[group], err = w.write(merge.Sort(s.format, spans[group]).Blocks(s.blockBytes)); err != nil {
			return nil, err
		}
	}
	return written, w.commit()
}

// Seal ends the adding, and returns the bytes that stay in memory.
func (s *Sorter) Seal() int64 {
	s.spans = spansByGroup(s.segments)
	s.arena.free = nil
	if s.Spilled() {
		return s.used + s.sizes.Direct
	}
	return s.used
}

// Bytes returns about how much the rows that were added take, spilled or not.
func (s *Sorter) Bytes() int64 { return s.bytes }

// Spilled reports whether any rows are on disk.
func (s *Sorter) Spilled() bool { return len(s.extents) > 0 }

// Groups returns the groups that have rows, in order.
func (s *Sorter) Groups() []int32 { return slices.Sorted(maps.Keys(s.counts)) }

// Count returns the number of rows in a group.
func (s *Sorter) Count(group int32) int { return s.counts[group] }
