package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/reader/export"
	"github.com/bucketlake/bucketlake/reader/verify"
	"github.com/bucketlake/bucketlake/writer"
)

type verifyFlags struct {
	repair, dryRun        bool
	acrossPartitions      bool
	memory                byteSize
	parallel              count
	spillDir              string
	folder                folderFlags
	from, replicationFrom string
}

func verifyCommand() *cobra.Command {
	f := &verifyFlags{}
	cmd := &cobra.Command{
		Use:   "verify TABLE",
		Short: "Check files against the timeline and keys against their buckets, or a mirror against its source",
		Long: "Check files against the timeline, and keys against their buckets.\n\n" +
			"It reads every current file whole, can run beside writers, and exits 1 on a finding.\n" +
			"It changes nothing without --repair, which rewrites the affected partitions in one commit,\n" +
			"moves stray files aside, and leaves alone any partition with a missing or damaged file.\n\n" +
			"With --from it compares the rows of a mirror with its Postgres source instead, at one commit of that,\n" +
			"while the source is written and the stream runs. --repair then mends the keys that differ.",
		Example: "  bucketlake verify orders\n  bucketlake verify orders --repair --dry-run\n" +
			"  bucketlake verify orders --from postgres://me@db/shop\n" +
			"  bucketlake verify out/orders --layout spark --bucket-by customer_id --buckets 64",
		Args: needs("TABLE"),
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.repair, "repair", false, "mend what can be mended without losing a row, and verify again")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show what --repair would do, but change nothing")
	flags.BoolVar(&f.acrossPartitions, "across-partitions", false,
		"also list the keys that are in several partitions of a table that is not global")
	flags.StringVar(&f.from, "from", "", "compare the rows with those of the mirror's source, at this postgres:// `URL`")
	flags.StringVar(&f.replicationFrom, "replication-from", "", replicationFromUsage)
	memoryFlag(flags, &f.memory, "the memory budget; keys and rows past it are spilled")
	flags.Var(&f.parallel, "parallel", "how many workers to use (default one per core)")
	flags.StringVar(&f.spillDir, "spill-dir", "", "the `folder` for spills (default the system's temporary folder)")
	f.folder.register(flags, "check a folder of bucketed Parquet files, and not a table, against this engine's rules", ", with --layout")
	var last verifyReport
	reporting(cmd, func(cmd *cobra.Command, args []string) (_ verifyReport, err error) {
		last, err = f.run(cmd, args[0])
		return last, err
	})
	cmd.PostRunE = func(*cobra.Command, []string) error { return last.failure() }
	return cmd
}

func (f *verifyFlags) run(cmd *cobra.Command, location string) (verifyReport, error) {
	if f.dryRun && !f.repair {
		return verifyReport{}, usagef("--dry-run goes with --repair; without that, verify changes nothing")
	}
	if f.acrossPartitions && (f.repair || f.folder.engine.value != "") {
		return verifyReport{}, usagef("--across-partitions only lists a table's keys, as no rule says which row to keep; " +
			"it does not go with --repair or --layout")
	}
	if f.from != "" || f.replicationFrom != "" {
		return f.checkMirror(cmd, location)
	}
	if l := f.folder.layout(); l.Engine != "" || l.Hash != "" || l.Buckets+len(l.BucketBy) > 0 {
		return f.checkFolder(cmd, location, l)
	}
	r, err := openReader(cmd, location)
	if err != nil {
		return verifyReport{}, err
	}
	limitMemory(int64(f.memory))
	bar := &progress{out: cmd.ErrOrStderr()}
	defer bar.clear()
	if !f.repair {
		check := verify.Options{Memory: int64(f.memory), Parallel: int(f.parallel), SpillDir: f.spillDir, AcrossPartitions: f.acrossPartitions}
		check.Checked = func(_, total int) {
			bar.start("checking", int64(total), false)
			bar.add(1)
		}
		found, err := verify.Table(cmd.Context(), r, check)
		return newVerifyReport(found), err
	}
	w, err := upkeep{resourceFlags{f.memory, f.parallel, f.spillDir}, f.dryRun, bar}.open(cmd, location)
	if err != nil {
		return verifyReport{}, err
	}
	out, err := w.Repair(cmd.Context())
	_ = w.Close(cmd.Context()) // this command's PostRunE takes the place of the PostRun that would
	report := newVerifyReport(out.After)
	report.Repair = newRepairReport(out, f.dryRun)
	return report, err
}

