package publish

import (
	"context"
	"sync"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
)

// job does some work, and returns the earliest time at which it should be done again.
type job func(context.Context) (next time.Time)

// runner runs jobs in the background, one at a time. Of those that wait, only the last is kept.
type runner struct {
	mu      sync.Mutex
	waiting job
	// running is nil while there is no goroutine.
	running *running
	next    time.Time
}

type running struct {
	done chan struct{}
	// hurried ends once somebody waits for the runner, which then makes no more pauses.
	hurried     context.Context
	hurry, stop context.CancelFunc
}

// wake has a job run. It goes on after ctx has ended.
func (r *runner) wake(ctx context.Context, next job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = next
	if r.running != nil {
		return
	}
	run := &running{done: make(chan struct{})}
	ctx, run.stop = context.WithCancel(context.WithoutCancel(ctx))
	run.hurried, run.hurry = context.WithCancel(ctx)
	r.running = run
	go r.loop(ctx, run)
}

func (r *runner) loop(ctx context.Context, run *running) {
	defer close(run.done)
	defer run.stop()
	for r.hasWork(ctx) {
		backoff.Sleep(run.hurried, time.Until(r.next))
		r.next = r.take()(ctx)
	}
}

// hasWork marks the runner as idle if it reports false.
func (r *runner) hasWork(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil || ctx.Err() != nil {
		r.running = nil
	}
	return r.running != nil
}

func (r *runner) take() job {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.waiting
	r.waiting = nil
	return next
}

func (r *runner) current() *running {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running
}

func (r *runner) busy() bool { return r.current() != nil }

// wait returns once no job is running or waiting. If ctx ends first, it stops them.
func (r *runner) wait(ctx context.Context) error {
	run := r.current()
	if run == nil {
		return nil
	}
	run.hurry()
	select {
	case <-run.done:
		return nil
	case <-ctx.Done():
		run.stop()
		<-run.done
		return ctx.Err()
	}
}
