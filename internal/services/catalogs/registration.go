package catalogs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/restapi"
	"github.com/bucketlake/bucketlake/internal/storage"
)

const registrationFile = ".hoodie/.bucketlake/catalog.json"

// The errors about a registration. The public packages document them.
var (
	ErrNotRegistered = errors.New("the table is not registered")
	ErrRegistration  = errors.New("the registration is not valid")
)

// Registration is what a table stores about its entries. The zero value is that of a table with none.
type Registration struct {
	GlueRegistration
	REST RESTRegistration `json:"rest,omitzero"`
	// Location is where the table was when it was registered.
	Location string `json:"location"`
}

// GlueRegistration is a table's place in Glue.
type GlueRegistration struct {
	Name   glueapi.Name `json:"glue,omitzero"`
	Region string       `json:"region,omitzero"`
	// Account owns the database. A writer creates no entry in another.
	Account string `json:"account,omitzero"`
	// Iceberg names the entry of the view, if the table had a view when it was registered.
	Iceberg glueapi.Name `json:"iceberg_entry,omitzero"`
	NoHudi  bool         `json:"no_hudi_entries,omitzero"`
}

// RESTRegistration is a table's place in an Iceberg REST catalog.
type RESTRegistration struct {
	// URL is the catalog's, up to but without /v1.
	URL string `json:"url"`
	// Warehouse is for a catalog that has several.
	Warehouse string `json:"warehouse,omitzero"`
	// Name is NAMESPACE.TABLE, with a dot between the levels of a nested namespace too.
	Name string `json:"name"`
}

// InGlue reports whether the table is registered in Glue.
func (r Registration) InGlue() bool { return r.Name != glueapi.Name{} }

// InREST reports whether the table is registered in a REST catalog.
func (r Registration) InREST() bool { return r.REST != RESTRegistration{} }

func (r Registration) wellFormed() bool {
	if r.InGlue() && r.Region == "" {
		return false
	}
	if r.InREST() {
		address, err := restapi.CheckURL(r.REST.URL)
		return err == nil && address == r.REST.URL && restapi.Name(r.REST.Name).Check() == nil
	}
	return r.InGlue()
}

// Registered returns a table's registration. If that is damaged, or came with the table's
// files from another location, the error is [ErrRegistration].
func Registered(ctx context.Context, tbl *hoodie.Table) (Registration, error) {
	reg, _, err := readRegistration(ctx, tbl)
	return reg, err
}

// Valid is [Registered] for a caller to whom an invalid registration is none.
func Valid(ctx context.Context, tbl *hoodie.Table) (Registration, error) {
	reg, err := Registered(ctx, tbl)
	if errors.Is(err, ErrRegistration) {
		return Registration{}, nil
	}
	return reg, err
}

// readRegistration also returns the condition on which the file may be replaced, even if it is not valid.
func readRegistration(ctx context.Context, tbl *hoodie.Table) (Registration, storage.Condition, error) {
	data, version, err := tbl.Store().Get(ctx, registrationFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Registration{}, storage.Condition{Absent: true}, nil
	} else if err != nil {
		return Registration{}, storage.Condition{}, err
	}
	unchanged := storage.Condition{Match: version}
	var reg Registration
	if json.Unmarshal(data, &reg) != nil || !reg.wellFormed() {
		return Registration{}, unchanged, fault.Errorf(ErrRegistration, "%s/%s is damaged", tbl.URL(), registrationFile)
	}
	location, err := storage.Resolve(tbl.URL())
	if err != nil {
		return Registration{}, unchanged, err
	}
	if location != reg.Location {
		entry := reg.REST.Name + " in the REST catalog"
		if reg.InGlue() {
			entry = reg.Name.String() + " in Glue"
		}
		return Registration{}, unchanged, fault.Errorf(ErrRegistration,
			"%s belongs to the table at %s, from which this one was copied or moved", entry, reg.Location)
	}
	return reg, unchanged, nil
}

// changeRegistration stores a change to the registration, of which an invalid one is taken as none.
func changeRegistration(ctx context.Context, tbl *hoodie.Table, change func(*Registration)) error {
	for {
		old, unchanged, err := readRegistration(ctx, tbl)
		if err != nil && !errors.Is(err, ErrRegistration) {
			return err
		}
		reg := old
		change(&reg)
		if !reg.InGlue() && !reg.InREST() {
			return tbl.Store().Delete(ctx, registrationFile)
		}
		if reg.Location, err = storage.Resolve(tbl.URL()); err != nil || reg == old {
			return err
		}
		data, err := json.Marshal(reg)
		if err != nil {
			return err
		}
		if tbl.Settings().SingleWriter {
			unchanged = storage.Condition{}
		}
		err = tbl.Store().Put(ctx, registrationFile, append(data, '\n'), unchanged)
		if err == nil {
			return nil
		} else if !errors.Is(err, storage.ErrPrecondition) && !errors.Is(err, storage.ErrOvertaken) {
			return fmt.Errorf("store the registration: %w", err)
		}
	}
}

// forget removes one part of a registration, or all of an invalid one. It returns the registration
// as it was, and whether there was something to remove.
func forget(ctx context.Context, tbl *hoodie.Table, dryRun bool, remove func(*Registration)) (old Registration, had bool, _ error) {
	old, err := Registered(ctx, tbl)
	invalid := errors.Is(err, ErrRegistration)
	if err != nil && !invalid {
		return old, false, err
	}
	rest := old
	remove(&rest)
	had = invalid || rest != old
	if !had || dryRun {
		return old, had, nil
	}
	return old, true, changeRegistration(ctx, tbl, remove)
}

// ErrEntryLeft reports that an Iceberg entry which is no longer kept current could not be removed.
var ErrEntryLeft = errors.New("the Iceberg entry was left")

func entryLeft(entry string, cause error) error {
	if cause == nil {
		return nil
	}
	return fault.Errorf(ErrEntryLeft,
		"%s is no longer kept current, and could not be removed: %w; remove it without purging its files, or it will give stale rows", entry, cause)
}

// NotUpdated is the warning about a writer's sync that has failed.
const NotUpdated = "the rows are in the table, but a catalog was not updated"

// Advice says what to do about a failed sync of the table at a location.
func Advice(location string, err error) string {
	sync := fault.Option("glue.Catalog.Sync").To("").On(location)
	if errors.Is(err, ErrRegistration) {
		return fmt.Sprintf("run %s with %s, %s or %s", sync,
			fault.Option("glue.Catalog.Register"), fault.Option("icebergrest.Catalog.Register"), fault.Option("glue.Catalog.Forget"))
	}
	return fmt.Sprintf("to catch up, run %s", sync)
}
