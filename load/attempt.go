package load

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// attempt is one try of a job.
type attempt struct {
	job      Job
	design   Design
	mark     deleteMark
	spelling input.Spelling
	// resources are the options of the attempt's stages.
	resources staging.Options

	// writer, table and schema are the table as the load will leave it. They are nil until it is opened or defined.
	writer *writer.Writer
	table  *hoodie.Table
	schema *schema.Schema
	// stored is the schema that the table has, or nil if it is to be created.
	stored *schema.Schema
	typeState
	// ignored has the columns that only files with no rows have.
	ignored []schema.Field
	// createdEarlier is whether an earlier driver of a cluster's job created the table. The table is
	// then treated as absent, so that this driver makes the same plans and can reuse the staged rows.
	createdEarlier bool
	// unfinished is whether the location has a table whose first load has not committed.
	unfinished bool

	// trial has the rows that were staged while the new table's schema was inferred, or is nil.
	trial *trial
	// sampleBytes is how much text a trial takes its types from. With 0 none is made.
	sampleBytes int

	in      *input.Input
	rejects rejects
	ledger  ledger
	// result is filled in as the attempt goes, except for what comes from counts.
	result Result
	counts staging.Result
}

func newAttempt(j Job) (_ *attempt, err error) {
	a := &attempt{job: j, design: j.design(), mark: j.deleteMark()}
	if a.spelling, err = j.Input.spelling(); err != nil {
		return nil, err
	}
	if a.resources, err = j.Options.Resources(); err != nil {
		return nil, err
	}
	a.resources.Partial = j.Partial
	a.resources.ClearMissing = j.Options.ClearMissing
	a.resources.Mirror = a.isMirror()
	return a, nil
}

func (a *attempt) run(ctx context.Context) error {
	start := time.Now()
	if workers := a.job.workers(); workers != nil {
		// A later driver gives this report if it finds that the commit was made.
		workers.SetReport(func(counts staging.Result) any { return a.resultWith(counts) })
	}
	if err := a.openTable(ctx); err != nil {
		return a.explainUnfinished(err)
	}
	var err error
	if a.in, err = input.Open(ctx, a.job.Inputs, a.inputOptions()); err != nil {
		return err
	}
	defer a.in.Close()
	if a.job.SkipLoaded {
		if a.result.Skipped, err = a.ledger.skipLoaded(ctx, a.in, a.job.Repeats); err != nil {
			return err
		}
	}
	a.result.Files = len(a.in.Files())
	if a.result.Files > 0 {
		if err := a.loadFiles(ctx, start); err != nil {
			return err
		}
	}
	if a.counts.Instant == "" && a.writer != nil { // no commit has run the services, and an earlier run may have failed
		a.writer.CatchUp(ctx)
	}
	return nil
}

func (a *attempt) loadFiles(ctx context.Context, start time.Time) error {
	prepare := a.stageForTable
	if a.stored == nil {
		prepare = a.stageForNewTable
	}
	stage, err := prepare(ctx)
	if err != nil {
		return err
	}
	defer stage.Close()
	if err := a.moveCheckpoint(stage); err != nil {
		return err
	}
	a.storeConventions(stage)
	// The input keeps each note once, however often it was staged.
	a.in.AddFindings(input.Findings{Notes: a.result.Notes})
	a.result.Notes = a.in.Notes()
	a.result.Rejected = len(a.rejects.rows)
	a.result.Took.Staging = time.Since(start)
	a.result.Created = a.stored == nil
	if !a.result.Created {
		a.result.SchemaChanges = append(a.result.SchemaChanges, a.schema.Changes(a.stored)...)
	}
	return a.apply(ctx, stage)
}

// note tells the user of a choice that the load made.
func (a *attempt) note(format string, args ...any) {
	a.result.Notes = append(a.result.Notes, fmt.Sprintf(format, args...))
}

// apply commits the staged rows, or in a dry run finds what that would do.
func (a *attempt) apply(ctx context.Context, stage *staging.Stage) error {
	if err := a.keepRejects(ctx); err != nil {
		return err
	}
	if err := a.checkOverwrite(stage); err != nil {
		return err
	}
	var err error
	if a.job.Options.DryRun {
		err = a.dryRun(ctx, stage)
	} else {
		err = a.commit(ctx, stage)
	}
	if a.counts.Replayed {
		a.schema = cmp.Or(a.stored, a.schema)
		a.result.SchemaChanges = nil
	}
	return err
}

func (a *attempt) moveCheckpoint(stage *staging.Stage) error {
	switch c := a.job.Checkpoint; {
	case c == nil:
		return nil
	case c.From != "" && a.stored == nil:
		return fault.Errorf(table.ErrCheckpointMoved, "there is no table at %s, so the checkpoint of %q is not at %q",
			a.table.URL(), c.Source, c.From)
	default:
		return stage.Checkpoint(c.Source, c.From, c.To)
	}
}

// checkOverwrite refuses to replace stored rows with an input that may be missing rows.
func (a *attempt) checkOverwrite(stage *staging.Stage) error {
	switch {
	case !a.job.Op.Replaces():
		return nil
	case a.result.Rejected > 0:
		return fault.BadInput("the overwrite would remove the stored rows that %s should replace; "+
			"correct the input, or load it with %s; the first: %s", a.rejects.count(), option.OpUpsert, describe(a.rejects.inOrder()[0]))
	case a.job.Op == change.OverwriteTable && !stage.HasPuts() && !a.job.AllowEmpty:
		return fault.BadInput("the input has no rows to store, so %s would empty the table; if that is meant, give %s",
			option.OpOverwriteTable, option.AllowEmpty)
	case a.job.Op == change.Overwrite && !stage.HasPuts() && stage.Staged().Rows > 0:
		return fault.BadInput("the input has only deletes, so %s would remove the other rows of their partitions too, and store none; "+
			"give %s to delete only these keys, or empty a partition with %s",
			option.OpOverwrite, option.OpUpsert, fault.Option("writer.Writer.DeleteWhere"))
	default:
		return nil
	}
}

func (a *attempt) dryRun(ctx context.Context, stage *staging.Stage) (err error) {
	if a.result.Created {
		if err := a.checkCreatable(ctx); err != nil {
			return err
		}
	}
	a.counts, err = a.writer.Engine().DryRun(ctx, stage, a.job.Op)
	return err
}

func (a *attempt) commit(ctx context.Context, stage *staging.Stage) (err error) {
	if a.result.Created {
		if stage.MayRefuse() { // bad input must not leave a table
			if _, err := a.writer.Engine().DryRun(ctx, stage, a.job.Op); err != nil {
				return err
			}
		}
		if err := a.create(ctx); err != nil {
			return err
		}
	}
	if a.job.SkipLoaded {
		if err := a.ledger.record(ctx, a.table, stage); err != nil {
			return err
		}
	}
	a.counts, err = a.writer.Engine().Commit(ctx, stage, a.job.Op)
	return err
}
