// Package hoodie opens and creates tables: it keeps their layout and settings in
// hoodie.properties, and refuses the features of Hudi's that it does not know.
package hoodie

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/fieldid"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
)

// Table is a table's properties as they were read. It is immutable, and so safe
// for concurrent use.
type Table struct {
	// backend is the store as it was opened. store also obeys SingleWriter.
	backend, store storage.Store
	props          properties
	version        storage.Version
	layout         Layout
	settings       table.Settings
	// provisional is set only in the table of an [Adoption]. It has the properties that are
	// stored while the adoption writes, which differ from the final ones in props.
	provisional properties
	// parents says how to reach the folders above a table from [Define]. It is nil if the caller gave the store itself.
	parents *storage.Config
	// fields is passed on by [Table.Reload], so that a writer reads the field ids once.
	fields *fieldid.Register
}

// Open reads the properties of the table at location.
func Open(ctx context.Context, location string, opts *table.Storage) (*Table, error) {
	store, err := cmp.Or(opts, &table.Storage{}).Open(ctx, location)
	if err != nil {
		return nil, err
	}
	return Read(ctx, store)
}

// Reload reads the properties again.
func (t *Table) Reload(ctx context.Context) (*Table, error) {
	if t.provisional != nil {
		if _, err := t.reloadExpecting(ctx, t.provisional); err != nil {
			return nil, err
		}
		return t, nil
	}
	now, err := Read(ctx, t.backend)
	if err != nil {
		return nil, err
	}
	now.fields = t.fields
	return now, nil
}

