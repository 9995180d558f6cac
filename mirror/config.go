package mirror

import (
	"log/slog"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/source/cdc"
	"github.com/bucketlake/bucketlake/internal/source/cdc/connect"
	"github.com/bucketlake/bucketlake/internal/write/stream"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// The values that zero fields stand for.
const (
	DefaultInterval         time.Duration = stream.DefaultInterval
	DefaultHoldWAL                        = 1 << 30
	DefaultVerifyEvery                    = 24 * time.Hour
	DefaultUnavailableValue               = connect.DefaultPlaceholder
)

// Never turns [PostgresOptions.VerifyEvery] off, as zero means the default.
const Never time.Duration = -1

// HashKeyVariable is the environment variable that has the secret key for [Table.HashColumns].
const HashKeyVariable = cdc.HashKeyVariable

// ErrConfig is matched by the error for a [Config] that makes no sense, whatever the
// source and the tables hold. Such an error also matches [table.ErrBadInput].
var ErrConfig = fault.BadInput("invalid config")

func configError(format string, args ...any) error { return fault.Errorf(ErrConfig, format, args...) }

// Config is a source, and the tables that mirror it. Only From and Tables must be set.
type Config struct {
	// From is a postgres:// or kafka:// URL, or the path of a file that has an event on each line.
	From   string
	Tables []Table
	// Postgres applies to a database, and Events to a topic or a file.
	Postgres PostgresOptions
	Events   EventOptions

	// Interval is how long a change waits for others to commit with.
	Interval time.Duration
	// Once ends the run when the tables have all that the source had at its start.
	Once bool

	// Rejects is the path of a JSON Lines file. A change that cannot be applied is appended to it,
	// and the mirror goes on. With neither this nor OnReject, such a change stops its table.
	Rejects string
	// OnReject is given each such change, one at a time. It must keep the change durably, since the
	// position then moves past it. After a crash it may get a change twice. An error stops the table.
	OnReject func(Rejected) error

	// Memory is the bytes that all tables share; [writer.DefaultMemory] by default. Larger transactions
	// are spilled to SpillDir, which is os.TempDir by default.
	Memory   int64
	SpillDir string
	// Parallel is how many workers commit; GOMAXPROCS by default.
	Parallel int
	// Logger is slog.Default by default.
	Logger *slog.Logger
	// Catalogs, Services and Listener are given to the writer of each table. See [writer.Options].
	Catalogs writer.CatalogAccess
	Services []writer.Service
	Listener writer.Listener
}

// Table is a table that mirrors one of the source's. Only Location must be set.
type Table struct {
	// Location is a path, or s3://bucket/prefix. The table is created if it is absent.
	Location string
	Storage  table.Storage
	// SourceTable names the source's table. For Postgres it is spelled as in SQL, and is the
	// last part of Location by default. It may also be a pattern such as "public.*": Location
	// is then a folder, with a table for each of the source's that matches.
	SourceTable string
	// ExcludeTables has the names and patterns to leave out of a pattern.
	ExcludeTables []string

	// ExcludeColumns has the source's columns to leave out. Columns, unless it is empty, has the only ones to mirror.
	ExcludeColumns, Columns []string
	// HashColumns has the columns to store as an HMAC-SHA256, under the key in [HashKeyVariable].
	HashColumns []string
	// SurrogateKey adds a column of this name, and makes it the table's key. It spells the
	// source's key in a form that Hudi takes for any value.
	SurrogateKey string
	// TrustKey accepts a Layout.Key that no unique index of the source covers.
	TrustKey bool
	// SourceEncoding is that of the text in a SQL_ASCII database, such as "latin1".
	SourceEncoding string
	// ClampInfinity stores infinite dates and timestamps as the ends of the years 1 to 9999.
	ClampInfinity bool

	// Resync reads the source from its beginning, and replaces the table's rows. It does
	// so at each start and each reload, so set it for one of them only.
	Resync bool

	// Layout, Schema and Settings shape a new table, and an existing one must agree with what they set.
	// A new table is merge-on-read by default, and has the source's key and types.
	Layout table.Layout
	// Schema gives the types of some or all columns.
	Schema *record.Schema
	// Settings changes the settings that it cares about.
	Settings func(*table.Settings)
}

// PostgresOptions say how a database is followed.
type PostgresOptions struct {
	// Slot names the replication slot and the publication. Several tables need one.
	// For a single table or pattern, it is made from the location by default.
	Slot string
	// ReplicationFrom is the server's own URL, for replication, if [Config.From] is a pooler's.
	ReplicationFrom string
	// HoldWAL is how many bytes of WAL the server keeps for a table that has stopped.
	// Past that, the table needs a new copy.
	HoldWAL int64
	// VerifyEvery is how often each table is compared with its source. With [Never],
	// a table is compared only after an event that may have changed its rows.
	VerifyEvery time.Duration
}

// Format is what the messages of a topic or a file hold.
type Format string

// The formats.
const (
	// Debezium is Debezium's change events.
	Debezium Format = "debezium"
	// Rows is plain rows, each of which is an upsert.
	Rows Format = "rows"
)

// EventOptions say how the messages of a topic or a file are read.
type EventOptions struct {
	// SourceFormat is that of the first message by default.
	SourceFormat Format
	// SchemaRegistry is the URL of the registry that has the schemas of Avro messages.
	SchemaRegistry string
	// Encoding says what values mean where no schema does, as in {"micros", "created=millis"}.
	// The others are nanos, days, precise, string, base64, base64-url-safe, hex and loose.
	Encoding []string
	// UnavailableValue is the text that Debezium sends for a large value that did not change.
	UnavailableValue string
	// ReplaceOnSnapshot empties the table when Debezium starts a snapshot, so that rows go whose deletes it
	// skipped. KeepOnSnapshot keeps the rows that a snapshot lacks. With neither, a second snapshot stops the table.
	ReplaceOnSnapshot, KeepOnSnapshot bool
	// AcceptColumns has columns to store although they came just as an excluded or hashed one went.
	AcceptColumns []string
	// Documents stores MongoDB's documents whole, in the columns id and document.
	Documents bool
	// MergeTables applies the events of several source tables, such as shards, to one table.
	MergeTables bool
	// IgnorePositions applies events as they come, also those that go back in the database's log.
	IgnorePositions bool
}

// check refuses what no source can do.
func (c Config) check() error {
	switch {
	case c.From == "":
		return configError("%s is missing", cdc.FromOption)
	case len(c.Tables) == 0:
		return configError("%s has no tables", cdc.TablesOption)
	case c.Interval < 0:
		return configError("%s must be more than zero", fault.Option("mirror.Config.Interval"))
	}
	return nil
}

func (c Config) writerOptions() writer.Options {
	return writer.Options{
		Memory: c.Memory, Parallel: c.Parallel, SpillDir: c.SpillDir, Logger: c.Logger, Services: c.Services,
		Listener: c.Listener, Catalogs: c.Catalogs,
	}
}
