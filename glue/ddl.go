package glue

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/services/catalogs"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/hudientry"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
)

const registerOption = fault.Option("glue.Catalog.Register")

// Dialects names the engines that [DDL] writes for.
func Dialects() []string { return []string{"spark", "hive", "trino", "athena", "clickhouse", "duckdb"} }

// Script is SQL for one engine.
type Script struct {
	Dialect string `json:"dialect"`
	// Notes is what to know before running the statements. Each is one line, safe in an SQL comment.
	Notes      []string `json:"notes"`
	Statements []string `json:"statements"`
}

// String spells the script as a file of SQL.
func (s Script) String() string {
	var text strings.Builder
	for _, note := range s.Notes {
		text.WriteString("-- " + note + "\n")
	}
	for _, statement := range s.Statements {
		text.WriteString(statement + ";\n")
	}
	return text.String()
}

// DDL returns the SQL that defines or queries a table under a name, for each of the given [Dialects] or, if none
// is given, for all. It changes nothing. [NameOf] gives a table's usual name. An engine that cannot read
// the table rightly is an error if it is the only one, and otherwise has a note in place of statements.
func DDL(ctx context.Context, r *reader.Reader, name Name, dialects ...string) ([]Script, error) {
	d, err := newDefiner(ctx, r.HudiTable(), name)
	if err != nil {
		return nil, err
	}
	if len(dialects) == 0 {
		dialects = Dialects()
	}
	scripts := make([]Script, len(dialects))
	for i, dialect := range dialects {
		scripts[i], err = d.script(ctx, dialect)
		if errors.Is(err, errUnreadable) && len(dialects) > 1 {
			note := strings.Join(strings.FieldsFunc(err.Error(), unicode.IsControl), " ") + "."
			scripts[i] = Script{Notes: []string{note}, Statements: []string{}}
		} else if err != nil {
			return nil, err
		}
		scripts[i].Dialect = dialect
	}
	return scripts, nil
}

var errUnreadable = fault.BadInput("the engine cannot read the table")

// definer writes the SQL for one table.
type definer struct {
	table    *hoodie.Table
	name     glueapi.Name
	location string
	reg      catalogs.Registration

	hasView, mergeOnRead bool
}

func newDefiner(ctx context.Context, tbl *hoodie.Table, name Name) (d *definer, err error) {
	d = &definer{table: tbl, hasView: tbl.Settings().Iceberg == table.On, mergeOnRead: tbl.Layout().Type == table.MergeOnRead}
	if d.name, err = name.plain().Checked(); err != nil {
		return nil, err
	}
	if d.location, err = storage.Resolve(tbl.URL()); err != nil {
		return nil, err
	}
	d.reg, err = catalogs.Valid(ctx, tbl)
	return d, err
}

func (d *definer) script(ctx context.Context, dialect string) (Script, error) {
	switch dialect {
	case "spark":
		s, err := hudientry.Spark(ctx, d.table, d.name)
		return scriptOf(s), err
	case "hive":
		return d.hive(ctx, false)
	case "trino":
		return d.trino()
	case "athena":
		return d.athena(ctx)
	case "clickhouse":
		return d.clickHouse()
	case "duckdb":
		return d.duckDB()
	}
	return Script{}, fault.BadInput("the dialect %q is none of %s", dialect, strings.Join(Dialects(), ", "))
}

func scriptOf(s hudientry.Script) Script { return Script{Notes: s.Notes, Statements: s.Statements} }

func (d *definer) needsView(why string) error {
	return fault.Errorf(errUnreadable, "%w", catalogs.NeedsView(d.table, why))
}

func (d *definer) hive(ctx context.Context, athena bool) (Script, error) {
	s, err := hudientry.Hive(ctx, d.table, d.name, athena)
	if d.mergeOnRead {
		s.Notes = append(s.Notes, "Do not query these tables from Trino, which ignores their logs and returns stale rows.")
	}
	return scriptOf(s), err
}

// icebergEntry returns the name that the view has in Glue, or would get, and any note on how to get it.
func (d *definer) icebergEntry() (_ glueapi.Name, notes []string, _ error) {
	hudi, _ := catalogs.HasHudiEntries(d.table, d.reg, d.name, "")
	name, err := catalogs.IcebergName(d.name, hudi)
	if name != d.reg.Iceberg {
		notes = []string{fmt.Sprintf("First register the table as %s with %s, which makes the Iceberg entry %s.", d.name, registerOption, name)}
	}
	return name, notes, err
}

