package glue

import (
	"context"

	"github.com/bucketlake/bucketlake/internal/services/catalogs"
	"github.com/bucketlake/bucketlake/reader"
)

var (
	// ErrNotRegistered reports a table that is not registered in Glue.
	ErrNotRegistered = catalogs.ErrNotRegistered
	// ErrRegistration reports a registration that is damaged, or that was copied with a table's
	// files from another location. [Catalog.Register] replaces it, and [Catalog.Forget] removes it.
	ErrRegistration = catalogs.ErrRegistration
	// ErrEntryLeft reports that a table was forgotten, but its Iceberg entry could not be removed.
	ErrEntryLeft = catalogs.ErrEntryLeft
)

// Registration is what a table stores about its Glue entries.
type Registration struct {
	Name   Name   `json:"glue"`
	Region string `json:"region"`
	// Location is where the table was when it was registered.
	Location string `json:"location"`
	// Iceberg names the entry of the table's view, and is zero if it has none.
	Iceberg Name `json:"iceberg_entry,omitzero"`
}

func registrationOf(reg catalogs.Registration) *Registration {
	if !reg.InGlue() {
		return nil
	}
	return &Registration{Name: Name(reg.Name), Region: reg.Region, Location: reg.Location, Iceberg: Name(reg.Iceberg)}
}

// Registered returns a table's registration, or nil if it has none.
func Registered(ctx context.Context, r *reader.Reader) (*Registration, error) {
	reg, err := catalogs.Registered(ctx, r.HudiTable())
	return registrationOf(reg), err
}

// Forget removes a table's registration, even an invalid one, and reports whether it had one. Hudi's entries
// stay in Glue, and are no longer kept current. The Iceberg entry would go stale, and is removed. If that
// fails the table is forgotten all the same, and the error is [ErrEntryLeft].
func (c *Catalog) Forget(ctx context.Context, r *reader.Reader, opts *Options) (bool, error) {
	return catalogs.ForgetGlue(ctx, c.access(), r.HudiTable(), opts.complete().DryRun)
}

// Forget is [Catalog.Forget] with the AWS SDK's usual settings.
func Forget(ctx context.Context, r *reader.Reader, opts *Options) (bool, error) {
	return new(Catalog).Forget(ctx, r, opts)
}

// NameOf returns the name that a table is registered under, or else its own name in the
// database "default". If a catalog cannot take its own name, the error is [table.ErrBadInput].
func NameOf(ctx context.Context, r *reader.Reader) (Name, error) {
	reg, err := catalogs.Valid(ctx, r.HudiTable())
	if err != nil || reg.InGlue() {
		return Name(reg.Name), err
	}
	return ParseName("default." + r.HudiTable().Name())
}
