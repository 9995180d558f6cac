package catalogs

import (
	"context"
	"fmt"
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/hudientry"
	"github.com/bucketlake/bucketlake/table"
)

const hudiOption = fault.Option("glue.Options.HudiEntries")

// GlueOptions say how to register a table in Glue. Package glue documents them.
type GlueOptions struct {
	DryRun      bool
	HudiEntries table.Switch
}

// GlueResult is what a sync changed, or would change.
type GlueResult struct {
	// Registration is the table's new one, and Superseded its earlier one, if that had another name or region.
	Registration, Superseded Registration
	Hudi                     hudientry.Result
	Iceberg                  *IcebergEntry
	// Removed names the entries that the table no longer has.
	Removed  []string
	Warnings []string
}

// HasHudiEntries reports whether a table that is registered under a name gets Hudi's entries. Unless that is
// stated or was chosen before, a merge-on-read table gets none, as Trino would read them without their logs.
func HasHudiEntries(tbl *hoodie.Table, old Registration, name glueapi.Name, stated table.Switch) (bool, error) {
	switch {
	case stated == table.On || stated == table.Off:
		return stated == table.On, nil
	case stated != "":
		return false, fault.BadInput("%s is on or off, not %q", hudiOption, stated)
	case old.Name == name:
		return !old.NoHudi, nil
	}
	return tbl.Layout().Type != table.MergeOnRead, nil
}

// IcebergName returns the name of the view's entry, which is the table's own unless Hudi's entry has that.
func IcebergName(name glueapi.Name, hudiEntries bool) (glueapi.Name, error) {
	if hudiEntries {
		return name.With("_iceberg")
	}
	return name, nil
}

// noEntry is the refusal of a table that would have neither Hudi's entries nor one for Iceberg.
func noEntry(tbl *hoodie.Table, stated table.Switch) error {
	if stated == table.Off || tbl.Layout().Type != table.MergeOnRead {
		return NeedsView(tbl, "the table is to have only an Iceberg entry")
	}
	return fmt.Errorf("%w, or, for engines that merge logs, such as Spark, give %s",
		NeedsView(tbl, "Trino would return stale rows from Hudi's entries of this merge-on-read table"), hudiOption.To("on"))
}

// RegisterGlue creates or mends a table's entries under a name, in the region of the settings.
func RegisterGlue(ctx context.Context, access Access, tbl *hoodie.Table, name glueapi.Name, opts GlueOptions) (*GlueResult, error) {
	name, err := name.Checked()
	if err != nil {
		return nil, err
	}
	old, err := Valid(ctx, tbl)
	if err != nil {
		return nil, err
	}
	y := &glueSync{clients: &clients{access: access}, opts: opts, old: old}
	return y.run(ctx, tbl, GlueRegistration{Name: name})
}

// SyncGlue is [RegisterGlue] with the name and the region that the table is registered under.
func SyncGlue(ctx context.Context, access Access, tbl *hoodie.Table, opts GlueOptions) (*GlueResult, error) {
	old, err := Registered(ctx, tbl)
	if err != nil {
		return nil, err
	}
	if !old.InGlue() {
		return nil, fault.Errorf(ErrNotRegistered, "%s is not registered", tbl.URL())
	}
	y := &glueSync{clients: &clients{access: access}, opts: opts, old: old}
	return y.run(ctx, tbl, GlueRegistration{Name: old.Name, Region: old.Region})
}

// glueSync is one full sync.
type glueSync struct {
	*clients
	opts GlueOptions
	old  Registration

	view    view
	current *iceberg.Version
	client  *glueapi.Client
	reg     GlueRegistration
	result  GlueResult
}

func (y *glueSync) run(ctx context.Context, tbl *hoodie.Table, reg GlueRegistration) (_ *GlueResult, err error) {
	y.reg = reg
	if y.view, err = viewOf(tbl); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{y.choose, y.makeWay, y.syncHudi, y.syncIceberg, y.store, y.removeSuperseded} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	if y.reg.NoHudi && y.current != nil {
		y.result.Hudi.Instant = y.current.Metadata.Current().Commit()
	}
	y.result.Registration = Registration{GlueRegistration: y.reg, Location: y.view.tableLocation}
	return &y.result, nil
}

