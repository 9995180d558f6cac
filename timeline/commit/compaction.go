package commit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
)

// This file upholds invariant 10: a compaction keeps its instant whoever carries it
// out, and the head's Compactors says who may commit it.

// Compact becomes the owner of a pending compaction, and repeats attempt until it commits. If the
// compaction is already complete, the outcome has no instant. If it has another owner, the
// error is [ErrCompacting].
func (s *Session) Compact(ctx context.Context, time string, attempt Attempt) (out Outcome, err error) {
	for range maxAttempts {
		out, err = s.tryCompaction(ctx, time, attempt)
		if !errors.Is(err, fault.ErrConflict) {
			break
		}
	}
	if err == nil {
		s.Follow(ctx, out)
	}
	return out, err
}

func (s *Session) tryCompaction(ctx context.Context, time string, attempt Attempt) (Outcome, error) {
	tbl, err := s.Reload(ctx)
	if err != nil {
		return Outcome{}, err
	}
	w := s.newWrite(tbl, Scope{})
	w.Instant = timeline.Instant{Time: time, Action: timeline.Compaction, State: timeline.Requested}
	var pending bool
	var asked bool // set once a head that names this owner may have been stored
	defer func() {
		if asked {
			w.giveUpCompaction(ctx)
		} else {
			w.token.Withdraw()
		}
	}()
	w.began, err = s.Update(ctx, func(v *View) error {
		pending = v.Pending(time)
		if !pending {
			return ErrNoChange
		}
		if !v.compactionIsFree(time) && v.Head.Compactors[time] != w.token.ID() {
			return ErrCompacting
		}
		v.Head.Compactors[time] = w.token.ID()
		asked = true
		return nil
	})
	if err != nil || !pending {
		return Outcome{}, err
	}
	w.Table = w.began.Table()
	w.Timeline = w.began.Timeline
	if err := w.announceCompaction(ctx); err != nil {
		return Outcome{}, w.explain(ctx, err)
	}
	m, err := attempt(ctx, w)
	if err != nil {
		return Outcome{}, w.explain(ctx, err)
	}
	out, err := w.complete(ctx, m)
	return out, w.explain(ctx, err)
}

// compactionIsFree reports whether a writer can become the owner of a pending compaction.
// One that is inflight and that the head does not know is Hudi's.
func (v *View) compactionIsFree(time string) bool {
	requested := timeline.Instant{Time: time, Action: timeline.Compaction, State: timeline.Requested}
	beganBeforePlan := func(in timeline.Instant) bool {
		return !v.Changed(in.In(timeline.Requested)).After(v.Changed(requested))
	}
	if slices.ContainsFunc(v.hudiAppenders(), beganBeforePlan) {
		return false
	}
	owner, known := v.Head.Compactors[time]
	return known && owner == "" || !known && has(v.Timeline, requested)
}

func (w *Write) compacts() bool { return w.Instant.Action == timeline.Compaction }

func (w *Write) announceCompaction(ctx context.Context) (err error) {
	if err := w.beat(ctx); err != nil {
		return err
	}
	w.keepBeating(ctx)
	if err := w.store.Put(ctx, w.Timeline.Path(w.Instant.In(timeline.Inflight)), nil, storage.Condition{}); err != nil {
		return err
	}
	if earlier, err := readMarkers(ctx, w.store, w.Instant.Time); err == nil && len(earlier) > 0 {
		w.session.discard(ctx, earlier, true)
	}
	return w.readSnapshot(ctx)
}

// giveUpCompaction leaves an unfinished compaction, with its files, to the next writer.
func (w *Write) giveUpCompaction(ctx context.Context) {
	w.stopBeating()
	if w.decided {
		return
	}
	ctx, cancel := detached(ctx)
	defer cancel()
	v, err := w.session.freeCompaction(ctx, w.Instant.Time, w.token.ID())
	if err == nil {
		leftovers := []string{w.stagedName()}
		// This owner may have stalled, and stored its inflight file after the compaction was completed and archived.
		if !v.Pending(w.Instant.Time) && !has(v.Timeline, w.Instant.In(timeline.Completed)) {
			leftovers = append(leftovers, v.Path(w.Instant.In(timeline.Inflight)))
		}
		err = w.store.Delete(ctx, leftovers...)
	}
	if err != nil {
		w.token.Abandon()
	} else {
		w.token.Withdraw()
	}
}

// freeCompaction takes a compaction from an owner, which is "" for Hudi.
func (s *Session) freeCompaction(ctx context.Context, time, owner string) (*View, error) {
	return s.Update(ctx, func(v *View) error {
		if v.Head.Compactors[time] != owner || !v.Pending(time) {
			return ErrNoChange
		}
		v.Head.Compactors[time] = ""
		return nil
	})
}

// AwaitCompaction waits until a compaction is complete or has no owner. It fails with a
// conflict if that depends on a job of Hudi's.
func (s *Session) AwaitCompaction(ctx context.Context, time string) error {
	if v, err := s.View(ctx); err != nil || !v.Pending(time) || v.compactionIsFree(time) {
		return err
	}
	return s.await(ctx, "", func(v *View) (bool, error) {
		switch {
		case !v.Pending(time) || v.compactionIsFree(time):
			return true, nil
		case v.Head.Compactors[time] == "" && !v.rolledBack:
			return false, fault.Errorf(fault.ErrConflict,
				"compaction %s of %s waits for a Hudi job that is pending; try again when that has ended", time, s.store().URL())
		default:
			return false, nil
		}
	})
}

// noteCompactions updates the head for a commit that is being decided. It drops the
// owners of compactions that have ended, and notes whether the commit adds logs.
func (c *completion) noteCompactions(v *View) {
	h := v.Head
	time := c.Outcome.Instant
	pending := slices.DeleteFunc(v.PendingCompactions(), func(other string) bool { return other == time })
	maps.DeleteFunc(h.Compactors, func(other, _ string) bool { return !slices.Contains(pending, other) })
	for _, written := range c.Metadata.Written {
		if slices.ContainsFunc(written, func(f timeline.WriteStat) bool { return len(f.LogFiles) > 0 }) {
			v.NoteUncompacted(time)
		}
	}
	c.Compacting = len(pending) > 0
	c.Overdue = v.Overdue()
}

// NoteUncompacted records in the head that a recent commit has logs which no compaction's plan may cover yet.
func (v *View) NoteUncompacted(commit string) {
	h := v.Head
	now := v.now().UnixMilli()
	if h.Uncompacted == "" {
		h.Uncompacted = commit
		h.UncompactedAt = now
	}
	h.Uncompacted = min(h.Uncompacted, commit)
	h.UncompactedAt = min(h.UncompactedAt, now)
}

// Overdue returns the oldest such commit if it is older than Settings.CompactAfter, and otherwise "".
func (v *View) Overdue() string {
	age := max(v.now().Sub(time.UnixMilli(v.Head.UncompactedAt)), 0)
	if age < v.Table().Settings().CompactAfter {
		return ""
	}
	return v.Head.Uncompacted
}
