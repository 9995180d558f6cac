package load

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/source/input"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
	"github.com/bucketlake/bucketlake/table"
)

// openTable opens the table. If there is none and the job may create one, it leaves a.table nil.
func (a *attempt) openTable(ctx context.Context) error {
	if a.createdEarlier {
		return nil
	}
	w, err := a.openFinished(ctx)
	switch absent := errors.Is(err, table.ErrNotFound); {
	case absent && a.job.NoCreate:
		return fault.Errorf(table.ErrNotFound, "%w, and %s forbids making one", err, option.NoCreate)
	case absent && a.job.Op != change.Delete && len(a.design.Layout.Key) > 0:
		return nil
	case absent && a.job.Op != change.Delete:
		return fault.Errorf(table.ErrNotFound, "%w; to create one, name its key with %s", err, fault.Option("table.Layout.Key"))
	case err != nil:
		return err
	}
	a.writer = w
	tl, snapshot := w.Engine().Opened()
	tbl := tl.Table()
	a.stored = snapshot.Schema()
	a.table = tbl
	a.schema = a.stored
	a.useNamesOf(a.stored)
	if err := a.design.Check(tbl); err != nil {
		return err
	}
	if err := a.readConventions(ctx, tl); err != nil || !a.job.SkipLoaded {
		return err
	}
	return a.ledger.read(ctx, tbl, tl)
}

func (a *attempt) inputOptions() input.Options {
	opts := input.Options{
		Format: a.job.Input.Format, Spelling: a.spelling, Stdin: a.job.Input.Stdin, Storage: a.job.inputConfig(),
		Memory: a.resources.Parts().Input, Parallel: a.resources.Parallel, AllowCodes: true, TempDir: a.resources.SpillDir,
		Progress: a.job.OnRead, AllowEmpty: a.job.SkipLoaded, Mark: a.mark.column,
	}
	layout, columns := a.design.Layout, a.design.Schema
	if a.stored != nil {
		layout, columns = a.table.Layout().Layout, a.stored
	}
	// Staging must be able to tell a column that a row leaves out from a null.
	opts.Partial = true
	opts.Table = a.inputTable()
	if columns != nil && (a.stored != nil || slices.ContainsFunc(columns.Names(), isOwnName)) {
		opts.Columns = givenColumns(columns, layout).Names()
	}
	if a.job.Op == change.Delete {
		// A file with no header may list only the keys. The order of its cells is certain only if
		// the key has its columns in the table's order.
		inTable := slices.DeleteFunc(slices.Clone(opts.Columns), func(name string) bool { return !slices.Contains(layout.Key, name) })
		if slices.Equal(inTable, layout.Key) {
			opts.KeyList = layout.Key
		}
		for _, path := range a.untyped { // deletes give no column a type
			opts.Shaping.Exclude = append(slices.Clip(opts.Shaping.Exclude), columnOf(path))
		}
	}
	if a.job.keepsRejects() {
		a.rejects.limit = a.job.MaxRejects
		opts.Reject = a.rejects.add
	}
	return opts
}

// isOwnName tells a column's name from column_3, which only gives the place of a cell.
func isOwnName(name string) bool { return !numberedName.MatchString(name) }

var numberedName = regexp.MustCompile(`^column_\d+$`)
