package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/commit"
	"github.com/bucketlake/bucketlake/internal/output"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
)

func describeCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:     "describe TABLE",
		Short:   "Show a table's layout, settings and schema",
		Example: "  bucketlake describe s3://lake/orders --json",
		Args:    needs("TABLE"),
	}, func(cmd *cobra.Command, args []string) (*description, error) {
		tbl, err := table.Open(cmd.Context(), args[0], nil)
		if err != nil {
			return nil, err
		}
		return describe(cmd.Context(), tbl)
	})
}

type description struct {
	Location     string             `json:"location"`
	Name         string             `json:"name"`
	Type         string             `json:"type"`
	TableVersion int                `json:"table_version"`
	Index        string             `json:"index"`
	Hash         string             `json:"hash"`
	Key          []string           `json:"key"`
	Partition    []string           `json:"partition"`
	Ordering     string             `json:"ordering"`
	Buckets      int                `json:"buckets"`
	BucketBy     []string           `json:"bucket_by"`
	Compression  string             `json:"compression"`
	KeepHistory  string             `json:"keep_history"`
	KeepDeletes  string             `json:"keep_deletes"`
	SingleWriter bool               `json:"single_writer"`
	Instant      string             `json:"instant"`
	Schema       string             `json:"schema"`
	Columns      []columnReport     `json:"columns"`
	Savepoints   []string           `json:"savepoints"`
	Checkpoints  []checkpointReport `json:"checkpoints"`
}

type checkpointReport struct {
	Source   string `json:"source"`
	Position string `json:"position"`
	Instant  string `json:"instant"`
}

type columnReport struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func describe(ctx context.Context, tbl *table.Table) (*description, error) {
	tl, err := timeline.Load(ctx, tbl)
	if err != nil {
		return nil, err
	}
	snapshot, err := filegroup.NewSnapshot(ctx, tbl, tl)
	if err != nil {
		return nil, err
	}
	layout, settings := tbl.Layout(), tbl.Settings()
	d := &description{
		Location: tbl.URL(), Name: tbl.Name(), Type: "cow", TableVersion: 6,
		Key: orEmpty(layout.Key), Partition: orEmpty(layout.Partition), Ordering: layout.Ordering,
		Buckets: layout.Buckets, BucketBy: orEmpty(layout.BucketBy),
		Compression: string(settings.Compression), SingleWriter: settings.SingleWriter,
		KeepHistory: formatPeriod(settings.KeepHistory), KeepDeletes: formatPeriod(settings.KeepDeletes),
		Instant: snapshot.Instant(), Schema: snapshot.Schema().String(),
		Savepoints: orEmpty(tl.Savepoints()), Checkpoints: []checkpointReport{},
	}
	if d.Index = string(layout.Index); layout.Index == table.BucketIndex {
		d.Hash = "hudi"
	}
	for _, c := range snapshot.Schema().Columns() {
		d.Columns = append(d.Columns, columnReport(c))
	}
	if d.Index == "" { // another tool's table has no checkpoints, and its whole archive would be searched
		return d, nil
	}
	checkpoints, err := commit.ReadCheckpoints(ctx, tl, "")
	for _, source := range slices.Sorted(maps.Keys(checkpoints)) {
		if c := checkpoints[source]; source != commit.LedgerSource && c.Position != "" {
			d.Checkpoints = append(d.Checkpoints, checkpointReport{source, c.Position, c.Instant})
		}
	}
	return d, err
}

func (d *description) text(w io.Writer) error {
	list := func(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }
	index := "not known, as bucketlake did not create the table"
	if d.Hash != "" {
		index = fmt.Sprintf("%s per partition, by the %s hash of %s", counted(d.Buckets, "bucket"), d.Hash, list(d.BucketBy))
	} else if d.Index != "" {
		index = fmt.Sprintf("%s; a partition starts with %s", d.Index, counted(d.Buckets, "file group"))
	}
	lines := [][2]string{
		{"location", d.Location},
		{"format", fmt.Sprintf("Hudi copy-on-write, table version %d", d.TableVersion)},
		{"key", list(d.Key)},
		{"partition", list(d.Partition)},
		{"ordering", cmp.Or(d.Ordering, "none: the later row wins")},
		{"index", index},
		{"compression", d.Compression},
		{"keep history", d.KeepHistory},
		{"keep deletes", d.KeepDeletes},
		{"single writer", fmt.Sprint(d.SingleWriter)},
		{"last commit", cmp.Or(d.Instant, "none")},
	}
	for _, instant := range d.Savepoints {
		lines = append(lines, [2]string{"savepoint", instant})
	}
	for _, c := range d.Checkpoints {
		lines = append(lines, [2]string{"checkpoint", fmt.Sprintf("%s=%s, since commit %s", c.Source, c.Position, c.Instant)})
	}
	for _, line := range lines {
		if err := printLine(w, "%-14s %s", line[0], line[1]); err != nil {
			return err
		}
	}
	var rows [][]string
	for _, c := range d.Columns {
		rows = append(rows, []string{c.Name, c.Type})
	}
	if _, err := fmt.Fprintln(w); err != nil {
		return err
	}
	return output.Table(w, []string{"column", "type"}, rows)
}
