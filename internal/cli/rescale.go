package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/rebucket"
)

func rescaleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rescale TABLE --buckets N",
		Short: "Change the bucket count of a table, or of some partitions",
		Long: `Change the bucket count, to any other, in one commit. It rewrites the partitions whose
count changes, and changes no row. Readers and writers go on, and pick the count up by
themselves. If a writer changes such a partition meanwhile, the writers to those
partitions wait while it is done again.`,
		Example: "  bucketlake rescale orders --buckets 48\n  bucketlake rescale orders --buckets 64 --partitions '^region=eu$'",
		Args:    needs("TABLE"),
	}
	var job rebucket.Rescale
	var means meansFlags
	flags := cmd.Flags()
	flags.Var((*count)(&job.Buckets), "buckets", "the new count")
	flags.StringVar(&job.Partitions, "partitions", "", "only for the partitions, now and to come, in whose paths this regular `expression` is found")
	dryRun := flags.Bool("dry-run", false, "say what would be rewritten, but change nothing")
	means.register(cmd)
	return reporting(cmd, func(cmd *cobra.Command, args []string) (_ *rescaleReport, err error) {
		if job.Buckets == 0 {
			return nil, usagef("rescale needs --buckets; `bucketlake buckets` advises a count")
		} else if flags.Changed("partitions") && job.Partitions == "" {
			return nil, usagef("--partitions is empty; leave it out to rescale the whole table")
		}
		bar := &progress{out: cmd.ErrOrStderr()}
		defer bar.clear()
		job.Read = bar.stepping("reading")
		if job.Means, err = means.options(bar.stepping("writing")); err != nil {
			return nil, err
		}
		session, err := openSession(cmd, args[0])
		if err != nil {
			return nil, err
		}
		var res rebucket.Rescaled
		if *dryRun {
			var snapshot *filegroup.Snapshot
			if snapshot, err = filegroup.Latest(cmd.Context(), session.Table()); err == nil {
				res.Rescaling, err = job.Plan(cmd.Context(), session.Table(), snapshot)
			}
		} else {
			awaitCompaction(cmd, session)
			res, err = job.Run(cmd.Context(), session)
		}
		if err == nil && job.Partitions != "" && res.Chosen == 0 {
			bar.clear()
			notify(cmd, "no partition matches %q yet; `bucketlake files` shows their paths", job.Partitions)
		}
		return newRescaleReport(job, res, *dryRun), err
	})
}

type rescaleReport struct {
	DryRun bool `json:"dry_run"`
	// Changed is false if the table had these counts.
	Changed      bool     `json:"changed"`
	Instant      string   `json:"instant"`
	Buckets      int      `json:"buckets"`
	Partitions   []string `json:"partitions"`
	BytesRead    int64    `json:"bytes_read"`
	Rows         int64    `json:"rows"`
	FileGroups   int      `json:"file_groups"`
	BytesWritten int64    `json:"bytes_written"`
}

func newRescaleReport(job rebucket.Rescale, res rebucket.Rescaled, dryRun bool) *rescaleReport {
	r := &rescaleReport{
		DryRun: dryRun, Changed: !res.After.Same(res.Before), Instant: res.Instant, Buckets: job.Buckets,
		Partitions: orEmpty(slices.Sorted(maps.Keys(res.Retired))), Rows: res.Upserted, FileGroups: res.FileGroups, BytesWritten: res.BytesWritten,
	}
	for _, groups := range res.Retired {
		for _, f := range filegroup.FilesOf(groups) {
			r.BytesRead += f.Size
		}
	}
	return r
}

func (r *rescaleReport) text(w io.Writer) error {
	work := fmt.Sprintf("%s (%s) to %s", counted(len(r.Partitions), "partition"), bytesText(r.BytesRead), counted(r.Buckets, "bucket"))
	switch {
	case !r.Changed:
		return printLine(w, "nothing to do: the count is %d already", r.Buckets)
	case r.DryRun:
		return printLine(w, "would rescale %s", work)
	default:
		return printLine(w, "commit %s: rescaled %s; wrote %s in %s (%s)", r.Instant, work, counted(r.Rows, "row"), counted(r.FileGroups, "file group"), bytesText(r.BytesWritten))
	}
}
