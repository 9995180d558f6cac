package commit

import (
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// A decided write's staged file is moved either to the timeline or to its void name. It is gone
// before the head is replaced (invariant 6), so a writer that stalled has nothing left to move.
func stagedName(time string) string { return (&head.Decision{Time: time}).StagedFile() }
func voidName(time string) string   { return (&head.Decision{Time: time}).VoidFile() }

func (w *Write) stagedName() string { return w.newDecision().StagedFile() }

func (w *Write) newDecision() *head.Decision {
	d := &head.Decision{Time: w.Instant.Time, Action: string(w.Instant.Action)}
	if w.compacts() {
		d.Owner = w.token.ID()
	}
	return d
}

// digest sums up the commits of the timeline's tail, so that one that Hudi makes after a decision is noticed.
func digest(tl *timeline.Timeline, h *head.Head) (sum uint32) {
	for _, in := range tl.Commits() {
		if in.Time >= h.Tail {
			sum = crc32.Update(sum, crc32.IEEETable, []byte(in.Time))
		}
	}
	return sum
}

func has(tl *timeline.Timeline, in timeline.Instant) bool { return slices.Contains(tl.Instants(), in) }

func instantOf(d *head.Decision) timeline.Instant {
	return timeline.Instant{Time: d.Time, Action: timeline.Action(d.Action), State: timeline.Inflight}
}

// wasPublished reports whether a write has completed. If its writer died between the copy and the delete
// of a move, Hudi may have built on the commit, and archived it, while the staged file is still there.
func wasPublished(ctx context.Context, tl *timeline.Timeline, inflight timeline.Instant) (bool, error) {
	if has(tl, inflight.In(timeline.Completed)) {
		return true, nil
	}
	if has(tl, inflight) || inflight.Time >= tl.Start() {
		return false, nil
	}
	found, err := hasCommit(ctx, tl, inflight.Time)
	if errors.Is(err, fault.ErrCorrupt) || errors.Is(err, fault.ErrUnsupported) { // the archive cannot tell
		return false, nil
	}
	return found, err
}

// finishPublishing deletes the staged file of a commit that is on the timeline.
func (s *Session) finishPublishing(ctx context.Context, d *head.Decision) error {
	err := s.store().Delete(ctx, d.StagedFile())
	if err == nil {
		s.published.Store(d)
	}
	return err
}

// carryOut publishes or voids h's decision, unless that was done (invariant 6). It returns
// the timeline as it then is. If the write was voided, it fences the write in h.
func (s *Session) carryOut(ctx context.Context, h *head.Head, tl *timeline.Timeline) (_ *timeline.Timeline, err error) {
	d := h.Decision
	store := s.store()
	if d.Action == head.PlanAction {
		return s.publishPlan(ctx, h, tl)
	}
	inflight := instantOf(d)
	completed := inflight.In(timeline.Completed)
	if published, err := wasPublished(ctx, tl, inflight); err != nil {
		return nil, err
	} else if published {
		return tl, s.finishPublishing(ctx, d)
	}
	// Hudi does not see decisions. If it has since committed, planned a compaction, upgraded
	// the table or begun to roll the write back, the validation no longer holds. The commit
	// can then be voided, because it is unpublished and so was never reported.
	target := tl.PathAt(completed, d.Completion)
	planned := slices.ContainsFunc(tl.PendingCompactions(), func(time string) bool { return time > h.Issued })
	upgraded := tl.HasCompletions() != (d.Completion != "")
	compacts := inflight.Action == timeline.Compaction // a compaction reads nothing that a commit can change
	if !compacts && (digest(tl, h) != d.Commits || planned) || upgraded || !has(tl, inflight) || rollingBack(tl, d.Time) {
		target = voidName(d.Time)
	}
	if err := store.Move(ctx, d.StagedFile(), target); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	tl, err = timeline.List(ctx, tl.Table(), h, tl)
	if err != nil || has(tl, completed) {
		return tl, err
	}
	_, _, err = store.Get(ctx, voidName(d.Time))
	switch {
	case err == nil && compacts:
		return tl, nil
	case err == nil:
		rollback, err := (&View{Timeline: tl, Head: h, now: s.timing.Now}).Issue()
		h.Fence(d.Time, head.Undo{Action: d.Action, Rollback: rollback})
		return tl.With(h), err
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	if now, err := head.Read(ctx, store); err != nil {
		return nil, err
	} else if now.Nonce != h.Nonce {
		return nil, errAgain
	}
	if has(tl, inflight) {
		return nil, fault.Corrupt("%s/%s is missing: put it back, or remove %s to go on without that commit",
			store.URL(), tl.PathAt(completed, d.Completion), tl.Path(inflight))
	}
	return tl, nil // Hudi has archived it, or restored the table to before it
}

// rollingBack reports whether Hudi has a pending rollback that may be of the write at a time.
func rollingBack(tl *timeline.Timeline, time string) bool {
	return slices.ContainsFunc(tl.Instants(), func(in timeline.Instant) bool {
		return in.Action == timeline.Rollback && in.State != timeline.Completed && in.Time > time
	})
}
