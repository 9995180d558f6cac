package catalogs

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
)

const (
	paramType     = "table_type"
	paramMetadata = "metadata_location"
	paramPrevious = "previous_metadata_location"
)

// glueEntry is the entry of a view in Glue, which points to one of the view's own metadata files.
type glueEntry struct {
	view
	client *glueapi.Client
	name   glueapi.Name
	dryRun bool
	// mayCreate, if set, is asked before an absent entry is created.
	mayCreate func(context.Context) (bool, error)
}

func (v view) ownsInGlue(entry *glueapi.Table) bool {
	return strings.EqualFold(entry.Parameters[paramType], "iceberg") && v.holds(entry.Parameters[paramMetadata])
}

func (e glueEntry) checkOwn(entry *glueapi.Table) error {
	const advice = "choose another name, or delete that Glue table first"
	switch {
	case entry == nil || e.ownsInGlue(entry):
		return nil
	case entry.Parameters[paramMetadata] == "":
		return fault.BadInput("%s is in Glue and is not an Iceberg table; %s", e.name, advice)
	}
	return fault.BadInput("%s in Glue points to %q, not into %q; %s", e.name, entry.Parameters[paramMetadata], e.location, advice)
}

// follow moves the entry to a version, or a later one. With nil it finds the newest, and removes the entry if there is none.
func (e glueEntry) follow(ctx context.Context, want *iceberg.Version) (done IcebergEntry, err error) {
	for range raceTries {
		done, err = e.try(ctx, want)
		if !glueapi.Is(err, glueapi.Overtaken) && !glueapi.Is(err, glueapi.AlreadyExists) {
			break
		}
	}
	return done, err
}

func (e glueEntry) try(ctx context.Context, want *iceberg.Version) (IcebergEntry, error) {
	done := IcebergEntry{Name: e.name.String()}
	entry, err := e.client.Table(ctx, e.name)
	if err == nil {
		err = e.checkOwn(entry)
	}
	if err != nil {
		return done, err
	}
	if entry == nil || !isAtOrAfter(want, entry.Parameters[propertyUUID], entry.Parameters[propertyVersion]) {
		if want, err = e.current(ctx); err != nil {
			return done, err
		}
	}
	if want != nil {
		done.Metadata = want.Location
	}
	switch {
	case want == nil:
		done.Removed = entry != nil
	case entry == nil:
		done.Created = true
	default:
		done.Updated = entry.Parameters[paramMetadata] != want.Location || entry.Parameters[propertyUUID] != want.Metadata.UUID
	}
	switch {
	case e.dryRun:
	case done.Removed:
		err = e.client.DeleteTable(ctx, e.name)
	case done.Created:
		err = e.create(ctx, want)
	case done.Updated:
		err = e.client.UpdateTable(ctx, e.name, inGlue(want, *entry), false)
	}
	return done, err
}

func (e glueEntry) create(ctx context.Context, want *iceberg.Version) error {
	if e.mayCreate != nil {
		if ok, err := e.mayCreate(ctx); err != nil || !ok {
			return err
		}
	}
	return e.client.CreateTable(ctx, e.name, inGlue(want, glueapi.Table{}))
}

// inGlue returns the entry for a version, in the form that Iceberg's own Glue catalog gives it. What others have set in old is kept.
func inGlue(v *iceberg.Version, old glueapi.Table) glueapi.Table {
	entry := old
	entry.TableType = "EXTERNAL_TABLE"
	entry.Parameters = map[string]string{}
	maps.Copy(entry.Parameters, old.Parameters)
	maps.Copy(entry.Parameters, map[string]string{
		paramType: "ICEBERG", paramMetadata: v.Location, propertyUUID: v.Metadata.UUID, propertyVersion: strconv.FormatInt(v.Number, 10),
	})
	if previous := old.Parameters[paramMetadata]; previous != "" {
		entry.Parameters[paramPrevious] = previous
	}
	comments := make(map[string]string)
	for _, c := range old.StorageDescriptor.Columns {
		comments[strings.ToLower(c.Name)] = c.Comment
	}
	entry.StorageDescriptor.Location = v.Metadata.Location
	entry.StorageDescriptor.NumberOfBuckets = new(0)
	entry.StorageDescriptor.Columns = nil
	for _, f := range v.Metadata.Schema().Fields {
		entry.StorageDescriptor.Columns = append(entry.StorageDescriptor.Columns, glueapi.Column{
			Name: f.Name, Type: hiveType(f.Type), Comment: comments[strings.ToLower(f.Name)],
			Parameters: map[string]string{
				"iceberg.field.id": strconv.Itoa(int(f.ID)), "iceberg.field.optional": strconv.FormatBool(!f.Required), "iceberg.field.current": "true",
			},
		})
	}
	return entry
}

// remove deletes the entry if it is this view's, and reports whether it was.
func (e glueEntry) remove(ctx context.Context) (bool, error) {
	entry, err := e.client.Table(ctx, e.name)
	if err != nil || entry == nil || !e.ownsInGlue(entry) {
		return false, err
	}
	if e.dryRun {
		return true, nil
	}
	return true, e.client.DeleteTable(ctx, e.name)
}

// followInGlue is a writer's sync of the entry. It creates one that is absent, as after the
// view was off, but not in another account, or for a table that has just been forgotten.
func (c *clients) followInGlue(ctx context.Context, v view, reg GlueRegistration, want *iceberg.Version) error {
	client, err := c.glue(ctx, reg.Region)
	if err != nil {
		return err
	}
	e := glueEntry{view: v, client: client, name: reg.Iceberg}
	e.mayCreate = func(ctx context.Context) (bool, error) {
		account, err := client.Database(ctx, e.name.Database)
		if glueapi.Is(err, glueapi.NotFound) || (err == nil && account != reg.Account) {
			return false, fmt.Errorf("%s is not in this account's Glue catalog in %s", e.name, reg.Region)
		} else if err != nil {
			return false, fmt.Errorf("create %s: %w", e.name, err)
		}
		now, err := Registered(ctx, v.table)
		return now.GlueRegistration == reg, err
	}
	_, err = e.follow(ctx, want)
	return err
}
