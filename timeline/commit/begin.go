package commit

import (
	"context"
	"errors"
	"maps"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// begin takes an instant, and lists it in the head before anything but a heartbeat is stored (invariant 3).
// With a ticket, it also claims the intent's scope.
func (s *Session) begin(ctx context.Context, intent Intent, ticket int64) (*Write, error) {
	w := s.newWrite(s.Table(), intent.Scope)
	w.ticket = ticket
	beaten, err := w.enlist(ctx, intent)
	if err != nil {
		if w.Instant.Time == "" { // no head that lists it was sent
			w.token.Withdraw()
		} else {
			w.withdraw(ctx)
		}
		if !errors.Is(err, errOutdated) {
			return nil, err
		}
		if err := s.awaitDesign(ctx); err != nil {
			return nil, err
		}
		return s.begin(ctx, intent, ticket)
	}
	w.Timeline = w.began.Timeline
	if w.Timeline.Table().Layout().Version != w.Table.Layout().Version {
		w.withdraw(ctx)
		return s.begin(ctx, intent, ticket)
	}
	if !beaten {
		err = w.beat(ctx)
	}
	if err == nil {
		w.announce(ctx)
	}
	if err == nil && !intent.Overlap {
		err = w.announcing.Wait()
		if w.displaced.Load() {
			return s.begin(ctx, intent, ticket)
		}
	}
	if err == nil && intent.Keep != "" {
		err = w.reach(ctx, intent.Keep)
	}
	if err == nil {
		err = w.readState(ctx)
	}
	if err != nil {
		err = w.explain(ctx, err)
		w.abort(ctx)
		return nil, err
	}
	return w, nil
}

// reach makes the write's timeline go back to a time. Its snapshot can then read
// the files of that time, as it knows the changes of type since.
func (w *Write) reach(ctx context.Context, time string) error {
	tl, err := w.Timeline.Reach(ctx, time)
	if err == nil {
		w.Timeline = tl
	}
	return err
}

// enlist stores a head that lists the write, and sets the view that the write began with.
// beaten is whether it has stored the first heartbeat too.
func (w *Write) enlist(ctx context.Context, intent Intent) (beaten bool, err error) {
	s := w.session
	known := s.known.Load()
	if s.shared.Load() {
		s.known.Store(nil)
	} else if s.isAtRest(known) {
		if err := w.enlistUnread(ctx, intent, known); err != nil || w.began != nil {
			return true, err
		}
	}
	if !s.probed.Load() { // no head is stored before the store is known to keep writers apart
		if _, err := s.Reload(ctx); err != nil {
			return false, err
		}
	}
	// The properties are read beside the listing. A commit that they are older or newer than makes the replacement fail.
	reload := func() error {
		tbl, err := s.Reload(ctx)
		if err == nil {
			w.use(tbl)
		}
		return err
	}
	w.began, err = s.update(ctx, reload, func(v *View) error {
		if outdates(v.Head, w.Table) {
			return errOutdated
		}
		w.delist(v.Head) // an earlier try may have stored an entry
		time, err := v.Issue()
		w.addEntry(v.Head, intent, time, openWrites(v))
		return err
	})
	if err == nil {
		s.shared.Store(known != nil && w.began.Head.Sequence != known.Sequence+1)
		s.unquiet.Store(!w.began.isQuiet())
	}
	return false, err
}

func (w *Write) use(tbl *hoodie.Table) {
	w.Table = tbl
	w.store = tbl.Store()
}

// addEntry lists the write under an instant, with the oldest instant that it needs (invariant 9).
func (w *Write) addEntry(h *head.Head, intent Intent, time string, open []string) {
	w.Instant = timeline.Instant{Time: time, Action: intent.Action, State: timeline.Requested}
	if intent.Action == timeline.Commit && w.Table.Layout().Type == table.MergeOnRead {
		w.Instant.Action = timeline.DeltaCommit
	}
	entry := head.Write{Action: string(w.Instant.Action), Owner: w.token.ID(), Job: w.session.job, Since: time}
	if len(open) > 0 {
		entry.Since = open[0]
	}
	if intent.Keep != "" {
		entry.Since = min(entry.Since, intent.Keep)
	}
	if w.ticket != 0 {
		entry.Ticket = w.ticket
		entry.Claim = w.scope.Coarse()
	}
	h.Pending[time] = entry
}

// isQuiet reports whether the view has no pending write, and no commit that its head does not know of.
func (v *View) isQuiet() bool { return len(openWrites(v)) == 0 && v.MatchesHead() }

// isAtRest reports whether a head that the session knows is likely to be the stored one still, and
// may be replaced with no further work: its decision is carried out (invariant 6), and it lists no write.
func (s *Session) isAtRest(h *head.Head) bool {
	tbl := s.Table()
	if h == nil || !h.Replaceable() || h.Listed == "" || s.unquiet.Load() {
		return false
	}
	if !s.probed.Load() || tbl.Settings().SingleWriter { // only a true condition can show that the head is stale
		return false
	}
	return len(h.Pending)+len(h.Undoing)+len(h.Compactors) == 0 && isCarriedOut(h, s.published.Load()) && !outdates(h, tbl)
}

// enlistUnread replaces a known head by [Session.replaceKnown]. The listing, the properties and the first heartbeat
// go at the same time. It leaves w.began nil unless they show that reading first would have given the same entry.
//
// The replacement proves that no commit was decided since the head was known, which was before the listing began.
// So the listing lacks none (invariant 5). It may have one more, of Hudi's or decided after the replacement; it then
// does not match the head, and the write takes a later instant (invariant 2).
func (w *Write) enlistUnread(ctx context.Context, intent Intent, known *head.Head) error {
	s := w.session
	next := known.Successor()
	next.Listed = known.Listed
	if d := known.Decision; d != nil && d.Action != head.PlanAction {
		next.Newest = max(next.Newest, d.Time)
	}
	time, err := issue(next, s.timing.Now())
	if err != nil {
		return err
	}
	w.addEntry(next, intent, time, nil)
	w.firstBeat = time

	var tl *timeline.Timeline
	replacing := parallel.Start(func() error { return s.replaceKnown(ctx, known, next) })
	beating := parallel.Start(func() error { return w.beat(ctx) })
	listing := parallel.Start(func() (err error) {
		tl, err = timeline.List(ctx, w.Table, known, s.timeline.Load())
		return err
	})
	tbl, err := s.Reload(ctx)
	replaced := replacing.Wait() == nil
	listErr := listing.Wait()
	beaten := beating.Wait() == nil
	if !replaced {
		s.known.Store(nil)
	}
	noInstants := listErr == nil && len(tl.Instants()) == 0 || errors.Is(listErr, table.ErrNotFound)
	if errors.Is(err, table.ErrNotFound) && noInstants {
		w.leaveRemovedTable(ctx, next, replaced)
	}
	if err != nil || !replaced || listErr != nil || !beaten {
		return err // a failure that lasts is met again, by the way that reads first
	}
	v := &View{Timeline: tl, Head: next, now: s.timing.Now, epoch: known.Epoch}
	if tbl.SameAs(w.Table) && v.isQuiet() && tl.Latest() < time {
		s.timeline.Store(tl)
		w.began = v
	}
	return nil
}

// replaceKnown stores the successor of a head that may be of any age. If the store lets If-Match pass on a missing object,
// it first sees that the head is still there. The table may be another by now, which has no head yet. Readers and
// writers would go by the old one as soon as it is stored, so no later look could undo the harm.
func (s *Session) replaceKnown(ctx context.Context, known, next *head.Head) error {
	if !storage.MatchNeedsObject(s.store()) {
		stored, err := head.Read(ctx, s.store())
		if err != nil {
			return err
		}
		if stored.Nonce != known.Nonce {
			return errAgain
		}
	}
	return s.replace(ctx, next)
}

// leaveRemovedTable is for a table that was deleted under an open writer. If that was just after the
// head was read, the old head may be back on MinIO. It is emptied, as a table that is made here later would take it over.
func (w *Write) leaveRemovedTable(ctx context.Context, stored *head.Head, replaced bool) {
	if replaced {
		_ = stored.Emptied().Replace(ctx, w.store)
	}
	_ = w.store.Delete(ctx, heartbeatName(w.firstBeat))
	w.session.known.Store(nil)
	w.Instant = timeline.Instant{}
}

// openWrites returns the times of the writes that may yet commit, oldest first.
func openWrites(v *View) (times []string) {
	for _, in := range v.Instants() {
		if in.Writes() && in.State != timeline.Completed && !v.Head.IsFenced(in.Time) {
			times = append(times, in.Time)
		}
	}
	return times
}

func (w *Write) delist(h *head.Head) (found bool) {
	before := len(h.Pending)
	maps.DeleteFunc(h.Pending, func(_ string, entry head.Write) bool { return entry.Owner == w.token.ID() })
	return len(h.Pending) < before
}

// announce starts to show the write to Hudi. It follows the first heartbeat, as Hudi takes an instant that has none
// for dead. The instant's other files follow the requested one, as only that shows that the instant is not Hudi's too.
func (w *Write) announce(ctx context.Context) {
	w.keepBeating(ctx)
	ctx = storage.WatchStragglers(ctx, &w.straggling)
	requested, inflight := w.Timeline.Path(w.Instant), w.Timeline.Path(w.Instant.In(timeline.Inflight))
	w.requesting = parallel.Start(func() error {
		err := w.store.Put(ctx, requested, nil, storage.Condition{Absent: true})
		if !errors.Is(err, storage.ErrPrecondition) {
			return err
		}
		// The instant and its heartbeat are Hudi's.
		w.displaced.Store(true)
		w.stopBeating()
		w.withdraw(ctx)
		return fault.Errorf(fault.ErrConflict, "Hudi took the same instant in %s", w.store.URL())
	})
	w.announcing = parallel.Start(func() error {
		if err := w.requesting.Wait(); err != nil {
			return err
		}
		return w.store.Put(ctx, inflight, nil, storage.Condition{})
	})
}
