package cli

import (
	"errors"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/load"
	"github.com/bucketlake/bucketlake/writer"
)

var operations = map[string]writer.Op{
	"upsert": writer.OpUpsert, "insert": writer.OpInsert, "delete": writer.OpDelete,
	"overwrite": writer.OpOverwrite, "overwrite-table": writer.OpOverwriteTable,
}

type loadFlags struct {
	designFlags
	resources                   resourceFlags
	input                       load.Input
	op, format, repeats         *choice
	deleteWhen, keepWhen        repeated
	clearMissing, allowEmpty    bool
	noCreate, noNewColumns      bool
	maxRejects                  count
	rejects                     string
	checkpoint, checkpointFrom  string
	partial, skipLoaded, dryRun bool
}

func loadCommand() *cobra.Command {
	cmd, f := newLoadCommand()
	return reporting(cmd, f.run)
}

// newLoadCommand returns a command that has its flags, and does not run yet.
func newLoadCommand() (*cobra.Command, *loadFlags) {
	cmd := &cobra.Command{
		Use:   "load TABLE INPUT...",
		Short: "Make one commit from files, creating the table if it is absent",
		Long: `Make one commit from files, folders, globs, s3:// prefixes or - (standard input).

If the table is absent it is created, and only --key is required. On an existing
table the layout flags are assertions. Between rows of one key, the greater
ordering value wins, and then the later row.`,
		Example: "  bucketlake load orders orders.csv --key id --ordering updated\n  bucketlake load orders changes/ --delete-when op=D",
		Args:    needs("TABLE", "INPUT..."),
	}
	f := &loadFlags{
		op:         newChoice("upsert", "upsert", "insert", "delete", "overwrite", "overwrite-table"),
		format:     newChoice("", "csv", "tsv", "jsonl", "json", "parquet"),
		repeats:    newChoice("", string(load.LoadRepeats), string(load.SkipRepeats)),
		maxRejects: load.DefaultMaxRejects,
	}
	flags := cmd.Flags()
	flags.Var(f.op, "op", "insert keeps a row that exists; overwrite replaces the partitions that the input holds")
	flags.Var(f.format, "format", "the format of the input (default by extension)")
	flags.Var(&f.deleteWhen, "delete-when", "take the rows with `column=value` as deletes; repeat it for more values")
	flags.Var(&f.keepWhen, "keep-when", "store the rows with `column=value`, a value that --delete-when is in doubt about")
	flags.BoolVar(&f.partial, "partial", false, "columns that the input lacks keep their stored values")
	flags.BoolVar(&f.clearMissing, "clear-missing", false, "columns that the input lacks become null, even where a value is stored")
	flags.BoolVar(&f.allowEmpty, "allow-empty", false, "let --op overwrite-table empty the table if the input has no rows")
	flags.StringVar(&f.rejects, "rejects", "", "add bad rows to this .jsonl or .csv `file`, and commit the rest")
	flags.Var(&f.maxRejects, "max-rejects", "fail if more rows than this are bad")
	flags.BoolVar(&f.skipLoaded, "skip-loaded", false, "pass over the files that earlier loads with this flag took")
	flags.Var(f.repeats, "repeats", "what --skip-loaded does with a file that repeats loaded rows, such as a copy (default refuse the load)")
	flags.StringVar(&f.checkpoint, "checkpoint", "",
		"store `source=position` with the commit; if the source is there already, commit nothing")
	flags.StringVar(&f.checkpointFrom, "checkpoint-from", "", "the `position` that the source must be at (default that it has none)")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check every row, and show the schema and the counts, but write nothing")
	memoryFlag(flags, &f.resources.memory, "the memory budget; rows past it are spilled")
	flags.Var(&f.resources.parallel, "parallel", "how many workers to use (default one per core)")
	flags.StringVar(&f.resources.spillDir, "spill-dir", "", "the `folder` for spills (default the system's temporary folder)")
	registerInputFlags(flags, &f.input)
	flags.StringVar(&f.input.Region, "input-region", "", "the `region` of the buckets of s3:// inputs (default the table's)")
	flags.BoolVar(&f.noCreate, "no-create", false, "fail if there is no table, as with a mistyped path")
	flags.BoolVar(&f.noNewColumns, "no-new-columns", false, "fail if the input has a column or field that the table and --schema lack")
	f.register(flags)
	return cmd, f
}

// job returns what the flags ask for. It adds the load's own flags to opts.
func (f *loadFlags) job(cmd *cobra.Command, args []string, opts writer.Options) (job load.Job, err error) {
	opts.ClearMissing = f.clearMissing
	opts.NoNewColumns = f.noNewColumns
	opts.DryRun = f.dryRun
	job = load.Job{
		Location: args[0], Inputs: args[1:], Input: f.input, Options: opts,
		Op: operations[f.op.value], Partial: f.partial, AllowEmpty: f.allowEmpty,
		Layout: f.tableLayout(), Settings: f.settings.apply, NoCreate: f.noCreate,
		SkipLoaded: f.skipLoaded, Repeats: load.Repeats(f.repeats.value), Rejects: f.rejects, MaxRejects: int(f.maxRejects),
	}
	job.Input.Format = f.format.value
	job.Input.Stdin = cmd.InOrStdin()
	if job.Schema, err = f.tableSchema(); err != nil {
		return job, err
	}
	if job.DeleteWhen, err = parseMarks("--delete-when", f.deleteWhen); err != nil {
		return job, err
	}
	if job.KeepWhen, err = parseMarks("--keep-when", f.keepWhen); err != nil {
		return job, err
	}
	job.Checkpoint, err = f.parseCheckpoint(cmd)
	return job, err
}

// asUsage makes a usage error of one that says that a job's option cannot be right.
func asUsage(err error) error {
	if _, ok := errors.AsType[*load.OptionError](err); ok {
		return usageError{err}
	}
	return err
}

func (f *loadFlags) run(cmd *cobra.Command, args []string) (*loadReport, error) {
	start := time.Now()
	opts, err := f.resources.writerOptions(cmd)
	if err != nil {
		return nil, err
	}
	job, err := f.job(cmd, args, opts)
	if err != nil {
		return nil, err
	}
	bar := &progress{out: cmd.ErrOrStderr()}
	job.OnReadStart = func(size int64) { bar.start("reading", size, true) }
	job.OnRead = bar.add
	job.Options.Listener.Progress = bar.showStep
	res, err := job.Run(cmd.Context())
	bar.clear()
	if err != nil {
		return nil, asUsage(err)
	}
	report := newLoadReport(res, job, time.Since(start))
	report.tell(cmd, res, f.rejects)
	if res.Writer != nil {
		awaitCompaction(cmd, res.Writer)
		report.Catalog = res.Writer.AwaitCatalogs(cmd.Context()).State()
	}
	return report, nil
}

func (f *loadFlags) parseCheckpoint(cmd *cobra.Command) (*load.Checkpoint, error) {
	source, to, _ := strings.Cut(f.checkpoint, "=")
	switch given := cmd.Flags().Changed("checkpoint"); {
	case !given && f.checkpointFrom != "":
		return nil, usagef("--checkpoint-from goes with --checkpoint")
	case !given:
		return nil, nil
	case source == "" || to == "":
		return nil, usagef("--checkpoint takes source=position, not %q", f.checkpoint)
	default:
		return &load.Checkpoint{Source: source, From: f.checkpointFrom, To: to}, nil
	}
}

// limitMemory makes the collector keep garbage within the budget too.
func limitMemory(budget int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		const idleRuntime = 4 << 20
		debug.SetMemoryLimit(budget + idleRuntime - memory.Program(budget))
	}
}
