package filegroup

import (
	"github.com/bucketlake/bucketlake/internal/hudi/counts"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/convert"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
)

// Snapshot is the view of a table's files as of one commit. Later commits do not
// change it. It is safe for concurrent use.
type Snapshot struct {
	table *hoodie.Table
	view  visibility
	// files says which files the snapshot has. listing finds those that no commit names.
	files   *lazyFileSet
	cache   *cache
	listing listing
	// newest is set unless the snapshot is of an earlier time.
	newest   bool
	tolerant bool

	counts counts.Counts
	schema *schema.Schema
	// schemaText is the schema as its commit spells it.
	schemaText string
	units      timeUnits
	replaced   groupSet
	// replacedEarlier is what replacedBeforeTail returns.
	replacedEarlier *lazyGroups
	// typeChanges has the active commits that changed types.
	typeChanges convert.History
	// saved has the files that a savepoint of the snapshot names.
	saved []string
	// pinned is set if a savepoint or a pending write keeps the cleaner from the snapshot's files.
	pinned bool
	// compacting has, for a pending write, the instant of each group's pending compaction.
	compacting map[groupID]string
}

type groupID struct{ partition, fileID string }

type groupSet map[groupID]bool

// Instant returns the time of the newest commit, or "" if there is none.
func (s *Snapshot) Instant() string { return s.view.instant }

// Timeline returns the listing that the snapshot was taken from.
func (s *Snapshot) Timeline() *timeline.Timeline { return s.view.timeline }

// Layout returns the table's layout, with the bucket counts of the snapshot's time.
func (s *Snapshot) Layout() hoodie.Layout { return s.table.Layout().WithCounts(s.counts) }

// Schema returns the table's columns, without Hudi's meta columns.
func (s *Snapshot) Schema() *schema.Schema { return s.schema }

// TypeChanges returns the commits up to the snapshot that changed types. Such a commit stays
// on the active timeline, and so in this list, while a file from before it exists. If the timeline is
// partial, the list is whole only for the snapshots from the timeline's start on: see [timeline.Timeline.Reach].
func (s *Snapshot) TypeChanges() convert.History { return s.typeChanges }

// WithSchema returns the snapshot for reading files that have other types than its own.
func (s *Snapshot) WithSchema(columns *schema.Schema) *Snapshot {
	other := *s
	other.schema = columns
	other.typeChanges = nil
	return &other
}

// Replaced reports whether a replacecommit has retired a file group.
func (s *Snapshot) Replaced(partition, fileID string) bool {
	return s.replaced[groupID{partition, fileID}]
}

// Compacting reports whether a compaction is planned for a slice. Only a snapshot from [Follow] knows.
func (s *Snapshot) Compacting(slice Slice) bool { return s.compacting[slice.group()] != "" }

// Assemble returns a slice that another process's snapshot picked, given its [Slice.Files].
func (s *Snapshot) Assemble(partition, fileID string, files []File) Slice {
	slice := Slice{Partition: partition, FileID: fileID, Bucket: BucketOf(fileID), Logs: files, view: s.view}
	if len(files) > 0 && !files[0].IsLog() {
		slice.Base, slice.Logs = new(files[0]), files[1:]
	}
	return slice
}

// Target returns the file that a commit's changes to a slice go to. deletes is
// whether any of them may be a delete. In a merge-on-read table the file is a log,
// unless the group is new or rewrite asks for a base file.
func (s *Snapshot) Target(slice Slice, instant string, deletes, rewrite bool) File {
	switch {
	case s.table.Layout().Type != table.MergeOnRead:
		return slice.At(instant)
	case slice.Empty() || rewrite:
		return slice.nextBase(instant, deletes)
	case s.view.version > 6:
		return slice.unnamed().logAt(instant, slice.withRollup(logName{time: instant, version: 1, deletes: deletes}))
	}
	// In version 6 a log is named for its slice, and numbered within it.
	log := logName{time: max(slice.BaseInstant(), s.compacting[slice.group()]), version: 1, deletes: deletes}
	if n := len(slice.Logs); n > 0 && slice.Logs[n-1].log.time >= log.time {
		last := slice.Logs[n-1].log
		log.time, log.version = last.time, last.version+1
	}
	return slice.unnamed().logAt(instant, slice.withRollup(log))
}
