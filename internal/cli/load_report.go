package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/load"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

type loadReport struct {
	// Instant is empty if nothing was committed: in a dry run, with no new files, or in a replay.
	Instant  string `json:"instant"`
	RowsRead int64  `json:"rows_read"`
	// Upserted stands for Inserted and Updated in a merge-on-read table, which cannot tell.
	Upserted      *int64           `json:"upserted,omitempty"`
	Inserted      *int64           `json:"inserted,omitempty"`
	Updated       *int64           `json:"updated,omitempty"`
	Deleted       int64            `json:"deleted"`
	Stale         int64            `json:"stale"`
	Rejected      int              `json:"rejected"`
	FileGroups    int              `json:"file_groups"`
	BytesWritten  int64            `json:"bytes_written"`
	Requests      map[string]int64 `json:"requests"`
	Seconds       loadSeconds      `json:"seconds"`
	FilesRead     int              `json:"files_read"`
	FilesSkipped  int              `json:"files_skipped"`
	DryRun        bool             `json:"dry_run"`
	Created       bool             `json:"created"`
	Buckets       int              `json:"buckets"`
	Schema        string           `json:"schema"`
	SchemaChanges []string         `json:"schema_changes"`
	Notes         []string         `json:"notes"`
	Replayed      bool             `json:"replayed"`
	// Catalog is synced or failed for a table that is registered in a catalog.
	Catalog string `json:"catalog,omitzero"`
	// These divide Stale, except in a replay.
	Duplicates int64 `json:"stale_duplicate"`
	Older      int64 `json:"stale_older"`
	Existing   int64 `json:"stale_existing"`
	Absent     int64 `json:"stale_absent"`
	// Only an overwrite has these: the rows that the partitions held which it replaced.
	Removed  *int64              `json:"removed,omitempty"`
	Replaced []replacedPartition `json:"replaced,omitzero"`

	layout table.Layout
}

type replacedPartition struct {
	Partition string `json:"partition"`
	Rows      int64  `json:"rows"`
}

type loadSeconds struct {
	Stage   float64 `json:"stage"`
	Lookup  float64 `json:"lookup,omitzero"`
	Merge   float64 `json:"merge"`
	Commit  float64 `json:"commit"`
	Publish float64 `json:"publish"`
	Total   float64 `json:"total"`
}

func newLoadReport(res load.Result, job load.Job, total time.Duration) *loadReport {
	took := res.Took
	r := &loadReport{
		Instant: res.Instant, RowsRead: res.Rows + int64(res.Rejected), Rejected: res.Rejected,
		Deleted: res.Deleted, Stale: res.Stale,
		Duplicates: res.Duplicates, Older: res.Older, Existing: res.Existing, Absent: res.Absent,
		FileGroups: res.FileGroups, BytesWritten: res.BytesWritten, Requests: res.Requests,
		Seconds: loadSeconds{
			took.Staging.Seconds(), took.Lookup.Seconds(), took.Merging.Seconds(), took.Committing.Seconds(), took.Publishing.Seconds(), total.Seconds(),
		},
		FilesRead: res.Files, FilesSkipped: res.Skipped, DryRun: job.Options.DryRun,
		Buckets: res.Layout.Buckets, Schema: res.Schema, layout: res.Layout,
		Created: res.Created, SchemaChanges: orEmpty(res.SchemaChanges), Notes: orEmpty(res.Notes), Replayed: res.Replayed,
	}
	if job.Op == writer.OpOverwrite || job.Op == writer.OpOverwriteTable {
		r.Removed = &res.Removed
		r.Replaced = []replacedPartition{}
		for _, p := range res.ReplacedPartitions {
			r.Replaced = append(r.Replaced, replacedPartition(p))
		}
	}
	if res.Layout.Type != table.MergeOnRead {
		r.Inserted, r.Updated = &res.Inserted, &res.Updated
	} else {
		r.Upserted = &res.Upserted
	}
	return r
}

