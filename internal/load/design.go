package load

import (
	"context"
	"slices"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input"
	"github.com/bucketlake/bucketlake/internal/key"
	"github.com/bucketlake/bucketlake/internal/pipeline"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
)

// bucketBytes is the uncompressed size that a chosen bucket count aims at in the
// largest partition. Every update rewrites its bucket, and tables grow.
const bucketBytes = 128 << 20

// Design is what the user said of the table. It shapes a new table, and an
// existing one must agree with it.
type Design struct {
	Schema *schema.Schema // nil to infer it
	Layout table.Layout
	// Settings changes the defaults to what the user asked for. It may be nil.
	Settings func(*table.Settings)
}

func (d Design) settings(base table.Settings) table.Settings {
	if d.Settings != nil {
		d.Settings(&base)
	}
	return base
}

// Check refuses a table, whose schema is s, that differs from the design.
func (d Design) Check(tbl *table.Table, s *schema.Schema) error {
	if err := tbl.Require(d.Layout); err != nil {
		return err
	}
	if want := d.settings(tbl.Settings()); want != tbl.Settings() {
		return fault.Errorf(fault.ErrLayoutMismatch, "%s has the settings %s, not %s; change them with `bucketlake alter`", tbl.URL(), tbl.Settings(), want)
	}
	want := d.Schema
	if want == nil {
		return nil
	}
	for _, spec := range tbl.Layout().Partition {
		if p, err := key.ParsePartition(spec); err == nil && p.Derived() {
			if with, err := p.AddTo(want); err == nil {
				want = with
			}
		}
	}
	if !want.Equal(s) {
		return fault.Errorf(fault.ErrLayoutMismatch, "%s has the schema (%s), not (%s)", tbl.URL(), s, want)
	}
	return nil
}

// Define returns the table that the design describes, not yet stored, and its
// schema with the derived columns.
func (d Design) Define(ctx context.Context, location string, opts *table.Options) (*table.Table, *schema.Schema, error) {
	tbl, err := table.Define(ctx, location, (*record.Schema)(d.Schema), d.Layout, d.settings(table.Settings{}), opts)
	if err != nil {
		return nil, nil, err
	}
	s, err := tbl.FirstSchema()
	return tbl, (*schema.Schema)(s), err
}

// define completes the design from the input.
func (j Job) define(ctx context.Context, in *input.Input) (*table.Table, *schema.Schema, error) {
	d := j.Design
	if d.Schema == nil {
		inferred, err := in.Infer(ctx)
		if err != nil {
			return nil, nil, err
		}
		fields := slices.DeleteFunc(inferred.Schema.Fields(), func(f schema.Field) bool { return f.Name == schema.DeleteFlag })
		if d.Schema, err = schema.New(d.withDerivedTypes(fields)...); err != nil {
			return nil, nil, err
		}
	}
	tbl, s, err := d.Define(ctx, j.Location, j.Storage)
	if err != nil || d.Layout.Buckets != 0 || in.Size() < bucketBytes {
		return tbl, s, err
	}
	largest, err := j.largestPartition(ctx, in, tbl, s)
	if err != nil {
		return nil, nil, err
	}
	d.Layout.Buckets = max(tbl.Layout().Buckets, int((largest+bucketBytes-1)/bucketBytes))
	return d.Define(ctx, j.Location, j.Storage)
}

// withDerivedTypes corrects the guess for derived columns that the input has
// already, as the output of a scan does.
func (d Design) withDerivedTypes(fields []schema.Field) []schema.Field {
	for _, spec := range d.Layout.Partition {
		p, err := key.ParsePartition(spec)
		for i := range fields {
			if err == nil && p.Derived() && fields[i].Name == p.Name && fields[i].Type.Kind == schema.BigInt && p.Type().Kind == schema.Int {
				fields[i].Type = p.Type()
			}
		}
	}
	return fields
}

// largestPartition reads the whole input, as a sample of a file that is sorted
// by partition would mislead.
func (j Job) largestPartition(ctx context.Context, in *input.Input, tbl *table.Table, s *schema.Schema) (int64, error) {
	target, rules, err := j.inputColumns(ctx, in, s)
	if err != nil {
		return 0, err
	}
	stage, err := pipeline.NewStage(tbl, s, j.Means)
	if err != nil {
		return 0, err
	}
	defer stage.Close()
	var shares []map[string]int64
	if err := in.Read(ctx, target, func() input.Sink {
		router, share := stage.NewRouter(rules...), make(map[string]int64)
		shares = append(shares, share)
		return func(r input.Rows) error { return router.Measure(r.Batch, share) }
	}); err != nil {
		return 0, err
	}
	var largest int64
	totals := make(map[string]int64)
	for _, share := range shares {
		for partition, size := range share {
			totals[partition] += size
			largest = max(largest, totals[partition])
		}
	}
	return largest, nil
}
