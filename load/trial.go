package load

import (
	"context"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input"
	"github.com/bucketlake/bucketlake/internal/write/staging"
)

const usualSampleBytes = 4 << 20

// trial is the input as it was staged, during inference, for the table that a sample of it
// implies. It saves reading the input again if the whole turns out to imply the same table.
type trial struct {
	input.Trial
	// guess is an attempt whose input is the sample.
	guess *attempt
	stage *staging.Stage
	seen  marksSeen
}

// infer infers the columns of a new table from the whole input, with a trial if one may pay.
func (a *attempt) infer(ctx context.Context) (input.Inferred, error) {
	if a.trial = a.newTrial(ctx); a.trial == nil {
		return a.in.Infer(ctx, a.design.Schema)
	}
	a.startReading()
	return a.in.InferWith(ctx, a.design.Schema, &a.trial.Trial)
}

// newTrial returns nil if the sample makes no table. What the load reports is for the whole input to decide.
func (a *attempt) newTrial(ctx context.Context) *trial {
	sample := a.in.Sample(a.sampleBytes)
	if a.sampleBytes == 0 || sample == nil || a.job.workers() != nil {
		return nil
	}
	guess := &attempt{job: a.job, design: a.design, mark: a.mark, spelling: a.spelling, resources: a.resources, in: sample}
	inferred, err := sample.Infer(ctx, a.design.Schema)
	if err != nil || guess.takeColumns(inferred) != nil || guess.defineAs(ctx, guess.schema, 0) != nil {
		return nil
	}
	if guess.mayNeedMoreBuckets(inferred.DataBytes) || a.job.Op.CheckFor(guess.table.Layout()) != nil {
		return nil
	}
	target, rules, err := guess.inputColumns(ctx)
	if err != nil {
		return nil
	}
	t := &trial{guess: guess}
	if t.stage, err = guess.newStage(); err != nil {
		return nil
	}
	t.Trial = input.Trial{Sample: sample, Target: target, NewSink: guess.reading(target, rules).sinks(ctx, t.stage, &t.seen, localArrival)}
	return t
}

// trialHolds reports whether the trial has staged the input as it is now to be staged.
func (a *attempt) trialHolds(target *schema.Schema) bool {
	t := a.trial
	return t != nil && t.guess.schema.Equal(a.schema) && t.guess.mark.column == a.mark.column && a.in.Holds(&t.Trial, target)
}

// keepTrial is stage for a trial that holds.
func (a *attempt) keepTrial() (*staging.Stage, *marksSeen, error) {
	t := a.trial
	if err := a.in.KeepTrial(&t.Trial); err != nil {
		a.dropTrial()
		return nil, nil, err
	}
	a.trial = nil
	a.writer = t.guess.writer
	a.table = t.guess.table
	a.schema = t.guess.schema
	return t.stage, &t.seen, nil
}

func (a *attempt) dropTrial() {
	if a.trial != nil {
		a.trial.stage.Close()
		a.trial = nil
	}
}
