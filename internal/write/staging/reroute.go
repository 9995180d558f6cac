package staging

import (
	"context"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/index"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/hudi/counts"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// Rows are routed by the bucket counts in the table's properties. Only the snapshot of an
// attempt knows the counts in force, so each attempt compares the two.

// Misrouted reports whether any of the rows' partitions has another count than they were routed by.
func (s *Stage) Misrouted(now counts.Counts) bool {
	staged := s.layout.Counts()
	differs := func(partition string) bool { return staged.Of(partition) != now.Of(partition) }
	return !staged.Same(now) && slices.ContainsFunc(s.rows.Partitions(), differs)
}

// UseCounts gives the stage other bucket counts. Any rows that are staged must already be grouped by them.
func (s *Stage) UseCounts(now counts.Counts) { s.layout = s.layout.WithCounts(now) }

// Recount makes the commit, an overwrite, give the table other bucket counts. Call it before making any router.
func (s *Stage) Recount(next counts.Counts) {
	s.UseCounts(next)
	s.recounts = true
}

// Recounts reports whether Recount was called.
func (s *Stage) Recounts() bool { return s.recounts }

// ReplaceRows gives the stage the same rows in other groups.
func (s *Stage) ReplaceRows(rows *change.Staged) { s.rows = rows }

// Reroute hashes the rows again by other bucket counts. The new sorter gets the part of the budget
// that the old one does not hold. If that fails, the stage is as it was.
func (s *Stage) Reroute(ctx context.Context, now counts.Counts, budget int64) error {
	parts := memory.ForWrite(budget, s.opts.Parallel)
	held := s.rows.Sorter.Seal()
	next := s.rows.Regrouped(spill.NewSorter(&s.format.Format, s.scratch, parts.ReroutedRows(held), 1))
	var scatter spill.Scatter
	var groups []int32
	idx := s.Index()
	for _, number := range s.rows.InOrder() {
		partition := s.rows.Group(number).Partition
		rows, err := s.rows.Sorter.Cursor(ctx, number, parts.Cursor)
		if err != nil {
			return err
		}
		if err := eachBlock(rows, func(block *merge.Block) error {
			groups = column.Resize(groups, block.Rows())
			idx.Route(groups, now.Of(partition), keysOf(s.format, block))
			for row, bucket := range groups {
				groups[row] = next.Number(change.Group{Partition: partition, Bucket: int(bucket)})
			}
			return next.Sorter.Add(ctx, &scatter, column.Pointers(block.Vectors), groups)
		}); err != nil {
			return err
		}
	}
	s.rows = next
	return nil
}

// blockBytes is how many staged rows are copied at a time.
const blockBytes = 256 << 10

// eachBlock passes a cursor's remaining rows. A block is valid until visit returns.
func eachBlock(rows *merge.Cursor, visit func(*merge.Block) error) error {
	var block merge.Block
	for read := rows.Blocks(blockBytes); rows.Valid(); {
		if _, err := read(&block); err != nil {
			return err
		}
		if err := visit(&block); err != nil {
			return err
		}
	}
	return nil
}

func keysOf(format *change.Format, block *merge.Block) index.Keys {
	var columns []*column.Vector
	for _, c := range format.Key.Columns {
		columns = append(columns, &block.Vectors[c.Leaf])
	}
	return index.KeysOf(format.Key, columns, new(column.Vector))
}
