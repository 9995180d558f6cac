package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/glue"
	"github.com/bucketlake/bucketlake/icebergrest"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
)

const allDialects = "all"

type catalogFlags struct {
	glue             string
	rest             icebergrest.Registration
	ddl, hudiEntries *choice
	dryRun, forget   bool
}

func catalogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "catalog TABLE",
		Short: "Register a table in AWS Glue or an Iceberg REST catalog, or print its SQL",
		Long: `Register a table in the AWS Glue Data Catalog of AWS_REGION, or in an Iceberg REST catalog.

The table remembers that, and every writer then keeps its entries current. With no flag,
a registered table is checked against its catalogs in full, and mended.

To sign in to a REST catalog, set BUCKETLAKE_REST_URL, and BUCKETLAKE_REST_TOKEN or
BUCKETLAKE_REST_CREDENTIAL, for this command and for every writer.`,
		Example: `  bucketlake catalog s3://lake/orders --glue shop.orders
  bucketlake catalog s3://lake/orders --rest shop.orders --rest-url https://catalog.example.com
  bucketlake catalog s3://lake/orders --ddl spark`,
	}
	f := catalogFlags{ddl: newChoice("", append(glue.Dialects(), allDialects)...), hudiEntries: newChoice("", "on", "off")}
	cmd.Args = func(cmd *cobra.Command, args []string) error { return needs("TABLE")(cmd, f.withoutDialect(args)) }
	flags := cmd.Flags()
	flags.StringVar(&f.glue, "glue", "", "the `DATABASE.TABLE` to register it as in Glue; the database is created if it is absent")
	flags.Var(f.hudiEntries, "hudi-entries", "give it entries for Hudi in Glue, and name the Iceberg entry TABLE_iceberg (default off for merge-on-read)")
	flags.StringVar(&f.rest.Name, "rest", "", "the `NAMESPACE.TABLE` to register it as in a REST catalog; the namespace is created if it is absent")
	flags.StringVar(&f.rest.URL, "rest-url", "", "the REST catalog's `URL` (default $BUCKETLAKE_REST_URL)")
	flags.StringVar(&f.rest.Warehouse, "warehouse", "", "the `name` of the warehouse, for a REST catalog that has several")
	flags.VarPF(f.ddl, "ddl", "", "print SQL for this engine, and change nothing").NoOptDefVal = allDialects
	flags.BoolVar(&f.dryRun, "dry-run", false, "show what would change, but change nothing")
	flags.BoolVar(&f.forget, "forget", false, "stop keeping the catalogs current: remove the Iceberg entries, and leave Hudi's as they are")
	return reporting(cmd, f.run)
}

// withoutDialect takes the dialect out of args, where a flag with an optional value leaves it.
func (f *catalogFlags) withoutDialect(args []string) []string {
	if i := f.dialectIn(args); i >= 0 {
		return args[1-i:][:1]
	}
	return args
}

func (f *catalogFlags) dialectIn(args []string) int {
	if f.ddl.value == allDialects && len(args) == 2 {
		for _, i := range []int{1, 0} {
			if slices.Contains(f.ddl.allowed, strings.ToLower(args[i])) {
				return i
			}
		}
	}
	return -1
}

func (f *catalogFlags) run(cmd *cobra.Command, args []string) (report, error) {
	location, dialect := f.withoutDialect(args)[0], f.ddl.value
	if i := f.dialectIn(args); i >= 0 {
		dialect = strings.ToLower(args[i])
	}
	named, inREST := cmd.Flags().Changed("glue"), cmd.Flags().Changed("rest")
	switch {
	case f.forget && (named || inREST || dialect != "" || f.hudiEntries.value != ""):
		return nil, usagef("--forget does not go with --glue, --rest, --hudi-entries or --ddl")
	case dialect != "" && (inREST || f.hudiEntries.value != ""):
		return nil, usagef("--ddl does not go with --rest or --hudi-entries: it follows what the table is registered with")
	case !inREST && f.rest != icebergrest.Registration{}:
		return nil, usagef("--rest-url and --warehouse go with --rest")
	case inREST && !named && f.hudiEntries.value != "":
		return nil, usagef("--hudi-entries goes with --glue")
	}
	name, err := glue.ParseName(f.glue)
	if named && err != nil {
		return nil, usagef("--glue: %w", err)
	}
	ctx := cmd.Context()
	r, err := openReader(cmd, location)
	if err != nil {
		return nil, err
	}
	switch {
	case f.forget:
		return f.forgetAll(cmd, r)
	case dialect != "":
		return newDDLReport(ctx, r, name, dialect)
	}
	report, err := f.sync(ctx, r, name, inREST)
	switch {
	case errors.Is(err, glue.ErrNotRegistered):
		return nil, fmt.Errorf("%w: give --glue DATABASE.TABLE, --rest NAMESPACE.TABLE or --ddl", err)
	case errors.Is(err, glue.ErrRegistration):
		return nil, fmt.Errorf("%w; give --glue DATABASE.TABLE, --rest NAMESPACE.TABLE or --forget", err)
	case err != nil:
		return nil, err
	}
	report.tell(cmd)
	return report, nil
}

