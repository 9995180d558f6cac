package catalogs

import (
	"cmp"
	"context"
	"fmt"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/restapi"
)

// RESTResult is what a sync changed in a REST catalog, or would change.
type RESTResult struct {
	URL              string       `json:"url"`
	Warehouse        string       `json:"warehouse"`
	NamespaceCreated bool         `json:"namespace_created"`
	Iceberg          IcebergEntry `json:"iceberg"`
	// Removed names the table's entry under an earlier registration, if that was removed.
	Removed []string `json:"removed"`
	// Warnings say what the user should know of, such as an earlier entry that could not be removed.
	Warnings []string `json:"warnings"`
}

// RegisterREST creates or mends the entry of a table's view in a REST catalog.
func RegisterREST(ctx context.Context, access Access, tbl *hoodie.Table, reg RESTRegistration, dryRun bool) (_ *RESTResult, err error) {
	c := &clients{access: access}
	if err := restapi.Name(reg.Name).Check(); err != nil {
		return nil, err
	}
	if reg.URL = cmp.Or(reg.URL, c.credentials().URL); reg.URL == "" {
		return nil, fault.BadInput("the REST catalog's URL is missing: give %s, or set BUCKETLAKE_REST_URL", fault.Option("icebergrest.Registration.URL"))
	}
	if reg.URL, err = restapi.CheckURL(reg.URL); err != nil {
		return nil, err
	}
	old, err := Valid(ctx, tbl)
	if err != nil {
		return nil, err
	}
	return c.syncREST(ctx, tbl, old.REST, reg, dryRun)
}

// SyncREST is [RegisterREST] with the table's registration.
func SyncREST(ctx context.Context, access Access, tbl *hoodie.Table, dryRun bool) (*RESTResult, error) {
	old, err := Registered(ctx, tbl)
	if err != nil {
		return nil, err
	}
	if !old.InREST() {
		return nil, fault.Errorf(ErrNotRegistered, "%s is not registered", tbl.URL())
	}
	return (&clients{access: access}).syncREST(ctx, tbl, old.REST, old.REST, dryRun)
}

func (c *clients) restEntry(v view, reg RESTRegistration, dryRun bool) (*restEntry, error) {
	client, err := c.restFor(reg)
	return &restEntry{view: v, client: client, name: restapi.Name(reg.Name), dryRun: dryRun}, err
}

func (c *clients) syncREST(ctx context.Context, tbl *hoodie.Table, old, reg RESTRegistration, dryRun bool) (*RESTResult, error) {
	v, err := viewOf(tbl)
	if err != nil {
		return nil, err
	}
	if current, err := v.current(ctx); err != nil {
		return nil, err
	} else if current == nil && reg != old {
		return nil, NeedsView(tbl, "a REST catalog takes the table only as Iceberg")
	}
	e, err := c.restEntry(v, reg, dryRun)
	if err != nil {
		return nil, err
	}
	res := &RESTResult{URL: reg.URL, Warehouse: reg.Warehouse, Removed: []string{}, Warnings: []string{}}
	if res.NamespaceCreated, err = e.client.EnsureNamespace(ctx, e.name, dryRun); err != nil {
		return nil, err
	}
	if res.Iceberg, err = e.follow(ctx, nil); err != nil {
		return nil, err
	}
	warnings, err := v.lagWarnings(ctx)
	if err != nil {
		return nil, err
	}
	res.Warnings = append(res.Warnings, warnings...)
	if reg == old {
		return res, nil
	}
	if !dryRun {
		if err := changeRegistration(ctx, tbl, func(stored *Registration) { stored.REST = reg }); err != nil {
			return nil, fmt.Errorf("%s is in the REST catalog, but writers will not keep it current: %w", reg.Name, err)
		}
	}
	switch removed, err := c.removeFromREST(ctx, v, old, dryRun); {
	case err != nil:
		res.Warnings = append(res.Warnings, err.Error())
	case removed:
		res.Removed = append(res.Removed, old.Name)
	}
	if dryRun {
		return res, nil
	}
	// A writer may have published before it saw the registration, and the entry that was
	// removed may have been this one, under another of the catalog's addresses.
	done, err := e.follow(ctx, nil)
	res.Iceberg.Metadata = done.Metadata
	return res, err
}

// removeFromREST removes the entry of a registration that has ended. Any error is [ErrEntryLeft].
func (c *clients) removeFromREST(ctx context.Context, v view, old RESTRegistration, dryRun bool) (removed bool, _ error) {
	if old == (RESTRegistration{}) {
		return false, nil
	}
	e, err := c.restEntry(v, old, dryRun)
	if err == nil {
		removed, err = e.remove(ctx)
	}
	return removed, entryLeft(old.Name+" at "+old.URL, err)
}

// ForgetREST ends a table's registration in a REST catalog, and then removes its entry. It reports whether there was one to end.
func ForgetREST(ctx context.Context, access Access, tbl *hoodie.Table, dryRun bool) (bool, error) {
	v, err := viewOf(tbl)
	if err != nil {
		return false, err
	}
	old, had, err := forget(ctx, tbl, dryRun, func(reg *Registration) { reg.REST = RESTRegistration{} })
	if err == nil && !dryRun {
		_, err = (&clients{access: access}).removeFromREST(ctx, v, old.REST, false)
	}
	return had, err
}

// followInREST is a writer's sync of the entry. It creates one that is absent, as after the
// view was off, but no namespace, and nothing for a table that has just been forgotten.
func (c *clients) followInREST(ctx context.Context, v view, reg RESTRegistration, want *iceberg.Version) error {
	e, err := c.restEntry(v, reg, false)
	if err != nil {
		return err
	}
	e.mayCreate = func(ctx context.Context) (bool, error) {
		now, err := Registered(ctx, v.table)
		return now.REST == reg, err
	}
	_, err = e.follow(ctx, want)
	return err
}
