package writer

import (
	"cmp"
	"context"
	"fmt"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/services/retype"
	"github.com/bucketlake/bucketlake/table"
)

// Alter applies change to the table's settings. All writers follow from their next
// commit. change may be called more than once. On a full disk it makes room for
// itself, by deleting the oldest of the files that the new settings no longer keep.
// If it turns the Iceberg view on or off, it publishes or deletes that before it returns.
func (w *Writer) Alter(ctx context.Context, change func(*table.Settings)) error {
	if err := w.refuseDryRun("a change of settings"); err != nil {
		return err
	}
	tbl, err := w.session.Table().Reload(ctx)
	if err != nil {
		return err
	}
	wanted := tbl.Settings()
	change(&wanted)
	_, err = clean.WithRoom(ctx, w.Engine(), cmp.Or(wanted.KeepHistory, tbl.Settings().KeepHistory), func() error {
		if _, err := tbl.Alter(ctx, change); err != nil {
			return err
		}
		_, err := w.session.Reload(ctx)
		return err
	})
	if err != nil || w.session.Table().Settings().Iceberg == tbl.Settings().Iceberg {
		return err
	}
	if err = w.session.Revalidate(ctx); err == nil { // or a commit that has read the old setting would go unpublished
		_, err = w.Publish(ctx)
	}
	if err != nil {
		return fmt.Errorf("the settings are changed, but the Iceberg view has not followed; %s tries again: %w", fault.Option("writer.Writer.Publish"), err)
	}
	return nil
}

// AddColumns adds columns, which are spelled as in a schema: "note STRING, tags ARRAY<STRING>".
// It is one commit that rewrites no file, and stored rows have null in them. A struct column gains
// the fields that it lacks, and an INT or a DECIMAL is widened. The result has no instant if the
// table had all that. Writing a struct that has a new field adds its column too.
func (w *Writer) AddColumns(ctx context.Context, columns string) (Result, error) {
	added, err := schema.ParseSQL(columns)
	if err != nil {
		return Result{}, err
	}
	if _, err := added.WithMeta(); err != nil {
		return Result{}, fault.BadInput("the columns have one of Hudi's own: %w", err)
	}
	opts, err := w.rowOptions()
	if err != nil {
		return Result{}, err
	}
	union, err := opts.Stored.Union(added)
	if err == nil {
		err = union.CheckNames()
	}
	if err != nil || union.Equal(opts.Stored) {
		return Result{}, err
	}
	tx := w.Begin()
	defer tx.Abort()
	if tx.err != nil {
		return Result{}, tx.err
	}
	if err := tx.buffer.Evolve(ctx, union); err != nil {
		return Result{}, err
	}
	return tx.Commit(ctx)
}

// Retyped is what [Writer.ChangeColumnTypes] changed.
type Retyped struct {
	Columns []TypeChange
	// Rows counts those that were rewritten.
	Rows int64
}

// TypeChange is a column, with its old and its new type.
type TypeChange struct{ Column, From, To string }

// ChangeColumnTypes gives some columns other types, which are spelled as in a schema:
// "price DOUBLE, zip STRING". It is one commit that rewrites every file. If a value does not
// fit exactly, the error is [table.ErrBadInput], names it, and nothing changes. The
// result counts files, and is zero if the table had those types.
//
// This writer's later transactions have the new types. Those that have begun, and
// other writers, fail with [table.ErrLayoutMismatch] unless the new types hold all
// the values of the old ones. Such a writer must be opened again.
func (w *Writer) ChangeColumnTypes(ctx context.Context, columns string) (Result, error) {
	changes, err := retype.ParseChanges(columns)
	if err := cmp.Or(err, w.refuseDryRun("a change of types")); err != nil {
		return Result{}, err
	}
	endTurn, err := w.takeTurn(ctx)
	if err != nil {
		return Result{}, err
	}
	defer endTurn()
	res, err := retype.Run(ctx, w.Engine(), changes)
	if err != nil {
		return Result{}, err
	}
	w.schema.Store(res.Schema)
	if res.Instant == "" {
		return Result{}, nil
	}
	retyped := &Retyped{Rows: res.Upserted}
	for _, r := range res.Rules {
		retyped.Columns = append(retyped.Columns, TypeChange{r.Column, r.From.String(), r.To.String()})
	}
	return Result{Instant: res.Instant, FileGroups: res.FileGroups, BytesWritten: res.BytesWritten, Retype: retyped}, nil
}
