package reader

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Description is a table's layout, settings and state at one moment.
type Description struct {
	Location, Name string
	// Layout and Settings have the defaults filled in. Layout.Index is "" for a table of Hudi's that was not adopted.
	Layout   table.Layout
	Settings table.Settings
	// BucketRules has the counts of the partitions that do not have Layout.Buckets.
	BucketRules []BucketRule
	Schema      *record.Schema
	// Instant is the newest commit, or "".
	Instant    string
	Savepoints []string
	// Checkpoints has the position of each source that has one, in the order of their names.
	Checkpoints []Checkpoint
	// Live is the data files that the table consists of now. Retained is those that commits have replaced, which
	// stay for Settings.KeepHistory or for a savepoint, and until the next clean.
	Live, Retained Usage
	// BaseLag is nil unless the table is merge-on-read.
	BaseLag *BaseLag
	// Iceberg is nil if the table's Iceberg view is off.
	Iceberg *IcebergView
}

// IcebergView is the state of a table's Iceberg view.
type IcebergView struct {
	// Location is the view's folder.
	Location string
	// Metadata is the URL of its current metadata file, and Commit the newest one whose rows that has. Both are "" if there is none.
	Metadata, Commit string
	// Lag is the age of the oldest commit that it lacks, or 0.
	Lag time.Duration
	// Problem says why engines cannot read it, or is "".
	Problem string
}

// Usage is a number of data files and their total size.
type Usage struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

func usageOf(files []filegroup.File) Usage { return Usage{len(files), filegroup.TotalBytes(files)} }

// BucketRule is the bucket count of the partitions that match it and no rule before it.
type BucketRule struct {
	// Partitions is a regular expression for their paths.
	Partitions string `json:"partitions"`
	Buckets    int    `json:"buckets"`
}

// Checkpoint is how far a source has been written, and the commit that stored that.
type Checkpoint struct {
	Source   string `json:"source"`
	Position string `json:"position"`
	Instant  string `json:"instant"`
}

// BaseLag is what engines that read only base files do not see.
type BaseLag struct {
	Logs     int
	LogBytes int64
	// FileGroups counts those that have a log.
	FileGroups int
	// Since is the instant of the oldest log, and Age is how old that is. They are zero if there is no log.
	Since string
	Age   time.Duration
	// PendingCompactions has the instants of those that are planned and not done.
	PendingCompactions []string
}

// Describe returns the table as it is now. It reads no data file.
func (r *Reader) Describe(ctx context.Context) (*Description, error) {
	h, err := r.history(ctx)
	if err != nil {
		return nil, err
	}
	snapshot, err := filegroup.NewSnapshot(ctx, h.table, h.timeline)
	if err != nil {
		return nil, err
	}
	whole, err := h.timeline.Whole(ctx)
	if err != nil {
		return nil, err
	}
	layout := snapshot.Layout()
	d := &Description{
		Location: h.table.URL(), Name: h.table.Name(), Layout: layout.Layout, Settings: h.table.Settings(),
		Schema: (*record.Schema)(snapshot.Schema()), Instant: snapshot.Instant(), Savepoints: whole.Savepoints(),
	}
	for _, rule := range layout.Counts().Rules {
		d.BucketRules = append(d.BucketRules, BucketRule{rule.Pattern.String(), rule.Buckets})
	}
	if err := d.measureFiles(ctx, snapshot, h.timeline); err != nil {
		return nil, err
	}
	if layout.Index == "" { // another tool's table has no checkpoints, and its whole archive would be searched
		return d, nil
	}
	if d.Settings.Iceberg == table.On {
		if d.Iceberg, err = describeView(ctx, h.table); err != nil {
			return nil, err
		}
	}
	checkpoints, err := commit.ReadCheckpoints(ctx, h.timeline, "")
	if err != nil {
		return nil, err
	}
	for _, source := range slices.Sorted(maps.Keys(checkpoints)) {
		if c := checkpoints[source]; !commit.IsOwnSource(source) && c.Position != "" {
			d.Checkpoints = append(d.Checkpoints, Checkpoint{source, c.Position, c.Instant})
		}
	}
	return d, nil
}

func describeView(ctx context.Context, tbl *hoodie.Table) (*IcebergView, error) {
	status, err := iceberg.Inspect(ctx, tbl)
	if err != nil {
		return nil, err
	}
	view := &IcebergView{Location: status.Location, Lag: status.Lag}
	switch {
	case status.Damage != nil:
		view.Problem = status.Damage.Error()
	case status.Version == nil:
		view.Problem = "engines find no version of it"
	case status.Moved:
		view.Problem = "it names the files in " + status.Version.Metadata.TableURL()
	default:
		view.Metadata, view.Commit = status.Version.Location, status.Root.Commit()
	}
	return view, nil
}

func (d *Description) measureFiles(ctx context.Context, snapshot *filegroup.Snapshot, tl *timeline.Timeline) error {
	files, err := snapshot.Files(ctx, "")
	if err != nil {
		return err
	}
	current, err := snapshot.Pick(ctx, files)
	if err != nil {
		return err
	}
	replaced, err := snapshot.Superseded(ctx, files)
	if err != nil {
		return err
	}
	d.Live = usageOf(filegroup.FilesOf(current))
	d.Retained = usageOf(replaced)
	if d.Layout.Type == table.MergeOnRead {
		d.BaseLag = measureLag(current, tl)
	}
	return nil
}

func measureLag(current []filegroup.Slice, tl *timeline.Timeline) *BaseLag {
	lag := &BaseLag{PendingCompactions: tl.PendingCompactions()}
	for _, slice := range current {
		if len(slice.Logs) > 0 {
			lag.FileGroups++
		}
		for _, log := range slice.Logs {
			lag.Logs++
			lag.LogBytes += log.Bytes
			lag.Since = min(cmp.Or(lag.Since, log.Instant), log.Instant)
		}
	}
	if at, err := timeline.ParseTime(lag.Since); err == nil {
		lag.Age = max(time.Since(at), 0)
	}
	return lag
}
