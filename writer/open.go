package writer

import (
	"cmp"
	"context"
	"errors"

	"github.com/bucketlake/bucketlake/index"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Create makes an empty table. If there is one at location, the error is
// [table.ErrExists].
func Create(ctx context.Context, location string, schema *record.Schema, layout table.Layout, opts *Options) (*Writer, error) {
	w, err := Define(ctx, location, schema, layout, opts)
	if err != nil {
		return nil, err
	}
	if err := w.create(ctx, write.Creation{}); err != nil {
		return nil, err
	}
	if err := w.readSchema(ctx); err != nil {
		return nil, err
	}
	return w, nil
}

// Open returns a writer for the table at location. If there is none, the error
// is [table.ErrNotFound].
func Open(ctx context.Context, location string, opts *Options) (*Writer, error) {
	w, err := OpenForUpkeep(ctx, location, opts)
	if err != nil {
		return nil, err
	}
	tbl := w.session.Table()
	if err := tbl.Writable(); err != nil {
		return nil, err
	}
	err = w.readSchema(ctx)
	if err != nil && tbl.Redefined(ctx) {
		return Open(ctx, location, opts)
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

// OpenOrCreate opens the table at location, and creates it if there is none. Any number of
// programs may call it at once. A table that exists must agree with each field that is set in
// layout, or the error is [table.ErrLayoutMismatch]; only its bucket count may differ, if it was
// rescaled. schema and [Options.Settings] are for a new table only.
func OpenOrCreate(ctx context.Context, location string, schema *record.Schema, layout table.Layout, opts *Options) (*Writer, error) {
	w, err := Open(ctx, location, opts)
	if errors.Is(err, table.ErrNotFound) {
		w, err = Create(ctx, location, schema, layout, opts)
		if !errors.Is(err, table.ErrExists) {
			return w, err
		}
		w, err = Open(ctx, location, opts)
	}
	if err != nil {
		return nil, err
	}
	if w.opened.Layout().Counts().Since != "" {
		layout.Buckets = 0
	}
	if err := w.Require(layout); err != nil {
		return nil, err
	}
	return w, nil
}

// OpenForUpkeep is [Open] that reads only the table's properties. It opens a table that Open
// refuses, as its newest commit is damaged or its adoption stopped partway, so that
// [Writer.Restore] or [Writer.Repair] can mend it. The writer has no schema, and takes no rows.
func OpenForUpkeep(ctx context.Context, location string, opts *Options) (*Writer, error) {
	o, err := cmp.Or(opts, &Options{}).Complete()
	if err != nil {
		return nil, err
	}
	tbl, err := hoodie.Open(ctx, location, &o.Storage)
	if err != nil {
		return nil, err
	}
	return newWriter(tbl, o), nil
}

// Define checks the design of a new table, and stores nothing. It is for the engine's own
// use: a load stages all its rows before it creates their table.
func Define(ctx context.Context, location string, schema *record.Schema, layout table.Layout, opts *Options) (*Writer, error) {
	o, err := cmp.Or(opts, &Options{}).Complete()
	if err != nil {
		return nil, err
	}
	tbl, err := hoodie.Define(ctx, location, schema, layout, o.Settings, &o.Storage)
	if err != nil {
		return nil, err
	}
	columns, err := tbl.FirstSchema()
	if err != nil {
		return nil, err
	}
	if err := index.Check(tbl.Layout(), columns); err != nil {
		return nil, err
	}
	w := newWriter(tbl, o)
	w.schema.Store(columns)
	return w, nil
}

// create is the one place where a table is stored.
func (w *Writer) create(ctx context.Context, how write.Creation) (err error) {
	if err := w.refuseDryRun("creating a table"); err != nil {
		return err
	}
	tbl := w.session.Table()
	if how.ForLoad {
		if tbl, err = tbl.ForFirstLoad(); err != nil {
			return err
		}
	}
	if how.SpareUnfinished {
		err = tbl.Create(ctx)
	} else {
		err = commit.Create(ctx, tbl, w.sessionOptions())
	}
	if err != nil || how.ForLoad {
		return err
	}
	if err := w.session.Initialize(ctx); err != nil {
		return err
	}
	w.publishOrWarn(ctx)
	return nil
}

func (w *Writer) readSchema(ctx context.Context) (err error) {
	if w.timeline, w.opened, err = w.session.Open(ctx, !w.opts.DryRun); err != nil {
		return err
	}
	w.schema.Store(w.opened.Schema())
	return nil
}
