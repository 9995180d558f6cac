package catalogs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/restapi"
	"github.com/bucketlake/bucketlake/internal/storage"
)

const (
	// catalogFolder, within the view, has the metadata files that are a REST catalog's.
	catalogFolder = "catalog"
	// A catalog's folder is swept each sweepEvery versions, of files that are sweepAge older than its current one.
	sweepEvery = 64
	sweepAge   = time.Minute
)

// errAgain marks a try that another writer got ahead of, or whose result is yet to be checked.
var errAgain = errors.New("other writers keep changing the entry")

// restEntry is the entry of a view in a REST catalog.
//
// To register a file over an entry has no condition, and few catalogs can. So an entry is registered
// once, from a copy of the view's metadata, and then follows by commits, for each of which the catalog
// writes a metadata file of its own. Only an entry that no commit can mend is registered again.
type restEntry struct {
	view
	client *restapi.Client
	name   restapi.Name
	dryRun bool
	// mayCreate, if set, is asked before an absent entry is created.
	mayCreate func(context.Context) (bool, error)

	done IcebergEntry
	// replaced is set once this sync has registered the entry over an old one.
	replaced bool
}

// held is what a catalog has under a name.
type held struct {
	exists bool
	// metadata is nil if the entry's file is gone, as it is after the view was off.
	metadata *heldMetadata
}

// load refuses an entry that is another table's.
func (e *restEntry) load(ctx context.Context) (held, error) {
	entry, err := e.client.Load(ctx, e.name)
	switch {
	case e.lostItsFile(ctx, err):
		return held{exists: true}, nil
	case restapi.Status(err) == http.StatusNotFound:
		return held{}, nil
	case err != nil:
		return held{}, err
	}
	m, err := parseHeld(entry.Metadata)
	if err == nil && !e.holds(m.Location) {
		err = fault.Errorf(errNotOwn, "%s in the REST catalog points to %q, not to %q; choose another name, or drop that table without purging it",
			e.name, m.Location, e.location)
	}
	return held{true, m}, err
}

var errNotOwn = fault.BadInput("the entry is another table's")

// lostItsFile reports whether a catalog failed on a metadata file in this view that does not exist. The protocol
// has no other way to tell whose entry that is, as only the message names the file.
func (e *restEntry) lostItsFile(ctx context.Context, err error) bool {
	refusal, ok := errors.AsType[*restapi.Error](err)
	if !ok {
		return false
	}
	_, folder, _ := strings.Cut(e.location, "://")
	named := regexp.MustCompile(`(?:://|file:|\s)` + regexp.QuoteMeta(folder) + `(/\w+/[\w.-]+\.metadata\.json)`).FindStringSubmatch(refusal.Message)
	if named == nil {
		return false
	}
	_, _, err = e.table.Store().Get(ctx, iceberg.Folder+named[1])
	return errors.Is(err, fs.ErrNotExist)
}

// follow moves the entry to a version, or a later one. With nil it finds the newest, and removes the entry if there is none.
func (e *restEntry) follow(ctx context.Context, want *iceberg.Version) (_ IcebergEntry, err error) {
	e.done = IcebergEntry{Name: string(e.name)}
	e.replaced = false
	for range raceTries {
		if err = e.try(ctx, want); !errors.Is(err, errAgain) {
			break
		}
		want = nil
	}
	return e.done, err
}

func (e *restEntry) try(ctx context.Context, want *iceberg.Version) error {
	have, err := e.load(ctx)
	if err != nil {
		return err
	}
	if have.metadata == nil || !isAtOrAfter(want, have.metadata.UUID, have.metadata.Properties[propertyVersion]) {
		if want, err = e.current(ctx); err != nil {
			return err
		}
	}
	if want == nil {
		e.done = IcebergEntry{Name: e.done.Name, Removed: have.exists}
		if !have.exists || e.dryRun {
			return nil
		}
		return e.client.Drop(ctx, e.name)
	}
	e.done.Metadata = want.Location
	if !have.exists {
		return e.create(ctx, want)
	}
	err = e.advance(ctx, have.metadata, want)
	if errors.Is(err, errDiverged) && !e.replaced {
		return e.replace(ctx, want)
	}
	return err
}

// properties returns the view's, and those that keep the catalog's files few and apart from the view's.
func (e *restEntry) properties(v *iceberg.Version) map[string]string {
	properties := map[string]string{}
	maps.Copy(properties, v.Metadata.Properties)
	// The publisher's own notes, such as the file's checksum, are not true of the catalog's files.
	maps.DeleteFunc(properties, func(name, _ string) bool { return strings.HasPrefix(name, "bucketlake.") })
	maps.Copy(properties, map[string]string{
		propertyVersion:                              strconv.FormatInt(v.Number, 10),
		"write.metadata.path":                        v.Metadata.Location + "/" + catalogFolder,
		"write.metadata.delete-after-commit.enabled": "true",
		"write.metadata.previous-versions-max":       "10",
	})
	return properties
}

