package hoodie

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/table"
)

const (
	propertiesFile = ".hoodie/hoodie.properties"
	// hadoopChecksumFile is left on local disk when Hudi rewrites the properties.
	// Hudi cannot open the table while it is stale, and does without it.
	hadoopChecksumFile = ".hoodie/.hoodie.properties.crc"
	// FormatVersion numbers what is stored beyond Hudi's format.
	FormatVersion = "1"

	propName         = "hoodie.table.name"
	propDatabase     = "hoodie.database.name"
	propChecksum     = "hoodie.table.checksum"
	propType         = "hoodie.table.type"
	propVersion      = "hoodie.table.version"
	propSchema       = "hoodie.table.create.schema"
	propKey          = "hoodie.table.recordkey.fields"
	propPartition    = "hoodie.table.partition.fields"
	propOrdering     = "hoodie.table.precombine.field"
	propOrderings    = "hoodie.table.ordering.fields"
	propHiveStyle    = "hoodie.datasource.write.hive_style_partitioning"
	propURLEncode    = "hoodie.datasource.write.partitionpath.urlencode"
	propPayload      = "hoodie.compaction.payload.class"
	propMetaFields   = "hoodie.populate.meta.fields"
	propBaseFormat   = "hoodie.table.base.file.format"
	propDropColumns  = "hoodie.datasource.write.drop.partition.columns"
	propIndex        = "hoodie.index.type"
	propFirstGroups  = "bucketlake.first.file.groups"
	propBuckets      = "hoodie.bucket.index.num.buckets"
	propBucketBy     = "hoodie.bucket.index.hash.field"
	propHash         = "bucketlake.hash"
	propOwnBuckets   = "bucketlake.buckets"
	propOwnBucketBy  = "bucketlake.bucket.by"
	propGlobal       = "bucketlake.global"
	propFormat       = "bucketlake.format.version"
	propDerived      = "bucketlake.partition"
	propCompression  = "bucketlake.compression"
	propKeepHistory  = "bucketlake.keep.history"
	propKeepDeletes  = "bucketlake.keep.deletes"
	propCompactAfter = "bucketlake.compact.after"
	propIceberg      = "bucketlake.iceberg"
	propSingleWriter = "bucketlake.single.writer"

	propBucketEngine   = "hoodie.index.bucket.engine"
	propBatchOrdering  = "hoodie.datasource.write.precombine.field"
	propTimelineLayout = "hoodie.timeline.layout.version"
	propTimeline       = "hoodie.timeline.path"
	propHistory        = "hoodie.timeline.history.path"
)

// properties is hoodie.properties. Keys that are not known here are kept.
type properties map[string]string

func newProperties(name string, s *schema.Schema, l Layout) properties {
	partitionNames := make([]string, len(l.Partition))
	for i, spec := range l.Partition {
		p, _ := key.ParsePartition(spec) // l is complete
		partitionNames[i] = p.Name
	}
	mode, payload := eventTime, eventTimePayload
	if l.Ordering == "" {
		mode, payload = commitTime, commitTimePayload
	}
	version := strconv.Itoa(l.Version)
	p := properties{
		propName: name, propType: hudiTypes[l.Type], propVersion: version, propSchema: s.Avro(name),
		propKey: strings.Join(l.Key, ","), propPartition: strings.Join(partitionNames, ","),
		propMetaFields: "true", propBaseFormat: "PARQUET", propDropColumns: "false",
		propZone: "UTC", "hoodie.archivelog.folder": "archived",
	}
	if l.Version == 6 {
		maps.Copy(p, properties{
			propTimelineLayout: "1", propOrdering: l.Ordering, propPayload: payload, propStrategy6: eventTimeStrategy,
		})
	} else {
		maps.Copy(p, properties{
			propTimelineLayout: "2", propOrderings: l.Ordering, propMergeMode: mode, propTimeline: "timeline", propHistory: "history",
			"hoodie.table.initial.version": version, "hoodie.table.format": "native",
		})
	}
	if l.Version == 6 && l.Ordering == "" && len(l.Key) == 1 {
		// Hudi 0.x demands a column that is never null to choose between a batch's
		// rows of one key. By the key itself they always tie.
		p[propBatchOrdering] = l.Key[0]
	}
	p.setLayout(l)
	p.setWriteOptions()
	p[propChecksum] = p.checksum()
	maps.DeleteFunc(p, func(_, value string) bool { return value == "" })
	return p
}

// An index class that does not exist keeps Hudi's writers out, and its name tells them why.
const (
	propIndexClass = "hoodie.index.class"
	noSuchIndex    = "bucketlake.OnlyBucketlakeCanWrite"
)

// setLayout stores what Hudi's own properties do not say of a layout.
func (p properties) setLayout(l Layout) {
	p[propFormat] = FormatVersion
	p[l.countProperty()] = strconv.Itoa(l.Buckets)
	if len(l.Partition) > 0 {
		p[propDerived] = strings.Join(l.Partition, ",")
	}
	if l.Global {
		p[propGlobal] = "true"
	}
	if l.Global && len(l.Partition) > 0 {
		// Hudi's bucket index looks in one partition only, and would store a moved row twice.
		p[propIndexClass] = noSuchIndex + "ToAGlobalTable"
	}
	switch {
	case hashesValues(l.Hash):
		// Told of a bucket index, Hudi would prune by its own hash. With none, it would
		// put keys anywhere, so its writer is given a class that it cannot load.
		p[propHash] = string(l.Hash)
		p[propOwnBucketBy] = strings.Join(l.BucketBy, ",")
		p[propIndexClass] = noSuchIndex + "WithTheHash_" + string(l.Hash)
	case l.Index == table.BucketIndex:
		p[propBucketBy] = strings.Join(l.BucketBy, ",")
		p[propBucketEngine] = "SIMPLE"
		fallthrough
	default:
		p[propIndex] = strings.ToUpper(string(l.Index))
	}
	p.setSpelling(l.spelling)
}

