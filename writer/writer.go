package writer

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/services/catalogs"
	"github.com/bucketlake/bucketlake/internal/services/publish"
	"github.com/bucketlake/bucketlake/internal/write/executor"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Writer changes one table. It is safe for concurrent use. Its commits take turns;
// those of other writers, in this process or another, are merged with.
//
// A commit is followed in the background by the Iceberg view, and in a merge-on-read table at times by a
// compaction. Each takes up to a quarter of [Options.Memory] more. [Writer.Close] waits for both.
type Writer struct {
	session   *commit.Session
	executor  executor.Executor
	publisher *publish.Publisher
	catalogs  *catalogs.Follower
	// opts is complete, and resources is what it lets a write use.
	opts      Options
	resources atomic.Pointer[staging.Options]
	// timeline and opened are the table as it was opened.
	timeline *timeline.Timeline
	opened   *filegroup.Snapshot
	schema   atomic.Pointer[schema.Schema]
	// asked, if set, has the new columns of rows that the table was found to lack.
	asked atomic.Pointer[schema.Schema]
	// turn is held by the transaction that is committing.
	turn chan struct{}
	warn sync.Once
}

func newWriter(tbl *hoodie.Table, opts Options) *Writer {
	w := &Writer{executor: opts.Engine.Executor, opts: opts, turn: make(chan struct{}, 1)}
	if w.executor == nil {
		w.executor = executor.Local{}
	}
	resources, _ := opts.Resources() // Complete has checked them
	w.resources.Store(&resources)
	w.session = commit.NewSession(tbl, w.sessionOptions())
	w.publisher = publish.New(w.Engine())
	w.catalogs = w.newFollower()
	w.publisher.Published = w.catalogs.Follow
	return w
}

func (w *Writer) sessionOptions() commit.Options {
	return commit.Options{Logger: w.opts.Logger, Job: w.opts.Engine.Job, Timing: w.opts.Engine.Timing, AfterCommit: w.runServices}
}

// Close waits for a compaction that is running in the background, and until the Iceberg view and its catalogs
// have this writer's commits. If ctx ends first it stops those, and returns ctx's error. Work that fails,
// is stopped, or whose process exits, harms no row, and the next writer finishes it.
func (w *Writer) Close(ctx context.Context) error {
	return cmp.Or(w.session.Wait(ctx), w.publisher.Wait(ctx), w.catalogs.Close(ctx))
}

// Compacting reports whether a compaction is running in the background, which Close would wait for.
func (w *Writer) Compacting() bool { return w.session.Busy() }

// Checkpoint returns the position that [Tx.Checkpoint] last committed for a source,
// or "" if none was. It first finds out whether a commit of unknown outcome was made.
func (w *Writer) Checkpoint(ctx context.Context, source string) (string, error) {
	checkpoints, err := w.checkpoints(ctx)
	return checkpoints[source].Position, err
}

func (w *Writer) checkpoints(ctx context.Context) (commit.Checkpoints, error) {
	if !w.opts.DryRun {
		return w.session.Checkpoints(ctx)
	}
	tl, err := timeline.LoadTail(ctx, w.session.Table())
	if err != nil {
		return nil, err
	}
	return commit.ReadCheckpoints(ctx, tl, "")
}

// Reader returns a reader of the same table.
func (w *Writer) Reader() *reader.Reader { return reader.Of(w.session.Table()) }

// Require returns a [table.ErrLayoutMismatch] that gives both values if the table's
// layout differs from want in any field that is set in want.
func (w *Writer) Require(want table.Layout) error { return w.session.Table().Require(want) }

// Schema returns the table's columns, derived ones included, for [record.NewBatch]. They are
// those that it had when it was opened, or at this writer's last commit of rows or types, and those
// that it has since found other writers to have added.
func (w *Writer) Schema() *record.Schema { return (*record.Schema)(w.schema.Load()) }

// takeTurn waits until no other call of this writer is committing.
func (w *Writer) takeTurn(ctx context.Context) (end func(), err error) {
	select {
	case w.turn <- struct{}{}:
		return func() { <-w.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// takeTurnIfSingle is for upkeep, which can run beside a commit only if the store
// keeps the two apart.
func (w *Writer) takeTurnIfSingle(ctx context.Context) (end func(), err error) {
	if !w.session.Table().Settings().SingleWriter {
		return func() {}, nil
	}
	return w.takeTurn(ctx)
}

func (w *Writer) refuseDryRun(what string) error {
	if w.opts.DryRun {
		return fault.Unsupported("%s has no dry run; leave out %s", what, fault.Option("writer.Options.DryRun"))
	}
	return nil
}
