package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/source/cdc"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/internal/write/stream"
)

// stopGrace is how long the source has to reach a boundary and commit. It ends
// before the half minute after which supervisors kill.
const stopGrace = 25 * time.Second

// ErrInterrupted ends a run with [Config.Once] that was stopped before it caught up.
var ErrInterrupted = errors.New("interrupted before catching up; the next run goes on from the last commit")

// job is a config that was checked, with its source.
type job struct {
	cfg    Config
	source cdc.Source
	// resources has the one memory budget of all tables.
	resources staging.Options
	log       *slog.Logger
}

func newJob(cfg Config, source cdc.Source) (*job, error) {
	resources, err := cfg.writerOptions().Resources()
	if err != nil {
		return nil, err
	}
	resources.Exact = true
	if cfg.Rejects != "" {
		if err := checkRejectsFile(cfg.Rejects, cfg.From); err != nil {
			return nil, err
		}
	}
	cfg.Tables = slices.Clone(cfg.Tables)
	for i := range cfg.Tables {
		cfg.Tables[i].Storage.Logger = cmp.Or(cfg.Tables[i].Storage.Logger, resources.Logger)
	}
	cfg.Interval = cmp.Or(cfg.Interval, DefaultInterval)
	return &job{cfg: cfg, source: source, resources: resources, log: resources.Logger}, nil
}

// runner is a job under way. It lasts from one connection to the next.
type runner struct {
	*job
	monitor  *monitor
	stopping <-chan struct{}
	// rejects is the file of Config.Rejects, or nil.
	rejects *os.File
	// resynced has the URLs of the tables that have had a commit, and so their resync.
	resynced sync.Map
	commits  atomic.Int64
}

// run follows the source until ctx ends, and then commits what it has.
func (j *job) run(ctx context.Context, monitor *monitor) (err error) {
	r := &runner{job: j, monitor: monitor, stopping: ctx.Done()}
	if j.cfg.Rejects != "" {
		if r.rejects, err = openRejectsFile(j.cfg.Rejects); err != nil {
			return err
		}
		defer r.rejects.Close()
	}
	monitor.reset()
	if err := r.followAndReconnect(ctx); err != nil {
		return err
	}
	if j.cfg.Once && ctx.Err() != nil {
		return ErrInterrupted
	}
	return nil
}

// followAndReconnect starts over from the last commit after each failure that may pass.
// stop is the request to end. The work itself has a context that lasts stopGrace longer.
func (r *runner) followAndReconnect(stop context.Context) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer context.AfterFunc(stop, func() {
		r.log.Info("stopping")
		backoff.Sleep(ctx, stopGrace)
		cancel()
	})()
	var retries cdc.Retries
	for {
		began := time.Now()
		commits := r.commits.Load()
		err := r.follow(ctx, stop)
		again := cdc.IsTransient(err) || errors.Is(err, fault.ErrCheckpointMoved)
		if stop.Err() != nil && (again || errors.Is(err, context.Canceled)) {
			r.log.Warn("stopped without a last commit; the next run reads those changes again", "error", err)
			return nil
		}
		if !again {
			return err
		}
		pause := retries.Fail(began, r.commits.Load() > commits)
		if r.cfg.Once && retries.Failures == cdc.OnceTries {
			return fmt.Errorf("giving up after %d tries: %w", retries.Failures, err)
		}
		r.monitor.enter(reconnecting)
		r.log.Warn("starting over from the last commit", "in", pause.Round(time.Millisecond).String(), "error", err)
		if !backoff.Sleep(stop, pause) {
			return nil
		}
	}
}

// follow waits until this copy is the active one, and follows the source for one connection.
func (r *runner) follow(ctx, stop context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	elect, resign, err := r.election(ctx, fail)
	if err != nil {
		return classify(err)
	}
	defer resign()
	if err := stream.AwaitTurn(stop, elect, r.enterStandby); err != nil {
		if stop.Err() != nil {
			return nil
		}
		return err
	}

	f := &feed{runner: r}
	defer f.close()
	if err := f.open(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	r.monitor.enter(following)
	if err := r.source.Follow(ctx, f); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	f.finish(ctx, stop)
	return nil
}

// election returns how this copy tries to become the active one, and how it gives that up. A source
// may decide that itself. Otherwise the first table has a lease, whose loss is reported to lost.
func (r *runner) election(ctx context.Context, lost func(error)) (elect func(context.Context) (bool, error), resign func(), _ error) {
	if e, ok := r.source.(cdc.Elector); ok {
		return e.Elect, e.Resign, nil
	}
	first := r.cfg.Tables[0]
	settings, err := first.currentSettings(ctx)
	if err != nil {
		return nil, nil, err
	}
	if settings.SingleWriter { // the store cannot keep a lease, and the user has promised to run one copy
		return func(context.Context) (bool, error) { return true, nil }, func() {}, nil
	}
	store, err := first.store(ctx)
	if err != nil {
		return nil, nil, err
	}
	r.monitor.watchLease(store)
	lease := stream.NewLease(store, r.source.Name())
	lease.AfterLoss(func(err error) { lost(cdc.Transient(err)) })
	elect = func(ctx context.Context) (bool, error) {
		held, err := lease.TryAcquire(ctx)
		return held, classify(err)
	}
	return elect, func() { lease.Release(ctx) }, nil
}

func (r *runner) enterStandby() {
	r.monitor.enter(standby)
	r.log.Info("another copy is following this source; waiting as a standby")
}

// classify marks the failures of a table's storage as transient.
func classify(err error) error {
	if err == nil || stream.Lasting(err) || errors.Is(err, context.Canceled) {
		return err
	}
	return cdc.Transient(err)
}
