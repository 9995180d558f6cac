package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/internal/output"
	"github.com/bucketlake/bucketlake/reader"
)

func describeCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:     "describe TABLE",
		Short:   "Show a table's layout, settings, size and schema",
		Example: "  bucketlake describe orders\n  bucketlake describe s3://lake/orders --json",
		Args:    needs("TABLE"),
	}, func(cmd *cobra.Command, args []string) (*description, error) {
		r, err := openReader(cmd, args[0])
		if err != nil {
			return nil, err
		}
		return describe(cmd.Context(), r)
	})
}

type description struct {
	Location     string              `json:"location"`
	Name         string              `json:"name"`
	Type         string              `json:"type"`
	TableVersion int                 `json:"table_version"`
	Index        string              `json:"index"`
	Hash         string              `json:"hash"`
	Key          []string            `json:"key"`
	Global       bool                `json:"global"`
	Partition    []string            `json:"partition"`
	Ordering     string              `json:"ordering"`
	Buckets      int                 `json:"buckets"`
	BucketRules  []reader.BucketRule `json:"bucket_rules"`
	BucketBy     []string            `json:"bucket_by"`
	Compression  string              `json:"compression"`
	KeepHistory  string              `json:"keep_history"`
	KeepDeletes  string              `json:"keep_deletes"`
	CompactAfter string              `json:"compact_after"`
	SingleWriter bool                `json:"single_writer"`
	Instant      string              `json:"instant"`
	Schema       string              `json:"schema"`
	Columns      []columnReport      `json:"columns"`
	Savepoints   []string            `json:"savepoints"`
	Checkpoints  []reader.Checkpoint `json:"checkpoints"`
	Live         reader.Usage        `json:"live"`
	Retained     reader.Usage        `json:"retained"`
	BaseLag      *baseLag            `json:"base_lag,omitempty"`
	Iceberg      *icebergView        `json:"iceberg,omitempty"`
}

type icebergView struct {
	Location   string  `json:"location"`
	Metadata   string  `json:"metadata"`
	Commit     string  `json:"commit"`
	LagSeconds float64 `json:"lag_seconds"`
	Problem    string  `json:"problem,omitzero"`
}

func (v *icebergView) String() string {
	const cure = "`bucketlake publish` brings it up to date"
	switch {
	case v == nil:
		return "off"
	case v.Problem != "":
		return v.Problem + "; " + cure
	case v.LagSeconds > 0:
		lag := time.Duration(v.LagSeconds * float64(time.Second)).Round(100 * time.Millisecond)
		return fmt.Sprintf("%s behind, at commit %s; if no writer is running, %s", lag, v.Commit, cure)
	default:
		return "up to date, at " + v.Location
	}
}

// baseLag is what engines that read only base files do not see.
type baseLag struct {
	Logs       int   `json:"logs"`
	LogBytes   int64 `json:"log_bytes"`
	FileGroups int   `json:"file_groups"`
	// Since is the instant of the oldest log, and Seconds its age.
	Since       string   `json:"since"`
	Seconds     float64  `json:"seconds"`
	Compactions []string `json:"pending_compactions"`
}

func (l *baseLag) String() string {
	if l.Logs == 0 {
		return "up to date"
	}
	return fmt.Sprintf("%s behind, since commit %s: %s (%s) in %s", time.Duration(l.Seconds)*time.Second, l.Since,
		counted(l.Logs, "log"), bytesText(l.LogBytes), counted(l.FileGroups, "file group"))
}

func usageText(u reader.Usage) string { return bytesText(u.Bytes) + " in " + counted(u.Files, "file") }

