package cli

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bucketlake/bucketlake/mirror"
)

const replicationFromUsage = "the Postgres server's own `URL`, for replication, if --from is a pooler's"

// registerStreamFlags binds the flags to no variables. Those that are given go to package
// mirror as settings, so that they mean what they do in a config file.
func registerStreamFlags(flags *pflag.FlagSet) {
	flags.String("from", "", "the source: a postgres:// or kafka:// `URL`, or a file of saved events")
	flags.String("config", "", "a YAML `file` of these flags, and of many tables")
	flags.Var(new(period(mirror.DefaultInterval)), "interval", "how long a change waits for others to commit with")
	flags.Bool("once", false, "exit when caught up")

	flags.String("slot", "", "the `name` of the Postgres slot and publication (default one made from TABLE)")
	flags.String("replication-from", "", replicationFromUsage)
	flags.Var(new(byteSize(mirror.DefaultHoldWAL)), "hold-wal",
		"how much WAL Postgres keeps for a table that has stopped; past that, it needs a new copy")
	flags.Var(new(period(mirror.DefaultVerifyEvery)), "verify-every",
		"how often each table is compared with its Postgres source, or 0 for only when in doubt")

	registerEventFlags(flags)

	flags.String("rejects", "", "append changes that cannot be applied to this JSON Lines `file`, and go on")
	memoryFlag(flags, new(byteSize), "the memory budget of all tables; larger transactions are spilled")
	flags.Var(new(count), "parallel", "how many workers commit (default one per core)")
	flags.String("spill-dir", "", "the `folder` for spills (default the system's temporary folder)")
	flags.String("listen", "",
		"the `address` or port for the health checks and /metrics, or off (default "+defaultListen+", and off with --once)")
	flags.Var(newChoice("", "text", "json"), "log-format", "how to log (default text on a terminal, and else json)")
	flags.Var(newChoice("info", "debug", "info", "warn", "error"), "log-level", "what to log")

	registerMirrorTableFlags(flags)
}

// registerEventFlags adds those of the sources that carry events: Kafka and files.
func registerEventFlags(flags *pflag.FlagSet) {
	flags.Var(newChoice("", string(mirror.Debezium), string(mirror.Rows)), "source-format",
		"what a topic or file holds: change events or plain rows (default by the first message)")
	flags.String("schema-registry", "", "the `URL` of the registry that has the schemas of Avro messages")
	flags.Var(new(names), "encoding",
		"what values mean where no schema says: a `list` such as micros,created=millis; also nanos, days, precise, string, base64, hex, loose")
	flags.String("unavailable-value", mirror.DefaultUnavailableValue, "the `text` that Debezium sends for a large value that did not change")
	flags.Bool("replace-on-snapshot", false, "empty the table when Debezium starts a snapshot, so that rows whose deletes it skipped go")
	flags.Bool("keep-on-snapshot", false, "keep the rows that another snapshot of Debezium's lacks")
	flags.Var(new(names), "accept-columns", "columns of events to store although they came just as an excluded or hashed one went")
	flags.Bool("documents", false, "store MongoDB's documents whole, in the columns id and document")
	flags.Bool("merge-tables", false, "apply the events of several source tables, such as shards, to one table")
	flags.Bool("ignore-positions", false, "apply events as they come, also those that go back in the database's log")
}

// registerMirrorTableFlags adds those that each table of a config file has for itself.
func registerMirrorTableFlags(flags *pflag.FlagSet) {
	flags.String("source-table", "",
		"the source's `table`, as SQL spells it, or a pattern such as 'public.*' (default for Postgres: TABLE's own name)")
	flags.Var(new(names), "exclude-tables", "the `tables` or patterns to leave out of a pattern")
	flags.Var(new(names), "exclude-columns", "the source's columns to leave out")
	flags.Var(new(names), "columns", "the only columns of the source to mirror")
	flags.Var(new(names), "hash-columns", "the source's columns to store as a hash, under the secret key in $"+mirror.HashKeyVariable)
	flags.String("surrogate-key", "",
		"add a `column` that spells the source's key in a form that Hudi takes for any value, and make it the table's key")
	flags.Bool("trust-key", false, "accept a --key that no unique index of the source covers")
	flags.String("source-encoding", "", "the `encoding` of the text in a SQL_ASCII database (default utf-8)")
	flags.Bool("clamp-infinity", false, "store infinite dates and timestamps as the ends of the years 1 to 9999")
	flags.Bool("resync", false, "read the source from its beginning, and replace the table's rows")
	new(designFlags).register(flags)
	registerStorageFlags(flags)
	flags.Lookup("key").Usage += " (default the source's key)"
	flags.Lookup("type").Usage = strings.Replace(flags.Lookup("type").Usage, "default cow", "default mor", 1)
}

// streamConfig returns what the arguments, the flags of [registerStreamFlags] and any config file say.
func streamConfig(cmd *cobra.Command, flags *pflag.FlagSet, args []string) (cfg mirror.Parsed, err error) {
	switch file := flags.Lookup("config").Value.String(); {
	case file != "" && len(args) > 0:
		return cfg, usagef("give TABLE or --config, not both")
	case file != "":
		cfg, err = mirror.ReadConfig(file, givenSettings(flags))
	case len(args) == 0:
		return cfg, usagef("TABLE is missing")
	default:
		cfg, err = mirror.ParseConfig(args[0], givenSettings(flags))
	}
	cfg.Memory = cmp.Or(cfg.Memory, defaultMemory())
	cfg.Logger = streamLogger(cmd.ErrOrStderr(), cfg)
	return cfg, mirrorError(err)
}

func givenSettings(flags *pflag.FlagSet) mirror.Settings {
	given := make(mirror.Settings)
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed || flag.Name == "config" || flag.Name == "help" {
			return
		}
		text := flag.Value.String()
		if size, ok := flag.Value.(*byteSize); ok { // which String rounds
			text = strconv.FormatInt(int64(*size), 10)
		}
		given[flag.Name] = []string{text}
	})
	return given
}

// mirrorError makes a config that makes no sense an error of usage.
func mirrorError(err error) error {
	if bad, ok := errors.AsType[*mirror.SettingError](err); ok {
		return usagef("%s: invalid argument %q for %q flag: %w", bad.Where, bad.Value, "--"+bad.Name, bad.Cause)
	}
	if errors.Is(err, mirror.ErrConfig) {
		return usageError{err}
	}
	return err
}
