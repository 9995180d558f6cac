package load

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// Job is one load. It needs a Location and Inputs and, to create the table, Layout.Key.
// With nothing else set it upserts every row, and fails if any row is bad.
type Job struct {
	// Location is the table's: a path, or s3://bucket/prefix.
	Location string
	// Inputs are files, folders, globs, s3:// objects or prefixes, and "-" for [Input.Stdin].
	// Text may be compressed with gzip or zstd. In a folder, names that start with . or _ are skipped.
	Inputs []string
	Input  Input
	// Options are those of the load's writer. Their Storage also reaches Inputs and Rejects.
	// With DryRun the job checks every row and reports what it would do, but writes nothing.
	// NoNewColumns refuses a column that both the table and Schema lack.
	Options writer.Options

	// Op is what to do with the rows; [writer.OpUpsert] by default. An upsert or an overwrite is
	// refused if its input lacks a column in which it would clear a stored value, unless
	// Partial or Options.ClearMissing says what is meant.
	Op writer.Op
	// Partial makes the columns that a row lacks keep their stored values, as [writer.OpPatch] does.
	Partial bool
	// AllowEmpty lets [writer.OpOverwriteTable] empty the table if the input has no rows.
	AllowEmpty bool
	// DeleteWhen takes the rows that have any of these values as deletes. All must name one column.
	DeleteWhen []Mark
	// KeepWhen has values of that column that are not deletes, though they may look like one.
	// The empty value also lets the input lack the column.
	KeepWhen []Mark

	// Layout shapes a new table. An existing one must agree with each field that is set.
	Layout table.Layout
	// Schema gives the types of some or all columns. An existing table must agree with it.
	Schema *record.Schema
	// Settings, if set, changes the settings of a new table, which start as Options.Settings.
	// An existing table must have settings that it leaves unchanged.
	Settings func(*table.Settings)
	// NoCreate fails with [table.ErrNotFound] if there is no table.
	NoCreate bool

	// SkipLoaded passes over the files that earlier loads with SkipLoaded took.
	SkipLoaded bool
	// Repeats says what SkipLoaded does with a file that repeats loaded rows.
	Repeats Repeats
	// Checkpoint, if set, is stored with the commit. A second run of the job then commits nothing.
	Checkpoint *Checkpoint

	// Rejects is a file or an S3 object to which the bad rows are added, as CSV if its name
	// ends in .csv and otherwise as JSON Lines. The other rows are then committed.
	Rejects string
	// OnRejects is an alternative to Rejects, or an addition. It is given the bad rows in input
	// order before the others are committed, and its error fails the load. A dry run does not call it.
	OnRejects func([]Rejected) error
	// MaxRejects is the most bad rows that a load may have; [DefaultMaxRejects] by default.
	MaxRejects int

	// OnReadStart, if set, is given the input's size in bytes each time that its rows are read.
	// That may be more than once, as when the input turns out to have a new column.
	OnReadStart func(size int64)
	// OnRead, if set, is called as more bytes have been read, from several goroutines at once.
	OnRead func(bytes int64)
}

// Mark is a value in a column of the input. Value is text of the column's type, such as "D" or "true".
type Mark struct{ Column, Value string }

// Checkpoint moves a source's position with the commit. From is "" for a source that has no
// position yet. If the source is at neither From nor To, the error is [table.ErrCheckpointMoved].
type Checkpoint struct{ Source, From, To string }

// Run does the load, and waits until the Iceberg view has it.
func (j Job) Run(ctx context.Context) (Result, error) { return j.run(ctx, usualSampleBytes) }

func (j Job) run(ctx context.Context, sampleBytes int) (Result, error) {
	const tries = 5
	j, err := j.prepared(ctx)
	if err != nil {
		return Result{}, err
	}
	ctx, meter := storage.WithMeter(ctx)
	var createdEarlier bool
	if workers := j.workers(); workers != nil {
		if createdEarlier, err = workers.Creates(ctx); err != nil {
			return Result{}, err
		}
	}
	for try := 1; ; try++ {
		a, err := newAttempt(j)
		if err != nil {
			return Result{}, err
		}
		a.createdEarlier = createdEarlier && try == 1
		a.sampleBytes = sampleBytes
		err = a.run(ctx)
		// Another load has recorded files meanwhile, and some of ours may be among them.
		if errors.Is(err, table.ErrCheckpointMoved) && j.SkipLoaded && try < tries {
			continue
		}
		res := a.resultWith(a.counts)
		if a.writer != nil {
			start := time.Now()
			_ = a.writer.Engine().View().Wait(ctx) // the commit stands, and the next writer publishes it
			res.Took.Publishing = time.Since(start)
		}
		res.Requests = meter.Requests()
		return res, err
	}
}

// prepared checks the job, and returns it with its defaults filled in and OpPatch as Partial.
func (j Job) prepared(ctx context.Context) (Job, error) {
	if j.Op == writer.OpPatch {
		j.Op = writer.OpUpsert
		j.Partial = true
	}
	j.MaxRejects = cmp.Or(j.MaxRejects, DefaultMaxRejects)
	if err := cmp.Or(j.Input.Check(), j.checkMarkColumn()); err != nil {
		return j, err
	}
	if err := j.checkRejects(ctx); err != nil {
		return j, err
	}
	return j, j.checkCombination()
}

func (j Job) checkCombination() error {
	switch {
	case j.Op > writer.OpPatch:
		return badOption("%s is %d, which is no operation", option.Op, j.Op)
	case j.Repeats != "" && j.Repeats != LoadRepeats && j.Repeats != SkipRepeats:
		return badValue(option.Repeats.To(string(j.Repeats)), errors.New("it must be load or skip"))
	case j.Partial && j.Op != writer.OpUpsert:
		return fault.BadInput("%s is for upserts, as no other operation keeps anything of a stored row", option.Partial)
	case j.AllowEmpty && j.Op != writer.OpOverwriteTable:
		return fault.BadInput("%s is for %s, as no other operation removes anything for an input with no rows",
			option.AllowEmpty, option.OpOverwriteTable)
	case len(j.DeleteWhen) > 0 && j.Op == writer.OpDelete:
		return fault.BadInput("%s would delete every row, whatever %s says; give only one of them", option.OpDelete, option.DeleteWhen)
	case j.SkipLoaded && j.Op.Replaces():
		return fault.BadInput("%s cannot go with an overwrite, which would discard the rows of the skipped files", option.SkipLoaded)
	case j.Repeats != "" && !j.SkipLoaded:
		return fault.BadInput("%s goes with %s", option.Repeats, option.SkipLoaded)
	case j.SkipLoaded && j.Checkpoint != nil:
		return fault.BadInput("%s and %s each decide what was loaded before; give only one of them", option.SkipLoaded, option.Checkpoint)
	default:
		return nil
	}
}

// storageConfig returns how the job reaches its file of rejects.
func (j Job) storageConfig() storage.Config {
	config := j.Options.Storage.Config()
	config.Logger = cmp.Or(config.Logger, j.Options.Logger)
	return config
}

// inputConfig returns how the job reaches its inputs.
func (j Job) inputConfig() storage.Config {
	config := j.storageConfig()
	config.Region = j.Input.Region
	config.RegionOption = "load.Input.Region"
	return config
}
