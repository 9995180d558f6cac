package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input"
	"github.com/bucketlake/bucketlake/internal/pipeline"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// stageEvolving stages the input. Only if that meets a column that the table
// lacks is the input searched for all such, and staged again.
func (a *attempt) stageEvolving(ctx context.Context) (*pipeline.Stage, error) {
	if err := a.Operation.CheckFor(a.Table.Layout()); err != nil {
		return nil, err
	}
	target, rules, err := a.inputColumns(ctx)
	if err != nil {
		return nil, err
	}
	stage, marks, err := a.stage(ctx, target, rules)
	grown := errors.Is(err, input.ErrUnknownColumn) && (a.Design.Schema == nil || a.Operation == pipeline.Delete)
	if grown {
		if target, err = a.addColumns(ctx, target); err != nil {
			return nil, err
		}
		stage, marks, err = a.stage(ctx, target, rules)
	}
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(a.checkMarks(marks, grown), stage.CheckIdentified()); err != nil {
		stage.Close()
		return nil, err
	}
	return stage, nil
}

// marks is what staging saw of DeleteColumn.
type marks struct{ anyRow, anyColumn, anyValue atomic.Bool }

func (m *marks) see(b *column.Batch, name string) {
	m.anyRow.Store(true)
	if n := b.Schema().Column(name); n != nil {
		m.anyColumn.Store(true)
		if v := b.Leaf(n); len(v.Def) == 0 || slices.Contains(v.Def, v.MaxDef) {
			m.anyValue.Store(true)
		}
	}
}

// checkMarks guards against a misspelt --delete-when, under which deletes would
// be stored as rows. The full-load files of a change feed rightly lack their mark.
func (a *attempt) checkMarks(m *marks, grown bool) error {
	if a.DeleteColumn == "" || !m.anyRow.Load() || m.anyValue.Load() || a.Schema.Column(a.DeleteColumn) != nil {
		return nil
	}
	if !isChangeMark(a.DeleteColumn) && (grown || !m.anyColumn.Load()) {
		return fault.BadInput("--delete-when: the input has no column %q; correct the name, or leave the flag out", a.DeleteColumn)
	}
	a.Notes = append(a.Notes, fmt.Sprintf("no row has a value for %q, so --delete-when matched none", a.DeleteColumn))
	return nil
}

func (a *attempt) stage(ctx context.Context, target *schema.Schema, rules []pipeline.DeleteWhen) (*pipeline.Stage, *marks, error) {
	means := a.Means
	means.CheckOnly = a.DryRun
	stage, err := pipeline.NewStage(a.Table, a.Schema, means)
	if err != nil {
		return nil, nil, err
	}
	if a.rejects.reset(); a.Reading != nil {
		a.Reading(a.in.Size())
	}
	seen, how := new(marks), a.reading(target, rules)
	if means.Crew == nil {
		err = how.stage(ctx, a.in, stage, seen, func(r input.Rows) (uint64, error) { return pipeline.Arrival(r.Split, r.First), nil })
	} else {
		err = a.stageByCrew(ctx, how, stage, seen)
	}
	if err != nil {
		stage.Close()
	}
	return stage, seen, err
}

// reading is how an input's rows become changes.
type reading struct {
	Target *schema.Schema
	Rules  []pipeline.DeleteWhen
	Op     pipeline.Operation
	Manner input.Manner
	// MaxRejects is negative if any bad row fails the load.
	MaxRejects int
}

func (a *attempt) reading(target *schema.Schema, rules []pipeline.DeleteWhen) reading {
	how := reading{target, rules, a.Operation, a.in.Manner(), a.MaxRejects}
	if a.Rejects == nil {
		how.MaxRejects = -1
	}
	return how
}

// stage routes all of an input. arrival gives that of a batch's first row.
func (how reading) stage(ctx context.Context, in *input.Input, stage *pipeline.Stage, seen *marks, arrival func(input.Rows) (uint64, error)) error {
	return in.Read(ctx, how.Target, func() input.Sink {
		router := stage.NewRouter(how.Rules...)
		return func(r input.Rows) error {
			seen.see(r.Batch, how.Manner.Mark)
			first, err := arrival(r)
			if err != nil {
				return err
			}
			return router.AddSparse(ctx, r.Batch, r.Present, how.Op.RowOp(), first)
		}
	})
}

// inputColumns returns the table's columns and those that only mark deletes.
func (a *attempt) inputColumns(ctx context.Context) (*schema.Schema, []pipeline.DeleteWhen, error) {
	fields := a.Schema.Fields()
	if a.Schema.Column(schema.DeleteFlag) == nil {
		fields = append(fields, schema.Field{Name: schema.DeleteFlag, Type: schema.Type{Kind: schema.Boolean}})
	}
	if a.DeleteColumn != "" && a.DeleteColumn != schema.DeleteFlag && a.Schema.Column(a.DeleteColumn) == nil {
		// Any text can be read as a string, but Parquet's values have a type.
		fields = append(fields, schema.Field{Name: a.DeleteColumn, Type: schema.Type{Kind: schema.String}})
		asText, err := schema.New(fields...)
		if err != nil {
			return nil, nil, err
		}
		declared, err := a.in.Declared(ctx, asText)
		if err != nil {
			return nil, nil, err
		}
		if i := slices.IndexFunc(declared, func(d *schema.Schema) bool { return d.Column(a.DeleteColumn) != nil }); i >= 0 {
			fields[len(fields)-1] = declared[i].Column(a.DeleteColumn).Field
		}
	}
	target, err := schema.New(fields...)
	if err != nil || a.DeleteColumn == "" {
		return target, nil, err
	}
	t := target.Column(a.DeleteColumn).Type
	if t.Kind.Nested() {
		return nil, nil, fault.BadInput("--delete-when: column %s is %s, which cannot be compared", a.DeleteColumn, t)
	}
	value, err := scalar.Parse(nil, t, []byte(a.DeleteValue))
	if err != nil {
		return nil, nil, fault.BadInput("--delete-when: %w", err)
	}
	return target, []pipeline.DeleteWhen{{Column: a.DeleteColumn, Value: value}}, nil
}
