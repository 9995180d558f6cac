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
	"sync/atomic"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/read/query"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
)

// Options say how to open a table. The zero value and nil are valid.
type Options struct {
	Storage table.Storage
	// ReadAtOnce is for a program that opens a table to read it right away. The reader's first read then
	// begins in [Open], and need not see commits made after that. On S3 this saves the wait for one request.
	ReadAtOnce bool
}

// Reader reads one table. It is safe for concurrent use, and holds nothing that
// needs closing.
type Reader struct {
	table *hoodie.Table
	// last is the snapshot of the latest call, which saves the next from reading the same manifest.
	last atomic.Pointer[filegroup.Snapshot]
	// listed is the timeline of the latest call, and begun the one that Open has listed for the first.
	listed, begun atomic.Pointer[timeline.Timeline]
}

// Open returns a reader for the table at location. If there is none, the error is
// [table.ErrNotFound].
func Open(ctx context.Context, location string, opts *Options) (*Reader, error) {
	if opts == nil {
		opts = &Options{}
	}
	store, err := opts.Storage.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	if opts.ReadAtOnce {
		return openAndList(ctx, store)
	}
	tbl, err := hoodie.Read(ctx, store)
	if err != nil {
		return nil, err
	}
	return Of(tbl), nil
}

func openAndList(ctx context.Context, store storage.Store) (*Reader, error) {
	tl, err := timeline.Open(ctx, store)
	if err != nil {
		return nil, err
	}
	r := Of(tl.Table())
	r.begun.Store(tl)
	return r, nil
}

// Of returns a reader of a table that is open. It is for the engine's own use.
func Of(tbl *hoodie.Table) *Reader { return &Reader{table: tbl} }

// HudiTable returns the table's properties as they were read. It is for the engine's own use.
func (r *Reader) HudiTable() *hoodie.Table { return r.table }

// Location returns where the table is.
func (r *Reader) Location() string { return r.table.URL() }

// Name returns the table's name in its Hudi properties.
func (r *Reader) Name() string { return r.table.Name() }

// Layout returns the table's layout as it was when r was made, with the defaults filled in.
// Index is "" and Buckets 0 for a table of Hudi's that was not adopted.
func (r *Reader) Layout() table.Layout { return r.table.Layout().Layout }

// Buckets returns the bucket count of a partition, given by its path, such as "region=eu".
// That is the layout's, unless the partition was rescaled by itself.
func (r *Reader) Buckets(partition string) int { return r.table.Layout().BucketsIn(partition) }

// Settings returns the table's settings as they were when r was made, with the defaults filled in.
func (r *Reader) Settings() table.Settings { return r.table.Settings() }

// Plan is a query bound to one snapshot of the table.
type Plan query.Plan

// Plan checks a query against the table as it is now, or was at q.AsOf. It reads
// no data file.
func (r *Reader) Plan(ctx context.Context, q Query) (*Plan, error) {
	now, err := r.view(ctx, q.AsOf)
	if err != nil {
		return nil, err
	}
	plan, err := now.plan(q)
	return (*Plan)(plan), err
}

// view is the table at one moment.
type view struct {
	layout   hoodie.Layout
	snapshot *filegroup.Snapshot
}

func (v view) schema() *schema.Schema { return v.snapshot.Schema() }

func (v view) plan(q Query) (*query.Plan, error) {
	bound, err := bind(v.schema(), q)
	if err != nil {
		return nil, err
	}
	return query.NewPlan(v.snapshot, bound)
}

// Schema returns the columns of the plan's batches.
func (p *Plan) Schema() *record.Schema { return (*record.Schema)((*query.Plan)(p).Query().Output) }

// Slices returns the file slices that the plan reads, as filegroup.List does.
func (p *Plan) Slices(ctx context.Context) ([]filegroup.Slice, error) {
	return (*query.Plan)(p).Slices(ctx)
}

// Layout returns the table's layout, with the bucket count of the plan's time.
func (p *Plan) Layout() table.Layout { return (*query.Plan)(p).Layout().Layout }

// Count returns the number of matching rows, and reads no more columns than that takes.
func (p *Plan) Count(ctx context.Context) (int64, error) { return (*query.Plan)(p).Count(ctx) }

// Batches returns the matching rows. A batch is valid only until the next one is
// asked for. An error ends the sequence.
func (p *Plan) Batches(ctx context.Context) iter.Seq2[*record.Batch, error] {
	return func(yield func(*record.Batch, error) bool) {
		for b, err := range (*query.Plan)(p).Batches(ctx) {
			if !yield((*record.Batch)(b), err) {
				return
			}
		}
	}
}
