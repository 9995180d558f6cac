package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/internal/load"
	"github.com/bucketlake/bucketlake/internal/pipeline"
	"github.com/bucketlake/bucketlake/table"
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
	// Catalog is synced or failed for a table that is registered in Glue.
	Catalog string `json:"catalog,omitzero"`
}

type loadSeconds struct {
	Stage  float64 `json:"stage"`
	Lookup float64 `json:"lookup,omitzero"`
	Merge  float64 `json:"merge"`
	Commit float64 `json:"commit"`
	Total  float64 `json:"total"`
}

func newLoadReport(res load.Summary, dryRun bool, requests map[string]int64, total time.Duration) *loadReport {
	r := &loadReport{
		Instant: res.Instant, RowsRead: res.Rows + int64(res.Rejected), Rejected: res.Rejected,
		Deleted: res.Deleted, Stale: res.Stale,
		FileGroups: res.FileGroups, BytesWritten: res.BytesWritten, Requests: requests,
		Seconds:   loadSeconds{res.Staging.Seconds(), res.Lookup.Seconds(), res.Merging.Seconds(), res.Committing.Seconds(), total.Seconds()},
		FilesRead: res.Files, FilesSkipped: res.Skipped, DryRun: dryRun,
		Buckets: res.Buckets, Schema: res.Columns,
		Created: res.Created, SchemaChanges: orEmpty(res.Changes), Notes: orEmpty(res.Notes), Replayed: res.Replayed,
	}
	if res.Type != table.MergeOnRead {
		r.Inserted, r.Updated = &res.Inserted, &res.Updated
	} else {
		r.Upserted = &res.Upserted
	}
	return r
}

// tell says on standard error what the load chose and what it left out.
func (r *loadReport) tell(cmd *cobra.Command, res load.Summary, rejectsFile string) {
	for _, note := range r.Notes {
		notify(cmd, "note: %s", note)
	}
	if res.Separators {
		notify(cmd, "warning: %s", pipeline.SeparatorWarning)
	}
	switch {
	case r.DryRun:
		return
	case r.Created:
		notify(cmd, "created %s with %s per partition and the schema: %s", res.URL, counted(r.Buckets, "bucket"), r.Schema)
	case len(r.SchemaChanges) > 0:
		notify(cmd, "changed the schema: %s", strings.Join(r.SchemaChanges, ", "))
	}
	if r.Rejected > 0 {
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
		return r.dryRunText(w, asides)
	default:
		var puts string
		if r.Upserted != nil {
			puts = humanize.Comma(*r.Upserted) + " upserted"
		} else {
			puts = humanize.Comma(*r.Inserted) + " inserted, " + humanize.Comma(*r.Updated) + " updated"
		}
		return printLine(w, "commit %s: %s read, %s, %s deleted, %s stale%s; wrote %s to %s in %.2f s",
			r.Instant, counted(r.RowsRead, "row"), puts, humanize.Comma(r.Deleted),
			humanize.Comma(r.Stale), asides, bytesText(r.BytesWritten), counted(r.FileGroups, "file group"), r.Seconds.Total)
	}
}

func (r *loadReport) dryRunText(w io.Writer, asides string) error {
	first := "would keep the schema"
	if r.Created {
		first = fmt.Sprintf("would create the table with %s per partition", counted(r.Buckets, "bucket"))
	} else if len(r.SchemaChanges) > 0 {
		first = "would change the schema: " + strings.Join(r.SchemaChanges, ", ")
	}
	last := fmt.Sprintf("dry run: %s read from %s%s; nothing was written", counted(r.RowsRead, "row"), counted(r.FilesRead, "file"), asides)
	for _, line := range []string{first, "schema: " + r.Schema, last} {
		if err := printLine(w, "%s", line); err != nil {
			return err
		}
	}
	return nil
}
