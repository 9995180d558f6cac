package parallel

import "golang.org/x/sync/errgroup"

// Together runs unlike jobs at once. It waits for all even if one fails, so that none is still running when it returns.
func Together(jobs ...func() error) error {
	var g errgroup.Group
	for _, job := range jobs {
		g.Go(job)
	}
	return g.Wait()
}

// Task is a job that runs beside its starter, who must see to it that somebody waits for it.
type Task struct {
	done chan struct{}
	err  error
}

// Start begins a job.
func Start(job func() error) *Task {
	t := &Task{done: make(chan struct{})}
	go func() {
		defer close(t.done)
		t.err = job()
	}()
	return t
}

// Wait returns the job's error once it has ended. Any number may wait. A nil task has ended well.
func (t *Task) Wait() error {
	if t == nil {
		return nil
	}
	<-t.done
	return t.err
}
