// Package query reads the rows that a query asks of a snapshot.
package query

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/read/filter"
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// Plan is a query bound to one snapshot. Its fields stay unexported, as reader.Plan is this type.
type Plan struct {
	snapshot *filegroup.Snapshot
	query    *Bound
	place    filter.Place
	// lookup is set if the query is for one key.
	lookup bool
}

// NewPlan finds where in a snapshot the query's rows can be.
func NewPlan(snapshot *filegroup.Snapshot, q *Bound) (*Plan, error) {
	place, err := q.Where.Locate(snapshot.Layout(), snapshot.Schema())
	return &Plan{snapshot: snapshot, query: q, place: place}, err
}

// ForLookup returns the plan for a query that gives a whole key. It reads more at once, to wait for fewer requests.
func (p *Plan) ForLookup() *Plan {
	other := *p
	other.lookup = true
	return &other
}

// Snapshot returns the table at the plan's moment.
func (p *Plan) Snapshot() *filegroup.Snapshot { return p.snapshot }

// Query returns what is read.
func (p *Plan) Query() *Bound { return p.query }

// Place returns the partitions and the bucket that can hold matching rows.
func (p *Plan) Place() filter.Place { return p.place }

// Layout returns the table's layout at the plan's moment. Before it was adopted, it had no known index.
func (p *Plan) Layout() hoodie.Layout {
	l := p.snapshot.Layout()
	if !l.HeldAt(p.snapshot.Instant()) {
		l.Index = ""
		l.Hash = ""
		l.Buckets = 0
		l.BucketBy = nil
	}
	return l
}

// Read returns the matching rows of one of [Plan.Slices], whatever the query's limit,
// in about memory bytes. If sorted is set they ascend by the bucket columns and then
// the rest of the key. A batch is valid only until the next one is asked for.
func (p *Plan) Read(ctx context.Context, slice filegroup.Slice, sorted bool, memory int64) iter.Seq2[*column.Batch, error] {
	want := p.query.Selection(memory)
	want.Sorted = sorted
	return func(yield func(*column.Batch, error) bool) {
		for b, err := range filegroup.NewReader(p.snapshot).Select(ctx, slice, want) {
			if err == nil {
				b, err = p.query.Apply(b, math.MaxInt)
			}
			if err != nil {
				yield(nil, p.snapshot.Explain(ctx, err))
				return
			}
			if b.Rows() > 0 && !yield(b, nil) {
				return
			}
		}
	}
}

// Slices returns the files that the plan reads. Conditions leave out partitions, equality on all bucket
// columns leaves out other buckets, and the manifest's bounds leave out slices with no matching row.
func (p *Plan) Slices(ctx context.Context) ([]filegroup.Slice, error) {
	found, err := p.placed(ctx)
	if err != nil || len(p.query.Where) == 0 || p.lookup && len(found) == 1 { // its bounds would take as long to read as the slice
		return found, err
	}
	return p.snapshot.Admitting(ctx, found, p.query.Where, p.query.Memory)
}

// placed is [Plan.Slices] before bounds are looked at.
func (p *Plan) placed(ctx context.Context) ([]filegroup.Slice, error) {
	found, err := p.place.Slices(ctx, p.snapshot)
	if !p.query.BaseOnly {
		return found, err
	}
	for i := range found {
		found[i].Logs = nil
	}
	return slices.DeleteFunc(found, filegroup.Slice.Empty), err
}

// Batches returns the matching rows. A batch is valid only until the next one is
// asked for. An error ends the sequence.
func (p *Plan) Batches(ctx context.Context) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		slices, err := p.Slices(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		p.batchesOf(ctx, slices)(yield)
	}
}

func (p *Plan) batchesOf(ctx context.Context, slices []filegroup.Slice) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		left := p.query.Limit
		for b, err := range p.read(ctx, slices) {
			if err == nil {
				b, err = p.query.Apply(b, left)
			}
			if err != nil {
				yield(nil, p.snapshot.Explain(ctx, err))
				return
			}
			left -= b.Rows()
			if (b.Rows() > 0 && !yield(b, nil)) || left == 0 {
				return
			}
		}
	}
}
