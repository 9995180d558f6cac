package cli

import (
	"cmp"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
)

// designFlags are the layout and settings of the commands that create a table.
type designFlags struct {
	layout        table.Layout
	schema        string
	index, hash   *choice
	kind, version *choice
	settings      settingsFlags
}

func (d *designFlags) register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.Var((*names)(&d.layout.Key), "key", "the columns that identify a row")
	flags.Var((*names)(&d.layout.Partition), "partition",
		"the columns that name a row's folders; name=day(column) derives one, as do hour, month and year")
	flags.BoolVar(&d.layout.Global, "global", false,
		"a key is unique across partitions: its row moves when its partition changes, and a delete needs only the key")
	flags.StringVar(&d.layout.Ordering, "ordering", "", "the `column` whose greater value wins between rows of one key")
	flags.Var((*count)(&d.layout.Buckets), "buckets", "file groups per partition (default 4, or more for a large first input)")
	flags.Var((*names)(&d.layout.BucketBy), "bucket-by", "the key columns to hash (default all)")
	d.hash = newChoice("", "hudi", "hive1", "hive2", "murmur3", "spark", "iceberg")
	flags.Var(d.hash, "hash", "whose buckets to match; Hudi can write only with its own, murmur3 means hive2, "+
		"and iceberg lets Iceberg's readers skip buckets and join without a shuffle (default hudi)")
	d.index = newChoice("", indexNames()...)
	flags.Var(d.index, "index", "how a write finds a key's file group (default bucket)")
	d.kind = newChoice("", "cow", "mor")
	d.version = newChoice("", "6", "9")
	flags.Var(d.kind, "type", "cow rewrites a bucket to change a row; mor adds a log file, which reads merge (default cow)")
	flags.Var(d.version, "table-version", "Hudi's table version: more engines read 6, and Hudi 1.1 writes 9 (default 6)")
	flags.Var((*columnTypes)(&d.schema), "schema", "the types of `columns`, as in 'id BIGINT, amount DECIMAL(12,2)', or an .avsc file")
	d.settings.register(flags)
}

func (d *designFlags) tableLayout() table.Layout {
	layout := d.layout
	layout.Index = table.Index(d.index.value)
	layout.Type = table.Type(d.kind.value)
	layout.Hash = table.Hash(hashName(d.hash.value))
	layout.Version, _ = strconv.Atoi(d.version.value) // 0 if not given
	return layout
}

// tableSchema returns nil if --schema was not given.
func (d *designFlags) tableSchema() (*record.Schema, error) {
	if d.schema == "" {
		return nil, nil
	}
	if !strings.HasSuffix(strings.ToLower(d.schema), ".avsc") {
		return record.ParseSchema(d.schema)
	}
	text, err := os.ReadFile(d.schema)
	if err != nil {
		return nil, err
	}
	return record.ParseAvroSchema(string(text))
}

// columnTypes is the text of --schema. A second use of the flag adds its columns.
type columnTypes string

func (c *columnTypes) String() string { return string(*c) }
func (c *columnTypes) Type() string   { return "string" }

func (c *columnTypes) Set(text string) error {
	if *c != "" && text != "" {
		*c += ", "
	}
	*c += columnTypes(text)
	return nil
}

func hashName(given string) string {
	return strings.Replace(given, "murmur3", string(table.Hive2Hash), 1)
}

// settingsFlags are the settings that a table stores and alter changes.
type settingsFlags struct {
	flags        *pflag.FlagSet
	compression  *choice
	keepHistory  period
	keepDeletes  period
	compactAfter period
	iceberg      *choice
	singleWriter bool
}

func (s *settingsFlags) register(flags *pflag.FlagSet) {
	s.flags = flags
	s.compression = newChoice("snappy", "snappy", "zstd", "gzip")
	s.keepHistory = period(24 * time.Hour)
	s.keepDeletes = period(7 * 24 * time.Hour)
	s.compactAfter = period(time.Hour)
	s.iceberg = newChoice("on", "on", "off")
	flags.Var(s.compression, "compression", "the codec of new data files")
	flags.Var(&s.keepHistory, "keep-history", "how long replaced files stay, for reads that are under way or look back")
	flags.Var(&s.keepDeletes, "keep-deletes", "how long a delete keeps out older rows that come late")
	flags.Var(&s.compactAfter, "compact-after", "with --type mor, how long a change may stay in logs before a writer compacts them")
	flags.Var(s.iceberg, "iceberg", "keep an Iceberg view of the table, for DuckDB, Polars, Trino and others")
	flags.BoolVar(&s.singleWriter, "single-writer", false, "for a store without conditional writes: you promise to run one writer at a time")
}

// apply changes the settings whose flags were given.
func (s *settingsFlags) apply(settings *table.Settings) {
	if s.flags.Changed("compression") {
		settings.Compression = table.Compression(s.compression.value)
	}
	if s.flags.Changed("keep-history") {
		settings.KeepHistory = cmp.Or(time.Duration(s.keepHistory), table.KeepNothing)
	}
	if s.flags.Changed("keep-deletes") {
		settings.KeepDeletes = cmp.Or(time.Duration(s.keepDeletes), table.KeepNothing)
	}
	if s.flags.Changed("compact-after") {
		settings.CompactAfter = cmp.Or(time.Duration(s.compactAfter), table.KeepNothing)
	}
	if s.flags.Changed("iceberg") {
		settings.Iceberg = table.Switch(s.iceberg.value)
	}
	if s.flags.Changed("single-writer") {
		settings.SingleWriter = s.singleWriter
	}
}

func indexNames() (names []string) {
	for _, index := range table.Indexes() {
		names = append(names, string(index))
	}
	return names
}
