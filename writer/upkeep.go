package writer

import (
	"context"
	"strings"

	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/services/compact"
	"github.com/bucketlake/bucketlake/internal/services/manifests"
	"github.com/bucketlake/bucketlake/internal/services/rebucket"
	"github.com/bucketlake/bucketlake/reader/verify"
)

// CleanResult is what [Writer.Clean] did, or in a dry run would do.
type CleanResult struct {
	// Files and Bytes count the replaced data files that were deleted.
	Files int
	Bytes int64
	// RolledBack counts the writes of dead writers, and Archived the instants that
	// left the active timeline.
	RolledBack, Archived int
	// KeptFrom is the oldest commit that can still be read, or "" if all history is kept.
	KeptFrom string
	// HeldBy says what keeps more instants from being archived, or is "".
	HeldBy string
	// Names is nil if all its lists would be empty.
	Names *CleanNames
}

// CleanNames names what a [CleanResult] counts.
type CleanNames struct {
	// Files has paths, relative to the table.
	Files []string
	// RolledBack has the instants of dead writers' writes, and Pending those of the writes that cleaning stopped before.
	RolledBack, Pending []string
}

// Clean does now the upkeep that commits do by themselves: it rolls back dead
// writers, deletes the files that were replaced longer ago than
// [table.Settings.KeepHistory], and archives old instants.
func (w *Writer) Clean(ctx context.Context) (CleanResult, error) {
	endTurn, err := w.takeTurnIfSingle(ctx)
	if err != nil {
		return CleanResult{}, err
	}
	defer endTurn()
	run := clean.Run
	if w.opts.DryRun {
		run = clean.Preview
	}
	var res clean.Result
	if err := w.Engine().Observe(ctx, ActivityClean, func(ctx context.Context) (err error) {
		if err := manifests.CheckTimeline(ctx, w.Engine()); err != nil {
			return err
		}
		if res, err = run(ctx, w.Engine()); err != nil || w.opts.DryRun {
			return err
		}
		return manifests.Clean(ctx, w.Engine())
	}); err != nil {
		return CleanResult{}, err
	}
	cleaned := CleanResult{
		Files: len(res.Files), Bytes: res.Bytes(), RolledBack: len(res.RolledBack), Archived: res.Archived, KeptFrom: res.KeptFrom, HeldBy: res.HeldBy,
	}
	if len(res.Files)+len(res.RolledBack)+len(res.Pending) > 0 {
		cleaned.Names = &CleanNames{Files: res.Paths(), RolledBack: res.RolledBack, Pending: res.Pending}
	}
	return cleaned, nil
}

// CompactResult is what [Writer.Compact] did, or in a dry run would do.
type CompactResult struct {
	// Instants has the compactions' times, with a space between them. There is more than
	// one if an earlier compaction had to be finished, or the table has very many partitions.
	Instants string
	// FileGroups got a new base file, in which Logs of LogBytes were folded.
	FileGroups, Logs       int
	LogBytes, BytesWritten int64
}

// Compact folds all the logs of a merge-on-read table into base files now, as commits
// do by themselves in time. It changes no row, and holds up no commit.
func (w *Writer) Compact(ctx context.Context) (CompactResult, error) {
	endTurn, err := w.takeTurnIfSingle(ctx)
	if err != nil {
		return CompactResult{}, err
	}
	defer endTurn()
	var res compact.Result
	err = w.Engine().Observe(ctx, ActivityCompaction, func(ctx context.Context) (err error) {
		if w.opts.DryRun {
			res, err = compact.Preview(ctx, w.session.Table())
		} else {
			res, err = compact.Run(ctx, w.session, w.Engine().Options())
		}
		return err
	})
	return CompactResult{
		Instants: strings.Join(res.Instants, " "), FileGroups: res.FileGroups, Logs: res.Logs, LogBytes: res.LogBytes, BytesWritten: res.BytesWritten,
	}, err
}

// RepairResult is what [Writer.Repair] did, or in a dry run would do.
type RepairResult struct {
	// Before has what was found, and After what is left. They are the same if nothing was changed.
	Before, After verify.Report
	// Rewritten has the partitions that were rewritten, in the commit Instant, with RowsKept rows.
	Rewritten []string
	Instant   string
	RowsKept  int64
	// Marked has the partitions that got Hudi's marker.
	Marked []string
	// Moved has the stray files that were moved to the folder MovedTo.
	Moved   []string
	MovedTo string
	// Skipped has the partitions that were left alone, as a file of theirs is missing or damaged.
	Skipped []string
}

// Repair verifies the table, mends what can be mended without losing a row, and verifies it
// again. After an error the result tells what was done, and the same call finishes the work.
func (w *Writer) Repair(ctx context.Context) (RepairResult, error) {
	endTurn, err := w.takeTurnIfSingle(ctx)
	if err != nil {
		return RepairResult{}, err
	}
	defer endTurn()
	out, err := rebucket.Repair{DryRun: w.opts.DryRun}.Run(ctx, w.Engine())
	return RepairResult{
		Before: out.Before, After: out.After, Rewritten: out.Rewrite, Instant: out.Commit.Instant, RowsKept: out.Commit.Upserted,
		Marked: out.Mark, Moved: out.Move, MovedTo: out.MovedTo, Skipped: out.Skip,
	}, err
}
