package commit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// completion is a write's attempt to commit.
type completion struct {
	*Write
	Outcome
	lock *hudiLock
	// holdsLock is what was found beside the latest listing.
	holdsLock bool
	// staging stores the first staged file, and content is that of the last.
	staging *parallel.Task
	content []byte
	// staged has the extra entries of the file that was staged last. Nothing else in that file changes between tries.
	staged map[string]string
	// decision is set from the first request that may have committed the write.
	decision *head.Decision
	// committed is set once a later head shows that such a request took effect.
	committed bool
}

// complete validates, decides and publishes the write. It fails with a conflict if another
// commit touched its scope meanwhile. Every file that m names must be durable first (invariant 4).
func (w *Write) complete(ctx context.Context, m *timeline.Metadata) (Outcome, error) {
	if err := w.awaitMarked(); err != nil {
		return Outcome{}, err
	}
	if err := w.awaitHudi(ctx); err != nil {
		return Outcome{}, err
	}
	c := &completion{Write: w, Outcome: Outcome{Instant: w.Instant.Time, Metadata: m, Appended: w.Appended}}
	v, err := c.lockAndDecide(ctx)
	// From here on the caller's context is not obeyed, as stopping halfway would
	// only leave the outcome unknown.
	ctx, cancel := detached(ctx)
	defer cancel()
	tidied := false
	if err == nil && !c.committed {
		tidied, err = c.publish(ctx, v)
	}
	if err != nil && c.decision != nil {
		err = c.findOutcome(ctx, err)
	}
	w.decided = err == nil || errors.Is(err, fault.ErrUnknownOutcome)
	if err != nil {
		c.lock.release(ctx)
		if w.decided {
			w.token.Abandon()
		}
		return Outcome{}, err
	}
	w.token.Withdraw()
	if !w.compacts() { // a compaction's snapshot is old by now
		w.session.snapshot.Store(w.Snapshot)
		c.Outcome.Snapshot = w.Snapshot
	}
	if !tidied {
		_ = c.tidy(ctx, v) // if this fails, Sweep removes the files later
	}
	return c.Outcome, nil
}

// lockAndDecide returns the view whose head holds the decision. Nothing that it
// reads depends on the staged file, so that only has to be durable before the decision.
func (c *completion) lockAndDecide(ctx context.Context) (*View, error) {
	var taken bool
	c.lock, taken = c.handOverLock(ctx)
	c.staging = parallel.Start(func() error { return c.stage(ctx) })
	defer func() { _ = c.staging.Wait() }()
	if !taken {
		if err := c.lock.acquire(ctx); err != nil {
			return nil, err
		}
	}
	// The lock was taken before the listing begins. If it is still this write's during the listing, it was all along.
	checkLock := func() (err error) {
		c.holdsLock, err = c.lock.held(ctx)
		return err
	}
	reload := func() error {
		_, err := c.session.Reload(ctx)
		return err
	}
	beside := func() error { return parallel.Together(checkLock, reload) }
	return c.session.update(ctx, beside, func(v *View) error { return c.decide(ctx, v) })
}

// tidy follows the commit's publication. It releases the lock, and deletes what the write has left along with more. v may be nil.
func (c *completion) tidy(ctx context.Context, v *View, more ...string) error {
	c.stopBeating()
	names := slices.Concat(more, markerFiles(c.Outcome.Instant), []string{heartbeatName(c.Outcome.Instant)})
	if v != nil {
		names = append(names, c.strayBeat(v)...)
	}
	return parallel.Together(
		func() error {
			c.lock.release(ctx)
			return nil
		},
		func() error { return c.store.Delete(ctx, names...) },
	)
}

// stage stores the commit's metadata under its staged name, unless the same is already there.
func (c *completion) stage(ctx context.Context) error {
	entries, err := c.entries()
	if err != nil {
		return err
	}
	m := *c.Metadata
	maps.Copy(entries, m.Extra)
	m.Extra = entries
	if maps.Equal(entries, c.staged) {
		return nil
	}
	data, err := c.Timeline.Encode(c.Write.Instant, m)
	if err != nil {
		return err
	}
	if c.stagingLate.Load() { // that request could put the older metadata back (invariant 4)
		return c.conflict("its metadata changed while a request to store that may still land")
	}
	c.staged = entries
	c.content = data
	return c.store.Put(storage.WatchStragglers(ctx, &c.stagingLate), c.stagedName(), data, storage.Condition{})
}

