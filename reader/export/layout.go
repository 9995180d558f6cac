// Package export writes a table's rows as the bucketed Parquet files of Spark or Hive.
//
// [Table] writes one sorted file for each bucket, under the engine's own names and hash, and returns the SQL
// that makes the folder a table. The engine then joins on the bucket columns without a shuffle.
// [Check] verifies such a folder, whoever wrote it.
package export

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketlake/bucketlake/index/hash"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/hivesql"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/table"
)

// Engine is whose file names and SQL a folder has.
type Engine string

// The engines.
const (
	Spark Engine = "spark"
	Hive  Engine = "hive"
)

// Layout is how a folder is bucketed.
type Layout struct {
	Engine Engine
	// Hash is the engine's own by default, which for Hive is that of bucketing_version 2.
	Hash     table.Hash
	BucketBy []string
	Buckets  int
}

// maxBuckets is Spark's limit.
const maxBuckets = 100_000

func (l Layout) complete() (Layout, error) {
	own := map[Engine][]table.Hash{Spark: {table.SparkHash}, Hive: {table.Hive2Hash, table.Hive1Hash}}[l.Engine]
	switch {
	case own == nil:
		return l, fault.BadInput("the layout is %q, and must be spark or hive", l.Engine)
	case l.Hash != "" && !slices.Contains(own, l.Hash):
		return l, fault.BadInput("the %s layout cannot have the %s hash: its rows would be looked for in other files", l.Engine, l.Hash)
	case len(l.BucketBy) == 0 || l.Buckets < 1 || l.Buckets > maxBuckets:
		return l, fault.BadInput("the layout needs %s, and %s from 1 to %d",
			fault.Option("export.Layout.BucketBy"), fault.Option("export.Layout.Buckets"), maxBuckets)
	}
	l.Hash = cmp.Or(l.Hash, own[0])
	return l, nil
}

func (l Layout) fileName(bucket int) string {
	if l.Engine == Hive {
		return fmt.Sprintf("%06d_0", bucket)
	}
	return fmt.Sprintf("part-00000-bucketlake_%05d.parquet", bucket)
}

// columnOrder returns the columns as the files are to have them. For Hive, the bucket columns trade
// places until they are in the order that is hashed. Its bucket map join hashes them in the
// table's order, whatever CLUSTERED BY says, and would miss rows.
func (l Layout) columnOrder(columns []string) []string {
	if l.Engine != Hive {
		return columns
	}
	ordered, next := slices.Clone(columns), 0
	for i, name := range columns {
		if slices.Contains(l.BucketBy, name) {
			ordered[i] = l.BucketBy[next]
			next++
		}
	}
	return ordered
}

var fileNames = map[Engine]*regexp.Regexp{Spark: regexp.MustCompile(`^.*_(\d+)(?:\..*)?$`), Hive: regexp.MustCompile(`^(\d+)_\d+`)}

// bucketOf reads a file's name as the engine does.
func (l Layout) bucketOf(name string) (bucket int, ok bool) {
	m := fileNames[l.Engine].FindStringSubmatch(name)
	if m == nil {
		return 0, false
	}
	bucket, err := strconv.Atoi(m[1])
	return bucket, err == nil
}

// bucketer finds the buckets and sort keys of rows. It is for one goroutine at a time.
type bucketer struct {
	columns []*schema.Node
	hasher  *hash.Hasher
	count   int

	buckets []int32
	keys    column.Vector
}

// newBucketer takes, in variants, the engine's type of each bucket column that hashes otherwise than its type in s.
func (l Layout) newBucketer(s *schema.Schema, variants map[string]hash.Variant) (_ *bucketer, err error) {
	k := &bucketer{count: l.Buckets}
	if _, err := s.Select(l.BucketBy...); err != nil {
		return nil, fmt.Errorf("bucket columns: %w", err)
	}
	var hashed []hash.Column
	for _, name := range l.BucketBy {
		if variant, t := variants[name], s.Column(name).Type; variant != 0 && t.Kind != variant.StoredAs() {
			return nil, fault.BadInput("column %s is %s in the files, so it cannot have the type that is stated for it", name, t)
		}
		k.columns = append(k.columns, s.Column(name))
		hashed = append(hashed, hash.Column{Field: s.Column(name).Field, Variant: variants[name]})
	}
	k.hasher, err = hash.New(hash.Scheme(l.Hash), hashed)
	return k, err
}

func (k *bucketer) read(b *column.Batch) {
	parts := make([]*column.Vector, len(k.columns))
	for i, c := range k.columns {
		parts[i] = b.Leaf(c)
	}
	k.buckets = column.Resize(k.buckets, b.Rows())
	k.hasher.Assign(k.buckets, k.count, parts)
	key.Sortable(&k.keys, k.columns, parts)
}

// ddl returns the statement that makes a folder a table.
func (l Layout) ddl(name, location string, columns *schema.Schema) string {
	by := "`" + strings.ToLower(strings.Join(l.BucketBy, "`, `")) + "`"
	buckets := fmt.Sprintf("CLUSTERED BY (%s) SORTED BY (%[1]s) INTO %d BUCKETS", by, l.Buckets)
	head := "`" + name + "` " + hivesql.ColumnList(columns.Fields())
	location = "LOCATION " + hivesql.Literal(location)
	if l.Engine == Spark {
		return fmt.Sprintf("CREATE TABLE %s\nUSING parquet\n%s\n%s;\n", head, buckets, location)
	}
	version := hivesql.PropertyList(map[string]string{"bucketing_version": strings.TrimPrefix(string(l.Hash), "hive")})
	const note = "-- Hive 4 joins by these buckets only with hive.disable.unsafe.external.table.operations=false.\n"
	return note + fmt.Sprintf("CREATE EXTERNAL TABLE %s\n%s\nSTORED AS PARQUET\n%s\nTBLPROPERTIES %s;\n", head, buckets, location, version)
}
