package hoodie

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/table"
)

// While files change between Hudi's layout and ours, the table has provisional properties. They
// name the simple index, which finds a key wherever it is, and they let only the adoption, or
// the restore that undoes it, write.
const (
	// propAdopting marks the properties as provisional, and has the columns that are to be hashed.
	// propFirstGroups then has the bucket count.
	propAdopting = "bucketlake.adopting"
	propSince    = "bucketlake.adopted.at"
	// never is after every instant.
	never = "99999999999999999"

	propZone = "hoodie.table.timeline.timezone"
)

var metadataTableProperties = []string{
	"hoodie.table.metadata.partitions", "hoodie.table.metadata.partitions.inflight", "hoodie.table.index.defs.path",
}

func (p properties) hasMetadataTable() bool {
	return p[metadataTableProperties[0]]+p[metadataTableProperties[1]] != ""
}

// Adopted reports whether the table was Hudi's before it was bucketlake's.
func (l Layout) Adopted() bool { return l.since != "" }

// Origin is what a table's properties tell the command that adopts it.
type Origin struct {
	// Managed is whether the layout is known and the files follow it. Provisional is whether
	// an adoption is unfinished, or was undone. A table of Hudi's is neither.
	Managed, Provisional bool
	MetadataTable        bool
	// RecordIndex is whether the metadata table has Hudi's index of all keys.
	RecordIndex bool
	// UTC is whether Hudi takes its instants from that zone, and not from its own.
	UTC bool
	// Buckets and BucketBy are 0 and nil if the properties do not state them.
	Buckets  int
	BucketBy []string
	// Spelling has what the properties state. If LoneKey is set, only the stored keys can tell Spelling.NamedKey.
	Spelling key.Spelling
	LoneKey  bool
}

// Origin returns an [table.ErrUnsupported] that names the cause if the properties rule adoption out.
func (t *Table) Origin() (Origin, error) {
	p := t.props
	o := Origin{
		Provisional: p[propAdopting] != "", MetadataTable: p.hasMetadataTable(), LoneKey: p.choosesLoneKey(), UTC: p.is(propZone, "UTC"),
		RecordIndex: slices.Contains(p.list(metadataTableProperties[0]), "record_index"),
		Buckets:     t.layout.Buckets, BucketBy: t.Layout().BucketBy,
	}
	o.Managed = p[propFormat] != "" && !o.Provisional
	var err error
	if o.Spelling, err = p.spelling(); err != nil {
		return o, damaged(t.backend, err)
	}
	if p[propFormat] == "" {
		o.Buckets, _ = strconv.Atoi(p[propBuckets])
		o.BucketBy = p.list(propBucketBy)
		o.Spelling.NamedKey = o.LoneKey && (t.layout.Version >= 9 || p.is(propBareLoneKey, "false"))
	}
	if err := cmp.Or(p.checkFeatures(), p.checkAdoptable()); err != nil {
		return o, fmt.Errorf("%s cannot be adopted: %w", t.URL(), err)
	}
	return o, nil
}