// decide edits v's head so that storing it commits the write. The head must list the write, whose
// metadata is staged first (invariant 4), and the write must pass validation under this very head (invariant 5).
func (c *completion) decide(ctx context.Context, v *View) error {
	if err := c.checkListed(v.Head); err != nil {
		c.committed = c.decision != nil && c.wasCommitted(v)
		if c.committed {
			return ErrNoChange
		}
		return err
	}
	if err := c.staging.Wait(); err != nil {
		return err
	}
	if !c.holdsLock {
		if err := c.lock.acquire(ctx); err != nil {
			return err
		}
		return errAgain
	}
	if err := c.validate(ctx, v); err != nil {
		return err
	}
	if err := c.stage(ctx); err != nil {
		return err
	}
	h := v.Head
	d := c.newDecision()
	d.Commits = digest(v.Timeline, h)
	v.noteInstants()
	if v.HasCompletions() {
		var err error
		if d.Completion, err = v.Issue(); err != nil {
			return err
		}
	}
	c.decision = d
	h.Decision = d
	h.Epoch++
	c.delist(h)
	c.noteCompactions(v)
	c.chooseUpkeep(v)
	return nil
}

// wasCommitted is for a write that the head no longer lists. Only two things take a write out of
// the list: its own decision, and a fence. So it was committed if it is not fenced, unless the head
// has dropped fences of that age, or the head itself was lost.
func (c *completion) wasCommitted(v *View) bool {
	time := c.Outcome.Instant
	return has(v.Timeline, c.Write.Instant.In(timeline.Completed)) || v.Committed(time) && time > v.Head.Forgotten
}

// cleansPerHistory is how often the table is cleaned within each period of Settings.KeepHistory.
const cleansPerHistory = 8

// chooseUpkeep decides whether this writer is to clean or archive. The choice is stored
// with the commit, so only one writer gets each turn.
func (c *completion) chooseUpkeep(v *View) {
	h := v.Head
	commits := len(v.Commits())
	now := v.now()
	h.Commits++
	if commits == 0 {
		h.First = c.Outcome.Instant
		h.CleanedAt = now.UnixMilli()
	} else if h.Commits == 1 {
		h.TookOverAt = now.UnixMilli()
	}
	active := c.session.timing.Active // the timeline may grow to one and a half times this
	c.ArchiveDue = h.Commits%int64(active/2) == 0 && commits+1 >= active+active/2
	every := c.Table.Settings().KeepHistory / cleansPerHistory
	c.CleanDue = commits > 0 && now.Sub(time.UnixMilli(h.CleanedAt)).Abs() >= every
	if c.CleanDue {
		h.CleanedAt = now.UnixMilli()
	}
}

// publish carries out the write's own decision, before the commit is reported (invariant 6).
// If an outage outlasts Hudi's lock, Hudi may have committed. It then fails, and findOutcome checks for that.
//
// On S3 a move is a copy and a delete. The lock is needed only until the copy, so the delete is part of
// tidying up, and tidied is then set. The commit is still not reported while its staged file is there.
func (c *completion) publish(ctx context.Context, v *View) (tidied bool, _ error) {
	locked, cancel := context.WithTimeout(ctx, c.lock.remaining())
	defer cancel()
	completed := c.Write.Instant.In(timeline.Completed)
	copied, err := storage.MoveOrCopy(locked, c.store, c.stagedName(), v.PathAt(completed, c.decision.Completion))
	if err == nil && copied {
		err = c.tidy(ctx, v, c.stagedName())
	}
	if err != nil {
		return false, err
	}
	if c.store.Remote() {
		v.Remember(completed, c.content)
	}
	c.session.published.Store(c.decision)
	return copied, nil
}

// findOutcome follows a failure after a decision was sent. It returns nil if the write is committed
// after all. If the head still lists the write, it replaces the head, so that the decision can no
// longer land, and returns the cause (invariant 8).
func (c *completion) findOutcome(ctx context.Context, cause error) error {
	time := c.Outcome.Instant
	v, err := c.session.Update(ctx, func(v *View) error {
		if c.checkListed(v.Head) != nil {
			return ErrNoChange
		}
		return nil
	})
	switch {
	case err != nil:
	case c.checkListed(v.Head) == nil:
		return cause
	case c.wasCommitted(v):
		return nil
	case v.Head.IsFenced(time) || c.compacts():
		return c.rolledBack()
	}
	return fault.Errorf(fault.ErrUnknownOutcome, "commit %s to %s may or may not have happened: %s",
		time, c.store.URL(), cause.Error())
}
