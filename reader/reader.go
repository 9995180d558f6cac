// Package reader scans tables, looks up keys and lists changes.
//
// Each call reads the table as of its newest commit, or of the time that it is
// given, and sees nothing of later ones. Rows come by partition, then by bucket,
// and are mapped to structs as package record describes. Errors are of the kinds
// in package table.
package reader

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/filter"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
)

// Reader reads one table. It is safe for concurrent use, and holds nothing that
// needs closing.
type Reader struct{ table *table.Table }

// Open returns a reader for the table at location. opts may be nil.
func Open(ctx context.Context, location string, opts *table.Options) (*Reader, error) {
	tbl, err := table.Open(ctx, location, opts)
	if err != nil {
		return nil, err
	}
	return New(tbl), nil
}

// New returns a reader for a table that is already open, such as a writer's.
func New(tbl *table.Table) *Reader { return &Reader{tbl} }

// Table returns the table as it was when it was opened.
func (r *Reader) Table() *table.Table { return r.table }

// Plan is a query bound to one snapshot of the table.
type Plan struct {
	layout   table.Layout
	snapshot *filegroup.Snapshot
	query    *boundQuery
	place    filter.Place
}

// Plan checks a query against the table as it is now, or was at q.AsOf. It reads
// no data file.
func (r *Reader) Plan(ctx context.Context, q Query) (*Plan, error) {
	now, err := r.view(ctx, q.AsOf)
	if err != nil {
		return nil, err
	}
	return now.plan(q)
}

// view is the table at one moment.
type view struct {
	layout   table.Layout
	snapshot *filegroup.Snapshot
}

func (v view) schema() *schema.Schema { return (*schema.Schema)(v.snapshot.Schema()) }

func (v view) plan(q Query) (*Plan, error) {
	bound, err := bind(v.schema(), q)
	if err != nil {
		return nil, err
	}
	place, err := bound.where.Locate(v.layout, v.schema())
	return &Plan{v.layout, v.snapshot, bound, place}, err
}

// Schema returns the columns of the plan's batches.
func (p *Plan) Schema() *record.Schema { return (*record.Schema)(p.query.output) }

// TableSchema returns all the table's columns at the plan's moment.
func (p *Plan) TableSchema() *record.Schema { return p.snapshot.Schema() }

// Layout returns the table's layout at the plan's moment. Before it was adopted, it had no known index.
func (p *Plan) Layout() table.Layout {
	l := p.layout
	if !l.HeldAt(p.snapshot.Instant()) {
		l.Index, l.Hash, l.Buckets, l.BucketBy = "", "", 0, nil
	}
	return l
}

// Read returns the matching rows of one of [Plan.Slices], whatever the query's limit,
// in about memory bytes. If sorted is set they ascend by the bucket columns and then
// the rest of the key. A batch is valid only until the next one is asked for.
func (p *Plan) Read(ctx context.Context, slice filegroup.Slice, sorted bool, memory int64) iter.Seq2[*record.Batch, error] {
	want := p.query.selection(memory)
	want.Sorted = sorted
	return func(yield func(*record.Batch, error) bool) {
		for b, err := range p.snapshot.Select(ctx, slice, want) {
			if err == nil {
				b, err = p.query.apply(b, math.MaxInt)
			}
			if err != nil {
				yield(nil, explain(ctx, p.snapshot, []filegroup.Slice{slice}, err))
				return
			}
			if b.Rows() > 0 && !yield((*record.Batch)(b), nil) {
				return
			}
		}
	}
}

// Bucket returns the one bucket that can hold matching rows, if there is one. Where
// partitions have different counts, that takes conditions on the partition columns too.
func (p *Plan) Bucket() (bucket int, ok bool) { return p.place.Bucket() }

// Slices returns the files that the plan reads. Equality on partition columns
// leaves out other partitions, and on all bucket columns other buckets.
func (p *Plan) Slices(ctx context.Context) ([]filegroup.Slice, error) {
	found, err := p.place.Slices(ctx, p.snapshot)
	if !p.query.baseOnly {
		return found, err
	}
	for i := range found {
		found[i].Logs = nil
	}
	return slices.DeleteFunc(found, filegroup.Slice.Empty), err
}

// Batches returns the matching rows. A batch is valid only until the next one is
// asked for. An error ends the sequence.
func (p *Plan) Batches(ctx context.Context) iter.Seq2[*record.Batch, error] {
	return func(yield func(*record.Batch, error) bool) {
		slices, err := p.Slices(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		left := p.query.limit
		for b, err := range p.read(ctx, slices) {
			if err == nil {
				b, err = p.query.apply(b, left)
			}
			if err != nil {
				yield(nil, explain(ctx, p.snapshot, slices, err))
				return
			}
			if left -= b.Rows(); (b.Rows() > 0 && !yield((*record.Batch)(b), nil)) || left == 0 {
				return
			}
		}
	}
}
