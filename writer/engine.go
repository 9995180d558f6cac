package writer

import (
	"context"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/internal/write/executor"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Engine returns the writer as loads, streams and services hold it. It is for the engine's own use.
func (w *Writer) Engine() write.Table { return engine{w} }

type engine struct{ w *Writer }

func (e engine) Session() *commit.Session    { return e.w.session }
func (e engine) Options() staging.Options    { return *e.w.resources.Load() }
func (e engine) Executor() executor.Executor { return e.w.executor }

func (e engine) View() write.View { return e.w.publisher }

func (e engine) Opened() (*timeline.Timeline, *filegroup.Snapshot) { return e.w.timeline, e.w.opened }

func (e engine) Create(ctx context.Context, how write.Creation) error { return e.w.create(ctx, how) }

func (e engine) Commit(ctx context.Context, stage *staging.Stage, op change.Op) (staging.Result, error) {
	return e.w.commit(ctx, stage, op)
}

func (e engine) DryRun(ctx context.Context, stage *staging.Stage, op change.Op) (staging.Result, error) {
	return e.w.dryRun(ctx, stage, op)
}

func (e engine) Rewrite(ctx context.Context, r write.Rewrite) (staging.Result, error) {
	return e.w.rewrite(ctx, r)
}

func (e engine) Idle(ctx context.Context) { e.w.runServices(ctx, commit.Outcome{}) }

func (e engine) Observe(ctx context.Context, activity string, do func(context.Context) error) error {
	return e.w.observe(ctx, activity, func(ctx context.Context, _ *Event) error { return do(ctx) })
}

func (e engine) LimitUpkeep(memory int64, parallel int) {
	resources := e.Options()
	resources.Memory = memory
	resources.Parallel = parallel
	e.w.resources.Store(&resources)
}

func (e engine) With(tbl *hoodie.Table) write.Table {
	other := newWriter(tbl, e.w.opts)
	other.publisher.Manual = true
	other.catalogs = e.w.catalogs
	other.publisher.Published = e.w.catalogs.Follow
	return other.Engine()
}
