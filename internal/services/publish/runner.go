package publish

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// OnlyWhenAwaited keeps work from starting until somebody waits for it. It is for
// tests that count or fail a writer's requests, which the background would add to at any moment.
var OnlyWhenAwaited atomic.Bool

// job does some work, and returns the earliest time at which it should be done again.
type job func(context.Context) (next time.Time)

// runner runs jobs in the background, one at a time. Those that are asked for meanwhile are run as one.
type runner struct {
	mu sync.Mutex
	// running and waiting are nil if there is no such job.
	running, waiting *queued
	next             time.Time
	// timer is nil unless the waiting job waits only for next.
	timer *time.Timer
}

type queued struct {
	job  job
	ctx  context.Context
	stop context.CancelFunc
	done chan struct{}
	// awaited is set once somebody waits for the job, which then starts without a pause.
	awaited bool
}

// wake has a job run, in place of any that is still waiting. It goes on after ctx has ended.
func (r *runner) wake(ctx context.Context, next job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting = &queued{done: make(chan struct{})}
		r.waiting.ctx, r.waiting.stop = context.WithCancel(context.WithoutCancel(ctx))
	}
	r.waiting.job = next
	r.startIfDue()
}

// startIfDue is called with mu held.
func (r *runner) startIfDue() {
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
	q, pause := r.waiting, time.Until(r.next)
	switch {
	case q == nil, r.running != nil, !q.awaited && OnlyWhenAwaited.Load():
	case q.awaited || pause <= 0:
		r.running, r.waiting = q, nil
		go r.run(q)
	default:
		r.timer = time.AfterFunc(pause, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.startIfDue()
		})
	}
}

func (r *runner) run(q *queued) {
	next := q.job(q.ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	q.stop()
	close(q.done)
	r.running, r.next = nil, next
	r.startIfDue()
}

// await returns the jobs that were asked for so far, in order.
func (r *runner) await() []*queued {
	r.mu.Lock()
	defer r.mu.Unlock()
	jobs := slices.DeleteFunc([]*queued{r.running, r.waiting}, func(q *queued) bool { return q == nil })
	for _, q := range jobs {
		q.awaited = true
	}
	r.startIfDue()
	return jobs
}

// wait returns once those are done. If ctx ends first, it stops them.
func (r *runner) wait(ctx context.Context) (err error) {
	for _, q := range r.await() {
		select {
		case <-q.done:
		case <-ctx.Done():
			err = ctx.Err()
			q.stop()
			<-q.done
		}
	}
	return err
}
