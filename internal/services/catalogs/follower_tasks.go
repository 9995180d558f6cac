package catalogs

import (
	"context"
	"time"
)

// background runs work as a task, which Wait and Close know of. f.mu must be held.
func (f *Follower) background(work func(context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	f.tasks[done] = stop
	go func() {
		defer close(done)
		defer stop()
		work(ctx)
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.tasks, done)
	}()
}

// wakeAt has a look made at a time, or before it. f.mu must be held.
func (f *Follower) wakeAt(at time.Time) {
	if f.timer != nil && !at.Before(f.due) {
		return
	}
	f.stopTimer()
	var timer *time.Timer
	timer = time.AfterFunc(time.Until(at), func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.timer == timer {
			f.timer = nil
			f.background(func(ctx context.Context) { f.look(ctx, false) })
		}
	})
	f.timer = timer
	f.due = at
}

func (f *Follower) stopTimer() {
	if f.timer != nil {
		f.timer.Stop()
		f.timer = nil
	}
}

// drain waits for the tasks, and reports false if ctx ended first. With closing it then stops them, and it leaves no timer.
func (f *Follower) drain(ctx context.Context, closing bool) (finished bool) {
	finished = true
	for {
		var done chan struct{}
		f.mu.Lock()
		for task, stop := range f.tasks {
			done = task
			if closing && !finished {
				stop()
			}
		}
		if closing {
			f.stopTimer()
		}
		f.mu.Unlock()
		switch {
		case done == nil || (!finished && !closing):
			return finished
		case !finished:
			<-done
			continue
		}
		select {
		case <-done:
		case <-ctx.Done():
			finished = false
		}
	}
}
