package load

import (
	"cmp"
	"context"
	"errors"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input"
	"github.com/bucketlake/bucketlake/internal/write/staging"
)

// stageEvolving stages the input. If that meets a column that the table lacks, or a value for a
// placeholder, it infers the schema from the whole input and stages it again.
func (a *attempt) stageEvolving(ctx context.Context) (*staging.Stage, error) {
	if err := cmp.Or(a.job.Op.CheckFor(a.table.Layout()), a.checkMirror()); err != nil {
		return nil, err
	}
	for {
		target, rules, err := a.inputColumns(ctx)
		if err != nil {
			return nil, err
		}
		stage, marks, err := a.stage(ctx, cmp.Or(a.readAs, target), rules)
		switch {
		case err == nil:
			return a.checked(stage, marks)
		case errors.Is(err, input.ErrReadAgain):
			err = nil
		case !errors.Is(err, input.ErrUnknownColumn) || a.inferred:
		case a.stored == nil:
			err = a.defineFromInput(ctx)
		default:
			err = a.addColumns(ctx, target)
		}
		if err != nil {
			return nil, err
		}
	}
}

// checked makes the checks that need all rows. It returns the stage, or closes it if one fails.
func (a *attempt) checked(stage *staging.Stage, seen *marksSeen) (*staging.Stage, error) {
	if err := cmp.Or(a.checkMarks(seen, a.inferred), stage.CheckIdentified()); err != nil {
		stage.Close()
		return nil, err
	}
	return stage, nil
}

// newStage returns an empty stage that changes the table's schema from a.stored to a.schema.
func (a *attempt) newStage() (*staging.Stage, error) {
	opts := a.resources
	opts.Stored = a.stored
	return staging.NewStage(a.table, a.schema, opts)
}

func (a *attempt) stage(ctx context.Context, target *schema.Schema, rules []staging.DeleteWhen) (*staging.Stage, *marksSeen, error) {
	if a.trialHolds(target) {
		return a.keepTrial()
	}
	a.dropTrial()
	stage, err := a.newStage()
	if err != nil {
		return nil, nil, err
	}
	a.startReading()
	seen := new(marksSeen)
	how := a.reading(target, rules)
	if workers := a.job.workers(); workers == nil {
		err = how.stage(ctx, a.in, stage, seen, localArrival)
	} else {
		err = a.stageOn(ctx, workers, how, stage, seen)
	}
	if err != nil {
		stage.Close()
	}
	return stage, seen, err
}

func (a *attempt) startReading() {
	a.rejects.reset()
	if a.job.OnReadStart != nil {
		a.job.OnReadStart(a.in.Size())
	}
}

func localArrival(r input.Rows) (uint64, error) { return staging.Arrival(r.Split, r.First), nil }

// reading says how an input's rows become changes. It is sent to a cluster's workers.
type reading struct {
	Target     *schema.Schema
	Rules      []staging.DeleteWhen
	Op         change.Op
	ReadConfig input.ReadConfig
	// MaxRejects is negative if any bad row fails the load.
	MaxRejects int
}

func (a *attempt) reading(target *schema.Schema, rules []staging.DeleteWhen) reading {
	how := reading{target, rules, a.job.Op, a.in.ReadConfig(), a.job.MaxRejects}
	if !a.job.keepsRejects() {
		how.MaxRejects = -1
	}
	return how
}

// stage routes all of an input. arrival returns the place of a batch's first row in the order of all rows.
func (how reading) stage(
	ctx context.Context, in *input.Input, stage *staging.Stage, seen *marksSeen, arrival func(input.Rows) (uint64, error),
) error {
	return in.Read(ctx, how.Target, how.sinks(ctx, stage, seen, arrival))
}

// sinks returns a function that makes a sink into the stage.
func (how reading) sinks(
	ctx context.Context, stage *staging.Stage, seen *marksSeen, arrival func(input.Rows) (uint64, error),
) func() input.Sink {
	return func() input.Sink {
		router := stage.NewRouter(how.Rules...)
		return func(r input.Rows) error {
			seen.see(r, how.ReadConfig.Mark)
			first, err := arrival(r)
			if err != nil {
				return err
			}
			router.From(r.File, r.Fields)
			return router.AddSparse(ctx, r.Batch, r.Present, how.Op.ForRow(), first)
		}
	}
}
