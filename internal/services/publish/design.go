package publish

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/hudi/fieldid"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/table"
)

// design is a snapshot's columns and layout in Iceberg's terms.
type design struct {
	// metadata is the next version's, but for its snapshots. It shares nothing that is changed with the current one.
	metadata iceberg.Metadata
	// continues is set if the current snapshot's manifests suit the design. If not, no snapshot is kept.
	continues bool

	columns *schema.Schema
	ids     fieldid.IDs
	// identity has the partition columns, and bounded those that get bounds.
	identity, bounded []*schema.Node
	// buckets is the count that the spec declares, or 0.
	buckets int
	// usual is the default spec. mixed has no field, and is listed only once a file has it.
	usual, mixed iceberg.Partitioning
}

const (
	firstPartitionID = 1000
	// maxBounded is how many columns get bounds, beside those of the key. It is Iceberg's default.
	maxBounded      = 100
	mappingProperty = "schema.name-mapping.default"
)

// newDesign builds on the current metadata, which may be nil.
func newDesign(ctx context.Context, tbl *hoodie.Table, s *filegroup.Snapshot, current *iceberg.Metadata, remake bool) (*design, error) {
	url, err := storage.Resolve(tbl.URL())
	if err != nil {
		return nil, err
	}
	d := &design{columns: s.Schema()}
	if d.ids, err = tbl.FieldIDs(ctx, d.columns); err != nil {
		return nil, err
	}
	order, err := d.sortOrder(s.Layout())
	if err != nil {
		return nil, err
	}
	// A copy of a table is another table, and ids that have changed are those of one that was made anew.
	if current == nil || current.TableURL() != url || !reflect.DeepEqual(current.SortOrders, []iceberg.SortOrder{order}) {
		current = &iceberg.Metadata{
			FormatVersion: 2, UUID: uuid.NewString(), Location: url + "/" + iceberg.Folder, LastPartitionID: firstPartitionID - 1,
			DefaultSortOrder: order.ID, SortOrders: []iceberg.SortOrder{order},
		}
	}
	d.metadata = *current
	if err := d.setSpecs(s.Layout()); err != nil {
		return nil, err
	}
	d.chooseBounded(s.Layout())
	columns := iceberg.SchemaOf(d.columns, d.ids)
	// Engines differ in how they read manifests and snapshots from before a change of type.
	d.continues = !remake && len(current.Snapshots) > 0 && current.DefaultSpecID == d.usual.ID &&
		!slices.ContainsFunc(current.Schemas, func(old iceberg.Schema) bool { return !iceberg.Agree(old.Fields, columns.Fields) })
	d.setSchema(columns)
	return d, d.setProperties(current)
}

func (d *design) sortOrder(layout hoodie.Layout) (iceberg.SortOrder, error) {
	order := iceberg.SortOrder{ID: iceberg.KeyOrder}
	codec, err := layout.Codec(d.columns)
	if err != nil {
		return order, err
	}
	for _, part := range codec.Sorted {
		order.Fields = append(order.Fields,
			iceberg.SortField{Transform: iceberg.Identity, SourceID: d.ids[codec.Columns[part]], Direction: "asc", NullOrder: "nulls-first"})
	}
	return order, nil
}

func (d *design) setSpecs(layout hoodie.Layout) error {
	d.usual.Fields = []iceberg.PartitionField{}
	for _, text := range layout.Partition {
		partition, err := key.ParsePartition(text)
		if err != nil {
			return err
		}
		if c := d.columns.Column(partition.Name); c != nil && iceberg.CanPartition(c.Type.Kind) {
			d.identity = append(d.identity, c)
			d.addPartitionField(c.Name, iceberg.Identity, c, c.Type)
		}
	}
	if d.buckets = declaredBuckets(layout); d.buckets > 0 {
		c := d.columns.Column(layout.BucketBy[0])
		name := fmt.Sprintf("%s_bucket_%d", c.Name, d.buckets)
		for d.columns.Column(name) != nil {
			name += "_"
		}
		d.addPartitionField(name, fmt.Sprintf("bucket[%d]", d.buckets), c, schema.Type{Kind: schema.Int})
	}
	d.usual.ID = d.specID(d.usual.Fields)
	d.listSpec(d.usual.Spec)
	d.metadata.DefaultSpecID = d.usual.ID
	d.mixed.Fields = []iceberg.PartitionField{}
	d.mixed.ID = d.specID(d.mixed.Fields)
	return nil
}

