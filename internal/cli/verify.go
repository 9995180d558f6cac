package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/internal/pipeline"
	"github.com/bucketlake/bucketlake/internal/verify"
	"github.com/bucketlake/bucketlake/table"
)

type verifyFlags struct {
	memory   byteSize
	parallel count
	spillDir string
}

func verifyCommand() *cobra.Command {
	f := &verifyFlags{memory: pipeline.DefaultMemory}
	cmd := &cobra.Command{
		Use:   "verify TABLE",
		Short: "Check files against the timeline, and keys against their buckets",
		Long: "Check files against the timeline, and keys against their buckets.\n\n" +
			"It reads every current file whole, can run beside writers, and exits 1 on a finding.",
		Example: "  bucketlake verify orders",
		Args:    needs("TABLE"),
	}
	flags := cmd.Flags()
	flags.Var(&f.memory, "memory", "the memory budget; keys and rows past it are spilled")
	flags.Var(&f.parallel, "parallel", "how many workers to use (default one per core)")
	flags.StringVar(&f.spillDir, "spill-dir", "", "the `folder` for spills (default the system's temporary folder)")
	var last verifyReport
	reporting(cmd, func(cmd *cobra.Command, args []string) (_ verifyReport, err error) {
		last, err = f.run(cmd, args[0])
		return last, err
	})
	cmd.PostRunE = func(*cobra.Command, []string) error { return last.failure() }
	return cmd
}

func (f *verifyFlags) run(cmd *cobra.Command, location string) (verifyReport, error) {
	means, err := pipeline.Options{Memory: int64(f.memory), Parallel: int(f.parallel), SpillDir: f.spillDir, Logger: warningLogger(cmd)}.Complete()
	if err != nil {
		return verifyReport{}, err
	}
	tbl, err := table.Open(cmd.Context(), location, nil)
	if err != nil {
		return verifyReport{}, err
	}
	limitMemory(means.Memory)
	bar := &progress{out: cmd.ErrOrStderr()}
	defer bar.clear()
	check := verify.Options{Memory: means.Memory, Parallel: means.Parallel, SpillDir: means.SpillDir, Checked: func(_, total int) {
		bar.start("checking", int64(total), false)
		bar.add(1)
	}}
	found, err := verify.Table(cmd.Context(), tbl, check)
	return newVerifyReport(found), err
}

type verifyReport struct {
	Instant    string           `json:"instant"`
	Partitions int64            `json:"partitions"`
	Files      int64            `json:"files"`
	Rows       int64            `json:"rows"`
	Bytes      int64            `json:"bytes"`
	Findings   []verify.Finding `json:"findings"`
}

func newVerifyReport(r verify.Report) verifyReport {
	return verifyReport{Instant: r.Instant, Partitions: r.Partitions, Files: r.Files, Rows: r.Rows, Bytes: r.Bytes, Findings: orEmpty(r.Findings)}
}

func (r verifyReport) failure() error {
	if len(r.Findings) == 0 {
		return nil
	}
	return fmt.Errorf("the table has %s", counted(len(r.Findings), "finding"))
}

func (r verifyReport) text(w io.Writer) error {
	for _, f := range r.Findings {
		detail := f.Detail
		if f.Rows > 1 {
			detail += fmt.Sprintf(" (and %s like it)", counted(f.Rows-1, "other"))
		}
		_ = printLine(w, "%s: %s", f.Kind, f.File) // the last line reports a broken output
		_ = printLine(w, "  %s", detail)
		_ = printLine(w, "  to do: %s", f.Remedy)
	}
	return printLine(w, "Read %s in %s of %s (%s): %s.", counted(r.Rows, "row"), counted(r.Files, "file"),
		counted(r.Partitions, "partition"), bytesText(r.Bytes), counted(len(r.Findings), "finding"))
}