func (p properties) checkAdoptable() error {
	for _, name := range []string{
		"hoodie.allow.operation.metadata.field", "hoodie.datasource.write.slash.separated.date.partitioning",
		"hoodie.table.multiple.base.file.formats.enable", "hoodie.schema.on.read.enable", "hoodie.index.global.enabled",
	} {
		if p.is(name, "true") {
			return fault.Unsupported("it has %s=true, which is not supported", name)
		}
	}
	for _, name := range []string{propIndexClass, "hoodie.bucket.index.partition.expressions"} {
		if ours := p[propFormat] != "" && strings.HasPrefix(p[name], noSuchIndex); p[name] != "" && !ours {
			return fault.Unsupported("it has %s=%s, which is not supported", name, p[name])
		}
	}
	g := p.generator()
	index := table.Index(strings.ToLower(p[propIndex]))
	parser := cmp.Or(p[timePrefix+"datetime.parser.class"], p[oldTimePrefix+"datetime.parser.class"])
	switch {
	case p[propKey] == "":
		return fault.Unsupported("it has no key columns (%s), so Hudi made its keys up", propKey)
	case generatorStems[g] == "":
		return fault.Unsupported("its key generator is %s, "+
			"and only Hudi's simple, complex, non-partitioned and timestamp-based ones are supported", g)
	case g == timestampGenerator && p.timeFormat().Output == "":
		return fault.Unsupported("its properties do not give the timestamp key generator's format; "+
			"add %soutput.dateformat to %s, as its writers have it", timePrefix, propertiesFile)
	case parser != "" && parser != "org.apache.hudi.keygen.parser.HoodieDateTimeParser":
		return fault.Unsupported("its partition values are read by %s", parser)
	case g == rootGenerator && p[propPartition] != "":
		return fault.Unsupported("it has the partition columns %s, and a key generator that ignores them", p[propPartition])
	case index != "" && !knownIndex(index):
		return fault.Unsupported("its index is %s; global and record indexes are not supported, only BUCKET, BLOOM and SIMPLE", p[propIndex])
	case p.is("hoodie.index.bucket.engine", "CONSISTENT_HASHING"):
		return fault.Unsupported("its buckets use consistent hashing, which is not supported")
	case p["hoodie.table.format"] != "" && !p.is("hoodie.table.format", "native"):
		return fault.Unsupported("its table format is %s, not native", p["hoodie.table.format"])
	default:
		return nil
	}
}

// Proposal is what a table is to have once it is adopted.
type Proposal struct {
	Buckets  int
	BucketBy []string
	Global   bool
	Spelling key.Spelling
	Settings table.Settings
	// KeepZone leaves Hudi's writers to take their instants from local time.
	KeepZone bool
}

// Adoption is the steps by which adopt and restore change a table's properties.
// Each fails with [table.ErrConflict] if another has changed them.
type Adoption struct {
	// Table is the table as the command may write it, once Begin has returned.
	Table *Table
	// DroppedOrdering is the column that the properties named and did not order by.
	DroppedOrdering string
	// stored is what the last step found or left.
	stored properties
}

// Propose checks a proposal against the table's columns, and writes nothing. A table that
// is already managed keeps its layout and settings, and loses only its metadata table.
func (t *Table) Propose(columns *schema.Schema, want Proposal) (a *Adoption, err error) {
	a = &Adoption{stored: t.props}
	p := maps.Clone(t.props)
	for _, name := range metadataTableProperties {
		delete(p, name)
	}
	if p[propFormat] == "" || p[propAdopting] != "" {
		if a.DroppedOrdering, err = p.adopt(t.Layout(), columns, want); err != nil {
			return nil, err
		}
	}
	p.setWriteOptions()
	return a, a.setTable(t.backend, p)
}

// setTable makes a.Table, with the properties that it will have in the end.
func (a *Adoption) setTable(store storage.Store, p properties) (err error) {
	if a.Table, err = fromProperties(store, p, ""); err != nil {
		return err
	}
	a.Table.provisional = p.asProvisional()
	return nil
}

func (p properties) adopt(l Layout, columns *schema.Schema, want Proposal) (droppedOrdering string, err error) {
	l.Index = table.BucketIndex
	l.Buckets = want.Buckets
	l.BucketBy = want.BucketBy
	l.Global = want.Global
	l.spelling = want.Spelling
	if len(l.BucketBy) == 0 {
		l.BucketBy = l.Key
	}
	if l, _, err = l.canonical(l.Key); err != nil {
		return "", err
	}
	if err := cmp.Or(columns.CheckNames(), l.check(columns, p.list(propPartition))); err != nil {
		return "", err
	}
	// Files that are sorted by other columns first could not be merged with these.
	if begun := p.list(propAdopting); len(begun) > 0 && !slices.Equal(begun, l.BucketBy) {
		return "", fault.Errorf(table.ErrLayoutMismatch, "it was first adopted with the bucket columns %s, which cannot change to %s",
			p[propAdopting], strings.Join(l.BucketBy, ","))
	}
	if want.Settings, err = completeSettings(want.Settings); err != nil {
		return "", err
	}
	if !want.KeepZone {
		p[propZone] = "UTC"
	}
	for _, name := range []string{propAdopting, propFirstGroups, propSince, propCountRules, propCountSince} {
		delete(p, name)
	}
	maps.Copy(p, properties{propMetaFields: "true", propBaseFormat: "PARQUET", propDropColumns: "false", propType: hudiTypes[l.Type]})
	droppedOrdering = p.stateMerging(l)
	p.setLayout(l)
	p.setSettings(want.Settings)
	p[propChecksum] = p.checksum()
	return droppedOrdering, nil
}

