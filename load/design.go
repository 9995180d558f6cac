package load

import (
	"context"
	"fmt"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// Design is what a load or a mirror was told about its table. It shapes a new table, and an
// existing one must agree with it. It is for the engine's own use.
type Design struct {
	// Schema gives the types of some or all columns, and may be nil.
	Schema *schema.Schema
	Layout table.Layout
	// Settings changes the defaults to what the user asked for. It may be nil.
	Settings func(*table.Settings)
}

func (j Job) design() Design {
	return Design{Schema: (*schema.Schema)(j.Schema), Layout: j.Layout, Settings: j.Settings}
}

func (d Design) settings(base table.Settings) table.Settings {
	if d.Settings != nil {
		d.Settings(&base)
	}
	return base
}

// Check refuses a table whose layout or settings differ from the design.
func (d Design) Check(tbl *hoodie.Table) error {
	if err := tbl.Require(d.Layout); err != nil {
		return err
	}
	if want := d.settings(tbl.Settings()); want != tbl.Settings() {
		return fault.Errorf(fault.ErrLayoutMismatch, "%s has the settings %s, not %s; change them with %s",
			tbl.URL(), describeSettings(tbl.Settings()), describeSettings(want), fault.Option("writer.Writer.Alter"))
	}
	return nil
}

// Define returns a writer of the table that the design describes, which is not yet stored.
func (d Design) Define(ctx context.Context, location string, opts writer.Options) (*writer.Writer, error) {
	opts.Settings = d.settings(opts.Settings)
	return writer.Define(ctx, location, (*record.Schema)(d.Schema), d.Layout, &opts)
}

func describeSettings(s table.Settings) string {
	return fmt.Sprintf("%s %s %s %s %s %s %s %s %s %s %s=%t",
		fault.Option("table.Settings.Compression"), s.Compression,
		fault.Option("table.Settings.KeepHistory"), max(s.KeepHistory, 0),
		fault.Option("table.Settings.KeepDeletes"), max(s.KeepDeletes, 0),
		fault.Option("table.Settings.CompactAfter"), max(s.CompactAfter, 0),
		fault.Option("table.Settings.Iceberg"), s.Iceberg,
		fault.Option("table.Settings.SingleWriter"), s.SingleWriter)
}