type columnReport struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func describe(ctx context.Context, r *reader.Reader) (*description, error) {
	t, err := r.Describe(ctx)
	if err != nil {
		return nil, err
	}
	layout, settings := t.Layout, t.Settings
	d := &description{
		Location: t.Location, Name: t.Name, Type: string(layout.Type), TableVersion: layout.Version,
		Index: string(layout.Index), Hash: string(layout.Hash),
		Key: orEmpty(layout.Key), Global: layout.Global, Partition: orEmpty(layout.Partition), Ordering: layout.Ordering,
		Buckets: layout.Buckets, BucketRules: orEmpty(t.BucketRules), BucketBy: orEmpty(layout.BucketBy),
		Compression: string(settings.Compression), SingleWriter: settings.SingleWriter,
		KeepHistory: formatPeriod(settings.KeepHistory), KeepDeletes: formatPeriod(settings.KeepDeletes),
		CompactAfter: formatPeriod(settings.CompactAfter),
		Instant:      t.Instant, Schema: t.Schema.String(), Savepoints: orEmpty(t.Savepoints), Checkpoints: orEmpty(t.Checkpoints),
		Live: t.Live, Retained: t.Retained,
	}
	for _, c := range t.Schema.Columns() {
		d.Columns = append(d.Columns, columnReport(c))
	}
	if v := t.Iceberg; v != nil {
		d.Iceberg = &icebergView{v.Location, v.Metadata, v.Commit, v.Lag.Seconds(), v.Problem}
	}
	if lag := t.BaseLag; lag != nil {
		d.BaseLag = &baseLag{
			Logs: lag.Logs, LogBytes: lag.LogBytes, FileGroups: lag.FileGroups,
			Since: lag.Since, Seconds: lag.Age.Truncate(time.Second).Seconds(), Compactions: orEmpty(lag.PendingCompactions),
		}
	}
	return d, nil
}

func (d *description) text(w io.Writer) error {
	list := func(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }
	index := "not known, as bucketlake did not create the table"
	if d.Hash != "" {
		index = fmt.Sprintf("%s per partition, by the %s hash of %s", counted(d.Buckets, "bucket"), d.Hash, list(d.BucketBy))
		for _, rule := range d.BucketRules {
			index += fmt.Sprintf("; %d in those that match %s", rule.Buckets, rule.Partitions)
		}
	} else if d.Index != "" {
		index = fmt.Sprintf("%s; a partition starts with %s", d.Index, counted(d.Buckets, "file group"))
	}
	kind := "copy-on-write"
	if d.BaseLag != nil {
		kind = "merge-on-read"
	}
	key := list(d.Key)
	if d.Global {
		key += " (global: unique across partitions)"
	}
	lines := [][2]string{
		{"location", d.Location},
		{"format", fmt.Sprintf("Hudi %s, table version %d", kind, d.TableVersion)},
		{"key", key},
		{"partition", list(d.Partition)},
		{"ordering", cmp.Or(d.Ordering, "none: the later row wins")},
		{"index", index},
		{"compression", d.Compression},
		{"keep history", d.KeepHistory},
		{"keep deletes", d.KeepDeletes},
		{"single writer", fmt.Sprint(d.SingleWriter)},
		{"last commit", cmp.Or(d.Instant, "none")},
		{"iceberg view", d.Iceberg.String()},
		{"live", usageText(d.Live)},
		{"retained", usageText(d.Retained) + " that commits have replaced"},
	}
	if d.BaseLag != nil {
		lines = append(lines, [2]string{"compact after", d.CompactAfter}, [2]string{"base files", d.BaseLag.String()})
		for _, instant := range d.BaseLag.Compactions {
			lines = append(lines, [2]string{"compaction", instant + " is pending"})
		}
	}
	for _, instant := range d.Savepoints {
		lines = append(lines, [2]string{"savepoint", instant})
	}
	for _, c := range d.Checkpoints {
		const shown = 200 // a mirror's position also describes its source's table, at length
		position := fmt.Sprintf("%.*s", shown, c.Position)
		if position != c.Position {
			position += "..."
		}
		lines = append(lines, [2]string{"checkpoint", fmt.Sprintf("%s=%s, since commit %s", c.Source, position, c.Instant)})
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