// trino has only a query, as an entry that Trino itself defined would not follow the table's commits.
func (d *definer) trino() (Script, error) {
	const named = "Here the catalog of Trino's Iceberg connector is named iceberg, and has iceberg.catalog.type="
	switch {
	case d.hasView && d.reg.InREST() && d.reg.Name != d.name:
		dot := strings.LastIndexByte(d.reg.REST.Name, '.')
		namespace, name := d.reg.REST.Name[:dot], d.reg.REST.Name[dot+1:]
		notes := []string{named + "rest."}
		if strings.Contains(namespace, ".") {
			notes = append(notes, "It also needs iceberg.rest-catalog.nested-namespace-enabled=true.")
		}
		return Script{Notes: notes, Statements: sample("iceberg." + quoted(namespace, `"`) + "." + quoted(name, `"`))}, nil
	case d.hasView:
		name, notes, err := d.icebergEntry()
		notes = append(notes, named+"glue.", "Do not use register_table, whose entry would stay at one commit.")
		return Script{Notes: notes, Statements: sample("iceberg." + name.Quoted(`"`))}, err
	case d.mergeOnRead:
		return Script{}, d.needsView("Trino's Hudi connector would return stale rows from this merge-on-read table")
	}
	return Script{
		Notes: []string{
			"Trino's Hudi connector has no CREATE TABLE, and reads what Glue or a Hive metastore holds:",
			fmt.Sprintf("register the table with %s or with the Hive SQL. Here the connector's catalog is named hudi.", registerOption),
			"Do not define it through the Hive connector, which would return old versions of rows too.",
		},
		Statements: sample("hudi." + d.name.Quoted(`"`)),
	}, nil
}

func (d *definer) athena(ctx context.Context) (Script, error) {
	if !strings.HasPrefix(d.location, "s3://") {
		return Script{}, fault.Errorf(errUnreadable, "Athena reads only S3, and the table is at %s", d.location)
	}
	if !d.hasView {
		return d.hive(ctx, true)
	}
	name, notes, err := d.icebergEntry()
	if err != nil {
		return Script{}, err
	}
	if d.mergeOnRead {
		notes = append(notes, "Not run in Athena, which needs no SQL to define an Iceberg entry of Glue.")
		return Script{Notes: notes, Statements: sample(name.Quoted(`"`))}, nil
	}
	s, err := d.hive(ctx, true)
	notes = append(notes, fmt.Sprintf("Query %s if you can. The SQL below defines Hudi's entry, on which Athena fails for some tables.", name))
	s.Notes = append(notes, s.Notes...)
	return s, err
}

// viewPath returns the view's folder as an engine with no catalog takes it.
func (d *definer) viewPath() string {
	return strings.TrimPrefix(d.location, "file://") + "/" + iceberg.Folder
}

func (d *definer) clickHouse() (Script, error) {
	if !d.hasView {
		return Script{}, d.needsView("ClickHouse's hudi() can return stale, doubled and uncommitted rows from this table")
	}
	if i := strings.IndexAny(d.location, "*?{"); i >= 0 {
		return Script{}, fault.Unsupported("ClickHouse takes the %c in %s for a pattern, and would find no rows; move the table to a folder without it",
			d.location[i], d.location)
	}
	engine, note := "IcebergLocal", "A server reads only below its user_files_path."
	if strings.HasPrefix(d.location, "s3://") {
		engine, note = "IcebergS3", "For another store than Amazon's, give its URL in place of s3://. Keys, if needed, follow the URL."
	}
	path := "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(d.viewPath()) + "'"
	return Script{
		Notes: []string{"Do not use hudi() or the Hudi engine, which can return stale, doubled and uncommitted rows.", note},
		Statements: []string{
			"CREATE DATABASE IF NOT EXISTS " + quoted(d.name.Database, "`"),
			fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s ENGINE = %s(%s)", d.name.Quoted("`"), engine, path),
		},
	}, nil
}

func (d *definer) duckDB() (Script, error) {
	if !d.hasView {
		return Script{}, d.needsView("DuckDB reads a table only as Iceberg")
	}
	return Script{
		Notes: []string{"It needs DuckDB's iceberg extension. Do not read the Parquet files directly, which hold old versions of rows too."},
		Statements: []string{
			"CREATE SCHEMA IF NOT EXISTS " + quoted(d.name.Database, `"`),
			fmt.Sprintf("CREATE OR REPLACE VIEW %s AS SELECT * FROM iceberg_scan(%s)", d.name.Quoted(`"`), quoted(d.viewPath(), "'")),
		},
	}, nil
}

func sample(name string) []string { return []string{"SELECT * FROM " + name + " LIMIT 10"} }

// quoted spells a name or a text in standard SQL.
func quoted(text, quote string) string {
	return quote + strings.ReplaceAll(text, quote, quote+quote) + quote
}
