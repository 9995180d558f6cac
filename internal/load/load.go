// Package load makes one commit from files, creating the table if need be.
package load

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input"
	"github.com/bucketlake/bucketlake/internal/pipeline"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/table"
)

// Job is one load.
type Job struct {
	Location string
	Storage  *table.Options
	Design   Design
	// Inputs and Input say what to read. Its memory and workers come from Means.
	Inputs    []string
	Input     input.Options
	Operation pipeline.Operation
	// DeleteColumn, if set, marks the rows where it has DeleteValue as deletes.
	DeleteColumn, DeleteValue string
	Means                     pipeline.Options
	// Reading, if set, is told the input's size before it is read.
	Reading func(bytes int64)
}

// Result is what a load did.
type Result struct {
	pipeline.Result
	Table *table.Table
	// Created is the schema of the table, if the load created it.
	Created *schema.Schema
	// NoMarks is whether DeleteColumn is not the table's and was null in all
	// rows. For JSON Lines that is the only sign of a misspelt name.
	NoMarks bool
	// Staging is the time spent reading, routing and spilling.
	Staging time.Duration
}

// Run does the load. It stages all the input before it writes anything, so bad
// input leaves no trace, not even a new table.
func (j Job) Run(ctx context.Context) (res Result, err error) {
	start := time.Now()
	if j.Means, err = j.Means.Complete(); err != nil {
		return res, err
	}
	tbl, s, err := j.existing(ctx)
	if err != nil {
		return res, err
	}
	j.Input.Memory, j.Input.Parallel, j.Input.TempDir = j.Means.WorkingMemory()/2, j.Means.Parallel, j.Means.SpillDir
	in, err := input.Open(ctx, j.Inputs, j.Input)
	if err != nil {
		return res, err
	}
	defer in.Close()
	if tbl == nil {
		if tbl, s, err = j.define(ctx, in); err != nil {
			return res, err
		}
		res.Created = s
	}
	stage, err := pipeline.NewStage(tbl, s, j.Means)
	if err != nil {
		return res, err
	}
	defer stage.Close()
	if res.NoMarks, err = j.stage(ctx, in, s, stage); err != nil {
		return res, err
	}
	res.Table, res.Staging = tbl, time.Since(start)
	if res.Created != nil {
		// If another load got there first, the commit checks that it agrees.
		if err := tbl.Create(ctx); errors.Is(err, table.ErrExists) {
			res.Created = nil
		} else if err != nil {
			return res, err
		}
	}
	res.Result, err = stage.Commit(ctx, tbl, j.Operation)
	return res, err
}

// existing returns the table and its schema, or nils if it can be created.
func (j Job) existing(ctx context.Context) (*table.Table, *schema.Schema, error) {
	tbl, err := table.Open(ctx, j.Location, j.Storage)
	if errors.Is(err, table.ErrNotFound) && j.Operation != pipeline.Delete {
		if len(j.Design.Layout.Key) == 0 {
			return nil, nil, fault.Errorf(table.ErrNotFound, "%w; to create one, name its key with --key", err)
		}
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	if err := tbl.Writable(); err != nil {
		return nil, nil, err
	}
	snapshot, err := filegroup.Latest(ctx, tbl)
	if err != nil {
		return nil, nil, err
	}
	s := (*schema.Schema)(snapshot.Schema())
	return tbl, s, j.Design.Check(tbl, s)
}

func (j Job) stage(ctx context.Context, in *input.Input, s *schema.Schema, stage *pipeline.Stage) (noMarks bool, err error) {
	target, rules, err := j.inputColumns(ctx, in, s)
	if err != nil {
		return false, err
	}
	if j.Reading != nil {
		j.Reading(in.Size())
	}
	var anyRows, anyColumn, anyMark atomic.Bool
	err = in.Read(ctx, target, func() input.Sink {
		router := stage.NewRouter(rules...)
		return func(r input.Rows) error {
			b := r.Batch
			anyRows.Store(true)
			if n := b.Schema().Column(j.DeleteColumn); n != nil {
				anyColumn.Store(true)
				if v := b.Leaf(n); len(v.Def) == 0 || slices.Contains(v.Def, v.MaxDef) {
					anyMark.Store(true)
				}
			}
			return router.Add(ctx, b, j.Operation.RowOp(), pipeline.Arrival(r.Split, r.First))
		}
	})
	switch {
	case err != nil || j.DeleteColumn == "" || !anyRows.Load():
		return false, err
	case !anyColumn.Load(): // rows that were meant as deletes would be stored
		return false, fault.BadInput("--delete-when: the input has no column %q", j.DeleteColumn)
	default:
		return !anyMark.Load() && s.Column(j.DeleteColumn) == nil, nil
	}
}

// inputColumns returns the table's columns and those that only mark deletes.
func (j Job) inputColumns(ctx context.Context, in *input.Input, s *schema.Schema) (*schema.Schema, []pipeline.DeleteWhen, error) {
	fields := s.Fields()
	if s.Column(schema.DeleteFlag) == nil {
		fields = append(fields, schema.Field{Name: schema.DeleteFlag, Type: schema.Type{Kind: schema.Boolean}})
	}
	if j.DeleteColumn != "" && j.DeleteColumn != schema.DeleteFlag && s.Column(j.DeleteColumn) == nil {
		// Any text can be read as a string, but Parquet's values have a type.
		mark := schema.Field{Name: j.DeleteColumn, Type: schema.Type{Kind: schema.String}}
		declared, err := in.Declared(ctx, s)
		if err != nil {
			return nil, nil, err
		}
		if i := slices.IndexFunc(declared, func(d *schema.Schema) bool { return d.Column(mark.Name) != nil }); i >= 0 {
			mark = declared[i].Column(mark.Name).Field
		}
		fields = append(fields, mark)
	}
	target, err := schema.New(fields...)
	if err != nil || j.DeleteColumn == "" {
		return target, nil, err
	}
	t := target.Column(j.DeleteColumn).Type
	if t.Kind.Nested() {
		return nil, nil, fault.BadInput("--delete-when: column %s is %s, which cannot be compared", j.DeleteColumn, t)
	}
	value, err := scalar.Parse(nil, t, []byte(j.DeleteValue))
	if err != nil {
		return nil, nil, fault.BadInput("--delete-when: %w", err)
	}
	return target, []pipeline.DeleteWhen{{Column: j.DeleteColumn, Value: value}}, nil
}
