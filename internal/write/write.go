// Package write is what package writer shares with the code that works on a table beside it:
// loads, streams and services. They all reach the table through [Table], which writer implements,
// and so commit through the same code as a Go program.
//
// Below it, package staging routes and sorts rows, package executor merges them into files, and
// package stream gathers a source's transactions into commits.
package write

import (
	"context"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/write/executor"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Table is a table that is open for writing. Unlike a writer's calls, its commits take no turns.
type Table interface {
	Session() *commit.Session
	// Options returns the writer's memory, workers, spill folder and logger, complete.
	Options() staging.Options
	Executor() executor.Executor
	// Opened returns the timeline and the snapshot that the table was opened at, or nil if none was read.
	Opened() (*timeline.Timeline, *filegroup.Snapshot)
	// Create stores a table that is only defined. If there is one, the error is table.ErrExists.
	Create(context.Context, Creation) error
	// Commit merges staged rows into the table as one instant.
	Commit(context.Context, *staging.Stage, change.Op) (staging.Result, error)
	// DryRun gives the counts and the refusals that Commit would give now, and writes nothing.
	// A table that is only defined is taken as empty. The stage can still be committed afterwards.
	DryRun(context.Context, *staging.Stage, change.Op) (staging.Result, error)
	// Rewrite commits rows that come from the table itself.
	Rewrite(context.Context, Rewrite) (staging.Result, error)
	// Idle runs the services without a commit, so that they do what has fallen due or catch up.
	Idle(context.Context)
	// Observe tells the writer's listener of some work that runs in the background.
	Observe(ctx context.Context, activity string, do func(context.Context) error) error
	// View returns the table's Iceberg view, whether or not that is on.
	View() View
	// LimitUpkeep lowers what upkeep may use, for a writer that shares its budget with others.
	LimitUpkeep(memory int64, parallel int)
	// With returns a writer with the same options for other properties of the table. It has a session of its own,
	// and leaves the Iceberg view to this one.
	With(*hoodie.Table) Table
}

// View is what other services need of the Iceberg view, which names the table's files.
type View interface {
	// Wake has the view catch up in the background. committed is whether the writer has just made a commit.
	Wake(ctx context.Context, committed bool)
	// Wait returns once it has the writer's commits, or that has failed and was logged.
	Wait(context.Context) error
	// Remake publishes the table from its own files alone, or deletes a view that is off.
	Remake(context.Context) error
	// Expire leaves no snapshot that needs a file which a commit up to retained has replaced.
	Expire(ctx context.Context, retained string) error
	// Erase publishes the table as it is now, and leaves nothing of any earlier snapshot.
	Erase(context.Context) error
	// Clean catches up, and deletes the view's own files that are out of use. now is the store's time.
	Clean(ctx context.Context, now time.Time) error
	// MakeRoom is Clean for a full disk and the given KeepHistory. It writes nothing, and so keeps every snapshot that is listed.
	MakeRoom(ctx context.Context, keep time.Duration) error
}

// Overrides change how a writer works. The zero value is the usual way.
type Overrides struct {
	// Executor is executor.Local by default.
	Executor executor.Executor
	// Job names the writes of a cluster's job, so that a later driver can end them.
	Job string
	// Timing is the writer's clock and lease.
	Timing commit.Timing
}

// Creation says how a table is created.
type Creation struct {
	// ForLoad leaves the first commit to a load. Until that is made, the table is unfinished,
	// and if the load dies another design may take its place.
	ForLoad bool
	// SpareUnfinished takes an unfinished table for one that exists, even if no writer is at it.
	SpareUnfinished bool
}

// Rewrite is a commit whose rows come from the table. Each attempt stages them from its own snapshot.
type Rewrite struct {
	Op change.Op
	// Scope must cover all that Fill reads, unless Fill replaces it.
	Scope commit.Scope
	// Local keeps the work in this process, whatever the executor.
	Local bool
	// Prepare, if set, comes before each attempt's stage is made. It may change the write's schema.
	Prepare func(context.Context, *commit.Write) error
	// Fill stages the rows. If it asks for no change, nothing is committed.
	Fill func(context.Context, *Draft) error
}

// Draft is one attempt of a [Rewrite].
type Draft struct {
	*commit.Write
	Stage *staging.Stage
	// Workers is nil unless they are to fill the stage.
	Workers executor.Workers
	// Retired has file groups that an overwrite retires even if their partitions have no staged row.
	Retired []filegroup.Slice
	// Check, if Fill sets it, may refuse the files that were written.
	Check func(*timeline.Metadata) error
	// Reuse reports whether the attempt before made a partition from the same slices. If so,
	// its files are copied, and the partition needs no rows.
	Reuse func(partition string, sources []filegroup.Slice) bool
}