// advance commits what the entry lacks. The error is errDiverged if that cannot be done.
func (e *restEntry) advance(ctx context.Context, have *heldMetadata, want *iceberg.Version) error {
	// An entry with no version was registered by hand, from a file of the view that the catalog would in time delete.
	if have == nil || have.UUID != want.Metadata.UUID || have.Properties[propertyVersion] == "" {
		return fmt.Errorf("%s: %w", e.name, errDiverged)
	}
	updates, err := changesTo(&have.Metadata, want.Metadata)
	if err != nil {
		return fmt.Errorf("%s: %w", e.name, err)
	}
	properties := e.properties(want)
	maps.DeleteFunc(properties, func(name, value string) bool { return have.Properties[name] == value })
	if len(properties) > 0 {
		updates = append(updates, restapi.Update{Action: "set-properties", Properties: properties})
	}
	if len(updates) == 0 {
		return nil
	}
	e.done.Updated = !e.done.Created
	if e.dryRun {
		return nil
	}
	entry, err := e.client.Commit(ctx, e.name, unchanged(&have.Metadata), updates)
	switch restapi.Status(err) {
	case http.StatusConflict, http.StatusNotFound:
		return fmt.Errorf("%w: %w", errAgain, err)
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %w", errDiverged, err)
	}
	if err != nil {
		return err
	}
	now, err := parseHeld(entry.Metadata)
	if err != nil {
		return err
	}
	// The catalog may have numbered something otherwise, or have answered with a later writer's commit.
	if left, err := changesTo(&now.Metadata, want.Metadata); err != nil || len(left) > 0 {
		return fmt.Errorf("%s: %w", e.name, errAgain)
	}
	if before, _ := strconv.ParseInt(have.Properties[propertyVersion], 10, 64); before/sweepEvery != want.Number/sweepEvery {
		return e.sweep(ctx, entry.File, now)
	}
	return nil
}

func (e *restEntry) create(ctx context.Context, want *iceberg.Version) error {
	if e.mayCreate != nil {
		if ok, err := e.mayCreate(ctx); err != nil || !ok {
			return err
		}
	}
	e.done.Created = true
	if e.dryRun {
		return nil
	}
	file, err := e.storeCopy(ctx, want)
	if err != nil {
		return err
	}
	return e.register(ctx, file)
}

// register ends in errAgain, as the view may have moved on while a writer found no entry or an old one.
func (e *restEntry) register(ctx context.Context, file string) error {
	_, err := e.client.Register(ctx, e.name, e.location+"/"+file, false)
	if err == nil {
		return errAgain
	}
	status := restapi.Status(err)
	if status/100 == 4 { // so no entry has the copy, and a sweep may never come
		_ = e.table.Store().Delete(ctx, iceberg.Folder+"/"+file)
	}
	if status == http.StatusConflict {
		return fmt.Errorf("%w: %w", errAgain, err)
	}
	return err
}

// replace registers the entry over the old one. If the catalog cannot do that in one step, readers find no table for a moment.
func (e *restEntry) replace(ctx context.Context, want *iceberg.Version) error {
	e.done.Updated = !e.done.Created
	e.replaced = true
	if e.dryRun {
		return nil
	}
	file, err := e.storeCopy(ctx, want)
	if err != nil {
		return err
	}
	_, err = e.client.Register(ctx, e.name, e.location+"/"+file, true)
	switch status := restapi.Status(err); {
	case err == nil:
		return errAgain
	case status == 0 || status == http.StatusTooManyRequests || status > http.StatusNotImplemented:
		return err
	}
	if err := e.client.Drop(ctx, e.name); err != nil {
		return errors.Join(err, e.table.Store().Delete(ctx, iceberg.Folder+"/"+file))
	}
	return e.register(ctx, file)
}

// storeCopy stores a version for the catalog to own, and returns its name within the view.
// A catalog deletes the file that it was given once it has written a few more.
func (e *restEntry) storeCopy(ctx context.Context, v *iceberg.Version) (string, error) {
	own := *v.Metadata
	own.Properties = e.properties(v)
	data, err := json.Marshal(own)
	if err != nil {
		return "", err
	}
	file := catalogFolder + "/00000-" + uuid.NewString() + ".metadata.json"
	return file, e.table.Store().Put(ctx, iceberg.Folder+"/"+file, data, storage.Condition{})
}

// catalogFile matches the names that catalogs give to metadata, and not the view's vN.metadata.json.
var catalogFile = regexp.MustCompile(`^\d+-.*\.metadata\.json(\.gz)?$`)

// sweep deletes the catalog's old files from the folder of its current one. A catalog leaves
// one for each commit that lost a race, and some never delete any.
func (e *restEntry) sweep(ctx context.Context, file string, m *heldMetadata) error {
	name, ok := e.relative(file)
	if !ok {
		return nil
	}
	folder := path.Dir(name)
	listed, err := e.table.Store().List(ctx, folder)
	current := slices.IndexFunc(listed, func(f storage.Entry) bool { return f.Name == path.Base(name) })
	if err != nil || current < 0 {
		return err
	}
	logged := make(map[string]bool)
	for _, previous := range m.Log {
		logged[path.Base(previous.File)] = true
	}
	var old []string
	for _, f := range listed {
		if catalogFile.MatchString(f.Name) && !logged[f.Name] && listed[current].Modified.Sub(f.Modified) > sweepAge {
			old = append(old, folder+"/"+f.Name)
		}
	}
	return e.table.Store().Delete(ctx, old...)
}

// remove drops the entry if it is this view's, and reports whether it was.
func (e *restEntry) remove(ctx context.Context) (bool, error) {
	have, err := e.load(ctx)
	switch {
	case errors.Is(err, errNotOwn):
		return false, nil
	case err != nil || !have.exists:
		return false, err
	case e.dryRun:
		return true, nil
	}
	return true, e.client.Drop(ctx, e.name)
}
