package writer

import (
	"context"
	"errors"
	"fmt"

	"github.com/bucketlake/bucketlake/internal/services/erase"
	"github.com/bucketlake/bucketlake/reader"
)

// DeleteWhere removes the rows that meet all the conditions, of which there must
// be at least one. They are judged in the very snapshot that the commit builds
// on. If no row matches, nothing is committed and the result has no Instant.
func (w *Writer) DeleteWhere(ctx context.Context, where ...reader.Condition) (Result, error) {
	endTurn, err := w.takeTurn(ctx)
	if err != nil {
		return Result{}, err
	}
	defer endTurn()
	res, err := erase.Job{Table: w.Engine(), Where: where, DryRun: w.opts.DryRun}.Delete(ctx)
	if err != nil {
		return Result{}, err
	}
	return Result{Instant: res.Instant, Deleted: res.Deleted, Stale: res.Stale, FileGroups: res.FileGroups, BytesWritten: res.BytesWritten}, nil
}

// ErrNotErased is returned by a purge that ran to its end and left something.
var ErrNotErased = errors.New("the purge is not complete")

// PurgeResult is what [Writer.Purge] did.
type PurgeResult struct {
	// Instant is the commit that changed current files, if any had to. Deleted
	// counts the live rows that it removed.
	Instant string
	Deleted int64
	// Rows and Tombstones were erased from Files. A row counts in each file that had it.
	Rows, Tombstones int64
	Files            int
	// Left says why each of some paths, relative to the table, may still hold
	// what was to be erased.
	Left map[string]string
	// Leftovers has the same paths in order, each with its kind.
	Leftovers []Leftover
}

// Leftover is a place that a purge could not erase.
type Leftover struct{ Kind, Path, Reason string }

// Purge is [Writer.DeleteWhere] that also erases the rows from old files and savepoints,
// with the other versions and the tombstones of their keys. Of a key whose live
// row does not match, only the versions that match go.
//
// It is not atomic, and cannot be undone. After an error the result tells what
// was done, and the same call finishes the work.
func (w *Writer) Purge(ctx context.Context, where ...reader.Condition) (PurgeResult, error) {
	endTurn, err := w.takeTurnIfSingle(ctx)
	if err != nil {
		return PurgeResult{}, err
	}
	defer endTurn()
	var res erase.Purged
	err = w.Engine().Observe(ctx, ActivityPurge, func(ctx context.Context) (err error) {
		res, err = erase.Job{Table: w.Engine(), Where: where, DryRun: w.opts.DryRun}.Purge(ctx)
		return err
	})
	w.AwaitCatalogs(ctx) // whose entries name snapshots that the purge has deleted
	p := PurgeResult{
		Instant: res.Instant, Deleted: res.Deleted, Rows: res.Rows, Tombstones: res.Tombstones, Files: int(res.Files), Left: make(map[string]string),
	}
	for _, l := range res.Left {
		p.Left[l.Path] = l.Reason
		p.Leftovers = append(p.Leftovers, Leftover{string(l.Kind), l.Path, l.Reason})
	}
	if err == nil && len(res.Left) > 0 && !w.opts.DryRun {
		err = fmt.Errorf("%w: %s: %s", ErrNotErased, res.Left[0].Path, res.Left[0].Reason)
	}
	return p, err
}