// sync registers the table under the names that were given, or with none syncs all that it is registered under.
func (f *catalogFlags) sync(ctx context.Context, r *reader.Reader, name glue.Name, inREST bool) (*catalogReport, error) {
	report := &catalogReport{DryRun: f.dryRun}
	glueOpts := &glue.Options{DryRun: f.dryRun, HudiEntries: table.Switch(f.hudiEntries.value)}
	restOpts := &icebergrest.Options{DryRun: f.dryRun}
	var glueErr, restErr error
	if name != (glue.Name{}) {
		report.Result, glueErr = new(glue.Catalog).Register(ctx, r, name, glueOpts)
	}
	if inREST {
		report.REST, restErr = new(icebergrest.Catalog).Register(ctx, r, f.rest, restOpts)
	}
	if name == (glue.Name{}) && !inREST {
		report.Result, glueErr = new(glue.Catalog).Sync(ctx, r, glueOpts)
		report.REST, restErr = new(icebergrest.Catalog).Sync(ctx, r, restOpts)
		switch {
		case errors.Is(restErr, icebergrest.ErrNotRegistered), errors.Is(glueErr, glue.ErrRegistration):
			restErr = nil
		case errors.Is(glueErr, glue.ErrNotRegistered) && glueOpts.HudiEntries == "":
			glueErr = nil
		}
	}
	return report, errors.Join(glueErr, restErr)
}

func (f *catalogFlags) forgetAll(cmd *cobra.Command, r *reader.Reader) (*forgetReport, error) {
	inGlue, glueErr := glue.Forget(cmd.Context(), r, &glue.Options{DryRun: f.dryRun})
	inREST, restErr := new(icebergrest.Catalog).Forget(cmd.Context(), r, &icebergrest.Options{DryRun: f.dryRun})
	report := &forgetReport{DryRun: f.dryRun, Forgotten: inGlue || inREST}
	for _, err := range []error{glueErr, restErr} {
		if errors.Is(err, glue.ErrEntryLeft) {
			report.EntryLeft = true
			notify(cmd, "warning: %v", err)
		} else if err != nil {
			return nil, err
		}
	}
	return report, nil
}

// catalogReport has a result for each catalog that was synced.
type catalogReport struct {
	*glue.Result
	REST   *icebergrest.Result `json:"rest,omitzero"`
	DryRun bool                `json:"dry_run"`
}

func (r *catalogReport) tell(cmd *cobra.Command) {
	var warnings []string
	if r.Result != nil {
		if old := r.Superseded; old != nil && old.Name != old.Iceberg && !r.DryRun {
			notify(cmd, "note: %s in %s stays in Glue, and is no longer kept current", old.Name, old.Region)
		}
		warnings = slices.Clone(r.Warnings)
		if !strings.HasPrefix(r.Location, "s3://") {
			warnings = append(warnings, "the table is on local disk, which Athena and other machines cannot read")
		}
	}
	if r.REST != nil {
		warnings = append(warnings, r.REST.Warnings...)
	}
	slices.Sort(warnings)
	for _, warning := range slices.Compact(warnings) {
		notify(cmd, "warning: %s", warning)
	}
}

func (r *catalogReport) text(w io.Writer) error {
	var lines []string
	if r.Result != nil {
		lines = r.glueLines()
	}
	if r.REST != nil {
		lines = append(lines, r.restLines()...)
	}
	if r.DryRun {
		lines = append(lines, "dry run: nothing was changed")
	}
	return printLines(w, lines)
}

