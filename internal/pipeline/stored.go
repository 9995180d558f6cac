package pipeline

import (
	"context"
	"maps"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/change"
	"github.com/bucketlake/bucketlake/internal/column"
)

// NewStoredRouter returns a router for rows that the table already holds. It
// takes none for a delete by its values, and lets one lack its ordering value.
func (s *Stage) NewStoredRouter() *Router {
	r := s.NewRouter()
	r.rules, r.unordered = nil, true
	return r
}

// AddStored is Add with an arrival for each row.
func (r *Router) AddStored(ctx context.Context, b *column.Batch, op change.Op, arrivals []uint64) error {
	return r.add(ctx, b, nil, false, op, func(row int) uint64 { return arrivals[row] })
}

// Retire makes an overwrite retire these file groups even if their partitions have no staged row.
func (s *Stage) Retire(groups []filegroup.Slice) { s.retired = append(s.retired, groups...) }

// Partitions returns those that rows were routed to. It follows the routers.
func (s *Stage) Partitions() []string { return slices.Sorted(maps.Keys(s.partitions)) }
