package hudientry

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/hivesql"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
	"github.com/bucketlake/bucketlake/table"
)

const (
	baseInput     = "org.apache.hudi.hadoop.HoodieParquetInputFormat"
	realtimeInput = "org.apache.hudi.hadoop.realtime.HoodieParquetRealtimeInputFormat"
	parquetOutput = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat"
	parquetSerde  = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"

	paramProvider = "spark.sql.sources.provider"
	paramSchema   = "spark.sql.sources.schema"
	// paramSynced is the commit up to which the entry has every partition. Hudi's
	// own sync keeps paramHudiSynced, but moves it past writes that are under way.
	paramSynced     = "bucketlake.synced.commit"
	paramHudiSynced = "last_commit_time_sync"

	// schemaPartSize is the most that a Hive metastore holds in one parameter.
	schemaPartSize = 4000
)

// view is one of the catalog tables that stand for a Hudi table.
type view struct {
	glueapi.Name
	input         string
	readOptimized bool
}

func viewsOf(tbl *hoodie.Table, name glueapi.Name) ([]view, error) {
	if tbl.Layout().Type != table.MergeOnRead {
		return []view{{name, baseInput, false}}, nil
	}
	ro, err := name.With("_ro")
	if err != nil {
		return nil, err
	}
	rt, err := name.With("_rt")
	return []view{{name, realtimeInput, false}, {ro, baseInput, true}, {rt, realtimeInput, false}}, err
}

func isHudi(entry *glueapi.Table) bool {
	return strings.Contains(strings.ToLower(entry.StorageDescriptor.InputFormat), "hoodie") ||
		strings.Contains(strings.ToLower(entry.Parameters[paramProvider]), "hudi")
}

// Describes reports whether an entry is Hudi's for the table at a resolved location.
func Describes(entry *glueapi.Table, location string) bool {
	return isHudi(entry) && glueapi.Canonical(entry.StorageDescriptor.Location) == glueapi.Canonical(location)
}

// checkOwn refuses an entry that does not describe this very table.
func (s *source) checkOwn(v view, entry *glueapi.Table) error {
	const advice = "choose another name, or delete that Glue table first"
	if !isHudi(entry) {
		return fault.BadInput("%s is in Glue and is not a Hudi table; %s", v, advice)
	}
	if !Describes(entry, s.location) {
		return fault.BadInput("%s in Glue points to %q, not to %q; %s", v, entry.StorageDescriptor.Location, s.location, advice)
	}
	if have, want := names(entry.PartitionKeys), names(columnsOf(s.keys, nil)); !slices.Equal(have, want) {
		return fault.BadInput("%s in Glue is partitioned by %q, and the table by %q; %s", v, have, want, advice)
	}
	return nil
}

func names(columns []glueapi.Column) []string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = strings.ToLower(c.Name)
	}
	return list
}

// define returns the entry as it should be. What the table does not determine, such as
// comments, is kept from old, which may be empty.
func (s *source) define(v view, old glueapi.Table) glueapi.Table {
	entry := old
	entry.TableType = "EXTERNAL_TABLE"
	entry.PartitionKeys = columnsOf(s.keys, old.PartitionKeys)
	entry.Parameters = with(s.withSparkSchema(old.Parameters), map[string]string{
		"EXTERNAL": "TRUE", paramProvider: "hudi", "hudi.metadata-listing-enabled": "FALSE",
	})

	storage := &entry.StorageDescriptor
	storage.Location = s.location
	storage.InputFormat = v.input
	storage.OutputFormat = parquetOutput
	storage.Columns = columnsOf(s.columns, storage.Columns)
	storage.NumberOfBuckets = cmp.Or(storage.NumberOfBuckets, new(0))
	storage.SerdeInfo.SerializationLibrary = parquetSerde
	storage.SerdeInfo.Parameters = with(storage.SerdeInfo.Parameters, map[string]string{
		"path": s.location, "hoodie.query.as.ro.table": strconv.FormatBool(v.readOptimized), "serialization.format": "1",
	})
	return entry
}

// with returns a new map, in which changes override base.
func with(base, changes map[string]string) map[string]string {
	merged := make(map[string]string, len(base)+len(changes))
	maps.Copy(merged, base)
	maps.Copy(merged, changes)
	return merged
}

// columnsOf spells fields for Glue. They keep their comments and parameters in old.
func columnsOf(fields []schema.Field, old []glueapi.Column) []glueapi.Column {
	before := make(map[string]glueapi.Column, len(old))
	for i, name := range names(old) {
		before[name] = old[i]
	}
	columns := make([]glueapi.Column, len(fields))
	for i, f := range fields {
		name := strings.ToLower(f.Name)
		c := before[name]
		c.Name = name
		// A timestamp that Hudi's sync declared as bigint stays so, as queries may rely on that.
		if c.Type != (hivesql.Spelling{BigintTimes: true}).Of(f.Type) {
			c.Type = hivesql.Spelling{}.Of(f.Type)
		}
		columns[i] = c
	}
	return columns
}

// withSparkSchema returns parameters with the schema by which Spark reads the entry.
func (s *source) withSparkSchema(old map[string]string) map[string]string {
	before := old[paramSchema]
	for i := 0; old[paramSchema+".part."+strconv.Itoa(i)] != ""; i++ {
		before += old[paramSchema+".part."+strconv.Itoa(i)]
	}
	params := with(old, nil)
	maps.DeleteFunc(params, func(name, _ string) bool { return strings.HasPrefix(name+".", paramSchema+".") })
	list := func(counter, item string, values []string) {
		for i, value := range values {
			params[paramSchema+item+strconv.Itoa(i)] = value
			params[paramSchema+counter] = strconv.Itoa(i + 1)
		}
	}
	var parts, keys []string
	for part := range slices.Chunk([]rune(sparkSchema(slices.Concat(s.columns, s.keys), before)), schemaPartSize) {
		parts = append(parts, string(part))
	}
	for _, f := range s.keys {
		keys = append(keys, f.Name)
	}
	list(".numParts", ".part.", parts)
	list(".numPartCols", ".partCol.", keys)
	return params
}

// sameFormat reports whether an engine would read files in the same way under two descriptors.
func sameFormat(a, b glueapi.Storage) bool {
	return a.InputFormat == b.InputFormat && (a.NumberOfBuckets == nil) == (b.NumberOfBuckets == nil) && sameColumns(a.Columns, b.Columns)
}

func sameColumns(a, b []glueapi.Column) bool {
	return slices.EqualFunc(a, b, func(a, b glueapi.Column) bool {
		return strings.EqualFold(a.Name, b.Name) && a.Type == b.Type
	})
}

// sameDefinition compares what define sets.
func sameDefinition(old, in glueapi.Table) bool {
	have, want := old.StorageDescriptor, in.StorageDescriptor
	return sameFormat(have, want) && sameColumns(old.PartitionKeys, in.PartitionKeys) && maps.Equal(old.Parameters, in.Parameters) &&
		old.TableType == in.TableType && have.OutputFormat == want.OutputFormat &&
		have.SerdeInfo.SerializationLibrary == parquetSerde &&
		maps.Equal(have.SerdeInfo.Parameters, want.SerdeInfo.Parameters)
}