func (f *verifyFlags) checkFolder(cmd *cobra.Command, location string, l export.Layout) (verifyReport, error) {
	if f.repair || l.Engine == "" {
		return verifyReport{}, usagef("--bucket-by, --buckets and --hash go with --layout, and --repair does not; a table states its own layout")
	}
	found, err := export.Check(cmd.Context(), location, l, export.Options{Storage: storageOf(cmd), Memory: int64(f.memory), Parallel: int(f.parallel)})
	return newVerifyReport(found), err
}

type verifyReport struct {
	Instant    string           `json:"instant"`
	Partitions int64            `json:"partitions"`
	Files      int64            `json:"files"`
	Rows       int64            `json:"rows"`
	Bytes      int64            `json:"bytes"`
	Findings   []verify.Finding `json:"findings"`
	Repair     *repairReport    `json:"repair,omitempty"`
	Source     *sourceReport    `json:"source,omitempty"`
}

type repairReport struct {
	DryRun    bool             `json:"dry_run"`
	Found     []verify.Finding `json:"found"`
	Instant   string           `json:"instant"`
	Rewritten []string         `json:"rewritten"`
	RowsKept  int64            `json:"rows_kept"`
	Marked    []string         `json:"marked"`
	Moved     []string         `json:"moved"`
	MovedTo   string           `json:"moved_to"`
	Skipped   []string         `json:"skipped"`
}

func newRepairReport(o writer.RepairResult, dryRun bool) *repairReport {
	return &repairReport{
		DryRun: dryRun, Found: orEmpty(o.Before.Findings), Instant: o.Instant, Rewritten: orEmpty(o.Rewritten), RowsKept: o.RowsKept,
		Marked: orEmpty(o.Marked), Moved: orEmpty(o.Moved), MovedTo: o.MovedTo, Skipped: orEmpty(o.Skipped),
	}
}

func newVerifyReport(r verify.Report) verifyReport {
	return verifyReport{Instant: r.Instant, Partitions: r.Partitions, Files: r.Files, Rows: r.Rows, Bytes: r.Bytes, Findings: orEmpty(r.Findings)}
}

func (r verifyReport) failure() error {
	if r.Source != nil {
		return r.Source.failure()
	}
	if len(r.Findings) == 0 {
		return nil
	}
	return fmt.Errorf("the table has %s", counted(len(r.Findings), "finding"))
}

func (r verifyReport) text(w io.Writer) error {
	if r.Source != nil {
		return printLines(w, r.Source.lines())
	}
	var lines []string
	if r.Repair != nil {
		for _, f := range r.Repair.Found {
			if !slices.ContainsFunc(r.Findings, func(left verify.Finding) bool { return left.Kind == f.Kind && left.File == f.File }) {
				lines = append(lines, fmt.Sprintf("mended %s: %s", f.Kind, f.File))
			}
		}
	}
	for _, f := range r.Findings {
		detail := f.Detail
		if f.Rows > 1 {
			detail += fmt.Sprintf(" (and %s like it)", counted(f.Rows-1, "other"))
		}
		lines = append(lines, fmt.Sprintf("%s: %s", f.Kind, f.File), "  "+detail, "  to do: "+f.Remedy)
	}
	if r.Repair != nil {
		lines = append(lines, r.Repair.lines()...)
	}
	if err := printLines(w, lines); err != nil {
		return err
	}
	return printLine(w, "Read %s in %s of %s (%s): %s.", counted(r.Rows, "row"), counted(r.Files, "file"),
		counted(r.Partitions, "partition"), bytesText(r.Bytes), counted(len(r.Findings), "finding"))
}

func (r *repairReport) lines() (lines []string) {
	say := func(list []string, thing, did, would string) {
		if r.DryRun {
			did = would
		}
		if len(list) > 0 {
			lines = append(lines, fmt.Sprintf(did, counted(len(list), thing)))
		}
	}
	say(r.Rewritten, "partition", "Rewrote %s as commit "+r.Instant+", keeping "+counted(r.RowsKept, "row")+".", "Would rewrite %s.")
	say(r.Marked, "marker", "Wrote %s.", "Would write %s.")
	say(r.Moved, "stray file", "Moved %s to "+r.MovedTo+".", "Would move %s aside.")
	for _, partition := range r.Skipped {
		lines = append(lines, fmt.Sprintf("Left %s alone: mending it needs a file that is missing or damaged. Copy that back or use restore, and repair again.",
			cmp.Or(partition, "the table's folder")))
	}
	return lines
}
