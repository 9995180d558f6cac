package mirror

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/parse"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
)

// SettingError is a value that a setting does not take. It matches [ErrConfig].
type SettingError struct {
	// Where names the file, and the table in it. It is "" for [ParseConfig].
	Where       string
	Name, Value string
	Cause       error
}

func (e *SettingError) Error() string {
	return fmt.Sprintf("%sinvalid value %q for %s: %v", prefix(e.Where), e.Value, e.Name, e.Cause)
}

// Unwrap returns [ErrConfig] and the cause.
func (e *SettingError) Unwrap() []error { return []error{ErrConfig, e.Cause} }

func prefix(where string) string {
	if where == "" {
		return ""
	}
	return where + ": "
}

// setting reads text into a field.
type setting struct {
	set    func(text string) error
	isList bool
}

// settings returns those that all tables share.
func (p *Parsed) settings() map[string]setting {
	return map[string]setting{
		"from":      textSetting(&p.From),
		"interval":  periodSetting(&p.Interval, -1), // which New refuses
		"once":      parsed(&p.Once, strconv.ParseBool),
		"rejects":   textSetting(&p.Rejects),
		"memory":    parsed(&p.Memory, parse.Size),
		"parallel":  parsed(&p.Parallel, parse.Count),
		"spill-dir": textSetting(&p.SpillDir),

		"slot":             textSetting(&p.Postgres.Slot),
		"replication-from": textSetting(&p.Postgres.ReplicationFrom),
		"hold-wal":         parsed(&p.Postgres.HoldWAL, parse.Size),
		"verify-every":     periodSetting(&p.Postgres.VerifyEvery, Never),

		"source-format":       choiceSetting(&p.Events.SourceFormat, Debezium, Rows),
		"schema-registry":     textSetting(&p.Events.SchemaRegistry),
		"encoding":            listSetting(&p.Events.Encoding),
		"unavailable-value":   textSetting(&p.Events.UnavailableValue),
		"replace-on-snapshot": parsed(&p.Events.ReplaceOnSnapshot, strconv.ParseBool),
		"keep-on-snapshot":    parsed(&p.Events.KeepOnSnapshot, strconv.ParseBool),
		"accept-columns":      listSetting(&p.Events.AcceptColumns),
		"documents":           parsed(&p.Events.Documents, strconv.ParseBool),
		"merge-tables":        parsed(&p.Events.MergeTables, strconv.ParseBool),
		"ignore-positions":    parsed(&p.Events.IgnorePositions, strconv.ParseBool),

		"listen":     textSetting(&p.Listen),
		"log-format": choiceSetting(&p.LogFormat, "text", "json"),
		"log-level":  choiceSetting(&p.LogLevel, "debug", "info", "warn", "error"),
	}
}

// parsedTable is a table while its settings are read.
type parsedTable struct {
	Table
	schema, version string
	// stored has the settings that the table stores. Those that were not given are zero, and singleWriter is nil.
	stored       table.Settings
	singleWriter *bool
}

// settings returns those that each table has for itself.
func (t *parsedTable) settings() map[string]setting {
	return map[string]setting{
		"source-table":    textSetting(&t.SourceTable),
		"exclude-tables":  listSetting(&t.ExcludeTables),
		"exclude-columns": listSetting(&t.ExcludeColumns),
		"columns":         listSetting(&t.Columns),
		"hash-columns":    listSetting(&t.HashColumns),
		"surrogate-key":   textSetting(&t.SurrogateKey),
		"trust-key":       parsed(&t.TrustKey, strconv.ParseBool),
		"source-encoding": textSetting(&t.SourceEncoding),
		"clamp-infinity":  parsed(&t.ClampInfinity, strconv.ParseBool),
		"resync":          parsed(&t.Resync, strconv.ParseBool),

		"encryption":     textSetting(&t.Storage.Encryption),
		"kms-key-id":     textSetting(&t.Storage.KMSKeyID),
		"requester-pays": parsed(&t.Storage.RequesterPays, strconv.ParseBool),

		"key":           listSetting(&t.Layout.Key),
		"partition":     listSetting(&t.Layout.Partition),
		"global":        parsed(&t.Layout.Global, strconv.ParseBool),
		"ordering":      textSetting(&t.Layout.Ordering),
		"buckets":       parsed(&t.Layout.Buckets, parse.Count),
		"bucket-by":     listSetting(&t.Layout.BucketBy),
		"hash":          choiceSetting(&t.Layout.Hash, "hudi", "hive1", "hive2", "murmur3", "spark", "iceberg"),
		"index":         choiceSetting(&t.Layout.Index, table.Indexes()...),
		"type":          choiceSetting(&t.Layout.Type, "cow", "mor"),
		"table-version": choiceSetting(&t.version, "6", "9"),
		"schema":        textSetting(&t.schema),

		"compression":   choiceSetting(&t.stored.Compression, "snappy", "zstd", "gzip"),
		"keep-history":  periodSetting(&t.stored.KeepHistory, table.KeepNothing),
		"keep-deletes":  periodSetting(&t.stored.KeepDeletes, table.KeepNothing),
		"compact-after": periodSetting(&t.stored.CompactAfter, table.KeepNothing),
		"iceberg":       choiceSetting(&t.stored.Iceberg, table.On, table.Off),
		"single-writer": parsed(&t.singleWriter, func(text string) (*bool, error) {
			single, err := strconv.ParseBool(text)
			return &single, err
		}),
	}
}

