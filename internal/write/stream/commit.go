package stream

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/write/staging"
)

// A commit that the storage fails is tried again for this long, besides the store's own retries.
const patience = time.Minute

// quietPause is how long a stream may have nothing to commit before it runs the table's services.
const quietPause = time.Minute

var errQuiet = errors.New("no batch is due")

// commitAll returns only with an error.
func (s *Stream) commitAll() error {
	s.table.View().Wake(s.ctx, false) // the last run may have died before it published
	for {
		b, err := s.next()
		if errors.Is(err, errQuiet) {
			s.idle()
			continue
		} else if err != nil {
			return err
		}
		if !b.buffer.Empty() || b.position != s.durable {
			c, err := s.commit(b)
			if err != nil {
				return err
			}
			s.mu.Lock()
			s.durable = b.position
			if s.filling != nil {
				c.NextSent = s.filling.sent
			}
			s.mu.Unlock()
			s.opts.Committed(c)
		}
		b.close()
		s.mu.Lock()
		b.done = true
		s.committing = nil
		s.wake()
		s.mu.Unlock()
	}
}

// idle does the upkeep that a commit would, unless another of the writer's commits is under way.
func (s *Stream) idle() {
	select {
	case s.opts.Turn <- struct{}{}:
		s.table.Idle(s.ctx)
		<-s.opts.Turn
	default:
	}
}

// next waits for a batch to be due, and then for its transactions to end.
func (s *Stream) next() (*batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	alarm := time.AfterFunc(time.Hour, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.wake()
	})
	defer alarm.Stop()
	quiet, cancel := context.WithTimeoutCause(s.ctx, quietPause, errQuiet)
	defer cancel()
	if err := s.await(quiet, func() bool {
		if len(s.sealed) > 0 {
			return true
		}
		if s.filling == nil || s.filling.due.IsZero() {
			return false
		}
		left := time.Until(s.filling.due)
		alarm.Reset(left)
		return left <= 0
	}); err != nil {
		return nil, err
	}
	if len(s.sealed) > 0 {
		s.committing = s.sealed[0]
		s.sealed = slices.Delete(s.sealed, 0, 1)
	} else {
		s.committing, s.filling = s.filling, nil
	}
	b := s.committing
	b.taken = time.Now()
	s.wake()
	return b, s.await(s.ctx, func() bool { return b.open == 0 })
}

// commit can repeat itself because the checkpoint shows whether a try took effect.
func (s *Stream) commit(b *batch) (Commit, error) {
	stage, err := b.buffer.Finish(s.ctx)
	if err == nil {
		err = stage.Checkpoint(s.opts.Source, s.durable, b.position)
	}
	if err != nil {
		return Commit{}, err
	}
	pauses := backoff.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second}
	var firstFailure time.Time
	defer s.retrying.Store(nil)
	for {
		c, err := s.try(b, stage)
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if err == nil || Lasting(err) || s.ctx.Err() != nil || time.Since(firstFailure) >= patience {
			return c, err
		}
		s.retrying.Store(&err)
		stage.Options().Logger.Warn("a commit failed, and is tried again", "table", stage.Table().URL(), "error", err)
		_ = pauses.Wait(s.ctx) // the next try fails if the stream has ended
	}
}

func (s *Stream) try(b *batch, stage *staging.Stage) (Commit, error) {
	if !b.copy {
		select {
		case s.opts.Turn <- struct{}{}:
			defer func() { <-s.opts.Turn }()
		case <-s.ctx.Done():
			return Commit{}, context.Cause(s.ctx)
		}
	}
	start := time.Now()
	op := change.Upsert
	if b.buffer.Emptied() {
		op = change.OverwriteTable
	}
	res, err := s.table.Commit(s.ctx, stage, op)
	return Commit{Result: res, Position: b.position, Sent: b.sent, Took: time.Since(start)}, err
}

// Retrying returns the last failure of a commit that is being tried again, or nil.
func (s *Stream) Retrying() error {
	if err := s.retrying.Load(); err != nil {
		return *err
	}
	return nil
}

// Lasting reports whether an error from a table would only come again.
func Lasting(err error) bool {
	kinds := []error{fault.ErrBadInput, fault.ErrLayoutMismatch, fault.ErrCheckpointMoved, fault.ErrCorrupt, fault.ErrUnsupported}
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
