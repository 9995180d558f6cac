package commit

import (
	"context"
	"errors"
	"io/fs"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// ErrCompacting says that a compaction has to wait for another.
var ErrCompacting = errors.New("a compaction is under way")

// PlanCompaction puts the plan that choose makes on the timeline, unless it is empty. A plan
// is decided in the head like a commit. So each commit is either in the planned slices, or is
// validated against the plan (invariant 5). choose may be called again, and may change the head.
func (s *Session) PlanCompaction(ctx context.Context, choose func(*filegroup.Snapshot, *View) (timeline.Plan, error)) error {
	tbl, err := s.Reload(ctx)
	if err != nil {
		return err
	}
	snapshot := s.snapshot.Load()
	tries := 0
	var hudis []timeline.Instant
	v, err := s.Update(ctx, func(v *View) (err error) {
		if len(v.PendingCompactions()) > 0 {
			return ErrCompacting
		}
		hudis = v.hudiAppenders()
		if len(hudis) > 0 {
			return nil // they may be ours, begun since the head was read; storing the head rules that out
		}
		tries++
		if tries > maxPlanTries {
			return fault.Errorf(fault.ErrConflict, "%s kept changing while a compaction was planned; try again", tbl.URL())
		}
		var plan timeline.Plan
		snapshot, err = filegroup.Follow(ctx, snapshot, v.Table(), v.Timeline)
		if err == nil {
			plan, err = choose(snapshot, v)
		}
		if errors.Is(err, fault.ErrCorrupt) { // a listing that was made while others committed may seem to lack a commit
			if now, failure := head.Read(ctx, s.store()); failure == nil && now.Epoch != v.epoch {
				snapshot = nil
				return errAgain
			}
		}
		if err != nil || len(plan) == 0 {
			return err
		}
		return s.stagePlan(ctx, v, plan)
	})
	if err == nil && len(hudis) > 0 {
		return s.hudiIsPending(hudis[0].Time)
	} else if err == nil && v.Head.Decision != nil {
		_, err = s.View(ctx) // which carries the decision out
	}
	return err
}

const maxPlanTries = 50

func (s *Session) stagePlan(ctx context.Context, v *View, plan timeline.Plan) error {
	data, err := plan.Encode()
	if err != nil {
		return err
	}
	d := &head.Decision{Action: head.PlanAction, Commits: digest(v.Timeline, v.Head), Owner: v.Head.Nonce}
	if d.Time, err = v.Issue(); err != nil {
		return err
	}
	v.Head.Decision = d
	v.Head.Epoch++
	return s.store().Put(ctx, d.StagedFile(), data, storage.Condition{})
}

// publishPlan carries out the decision of a plan (invariant 6). Nothing depends on a plan that
// was never published, so it is voided if Hudi has done anything to the table since.
func (s *Session) publishPlan(ctx context.Context, h *head.Head, tl *timeline.Timeline) (*timeline.Timeline, error) {
	d := h.Decision
	target := tl.Path(timeline.Instant{Time: d.Time, Action: timeline.Compaction, State: timeline.Requested})
	if tl.Latest() >= d.Time || digest(tl, h) != d.Commits {
		target = voidName(d.Time)
	}
	if err := s.store().Move(ctx, d.StagedFile(), target); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	tl, err := timeline.List(ctx, tl.Table(), h, tl)
	if err == nil {
		s.published.Store(d)
	}
	return tl, err
}

// checkPlans fails if a compaction was planned for the write's groups since it began.
// Its logs would then be in neither the compaction nor the slice after it.
func (w *Write) checkPlans(ctx context.Context, v *View) error {
	for _, time := range v.PendingCompactions() {
		if w.Timeline.Pending(time) || w.checked["plan "+time] {
			continue
		}
		plan, err := v.Plan(ctx, time)
		if errors.Is(err, fs.ErrNotExist) {
			return w.conflict("compaction %s came and went", time)
		} else if err != nil {
			return err
		}
		for _, slice := range plan {
			if coversGroup(w.scope, slice.Partition, slice.FileID) {
				return w.conflict("compaction %s was planned for the same part of /%s", time, slice.Partition)
			}
		}
		w.checked["plan "+time] = true
	}
	return nil
}