// choose decides which entries the table has.
func (y *glueSync) choose(ctx context.Context) error {
	tbl := y.view.table
	hudi, err := HasHudiEntries(tbl, y.old, y.reg.Name, y.opts.HudiEntries)
	if err != nil {
		return err
	}
	y.reg.NoHudi = !hudi
	if y.current, err = y.view.current(ctx); err != nil {
		return err
	}
	// A view that is off for now gets its entry back when it is turned on.
	hadEntry := y.old.Name == y.reg.Name && y.old.NoHudi == y.reg.NoHudi && y.old.Iceberg != glueapi.Name{}
	if y.current != nil || hadEntry {
		if y.reg.Iceberg, err = IcebergName(y.reg.Name, hudi); err != nil {
			return err
		}
	} else if !hudi {
		return noEntry(tbl, y.opts.HudiEntries)
	}
	if hudi && tbl.Layout().Type == table.MergeOnRead {
		y.result.Warnings = append(y.result.Warnings, y.staleWarning())
	}
	if y.client, err = y.glue(ctx, y.reg.Region); err != nil {
		return err
	}
	y.reg.Region = y.client.Region()
	return nil
}

func (y *glueSync) staleWarning() string {
	cure := fmt.Sprintf("query %s there", y.reg.Iceberg)
	if y.current == nil {
		cure = fmt.Sprintf("run %s", viewOption.On(y.view.table.URL()))
	}
	return fmt.Sprintf("Trino ignores the logs of %s and %[1]s_rt, and returns stale rows with no error; %s, and remove those entries with %s",
		y.reg.Name, cure, hudiOption.To("off"))
}

func (y *glueSync) entry(name glueapi.Name) glueEntry {
	return glueEntry{view: y.view, client: y.client, name: name, dryRun: y.opts.DryRun}
}

