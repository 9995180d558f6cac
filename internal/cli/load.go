package cli

import (
	"io"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/internal/input"
	"github.com/bucketlake/bucketlake/internal/load"
	"github.com/bucketlake/bucketlake/internal/pipeline"
	"github.com/bucketlake/bucketlake/internal/storage"
)

var operations = map[string]pipeline.Operation{
	"upsert": pipeline.Upsert, "insert": pipeline.Insert, "delete": pipeline.Delete,
	"overwrite": pipeline.Overwrite, "overwrite-table": pipeline.OverwriteTable,
}

type loadFlags struct {
	designFlags
	op, format           *choice
	deleteWhen, spillDir string
	memory               byteSize
	parallel             count
}

func loadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load TABLE INPUT...",
		Short: "Make one commit from files, creating the table if it is absent",
		Long: `Make one commit from files, folders, globs, s3:// prefixes or - (standard input).

If the table is absent it is created, and only --key is required. On an existing
table the layout flags are assertions. Between rows of one key, the greater
ordering value wins, and then the later row.`,
		Example: "  bucketlake load orders orders.csv --key id --ordering updated_at\n  bucketlake load orders changes/ --delete-when op=D",
		Args:    needs("TABLE", "INPUT..."),
	}
	f := loadFlags{
		op:     newChoice("upsert", "upsert", "insert", "delete", "overwrite", "overwrite-table"),
		format: newChoice("", "csv", "tsv", "jsonl", "parquet"),
		memory: pipeline.DefaultMemory,
	}
	flags := cmd.Flags()
	flags.Var(f.op, "op", "insert keeps a row that exists; overwrite replaces the partitions that the input holds")
	flags.Var(f.format, "format", "the format of the input (default by extension)")
	flags.StringVar(&f.deleteWhen, "delete-when", "", "take the rows with `column=value` as deletes")
	flags.Var(&f.memory, "memory", "the memory budget; rows past it are spilled")
	flags.Var(&f.parallel, "parallel", "how many workers to use (default one per core)")
	flags.StringVar(&f.spillDir, "spill-dir", "", "the `folder` for spills (default the system's temporary folder)")
	f.register(flags)
	return reporting(cmd, f.run)
}

func (f *loadFlags) run(cmd *cobra.Command, args []string) (*loadReport, error) {
	start := time.Now()
	design, err := f.design()
	if err != nil {
		return nil, err
	}
	bar := &progress{out: cmd.ErrOrStderr()}
	job := load.Job{
		Location: args[0], Inputs: args[1:], Design: design, Operation: operations[f.op.value],
		Input:   input.Options{Format: f.format.value, Stdin: cmd.InOrStdin(), Progress: bar.add},
		Reading: func(size int64) { bar.start("reading", size, true) },
		Means: pipeline.Options{
			Memory: int64(f.memory), Parallel: int(f.parallel), SpillDir: f.spillDir, Logger: warningLogger(cmd),
			Merged: func(_, total int) {
				bar.start("merging", int64(total), false)
				bar.add(1)
			},
		},
	}
	if f.deleteWhen != "" {
		var ok bool
		if job.DeleteColumn, job.DeleteValue, ok = strings.Cut(f.deleteWhen, "="); !ok || job.DeleteColumn == "" {
			return nil, usagef("--delete-when takes column=value, not %q", f.deleteWhen)
		}
	}
	limitMemory(int64(f.memory))
	ctx, meter := storage.WithMeter(cmd.Context())
	res, err := job.Run(ctx)
	if bar.clear(); err != nil {
		return nil, err
	}
	if res.Created != nil {
		notify(cmd, "created %s with %s per partition and the schema: %s", res.Table.URL(), counted(res.Table.Layout().Buckets, "bucket"), res.Created)
	}
	if res.NoMarks {
		notify(cmd, "warning: no row has a value for %q, so --delete-when matched none", job.DeleteColumn)
	}
	if res.Separators {
		notify(cmd, "warning: %s", pipeline.SeparatorWarning)
	}
	return &loadReport{
		Instant: res.Instant, RowsRead: res.Rows, Inserted: res.Inserted, Updated: res.Updated, Deleted: res.Deleted, Stale: res.Stale,
		FileGroups: res.FileGroups, BytesWritten: res.BytesWritten, Requests: meter.Requests(),
		Seconds: loadSeconds{res.Staging.Seconds(), res.Lookup.Seconds(), res.Merging.Seconds(), res.Committing.Seconds(), time.Since(start).Seconds()},
	}, nil
}

// limitMemory makes the collector keep garbage within the budget too.
func limitMemory(budget int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		const idleRuntime = 8 << 20
		debug.SetMemoryLimit(budget + idleRuntime)
	}
}

type loadReport struct {
	Instant      string           `json:"instant"`
	RowsRead     int64            `json:"rows_read"`
	Inserted     int64            `json:"inserted"`
	Updated      int64            `json:"updated"`
	Deleted      int64            `json:"deleted"`
	Stale        int64            `json:"stale"`
	Rejected     int64            `json:"rejected"`
	FileGroups   int              `json:"file_groups"`
	BytesWritten int64            `json:"bytes_written"`
	Requests     map[string]int64 `json:"requests"`
	Seconds      loadSeconds      `json:"seconds"`
}

type loadSeconds struct {
	Stage  float64 `json:"stage"`
	Lookup float64 `json:"lookup,omitzero"`
	Merge  float64 `json:"merge"`
	Commit float64 `json:"commit"`
	Total  float64 `json:"total"`
}

func (r *loadReport) text(w io.Writer) error {
	return printLine(w, "commit %s: %s read, %s inserted, %s updated, %s deleted, %s stale; wrote %s to %s in %.2f s",
		r.Instant, counted(r.RowsRead, "row"), humanize.Comma(r.Inserted), humanize.Comma(r.Updated), humanize.Comma(r.Deleted),
		humanize.Comma(r.Stale), bytesText(r.BytesWritten), counted(r.FileGroups, "file group"), r.Seconds.Total)
}
