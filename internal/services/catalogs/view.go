package catalogs

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/table"
)

// An Iceberg entry has these properties, by which a writer tells whether its own version is a later one.
const (
	propertyVersion = "bucketlake.view.version"
	propertyUUID    = "bucketlake.view.uuid"
)

// raceTries bounds the tries to change an entry that other writers keep changing.
const raceTries = 8

// IcebergEntry is what a sync changed in the entry of a table's Iceberg view, or would change.
type IcebergEntry struct {
	Name    string `json:"name"`
	Created bool   `json:"created"`
	// Updated is set if the entry was at another version.
	Updated bool `json:"updated"`
	// Removed is set if the entry was removed, because the table has no view.
	Removed bool `json:"removed"`
	// Metadata is the location of the version that the entry now shows, and "" if the table has no view.
	Metadata string `json:"metadata_location"`
}

// view is a table's Iceberg view, wherever it stands.
type view struct {
	table *hoodie.Table
	// tableLocation and location are as other programs must be told them.
	tableLocation, location string
}

func viewOf(tbl *hoodie.Table) (view, error) {
	location, err := storage.Resolve(tbl.URL())
	return view{tbl, location, location + "/" + iceberg.Folder}, err
}

// relative returns a location's name within the table's folder, if it is the view or lies in it.
func (v view) relative(location string) (name string, ok bool) {
	rest, ok := strings.CutPrefix(glueapi.Canonical(location)+"/", glueapi.Canonical(v.location)+"/")
	return strings.TrimSuffix(iceberg.Folder+"/"+rest, "/"), ok
}

func (v view) holds(location string) bool {
	_, ok := v.relative(location)
	return ok
}

// current returns the newest version, or nil if the table has no view.
func (v view) current(ctx context.Context) (*iceberg.Version, error) {
	published, err := iceberg.Current(ctx, v.table.Store())
	if err != nil || published == nil {
		return nil, err
	}
	if v.table.Settings().Iceberg != table.On {
		// The files may have outlived the setting, or the setting may have changed since it was read.
		fresh, err := v.table.Reload(ctx)
		if err != nil || fresh.Settings().Iceberg != table.On {
			return nil, err
		}
	}
	return published, v.checkPlace(published)
}

// checkPlace refuses a version that came with the table's files from elsewhere, and so names the original's.
func (v view) checkPlace(published *iceberg.Version) error {
	if published == nil || v.holds(published.Metadata.Location) {
		return nil
	}
	return fault.BadInput("the Iceberg view still has the paths of %s, from where the table was copied or moved; %s mends them",
		published.Metadata.TableURL(), publishOption)
}

// isAtOrAfter reports whether a version, which may be nil, is known not to be older than the one that an entry names.
func isAtOrAfter(v *iceberg.Version, uuid, number string) bool {
	n, err := strconv.ParseInt(number, 10, 64)
	return v != nil && err == nil && uuid == v.Metadata.UUID && n <= v.Number
}

var viewOption = fault.Option("table.Settings.Iceberg").To("on")

const publishOption = fault.Option("writer.Writer.Publish")

// NeedsView is the refusal of a table that has none.
func NeedsView(tbl *hoodie.Table, why string) error {
	if tbl.Settings().Iceberg == table.On {
		return fault.BadInput("%s, and its Iceberg view is not yet published; %s publishes it", why, publishOption)
	}
	return fault.BadInput("%s, and it has no Iceberg view; turn that on with %s", why, viewOption.On(tbl.URL()))
}

// lagWarnings tells of commits that the view lacks, which its entries then lack too.
func (v view) lagWarnings(ctx context.Context) ([]string, error) {
	if v.table.Settings().Iceberg != table.On {
		return nil, nil
	}
	status, err := iceberg.Inspect(ctx, v.table)
	if err != nil || status.Lag == 0 {
		return nil, err
	}
	return []string{fmt.Sprintf("the Iceberg view, and so its entry, lacks the table's newest commits; unless a writer is running, run %s", publishOption)}, nil
}
