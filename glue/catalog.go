package glue

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/bucketlake/bucketlake/internal/services/catalogs"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/hudientry"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
)

// Catalog says how to reach Glue. The zero value is ready, and safe for concurrent use.
type Catalog struct {
	// Config has the region, the credentials and the endpoint. If it is nil, the AWS SDK's usual
	// settings are loaded. Unless it has an HTTP client, each request may take 20 seconds.
	Config *aws.Config
}

func (c *Catalog) access() catalogs.Access { return catalogs.Access{AWS: c.Config} }

// Options say how to change a catalog. The zero value and nil are valid.
type Options struct {
	// DryRun reports what would change, and changes nothing.
	DryRun bool
	// HudiEntries is whether the table has entries for Hudi: NAME, and for merge-on-read also NAME_ro with the
	// base files alone and NAME_rt. With them the Iceberg entry is NAME_iceberg, and without them NAME. By default
	// a table keeps what it was registered with under that name, and otherwise it is off for merge-on-read.
	HudiEntries table.Switch
}

func (o *Options) complete() catalogs.GlueOptions {
	if o == nil {
		return catalogs.GlueOptions{}
	}
	return catalogs.GlueOptions(*o)
}

// Result is what a sync changed, or would change.
type Result struct {
	Location string `json:"location"`
	Region   string `json:"region"`
	// Instant is the commit as of which the entries are current.
	Instant         string `json:"instant"`
	DatabaseCreated bool   `json:"database_created"`
	// Tables has Hudi's entries.
	Tables []Entry `json:"tables"`
	// Iceberg is the entry to query, and nil if the table has none.
	Iceberg *IcebergEntry `json:"iceberg"`
	// Removed names the entries that the table no longer has.
	Removed []string `json:"removed"`
	// Warnings say what the user should know of, such as entries from which Trino returns stale rows.
	Warnings []string `json:"warnings"`
	// Superseded is the table's earlier registration, if it had another name or region.
	// Its entries for Hudi stay in Glue, and are no longer kept current.
	Superseded *Registration `json:"-"`
}

// Entry is what a sync changed in one of Hudi's entries.
type Entry struct {
	Name    string `json:"name"`
	Created bool   `json:"created"`
	// Redefined is set if the columns, the format or the parameters were out of date.
	Redefined bool `json:"redefined"`
	// Added, Updated and Dropped count partitions.
	Added   int `json:"partitions_added"`
	Updated int `json:"partitions_updated"`
	Dropped int `json:"partitions_dropped"`
}

// IcebergEntry is what a sync changed in the entry of the table's Iceberg view.
type IcebergEntry = catalogs.IcebergEntry

// Register creates or mends a table's entries under a name, and stores the registration in the table. It creates
// the database if that is absent. It refuses a name that Glue has for another table, and a table that would have no entry.
func (c *Catalog) Register(ctx context.Context, r *reader.Reader, name Name, opts *Options) (*Result, error) {
	return resultOf(catalogs.RegisterGlue(ctx, c.access(), r.HudiTable(), name.plain(), opts.complete()))
}

// Sync compares a registered table with Glue in full, in the region that it was registered
// in, and mends its entries. For any other table the error is [ErrNotRegistered] or [ErrRegistration].
func (c *Catalog) Sync(ctx context.Context, r *reader.Reader, opts *Options) (*Result, error) {
	return resultOf(catalogs.SyncGlue(ctx, c.access(), r.HudiTable(), opts.complete()))
}

func resultOf(done *catalogs.GlueResult, err error) (*Result, error) {
	if err != nil {
		return nil, err
	}
	res := newResult(done.Registration, done.Hudi)
	res.Iceberg = done.Iceberg
	res.Removed = append(res.Removed, done.Removed...)
	res.Warnings = append(res.Warnings, done.Warnings...)
	res.Superseded = registrationOf(done.Superseded)
	return res, nil
}

func newResult(reg catalogs.Registration, hudi hudientry.Result) *Result {
	res := &Result{
		Location: reg.Location, Region: reg.Region, Instant: hudi.Instant, DatabaseCreated: hudi.DatabaseCreated,
		Tables: []Entry{}, Removed: []string{}, Warnings: []string{},
	}
	for _, e := range hudi.Entries {
		res.Tables = append(res.Tables, Entry(e))
	}
	return res
}
