package restore

import (
	"context"
	"errors"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// overtakeCheck keeps a restore that starts over from undoing a commit that was made after the
// restore was asked for. That commit's writer was told that its rows are stored.
type overtakeCheck struct {
	// began is the timeline of the first attempt.
	began *timeline.Timeline
}

// overtakenError does not wrap [fault.ErrConflict], because [commit.Session.Run] would then try again.
type overtakenError struct{ url, commit string }

func (e *overtakenError) Error() string {
	return "commit " + e.commit + " was made to " + e.url + " during the restore, which would undo it, so nothing was restored; " +
		"stop that writer, and restore again to undo its commits too"
}

// check must be called at the start of each attempt.
func (c *overtakeCheck) check(ctx context.Context, w *commit.Write) error {
	if c.began == nil {
		c.began = w.Timeline
	}
	for _, in := range w.Timeline.Commits() {
		if c.began.Committed(in.Time) {
			continue
		}
		m, err := w.Timeline.Metadata(ctx, in)
		if err != nil {
			return err
		}
		if m.Operation != timeline.CompactOperation && len(m.Written)+len(m.Replaced) > 0 {
			return &overtakenError{w.Table.URL(), in.Time}
		}
	}
	return nil
}

// asConflict turns an overtakenError into a conflict, once no more attempts can follow.
func asConflict(err error) error {
	if _, ok := errors.AsType[*overtakenError](err); ok {
		return fault.Errorf(fault.ErrConflict, "%w", err)
	}
	return err
}