// declaredBuckets returns the greatest count that divides that of every partition, as a bucket
// modulo that count is then Iceberg's too. It is 0 if that would tell engines nothing.
func declaredBuckets(layout hoodie.Layout) (count int) {
	if layout.Hash != table.IcebergHash {
		return 0
	}
	for _, other := range layout.Counts().All() {
		for other != 0 {
			count, other = other, count%other
		}
	}
	if count == 1 {
		return 0
	}
	return count
}

// addPartitionField gives the field the id that it has in an earlier spec, or else the next.
func (d *design) addPartitionField(name, transform string, source *schema.Node, values schema.Type) {
	field := iceberg.PartitionField{Name: name, Transform: transform, SourceID: d.ids[source]}
	for _, spec := range d.metadata.Specs {
		for _, known := range spec.Fields {
			if known.Transform == field.Transform && known.SourceID == field.SourceID {
				field.ID = known.ID
			}
		}
	}
	if field.ID == 0 {
		d.metadata.LastPartitionID++
		field.ID = d.metadata.LastPartitionID
	}
	d.usual.Fields = append(d.usual.Fields, field)
	d.usual.Types = append(d.usual.Types, values)
}

// specID returns the id of the spec with those fields, or else the next. Specs are never dropped, so an id is a place in their list.
func (d *design) specID(fields []iceberg.PartitionField) int {
	if i := slices.IndexFunc(d.metadata.Specs, func(spec iceberg.Spec) bool { return slices.Equal(spec.Fields, fields) }); i >= 0 {
		return i
	}
	return len(d.metadata.Specs)
}

func (d *design) listSpec(spec iceberg.Spec) {
	if spec.ID == len(d.metadata.Specs) {
		d.metadata.Specs = append(slices.Clip(d.metadata.Specs), spec)
	}
}

func (d *design) chooseBounded(layout hoodie.Layout) {
	for _, c := range d.columns.Columns() {
		favoured := c.Name == layout.Ordering || slices.Contains(layout.Key, c.Name) || slices.Contains(d.identity, c)
		if !c.Type.Kind.Nested() && (len(d.bounded) < maxBounded || favoured) {
			d.bounded = append(d.bounded, c)
		}
	}
}

// setSchema makes the columns the last of the schemas. An id is never used for two, as engines cache schemas by id.
func (d *design) setSchema(columns iceberg.Schema) {
	m := &d.metadata
	if len(m.Schemas) > 0 {
		columns.ID = m.CurrentSchemaID + 1
		if reflect.DeepEqual(m.Schema().Fields, columns.Fields) {
			return
		}
	}
	m.Schemas = append(slices.Clip(m.Schemas), columns)
	m.CurrentSchemaID = columns.ID
}

func (d *design) setProperties(current *iceberg.Metadata) error {
	var mapping iceberg.NameMapping
	if d.continues {
		if err := json.Unmarshal([]byte(current.Properties[mappingProperty]), &mapping); err != nil {
			return err
		}
	}
	withMeta, err := d.columns.WithMeta()
	if err != nil {
		return err
	}
	var meta []iceberg.Field
	for i, name := range withMeta.Names()[:schema.MetaLeaves] {
		meta = append(meta, iceberg.Field{ID: fieldid.OfMeta(i), Name: name})
	}
	mapping = mapping.With(meta).With(d.metadata.Schema().Fields)
	d.metadata.LastColumnID = max(d.metadata.LastColumnID, mapping.LastID())
	text, err := json.Marshal(mapping)
	d.metadata.Properties = map[string]string{
		mappingProperty: string(text),
		sweptProperty:   current.Properties[sweptProperty],
		// The files are Hudi's, and no engine may delete them.
		"gc.enabled": "false",
		// An engine's own rows would be gone with the next version, so its write must fail.
		"write.location-provider.impl":    "bucketlake.ThisViewIsReadOnly",
		"write.py-location-provider.impl": "bucketlake.ThisViewIsReadOnly",
	}
	return err
}
