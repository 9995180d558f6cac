package writer

import (
	"context"

	"github.com/bucketlake/bucketlake/internal/services/adopt"
	"github.com/bucketlake/bucketlake/table"
)

// Adoption says how to take over a table that Hudi made.
type Adoption struct {
	// Buckets and BucketBy are those that the table's bucket index has, or that a
	// table with another index is to get. Only the first kind needs Buckets.
	Buckets  int
	BucketBy []string
	// Global is as in [table.Layout], for a table whose jobs had one of Hudi's global indexes.
	// PerPartition is its opposite and the default. A table with a record index needs one of them.
	Global, PerPartition bool
	// Rebucket rewrites the table even if it has a bucket index.
	Rebucket bool
	// DropDuplicates keeps only the newest row of a key that a partition holds more
	// than once. Without it such a table is refused.
	DropDuplicates bool
	// Settings, if set, is applied to the table's settings in place of [Options.Settings],
	// even if the table was adopted before.
	Settings func(*table.Settings)
}

// Adopted is what an adoption did, or in a dry run would do.
type Adopted = adopt.Result

// Adopt takes over a table that Hudi made, whose writers must be stopped, and opens
// it. It reads every row, and rewrites them in one commit unless they are in their
// buckets. It only opens a table that was adopted before. What other writers must
// heed from now on is logged as warnings.
func Adopt(ctx context.Context, location string, how Adoption, opts *Options) (*Writer, error) {
	w, err := OpenForUpkeep(ctx, location, opts)
	if err != nil {
		return nil, err
	}
	res, err := w.Adopt(ctx, how)
	if err != nil {
		return nil, err
	}
	for _, note := range res.Notes {
		w.opts.Logger.Warn(note, "table", w.session.Table().URL())
	}
	return Open(ctx, location, opts)
}

// Adopt is the function [Adopt] for a writer from [OpenForUpkeep]. It reports what it did, and
// logs nothing. To write rows afterwards, open the table again.
func (w *Writer) Adopt(ctx context.Context, how Adoption) (Adopted, error) {
	job := adopt.Job{
		Buckets: how.Buckets, BucketBy: how.BucketBy, Global: how.Global, PerPartition: how.PerPartition,
		Rebucket: how.Rebucket, DropDuplicates: how.DropDuplicates, Settings: how.Settings, DryRun: w.opts.DryRun,
	}
	hasSettings := w.session.Table().Layout().Index != ""
	if job.Settings == nil && !hasSettings {
		job.Settings = func(s *table.Settings) { *s = w.opts.Settings }
	}
	res, err := job.Run(ctx, w.Engine())
	if err == nil && !w.opts.DryRun {
		w.publishOrWarn(ctx)
	}
	return res, err
}
