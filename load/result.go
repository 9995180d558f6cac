package load

import (
	"time"

	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// Result is what a load did or, in a dry run, would do.
type Result struct {
	// Result has the commit's counts. Its Instant is empty if nothing was committed:
	// in a dry run, with no new files, or if the checkpoint showed a replay.
	writer.Result
	// Rows counts the good rows that were read, and Rejected the bad ones.
	Rows     int64
	Rejected int
	// Files were read, and Skipped were loaded before.
	Files, Skipped int
	// ReplacedPartitions has the partitions that an overwrite emptied, in order.
	ReplacedPartitions []ReplacedPartition

	// Location, Layout and Schema describe the table after the load. Schema is in the form that
	// record.ParseSchema reads. They are zero if there is no table, and were no files to make one from.
	Location string
	Layout   table.Layout
	Schema   string
	// Created is whether the table is new, and SchemaChanges says how an old one's schema evolved.
	Created       bool
	SchemaChanges []string
	// Notes say what was chosen for the user, such as a type or a delimiter, and Warnings what may do harm.
	Notes, Warnings []string

	Took Timing
	// Requests counts the calls to the storage under the keys "get", "put", "list", "copy" and "delete".
	Requests map[string]int64

	// Writer is the table's, and nil in a dry run or if there is no table. A commit to a merge-on-read
	// table may have started a compaction in the background, which its Close waits for.
	Writer *writer.Writer `json:"-"`
}

// ReplacedPartition is a partition that an overwrite emptied.
type ReplacedPartition struct {
	// Partition is the path, and "" in a table that has no partitions.
	Partition string
	// Rows counts the rows that it held.
	Rows int64
}

// Timing divides the time of a load.
type Timing struct {
	// Staging is reading, routing and sorting the rows.
	Staging time.Duration
	// Lookup is finding the keys' file groups, which the bucket index need not do.
	Lookup time.Duration
	// Merging is writing the file groups, and Committing is the rest of the commit.
	Merging, Committing time.Duration
	// Publishing is the wait for the Iceberg view after that.
	Publishing time.Duration
}

// resultWith returns the attempt's result, for a commit that has the given counts.
func (a *attempt) resultWith(counts staging.Result) Result {
	res := a.result
	res.Result = writer.ResultOf(counts)
	res.Rows = counts.Rows
	res.Took.Lookup = counts.Lookup
	res.Took.Merging = counts.Merging
	res.Took.Committing = counts.Committing
	for _, p := range counts.Replaced {
		res.ReplacedPartitions = append(res.ReplacedPartitions, ReplacedPartition(p))
	}
	if counts.Separators {
		res.Warnings = []string{staging.SeparatorWarning}
	}
	if a.table == nil {
		return res
	}
	res.Location = a.table.URL()
	res.Layout = a.table.Layout().Layout
	if a.schema != nil {
		res.Schema = a.schema.String()
	}
	if !a.job.Options.DryRun {
		res.Writer = a.writer
	}
	return res
}