// makeWay removes the table's own entries of the kind that it no longer has, once the new ones are known to have room.
func (y *glueSync) makeWay(ctx context.Context) error {
	names := []glueapi.Name{y.reg.Name}
	if y.reg.NoHudi {
		var err error
		if names, err = hudientry.Names(y.view.table, y.reg.Name); err != nil {
			return err
		}
	}
	var doomed []glueapi.Name
	for _, name := range names {
		entry, err := y.client.Table(ctx, name)
		switch {
		case err != nil:
			return err
		case entry == nil:
		case y.reg.NoHudi && hudientry.Describes(entry, y.view.tableLocation), !y.reg.NoHudi && y.view.ownsInGlue(entry):
			doomed = append(doomed, name)
		case name == y.reg.Iceberg:
			if err := y.entry(name).checkOwn(entry); err != nil {
				return err
			}
		}
	}
	if len(doomed) > 0 && y.opts.HudiEntries == "" {
		if !y.reg.NoHudi {
			return fault.BadInput("%s in Glue is this table's Iceberg entry: keep it with %s, or replace it by Hudi's with %s",
				doomed[0], hudiOption.To("off"), hudiOption.To("on"))
		}
		return fault.BadInput("%s in Glue is Hudi's entry of this table, from which Trino returns stale rows: remove it with %s, or keep it with %s",
			doomed[0], hudiOption.To("off"), hudiOption.To("on"))
	}
	if !y.reg.NoHudi && y.reg.Iceberg != (glueapi.Name{}) {
		entry, err := y.client.Table(ctx, y.reg.Iceberg)
		if err == nil {
			err = y.entry(y.reg.Iceberg).checkOwn(entry)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range doomed {
		y.result.Removed = append(y.result.Removed, name.String())
		if y.opts.DryRun {
			continue
		}
		if err := y.client.DeleteTable(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// wouldBeGone reports whether an entry is still there only because this is a dry run.
func (y *glueSync) wouldBeGone(name glueapi.Name) bool {
	return y.opts.DryRun && slices.Contains(y.result.Removed, name.String())
}

func (y *glueSync) syncHudi(ctx context.Context) (err error) {
	if y.reg.NoHudi {
		y.result.Hudi.DatabaseCreated, err = y.client.EnsureDatabase(ctx, y.reg.Name.Database, y.opts.DryRun)
		return err
	}
	job := hudientry.Job{Client: y.client, Table: y.view.table, Name: y.reg.Name, DryRun: y.opts.DryRun, Vacant: y.wouldBeGone}
	y.result.Hudi, err = job.Run(ctx)
	return err
}

func (y *glueSync) syncIceberg(ctx context.Context) error {
	if y.reg.Iceberg == (glueapi.Name{}) {
		return nil
	}
	if y.wouldBeGone(y.reg.Iceberg) {
		y.result.Iceberg = &IcebergEntry{Name: y.reg.Iceberg.String(), Created: true, Metadata: y.current.Location}
		return nil
	}
	done, err := y.entry(y.reg.Iceberg).follow(ctx, nil)
	if err != nil {
		return err
	}
	y.result.Iceberg = &done
	warnings, err := y.view.lagWarnings(ctx)
	y.result.Warnings = append(y.result.Warnings, warnings...)
	return err
}

// store has writers keep the entries current. A writer that published before it saw that is made up for.
func (y *glueSync) store(ctx context.Context) (err error) {
	if y.opts.DryRun {
		return nil
	}
	hasIceberg := y.reg.Iceberg != glueapi.Name{}
	if hasIceberg {
		y.reg.Account, err = y.client.Database(ctx, y.reg.Name.Database)
	}
	if err == nil {
		err = changeRegistration(ctx, y.view.table, func(reg *Registration) { reg.GlueRegistration = y.reg })
	}
	if err != nil {
		return fmt.Errorf("%s is in Glue, but writers will not keep it current: %w", y.reg.Name, err)
	}
	if hasIceberg && y.reg != y.old.GlueRegistration {
		var done IcebergEntry
		done, err = y.entry(y.reg.Iceberg).follow(ctx, nil)
		y.result.Iceberg.Metadata = done.Metadata
	}
	return err
}

func (y *glueSync) removeSuperseded(ctx context.Context) error {
	old := y.old.GlueRegistration
	if y.old.InGlue() && (old.Name != y.reg.Name || old.Region != y.reg.Region) {
		y.result.Superseded = y.old
	}
	if old.Region == y.reg.Region && (old.Iceberg == y.reg.Iceberg || slices.Contains(y.result.Removed, old.Iceberg.String())) {
		return nil
	}
	switch removed, err := y.removeFromGlue(ctx, y.view, old, y.opts.DryRun); {
	case err != nil:
		y.result.Warnings = append(y.result.Warnings, err.Error())
	case removed:
		y.result.Removed = append(y.result.Removed, old.Iceberg.String())
	}
	return nil
}

// removeFromGlue removes the Iceberg entry of a registration that has ended. Any error is [ErrEntryLeft].
func (c *clients) removeFromGlue(ctx context.Context, v view, old GlueRegistration, dryRun bool) (removed bool, _ error) {
	if old.Iceberg == (glueapi.Name{}) {
		return false, nil
	}
	client, err := c.glue(ctx, old.Region)
	if err == nil {
		removed, err = glueEntry{view: v, client: client, name: old.Iceberg, dryRun: dryRun}.remove(ctx)
	}
	return removed, entryLeft(old.Iceberg.String()+" in Glue", err)
}

// ForgetGlue ends a table's registration in Glue, and then removes its Iceberg entry. It reports whether there was one to end.
func ForgetGlue(ctx context.Context, access Access, tbl *hoodie.Table, dryRun bool) (bool, error) {
	v, err := viewOf(tbl)
	if err != nil {
		return false, err
	}
	old, had, err := forget(ctx, tbl, dryRun, func(reg *Registration) { reg.GlueRegistration = GlueRegistration{} })
	if err == nil && !dryRun {
		_, err = (&clients{access: access}).removeFromGlue(ctx, v, old.GlueRegistration, false)
	}
	return had, err
}
