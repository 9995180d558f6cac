package query

import (
	"context"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Count returns the number of rows that [Plan.Batches] gives. It opens only the slices that have logs, and those
// whose bounds leave open how many rows match.
func (p *Plan) Count(ctx context.Context) (int64, error) {
	all, err := p.Slices(ctx)
	if err != nil {
		return 0, err
	}
	sizes, err := p.WholeSizes(ctx, all)
	if err != nil {
		return 0, err
	}
	var rows int64
	var open []filegroup.Slice
	for i, slice := range all {
		if sizes[i].Rows >= 0 && len(slice.Logs) == 0 {
			rows += sizes[i].Rows
		} else {
			open = append(open, slice)
		}
	}
	limit := int64(p.query.Limit)
	if rows >= limit {
		return limit, nil
	}
	more, err := p.countByReading(ctx, open, int(limit-rows))
	return rows + more, err
}

// WholeSizes returns the size of each slice's base file, if it is known that all its rows match.
func (p *Plan) WholeSizes(ctx context.Context, list []filegroup.Slice) ([]filegroup.Size, error) {
	bases := make([]filegroup.File, len(list))
	for i, slice := range list {
		if slice.Base != nil {
			bases[i] = *slice.Base
		}
	}
	sizes, err := p.snapshot.Sizes(ctx, bases)
	if err != nil || len(p.query.Where) == 0 {
		return sizes, err
	}
	whole := make([]bool, len(list))
	err = p.snapshot.EachBounds(ctx, bases, p.query.Memory, func(i int, describe filegroup.Describe) {
		whole[i] = p.query.Where.TakesAll(describe)
	})
	for i := range sizes {
		if !whole[i] {
			sizes[i] = filegroup.UnknownSize
		}
	}
	return sizes, err
}

// countByReading decodes only the columns of the conditions, or without any a meta column, which has few values.
func (p *Plan) countByReading(ctx context.Context, list []filegroup.Slice, limit int) (int64, error) {
	names := p.query.Where.Columns()
	all, err := p.snapshot.Schema().WithMeta()
	if err != nil {
		return 0, err
	}
	if len(names) == 0 {
		names = all.Names()[schema.PartitionPathLeaf : schema.PartitionPathLeaf+1]
	}
	narrow := *p.query
	narrow.Limit = limit
	narrow.Input, err = all.Select(names...)
	if err != nil {
		return 0, err
	}
	narrow.Output = narrow.Input
	var rows int64
	for b, err := range (&Plan{snapshot: p.snapshot, query: &narrow, place: p.place}).batchesOf(ctx, list) {
		if err != nil {
			return 0, err
		}
		rows += int64(b.Rows())
	}
	return rows, nil
}