// tell says on standard error what the load chose and what it left out.
func (r *loadReport) tell(cmd *cobra.Command, res load.Result, rejectsFile string) {
	for _, note := range r.Notes {
		notify(cmd, "note: %s", note)
	}
	for _, warning := range res.Warnings {
		notify(cmd, "warning: %s", warning)
	}
	switch {
	case r.DryRun:
	case r.Created:
		notify(cmd, "created %s with %s per partition and the schema: %s", res.Location, counted(r.Buckets, "bucket"), r.Schema)
	case len(r.SchemaChanges) > 0:
		notify(cmd, "changed the schema: %s", strings.Join(r.SchemaChanges, ", "))
	}
	if r.Created {
		tellIdentity(cmd, res.Layout)
	}
	if r.Rejected > 0 && !r.DryRun {
		notify(cmd, "warning: left out %s; see %s", counted(r.Rejected, "bad row"), rejectsFile)
	}
}

func (r *loadReport) text(w io.Writer) error {
	var asides string
	if r.Rejected > 0 {
		asides += ", " + humanize.Comma(int64(r.Rejected)) + " rejected"
	}
	if r.FilesSkipped > 0 {
		asides += "; skipped " + counted(r.FilesSkipped, "file")
	}
	switch {
	case r.FilesRead == 0:
		return printLine(w, "no new files, so nothing to commit%s", asides)
	case r.Replayed:
		return printLine(w, "the checkpoint shows that this batch was loaded before, so nothing to commit")
	case r.DryRun:
		return printLines(w, r.dryRunLines(asides))
	default:
		first := fmt.Sprintf("commit %s: %s read, %s%s; wrote %s to %s in %.2f s", r.Instant, counted(r.RowsRead, "row"), r.countsText(), asides,
			bytesText(r.BytesWritten), counted(r.FileGroups, "file group"), r.Seconds.Total)
		return printLines(w, slices.Concat([]string{first}, r.staleLines(), r.replacedLines("replaced")))
	}
}

func (r *loadReport) dryRunLines(asides string) []string {
	first := "would keep the schema"
	if r.Created {
		first = fmt.Sprintf("would create the table with %s per partition", counted(r.Buckets, "bucket"))
	} else if len(r.SchemaChanges) > 0 {
		first = "would change the schema: " + strings.Join(r.SchemaChanges, ", ")
	}
	last := fmt.Sprintf("dry run: %s read from %s%s; nothing was written", counted(r.RowsRead, "row"), counted(r.FilesRead, "file"), asides)
	lines := []string{first, "schema: " + r.Schema, "would commit: " + r.countsText()}
	return slices.Concat(lines, r.staleLines(), r.replacedLines("would replace"), []string{last})
}

func (r *loadReport) countsText() string {
	var parts []string
	add := func(n int64, what string) { parts = append(parts, humanize.Comma(n)+" "+what) }
	if r.Upserted != nil {
		add(*r.Upserted, "upserted")
	} else {
		add(*r.Inserted, "inserted")
		add(*r.Updated, "updated")
	}
	if r.Removed != nil { // an overwrite's deletes meet no stored row
		add(*r.Removed, "removed")
	} else {
		add(r.Deleted, "deleted")
	}
	add(r.Stale, "stale")
	return strings.Join(parts, ", ")
}

// staleLines says why rows had no effect.
func (r *loadReport) staleLines() (lines []string) {
	add := func(n int64, thing, why string) {
		if n > 0 {
			lines = append(lines, "stale: "+counted(n, thing)+" "+why)
		}
	}
	key := strings.Join(r.layout.Key, ", ")
	add(r.Duplicates, "row", fmt.Sprintf("shared a key (%s) with another row of the input, and a key keeps only one row", key))
	add(r.Older, "row", fmt.Sprintf("had an older %s than the table has for the key", r.layout.Ordering))
	add(r.Existing, "insert", "met a key that has a row already")
	add(r.Absent, "delete", "found no row")
	return lines
}

// replacedLines names the partitions that an overwrite empties.
func (r *loadReport) replacedLines(verb string) (lines []string) {
	for _, p := range r.Replaced {
		lines = append(lines, fmt.Sprintf("%s %s, which held %s", verb, cmp.Or(p.Partition, "the whole table"), counted(p.Rows, "row")))
	}
	return lines
}