func (r *catalogReport) glueLines() []string {
	lines := removedLines(r.Removed)
	if r.DatabaseCreated {
		lines = append(lines, r.database()+": new database")
	}
	for _, t := range r.Tables {
		lines = append(lines, hudiLine(t))
	}
	if r.Iceberg != nil {
		lines = append(lines, icebergLine(*r.Iceberg))
	}
	if r.DryRun || r.Instant == "" {
		return lines
	}
	lines = append(lines, fmt.Sprintf("Glue in %s is current as of commit %s, and every writer will keep it so.", r.Region, r.Instant))
	if r.Iceberg != nil && r.Iceberg.Metadata != "" {
		lines = append(lines, fmt.Sprintf("In Athena, Trino and ClickHouse, query %s.", r.Iceberg.Name))
	}
	return lines
}

func (r *catalogReport) database() string {
	var name string
	if r.Iceberg != nil {
		name = r.Iceberg.Name
	} else {
		name = r.Tables[0].Name
	}
	database, _, _ := strings.Cut(name, ".")
	return database
}

func (r *catalogReport) restLines() []string {
	entry := r.REST.Iceberg
	lines := removedLines(r.REST.Removed)
	if r.REST.NamespaceCreated {
		lines = append(lines, entry.Name[:strings.LastIndexByte(entry.Name, '.')]+": new namespace")
	}
	lines = append(lines, icebergLine(entry))
	if r.DryRun {
		return lines
	}
	return append(lines, fmt.Sprintf("The catalog at %s is current, and every writer will keep it so.", r.REST.URL))
}

func removedLines(names []string) (lines []string) {
	for _, name := range names {
		lines = append(lines, name+": removed")
	}
	return lines
}

func hudiLine(t glue.Entry) string {
	var changes []string
	if t.Created {
		changes = append(changes, "new table")
	} else if t.Redefined {
		changes = append(changes, "new definition")
	}
	for i, n := range []int{t.Added, t.Updated, t.Dropped} {
		if n > 0 {
			changes = append(changes, counted(n, "partition")+[]string{" added", " updated", " dropped"}[i])
		}
	}
	return t.Name + ": " + cmp.Or(strings.Join(changes, ", "), "up to date")
}

func icebergLine(e glue.IcebergEntry) string {
	switch {
	case e.Created:
		return e.Name + ": new Iceberg table"
	case e.Updated:
		return e.Name + ": moved to the newest version"
	case e.Removed:
		return e.Name + ": removed, as the table has no Iceberg view"
	case e.Metadata == "":
		return e.Name + ": absent, as the table has no Iceberg view"
	}
	return e.Name + ": up to date"
}

type forgetReport struct {
	DryRun    bool `json:"dry_run"`
	Forgotten bool `json:"forgotten"`
	// EntryLeft is set if an Iceberg entry could not be removed.
	EntryLeft bool `json:"entry_left"`
}

func (r *forgetReport) text(w io.Writer) error {
	switch {
	case !r.Forgotten:
		return printLine(w, "The table is not registered.")
	case r.DryRun:
		return printLine(w, "Would forget the registration.")
	case r.EntryLeft:
		return printLine(w, "Forgot the registration.")
	default:
		return printLine(w, "Forgot the registration, and removed any Iceberg entry. Hudi's entries stay in Glue, and are no longer kept current.")
	}
}

type ddlReport struct {
	Scripts []glue.Script `json:"scripts"`
}

// newDDLReport takes the table's usual name if name is zero.
func newDDLReport(ctx context.Context, r *reader.Reader, name glue.Name, dialect string) (_ *ddlReport, err error) {
	if name == (glue.Name{}) {
		name, err = glue.NameOf(ctx, r)
	}
	if errors.Is(err, table.ErrBadInput) {
		return nil, fmt.Errorf("%w; name it with --glue DATABASE.TABLE", err)
	} else if err != nil {
		return nil, err
	}
	dialects := []string{dialect}
	if dialect == allDialects {
		dialects = glue.Dialects()
	}
	scripts, err := glue.DDL(ctx, r, name, dialects...)
	return &ddlReport{scripts}, err
}

func (r *ddlReport) text(w io.Writer) error {
	texts := make([]string, len(r.Scripts))
	for i, script := range r.Scripts {
		texts[i] = script.String()
		if len(r.Scripts) > 1 {
			texts[i] = "-- ==== " + script.Dialect + " ====\n" + texts[i]
		}
	}
	_, err := io.WriteString(w, strings.Join(texts, "\n"))
	return err
}
