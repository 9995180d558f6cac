package publish

import (
	"context"
	"sync"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
)

// job does some work, and returns the earliest time at which it should be done again.
type job func(context.Context) (next time.Time)

// runner runs jobs in the background, one at a time. Those that are asked for meanwhile are run as one.
type runner struct {
	mu sync.Mutex
	// running and waiting are nil if there is no such job. There is a goroutine while either is not.
	running, waiting *queued
	// next belongs to that goroutine.
	next time.Time
}

type queued struct {
	job  job
	done chan struct{}
	// hurry ends the pause before the job, and stop also the job itself.
	hurry, stop context.CancelFunc
	// pause and ctx are what those end.
	pause, ctx context.Context
}

// wake has a job run, in place of any that is still waiting. It goes on after ctx has ended.
func (r *runner) wake(ctx context.Context, next job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running == nil && r.waiting == nil {
		go r.loop()
	}
	if r.waiting == nil {
		q := &queued{done: make(chan struct{})}
		q.ctx, q.stop = context.WithCancel(context.WithoutCancel(ctx))
		q.pause, q.hurry = context.WithCancel(q.ctx)
		r.waiting = q
	}
	r.waiting.job = next
}

func (r *runner) loop() {
	for _, q := r.jobs(); q != nil; q = r.finish() {
		backoff.Sleep(q.pause, time.Until(r.next))
		r.next = r.start()(q.ctx)
	}
}

func (r *runner) start() job {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running, r.waiting = r.waiting, nil
	return r.running.job
}

// finish returns the next job.
func (r *runner) finish() *queued {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running.stop()
	close(r.running.done)
	r.running = nil
	return r.waiting
}

func (r *runner) jobs() (running, waiting *queued) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running, r.waiting
}

// wait returns once the jobs that were asked for so far are done. If ctx ends first, it stops them.
func (r *runner) wait(ctx context.Context) (err error) {
	running, waiting := r.jobs()
	for _, q := range []*queued{running, waiting} {
		if q == nil {
			continue
		}
		q.hurry()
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
