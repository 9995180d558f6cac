// Package icebergrest registers a table's Iceberg view in an Iceberg REST catalog.
//
// [Catalog.Register] creates the entry, and stores a [Registration] in the table. From then on every
// writer of the table keeps the entry current, and signs in as its [writer.CatalogAccess] says.
// [Catalog.Sync] checks the entry and mends it, and [Catalog.Forget] removes it.
//
// The catalog is never asked to purge a table's files, and no secret is stored in the table.
package icebergrest

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/bucketlake/bucketlake/internal/services/catalogs"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/restapi"
	"github.com/bucketlake/bucketlake/reader"
)

var (
	// ErrNotRegistered reports a table that is not registered in a REST catalog.
	ErrNotRegistered = catalogs.ErrNotRegistered
	// ErrRegistration reports a registration that is damaged, or that was copied with a table's
	// files from another location. [Catalog.Register] replaces it, and [Catalog.Forget] removes it.
	ErrRegistration = catalogs.ErrRegistration
	// ErrEntryLeft reports that a table was forgotten, but its entry could not be removed.
	ErrEntryLeft = catalogs.ErrEntryLeft
)

type (
	// Credentials say how to sign in to one catalog. They are sent to no other URL than their own.
	Credentials = restapi.Credentials
	// Registration is a table's place in a catalog.
	Registration = catalogs.RESTRegistration
	// Result is what a sync changed, or would change.
	Result = catalogs.RESTResult
	// Entry is what a sync changed in the entry.
	Entry = catalogs.IcebergEntry
)

// Catalog says how to sign in. The zero value is ready, and safe for concurrent use.
type Catalog struct {
	// Credentials are by default read from the variables BUCKETLAKE_REST_*.
	Credentials *Credentials
	// AWS has the credentials and the region for SigV4. By default they are the AWS SDK's usual ones.
	AWS *aws.Config
}

func (c *Catalog) access() catalogs.Access { return catalogs.Access{AWS: c.AWS, REST: c.Credentials} }

// Options say how to change a catalog. The zero value and nil are valid.
type Options struct {
	// DryRun reports what would change, and changes nothing.
	DryRun bool
}

func (o *Options) dryRun() bool { return o != nil && o.DryRun }

// Register creates or mends the entry of a table's view, and stores the registration in the table. An empty
// URL is that of the credentials. It creates the namespace if that is absent, and removes the entry of an
// earlier registration. It refuses a table that has no view, and a name that the catalog has for another table.
func (c *Catalog) Register(ctx context.Context, r *reader.Reader, reg Registration, opts *Options) (*Result, error) {
	return catalogs.RegisterREST(ctx, c.access(), r.HudiTable(), reg, opts.dryRun())
}

// Sync brings a registered table's entry to the view's current version. For any other
// table the error is [ErrNotRegistered] or [ErrRegistration].
func (c *Catalog) Sync(ctx context.Context, r *reader.Reader, opts *Options) (*Result, error) {
	return catalogs.SyncREST(ctx, c.access(), r.HudiTable(), opts.dryRun())
}

// Forget removes a table's registration, even an invalid one, and reports whether it had one. It then removes
// the entry, which would go stale. If that fails the table is forgotten all the same, and the error is [ErrEntryLeft].
func (c *Catalog) Forget(ctx context.Context, r *reader.Reader, opts *Options) (bool, error) {
	return catalogs.ForgetREST(ctx, c.access(), r.HudiTable(), opts.dryRun())
}

// Registered returns a table's registration, or nil if it has none.
func Registered(ctx context.Context, r *reader.Reader) (*Registration, error) {
	reg, err := catalogs.Registered(ctx, r.HudiTable())
	if err != nil || !reg.InREST() {
		return nil, err
	}
	return &reg.REST, nil
}
