package writer

import (
	"context"

	"github.com/bucketlake/bucketlake/internal/services/restore"
	"github.com/bucketlake/bucketlake/timeline"
)

// Savepoint keeps the files of a commit from being cleaned, and returns its
// instant. The commit is the last up to a time, as in [reader.Query.AsOf], or
// with "" the newest. Package timeline lists a table's savepoints. A call that
// fails has made none, unless the error is [table.ErrUnknownOutcome].
func (w *Writer) Savepoint(ctx context.Context, at string) (instant string, err error) {
	if err := w.refuseDryRun("a savepoint"); err != nil {
		return "", err
	}
	if at != "" {
		if at, err = timeline.Resolve(ctx, w.session.Table(), at); err != nil {
			return "", err
		}
	}
	endTurn, err := w.takeTurnIfSingle(ctx)
	if err != nil {
		return "", err
	}
	defer endTurn()
	return restore.Save(ctx, w.Engine(), at)
}

// RemoveSavepoint lets the next clean delete the files that only this savepoint held.
func (w *Writer) RemoveSavepoint(ctx context.Context, instant string) error {
	if err := w.refuseDryRun("removing a savepoint"); err != nil {
		return err
	}
	endTurn, err := w.takeTurnIfSingle(ctx)
	if err != nil {
		return err
	}
	defer endTurn()
	return restore.Unsave(ctx, w.session, instant)
}

// Restored is what [Writer.Restore] did, or in a dry run would do.
type Restored struct {
	// To is the commit that the table returned to. From is the newest before the restore: restoring that undoes it.
	To, From string
	// Unadopted is set if To is from before the table was adopted. Hudi can then write to the table, and bucketlake not.
	Unadopted bool
}

// Restore returns the table's rows and checkpoints to the last commit up to a time,
// as in [reader.Query.AsOf]. If that was cleaned and has no savepoint, the error
// is [table.ErrExpired]. A restore is a new commit, which another can undo. Its
// result counts files, and no rows. It does not undo a write that commits while it runs:
// it then changes nothing, and the error is [table.ErrConflict]. Columns that have
// changed their types since get the old ones back, as with [Writer.ChangeColumnTypes].
func (w *Writer) Restore(ctx context.Context, to string) (Result, error) {
	to, err := timeline.Resolve(ctx, w.session.Table(), to)
	if err != nil {
		return Result{}, err
	}
	endTurn, err := w.takeTurn(ctx)
	if err != nil {
		return Result{}, err
	}
	defer endTurn()
	var res restore.Result
	if err := w.Engine().Observe(ctx, ActivityRestore, func(ctx context.Context) (err error) {
		if w.opts.DryRun {
			res, err = restore.Preview(ctx, w.Engine(), to)
		} else {
			res, err = restore.Run(ctx, w.Engine(), to)
		}
		return err
	}); err != nil {
		return Result{}, err
	}
	if res.Retyped != nil && !w.opts.DryRun {
		w.schema.Store(res.Retyped)
	}
	if res.Unadopted && !w.opts.DryRun {
		w.publishOrWarn(ctx) // which deletes the view, as no writer of ours would keep it up
	}
	restored := &Restored{To: res.To, From: res.From, Unadopted: res.Unadopted}
	return Result{Instant: res.Instant, FileGroups: res.FileGroups, BytesWritten: res.BytesWritten, Restore: restored}, nil
}