// setWriteOptions stores options that Spark takes from here, as it does the index.
func (p properties) setWriteOptions() {
	maps.Copy(p, properties{
		"hoodie.metadata.enable":     "false",
		"hoodie.write.table.version": p[propVersion],
		"hoodie.write.auto.upgrade":  "false",

		// Without these, Hudi's insert and SQL's INSERT INTO store a key twice.
		"hoodie.merge.allow.duplicate.on.inserts": "false",
		"hoodie.combine.before.insert":            "true",
	})
}

func (l Layout) countProperty() string {
	switch {
	case hashesValues(l.Hash):
		return propOwnBuckets
	case l.Index == table.BucketIndex:
		return propBuckets
	default:
		return propFirstGroups
	}
}

// is compares a flag as Java does, whatever its case.
func (p properties) is(name, value string) bool { return strings.EqualFold(p[name], value) }

func (p properties) list(name string) []string {
	return strings.FieldsFunc(p[name], func(r rune) bool { return r == ',' })
}

func (p properties) layout() (Layout, error) {
	l := Layout{Layout: table.Layout{Key: p.list(propKey), Partition: p.list(propPartition), Type: table.CopyOnWrite}}
	l.Version, _ = strconv.Atoi(p[propVersion]) // checked when parsed
	if p[propType] == hudiTypes[table.MergeOnRead] {
		l.Type = table.MergeOnRead
	}
	if p.customMerging() == "" {
		l.Ordering = p.ordering()
	}
	if p[propFormat] == "" {
		return l, nil
	}
	l.Partition = p.list(propDerived)
	l.BucketBy = p.list(propBucketBy)
	l.Global = p.is(propGlobal, "true")
	l.Index = table.Index(strings.ToLower(p[propIndex]))
	l.since = p[propSince]
	switch hash := table.Hash(p[propHash]); {
	case p[propAdopting] != "":
		l.Index = table.SimpleIndex
		l.BucketBy = p.list(propAdopting)
	case hashesValues(hash):
		l.Index = table.BucketIndex
		l.Hash = hash
		l.BucketBy = p.list(propOwnBucketBy)
	case !knownIndex(l.Index) || hash != "":
		return l, fmt.Errorf("%s is %q, and %s is %q", propIndex, p[propIndex], propHash, p[propHash])
	case l.Index == table.BucketIndex:
		l.Hash = table.HudiHash
	}
	if l.Global && l.Index != table.BucketIndex {
		return l, fmt.Errorf("%s is set, and %s is %q", propGlobal, propIndex, p[propIndex])
	}
	if !hashesValues(l.Hash) {
		l.BucketBy = inKeyOrder(l.BucketBy, l.Key)
	}
	var err error
	if l.spelling, err = p.spelling(); err != nil {
		return l, err
	}
	stored, err := p.counts(l)
	if err != nil {
		return l, err
	}
	l = l.WithCounts(stored)
	if len(l.Key) == 0 || (l.Index == table.BucketIndex && len(l.BucketBy) == 0) || len(l.Partition) != len(p.list(propPartition)) {
		return l, fmt.Errorf("one of %s, %s and %s is missing", propKey, propBucketBy, propDerived)
	}
	// Going on with lists that disagree would put keys where Hudi does not look.
	if slices.ContainsFunc(l.BucketBy, func(name string) bool { return !slices.Contains(l.Key, name) }) {
		return l, fmt.Errorf("%s is %q, which is not part of the key", propBucketBy, p[propBucketBy])
	}
	for i, name := range p.list(propPartition) {
		if partition, err := key.ParsePartition(l.Partition[i]); err != nil || partition.Name != name {
			return l, fmt.Errorf("%s is %q, and %s is %q", propDerived, p[propDerived], propPartition, p[propPartition])
		}
	}
	return l, nil
}

func (p properties) settings() (table.Settings, error) {
	s := table.Settings{
		Compression: table.Compression(p[propCompression]), Iceberg: table.Switch(p[propIceberg]), SingleWriter: p.is(propSingleWriter, "true"),
	}
	var err error
	if s.KeepHistory, err = p.duration(propKeepHistory); err != nil {
		return s, err
	}
	if s.KeepDeletes, err = p.duration(propKeepDeletes); err != nil {
		return s, err
	}
	if s.CompactAfter, err = p.duration(propCompactAfter); err != nil {
		return s, err
	}
	return completeSettings(s)
}

func (p properties) setSettings(s table.Settings) {
	p[propCompression] = string(s.Compression)
	p[propKeepHistory] = max(s.KeepHistory, 0).String()
	p[propKeepDeletes] = max(s.KeepDeletes, 0).String()
	p[propCompactAfter] = max(s.CompactAfter, 0).String()
	p[propIceberg] = string(s.Iceberg)
	p[propSingleWriter] = strconv.FormatBool(s.SingleWriter)
}

func (p properties) duration(name string) (time.Duration, error) {
	if p[name] == "" {
		return 0, nil
	}
	d, err := time.ParseDuration(p[name])
	if d == 0 {
		d = table.KeepNothing
	}
	return d, err
}
