package commit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/presence"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// A load that creates a table and then fails, or is killed, leaves it unfinished: marked as
// created by a load, with at most its empty first commit. Once it has no pending write, it is
// abandoned, and counts as absent. A table of a new design takes its place in three steps:
//
//  1. A head that shows no write and no other commit is replaced by one whose Design
//     names the new properties. From then on no write begins under the old ones.
//  2. The old instants are deleted. Their names are never given out again.
//  3. The properties are replaced, if they are unchanged.
//
// After a crash at any point the table is still abandoned. The head and the properties are
// replaced and never deleted. A delete has no condition, so one from a process that had
// stalled could remove those of the next table.

// Unfinished reports whether a load created a table, and nothing was committed to it since.
func Unfinished(ctx context.Context, tl *timeline.Timeline) (bool, error) {
	commits := tl.Commits()
	if tl.Table().FirstLoad() == "" || len(commits) > 1 {
		return false, nil
	}
	if len(commits) == 0 {
		return true, nil
	}
	m, err := tl.Metadata(ctx, commits[0])
	return err == nil && commits[0].Time == tl.First() && len(m.Written) == 0, err
}

// Abandoned reports whether the table is unfinished, and no live writer is writing it. Without
// mayRollBack it writes nothing, and recognizes only dead writers that ran on this machine.
func (s *Session) Abandoned(ctx context.Context, mayRollBack bool) (bool, error) {
	v, err := s.Peek(ctx)
	if err != nil {
		return false, err
	}
	if unfinished, err := v.unfinished(ctx); !unfinished {
		return false, err
	}
	if v.idle() {
		return true, nil
	}
	if !mayRollBack {
		alive := func(w head.Write) bool { return !presence.Dead(w.Owner) }
		return !slices.ContainsFunc(slices.Collect(maps.Values(v.Head.Pending)), alive), nil
	}
	if err := s.Recover(ctx); err != nil {
		return false, err
	}
	v, err = s.Peek(ctx)
	if err != nil || !v.idle() {
		return false, err
	}
	return v.unfinished(ctx)
}

// unfinished asks the head too, which knows of a commit before it is published.
func (v *View) unfinished(ctx context.Context) (bool, error) {
	if v.Head.Commits > 1 {
		return false, nil
	}
	return Unfinished(ctx, v.Timeline)
}

func (v *View) idle() bool { return len(v.Head.Pending)+len(v.Head.Undoing)+len(openWrites(v)) == 0 }

// Create stores a table that came from [hoodie.Define], in the place of an abandoned
// one if need be. If there is any other, the error is [table.ErrExists].
func Create(ctx context.Context, tbl *hoodie.Table, opts Options) error {
	exists := tbl.Create(ctx)
	if !errors.Is(exists, table.ErrExists) {
		return exists
	}
	for range maxAttempts {
		old, err := tbl.Reload(ctx)
		if err != nil || old.FirstLoad() == "" {
			return exists
		}
		err = NewSession(old, opts).redefine(ctx, old, tbl)
		if errors.Is(err, errInUse) {
			return exists
		}
		overtaken := errors.Is(err, storage.ErrPrecondition) || err != nil && old.Redefined(ctx)
		if !overtaken {
			return err
		}
	}
	return fault.Errorf(fault.ErrConflict, "other writers kept creating %s", tbl.URL())
}

var errInUse = errors.New("the table is in use")

func (s *Session) redefine(ctx context.Context, old, next *hoodie.Table) error {
	if abandoned, err := s.Abandoned(ctx, true); err != nil {
		return err
	} else if !abandoned {
		return errInUse
	}
	if err := next.CheckStore(ctx); err != nil {
		return err
	}
	design := next.FirstLoad()
	if design == "" {
		design = uuid.NewString()
	}
	var markers []string
	v, err := s.Update(ctx, func(v *View) (err error) {
		if markers, err = leftMarkers(ctx, v); err != nil {
			return err
		}
		if old.SameDesign(next) && !outdates(v.Head, old) {
			return ErrNoChange
		}
		v.Head.Design = design
		v.Head.Commits = 0
		v.Head.Epoch++
		return nil
	})
	if err != nil || v.Head.Design != design {
		return err
	}
	if err := v.Remove(ctx, v.Instants()); err != nil {
		return err
	}
	if !slices.Equal(old.Layout().Partition, next.Layout().Partition) {
		if err := s.store().Delete(ctx, markers...); err != nil {
			return err
		}
	}
	return old.Redefine(ctx, next)
}

// leftMarkers returns the partition markers of an abandoned table, and errInUse for any other.
func leftMarkers(ctx context.Context, v *View) (markers []string, _ error) {
	if unfinished, err := v.unfinished(ctx); err != nil {
		return nil, err
	} else if !unfinished || !v.idle() {
		return nil, errInUse
	}
	snapshot, err := filegroup.NewSnapshot(ctx, v.Table(), v.Timeline)
	if err != nil {
		return nil, err
	}
	folders, err := snapshot.Folders(ctx)
	for _, f := range folders {
		if len(f.Files) > 0 { // such as those of a table whose timeline was lost
			return nil, errInUse
		}
		markers = append(markers, f.Marker())
	}
	return markers, err
}

// outdates reports whether another design has taken the place of tbl's, or is about to.
func outdates(h *head.Head, tbl *hoodie.Table) bool {
	return tbl.FirstLoad() != "" && h.Design != "" && h.Design != tbl.FirstLoad()
}

// awaitDesign returns once the stored properties are no longer outdated. It reads the head
// after them, as the one that made them look outdated may have been the older of the two.
func (s *Session) awaitDesign(ctx context.Context) error {
	for range maxAttempts {
		tbl, err := s.Reload(ctx)
		if err != nil {
			return err
		}
		h, err := head.Read(ctx, tbl.Store())
		if err != nil || !outdates(h, tbl) {
			return err
		}
		if err := backoff.SleepAbout(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return fault.Errorf(table.ErrNotFound, "there is no table at %s yet: a load is creating it, or failed to", s.Table().URL())
}

var errOutdated = errors.New("the table is being created anew")
