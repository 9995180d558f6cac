package writer

import (
	"context"

	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/services/compact"
	"github.com/bucketlake/bucketlake/internal/services/manifests"
	"github.com/bucketlake/bucketlake/internal/services/publish"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Service is work that follows a table's commits, such as telling another system of them.
//
// The commit stands whatever a service does, and the process may die before the service runs.
// So a service must keep its own record of how far it has come, and catch up from there.
type Service interface {
	// Name is the service's [Event.Activity].
	Name() string
	// AfterCommit is called once a commit is durable, before the call that made it returns. instant
	// is "" if there was no commit, as when a stream is idle. A compaction in the background commits
	// too, so calls may overlap. An error is logged as a warning. It must not write through w.
	AfterCommit(ctx context.Context, w *Writer, instant string) error
}

// upkeep lists the services that every writer has, in the order that they run. Each finds what
// is due in the table's head, so it catches up on what another writer left undone.
var upkeep = []func(context.Context, write.Table, commit.Outcome){
	clean.AfterCommit,
	publish.AfterCommit, // after the clean, whose version of the view would make a round start over
	manifests.AfterCommit,
	compact.AfterCommit,
}

// runServices follows each commit of the writer's session.
func (w *Writer) runServices(ctx context.Context, out commit.Outcome) {
	if w.opts.DryRun {
		return
	}
	w.catalogs.Committed(ctx, w.session.Table(), out.Instant)
	for _, run := range upkeep {
		run(ctx, w.Engine(), out)
	}
	w.runAddedServices(ctx, out.Instant)
}

// CatchUp runs the Iceberg view's publisher and [Options.Services] without a commit, so that they
// can do what a crash or a failure left undone. A dry run calls none.
func (w *Writer) CatchUp(ctx context.Context) {
	if !w.opts.DryRun {
		w.catalogs.Committed(ctx, w.session.Table(), "")
		w.publisher.Wake(ctx, false)
		w.runAddedServices(ctx, "")
	}
}

func (w *Writer) runAddedServices(ctx context.Context, instant string) {
	for _, s := range w.opts.Services {
		err := w.Engine().Observe(ctx, s.Name(), func(ctx context.Context) error { return s.AfterCommit(ctx, w, instant) })
		if err != nil && ctx.Err() == nil {
			w.opts.Logger.Warn("a service failed; the commit stands", "service", s.Name(), "table", w.session.Table().URL(), "error", err)
		}
	}
}