// Read is [Open] for a store that is open.
func Read(ctx context.Context, store storage.Store) (*Table, error) {
	var data []byte
	var version storage.Version
	err := fs.ErrNotExist
	// While Hudi replaces the file, only its backup exists.
	for _, name := range []string{propertiesFile, propertiesFile + ".backup", propertiesFile} {
		if errors.Is(err, fs.ErrNotExist) {
			data, version, err = store.Get(ctx, name)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Errorf(table.ErrNotFound, "there is no table at %s", store.URL())
	} else if err != nil {
		return nil, err
	}
	props, err := parseProperties(data)
	if err != nil {
		return nil, damaged(store, err)
	}
	return fromProperties(store, props, version)
}

func damaged(store storage.Store, cause error) error {
	return fault.Corrupt("%s/%s is damaged: %s", store.URL(), propertiesFile, cause.Error())
}

func fromProperties(store storage.Store, props properties, version storage.Version) (*Table, error) {
	if err := props.checkReadable(); err != nil {
		return nil, fmt.Errorf("%s cannot be opened: %w", store.URL(), err)
	}
	layout, layoutErr := props.layout()
	settings, settingsErr := props.settings()
	if err := errors.Join(layoutErr, settingsErr); err != nil {
		return nil, damaged(store, err)
	}
	t := &Table{backend: store, props: props, version: version, layout: layout, settings: settings, fields: fieldid.NewRegister()}
	if settings.SingleWriter {
		store = storage.Unconditional(store)
	}
	t.store = store
	return t, nil
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]`)

// Define checks the design of a new table, and writes nothing: that is left to
// [Table.Create].
func Define(
	ctx context.Context, location string, columns *record.Schema, stated table.Layout, settings table.Settings, opts *table.Storage,
) (*Table, error) {
	if columns == nil {
		return nil, fault.BadInput("a table needs a schema")
	}
	layout, s, err := Layout{Layout: stated}.complete((*schema.Schema)(columns))
	if err != nil {
		return nil, err
	}
	if _, err := s.WithMeta(); err != nil {
		return nil, fault.BadInput("the schema has one of Hudi's own columns: %w", err)
	}
	if err := s.CheckNames(); err != nil {
		return nil, err
	}
	settings.Iceberg = cmp.Or(settings.Iceberg, table.On)
	if settings, err = completeSettings(settings); err != nil {
		return nil, err
	}
	opts = cmp.Or(opts, &table.Storage{})
	store, err := opts.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	name := notInName.ReplaceAllString(path.Base(filepath.ToSlash(store.URL())), "_")
	if name[0] <= '9' {
		name = "_" + name
	}
	props := newProperties(name, s, layout)
	props.setSettings(settings)
	t, err := fromProperties(store, props, "")
	if err == nil && opts.Store == nil {
		t.parents = new(opts.Config())
	}
	return t, err
}

// Create stores a table that came from [Define]. Its folder must be empty and in no other
// table's, as Hudi would take stray files for data. If there is a table, the error is [table.ErrExists].
func (t *Table) Create(ctx context.Context) error {
	store := t.Store()
	entries, err := store.List(ctx, "")
	if err != nil {
		return err
	}
	exists := fault.Errorf(table.ErrExists, "there is already a table at %s", t.URL())
	for _, e := range entries {
		if strings.HasPrefix(e.Name, ".") {
			continue
		}
		if _, _, err := store.Get(ctx, propertiesFile); err == nil {
			return exists
		}
		return fault.BadInput("%s holds %q and is not a table; a new table needs an empty folder", t.URL(), e.Name)
	}
	if t.parents != nil {
		if err := CheckOutsideTables(ctx, t.URL(), *t.parents); err != nil {
			return err
		}
	}
	if err := t.CheckStore(ctx); errors.Is(err, table.ErrUnsupported) {
		return errors.Join(err, store.Delete(ctx, probeFile, storage.AbsentProbe(probeFile)))
	} else if err != nil {
		return err
	}
	err = store.Put(ctx, propertiesFile, t.props.encode(), storage.Condition{Absent: true})
	if storage.LostRace(err) {
		return exists
	}
	return err
}

const probeFile = ".hoodie/.bucketlake/probe"

// CheckStore fails with [table.ErrUnsupported] if the store cannot keep writers apart, unless
// the table has SingleWriter set. Every writer calls it before its first commit.
func (t *Table) CheckStore(ctx context.Context) error {
	if t.settings.SingleWriter {
		return nil
	}
	return CheckFolder(ctx, t.backend)
}

// CheckFolder is [Table.CheckStore] for a folder in which there need not be a table yet.
func CheckFolder(ctx context.Context, store storage.Store) error {
	return storage.CheckConditions(ctx, store, probeFile)
}

// Alter applies change to the stored settings, and returns the table as it then
// is. Writers follow from their next commit. change may be called more than once.
func (t *Table) Alter(ctx context.Context, change func(*table.Settings)) (*Table, error) {
	for range 10 {
		current, err := t.Reload(ctx)
		if err != nil {
			return nil, err
		}
		if err := current.Writable(); err != nil {
			return nil, err
		}
		settings := current.settings
		props := maps.Clone(current.props)
		change(&settings)
		settings.Iceberg = cmp.Or(settings.Iceberg, current.settings.Iceberg)
		if settings, err = completeSettings(settings); err != nil {
			return nil, err
		}
		props.setSettings(settings)
		altered, err := fromProperties(t.backend, props, "")
		if err != nil {
			return nil, err
		}
		err = current.replace(ctx, altered, props)
		if err == nil {
			return altered, nil
		}
		if !storage.LostRace(err) {
			return nil, err
		}
		if err := altered.CheckStore(ctx); err != nil { // the store may fail every condition
			return nil, err
		}
	}
	return nil, fault.Errorf(table.ErrConflict, "the properties of %s kept changing", t.URL())
}

// replace stores p in place of t's properties, unless those have changed since they were
// read. It writes through next's store, so that a new SingleWriter setting applies at once.
func (t *Table) replace(ctx context.Context, next *Table, p properties) error {
	if err := t.backend.Delete(ctx, hadoopChecksumFile); err != nil {
		return err
	}
	return next.Store().Put(ctx, propertiesFile, p.encode(), storage.Condition{Match: t.version})
}

// Store returns the table's folder.
func (t *Table) Store() storage.Store { return t.store }

// HudiTable returns t, so that a table and a reader of it can both be given to timeline.Load.
func (t *Table) HudiTable() *Table { return t }

// URL returns the table's location.
func (t *Table) URL() string { return t.backend.URL() }

// Name returns the table's name in Hudi, which is made from its folder's.
func (t *Table) Name() string { return t.props[propName] }

// Layout returns the layout, with its defaults filled in. Index is "" and
// Buckets 0 for a table that bucketlake did not create.
func (t *Table) Layout() Layout { return t.layout.clone() }

// NamedInUTC reports whether an instant and all later ones are known to be in UTC.
func (t *Table) NamedInUTC(instant string) bool {
	return t.props.is(propZone, "UTC") && instant > t.layout.since
}

// Settings returns the settings, with their defaults filled in.
func (t *Table) Settings() table.Settings { return t.settings }

// FirstSchema returns the schema that the table was created with. Commits carry
// the current one, which readers and writers report.
func (t *Table) FirstSchema() (*schema.Schema, error) {
	if t.props[propSchema] == "" {
		return nil, fault.Unsupported("%s has no schema: no commit has one, nor do its properties", t.URL())
	}
	s, err := schema.ParseAvro(t.props[propSchema])
	if errors.Is(err, table.ErrBadInput) {
		return nil, damaged(t.backend, err)
	}
	return s, err
}

// FieldIDs returns the ids that columns and their parts have in the table's files. It stores
// an id for each that has none, so it is only for one who is about to write.
func (t *Table) FieldIDs(ctx context.Context, columns *schema.Schema) (fieldid.IDs, error) {
	return t.fields.Claim(ctx, t.store, columns)
}

// ReadFieldIDs reads the ids that are stored, so that [Table.FieldIDs] need not.
func (t *Table) ReadFieldIDs(ctx context.Context) error { return t.fields.Read(ctx, t.store) }

// SameAs reports whether two tables have the same properties.
func (t *Table) SameAs(other *Table) bool { return maps.Equal(t.props, other.props) }

// Writable returns an [table.ErrUnsupported] that names the cause if the table can
// only be read.
func (t *Table) Writable() error {
	if err := t.props.checkWritable(); err != nil && t.provisional == nil {
		return fmt.Errorf("%s cannot be written: %w", t.URL(), err)
	}
	return nil
}