// stateMerging makes a version 6 table's properties say beyond doubt which row wins. With no
// payload, Hudi's releases and APIs each pick their own. With the commit-time one
// and an ordering column, 0.x orders log records by that column and 1.x does not.
func (p properties) stateMerging(l Layout) (droppedOrdering string) {
	if l.Version != 6 {
		return ""
	}
	p[propStrategy6] = cmp.Or(p[propStrategy6], eventTimeStrategy)
	if l.Ordering != "" {
		p[propPayload] = cmp.Or(p[propPayload], eventTimePayload)
		return ""
	}
	droppedOrdering = cmp.Or(p[propOrdering], p[propOrderings])
	for _, name := range []string{propOrdering, propOrderings, propBatchOrdering, "hoodie.payload.ordering.field"} {
		delete(p, name) // 0.x reads even the write options here when it merges
	}
	if p[propMergeMode] == "" {
		p[propPayload] = commitTimePayload
	}
	return droppedOrdering
}

func (p properties) asProvisional() properties {
	u := maps.Clone(p)
	u[propAdopting] = cmp.Or(p[propAdopting], p[propBucketBy])
	u[propFirstGroups] = cmp.Or(p[propFirstGroups], p[propBuckets])
	u[propIndex] = "SIMPLE"
	u[propSince] = never
	for _, name := range []string{propBuckets, propBucketBy, propBucketEngine, propOwnChecksum} {
		delete(u, name)
	}
	if p.is(propGlobal, "true") { // which needs the bucket index, and keeps Hudi's writers out
		delete(u, propGlobal)
		delete(u, propIndexClass)
	}
	return u
}

// Adopting reports whether an adoption is unfinished or has been undone.
func (t *Table) Adopting() bool { return t.props[propAdopting] != "" }

// Undo returns the steps for a restore to a time before the table was adopted.
func (t *Table) Undo() (*Adoption, error) {
	if t.props[propAdopting] == "" || t.props.hasMetadataTable() {
		if err := t.Writable(); err != nil {
			return nil, err
		}
	}
	a := &Adoption{stored: t.props}
	return a, a.setTable(t.backend, t.props.asProvisional())
}

// Begin stores the provisional properties, which keep bucketlake's writers out and hold Spark's to the simple index.
func (a *Adoption) Begin(ctx context.Context) error { return a.store(ctx, a.Table.provisional) }

// Finish stores the layout, which every commit from since on must follow.
func (a *Adoption) Finish(ctx context.Context, since string) error {
	p := maps.Clone(a.Table.props)
	if since != "" {
		p[propSince] = since
	}
	return a.store(ctx, p)
}

// Release ends such a restore, and lets Hudi's writers choose their index again.
func (a *Adoption) Release(ctx context.Context) error {
	p := maps.Clone(a.Table.provisional)
	delete(p, propIndex)
	return a.store(ctx, p)
}

func (a *Adoption) store(ctx context.Context, p properties) error {
	current, err := a.Table.reloadExpecting(ctx, a.stored)
	if err == nil && !current.props.same(p) {
		err = current.replace(ctx, a.Table, p)
	}
	if errors.Is(err, storage.ErrPrecondition) {
		return a.Table.errChanged()
	} else if err == nil {
		a.stored = p
	}
	return err
}

func (t *Table) reloadExpecting(ctx context.Context, p properties) (*Table, error) {
	current, err := Read(ctx, t.backend)
	if err == nil && !current.props.same(p) {
		return nil, t.errChanged()
	}
	return current, err
}

func (t *Table) errChanged() error {
	return fault.Errorf(table.ErrConflict, "another program changed the properties of %s; stop its writers, and try again", t.URL())
}

func (p properties) same(other properties) bool { return string(p.encode()) == string(other.encode()) }