func parsed[T any](field *T, read func(string) (T, error)) setting {
	return setting{set: func(text string) (err error) {
		*field, err = read(text)
		return err
	}}
}

func textSetting(field *string) setting {
	return parsed(field, func(text string) (string, error) { return text, nil })
}

func choiceSetting[T ~string](field *T, values ...T) setting {
	allowed := make([]string, len(values))
	for i, value := range values {
		allowed[i] = string(value)
	}
	return parsed(field, func(text string) (T, error) {
		word, err := parse.Choice(text, allowed...)
		return T(word), err
	})
}

// periodSetting stores forZero in place of 0, which in a field would mean the default.
func periodSetting(field *time.Duration, forZero time.Duration) setting {
	return parsed(field, func(text string) (time.Duration, error) {
		d, err := parse.Period(text)
		return cmp.Or(d, forZero), err
	})
}

func listSetting(field *[]string) setting {
	return setting{isList: true, set: func(text string) error {
		more, err := parse.Names(text)
		*field = append(*field, more...)
		return err
	}}
}

// applySettings sets the fields of t and, unless it is nil, of p.
func applySettings(given Settings, where string, p *Parsed, t *parsedTable) error {
	known := t.settings()
	if p != nil {
		maps.Copy(known, p.settings())
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		s, ok := known[name]
		if !ok {
			return configError("%sthere is no setting %q here", prefix(where), name)
		}
		if len(given[name]) > 1 && !s.isList {
			return configError("%s%s takes one value", prefix(where), name)
		}
		for _, value := range given[name] {
			if err := s.set(value); err != nil {
				return &SettingError{Where: where, Name: name, Value: value, Cause: err}
			}
		}
	}
	return nil
}

// parseTable reads a table's own settings, and those of shared that are for a table and not among them.
func parseTable(location, where string, shared, own Settings) (_ Table, err error) {
	t := &parsedTable{Table: Table{Location: location}}
	given := make(Settings)
	for name := range t.settings() {
		given[name] = shared[name]
	}
	maps.Copy(given, own)
	if err := applySettings(given, where, nil, t); err != nil {
		return Table{}, err
	}
	if t.Layout.Hash == "murmur3" {
		t.Layout.Hash = table.Hive2Hash
	}
	t.Layout.Version, _ = strconv.Atoi(t.version) // 0 if it was not given
	t.Settings = t.changeSettings
	t.Schema, err = readSchema(t.schema)
	return t.Table, err
}

func (t *parsedTable) changeSettings(s *table.Settings) {
	s.Compression = cmp.Or(t.stored.Compression, s.Compression)
	s.KeepHistory = cmp.Or(t.stored.KeepHistory, s.KeepHistory)
	s.KeepDeletes = cmp.Or(t.stored.KeepDeletes, s.KeepDeletes)
	s.CompactAfter = cmp.Or(t.stored.CompactAfter, s.CompactAfter)
	s.Iceberg = cmp.Or(t.stored.Iceberg, s.Iceberg)
	if t.singleWriter != nil {
		s.SingleWriter = *t.singleWriter
	}
}

// readSchema reads columns as SQL spells them, or the Avro file that text names. It returns nil for "".
func readSchema(text string) (*record.Schema, error) {
	switch {
	case text == "":
		return nil, nil
	case !strings.HasSuffix(strings.ToLower(text), ".avsc"):
		return record.ParseSchema(text)
	}
	avro, err := os.ReadFile(text)
	if err != nil {
		return nil, err
	}
	return record.ParseAvroSchema(string(avro))
}
