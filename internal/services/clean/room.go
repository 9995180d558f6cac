package clean

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/avrometa"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/timeline/commit"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// firstRoom is the bytes that are freed first. Each further try frees as much as all before it.
const firstRoom = 1 << 20

// WithRoom calls try, and if the disk is full, makes room and calls it again. It returns the
// files that it has deleted for that, all of which were replaced longer ago than keep.
//
// A clean normally tells the head before it deletes, which a full disk does not allow. So this frees as little as it
// can: first what dead writers and the Iceberg view have left, and then the oldest history, which it tells the head
// and the view of as soon as they take a write. No savepoint or write can begin on a full disk, and those from before are respected.
func WithRoom(ctx context.Context, t write.Table, keep time.Duration, try func() error) (freed Plan, err error) {
	s := t.Session()
	if err = try(); !storage.IsFull(err) {
		return freed, err
	}
	if err := errors.Join(s.RemoveDeadFiles(ctx), t.View().MakeRoom(ctx, keep)); err != nil {
		return freed, err
	}
	for {
		if err = recordFreed(ctx, s, freed); err == nil {
			err = try()
		}
		if err == nil && len(freed.Files) > 0 {
			err = t.View().Expire(ctx, freed.Retained)
		}
		if !storage.IsFull(err) {
			return freed, err
		}
		more, planErr := planRoom(ctx, s, keep, max(freed.Bytes(), firstRoom))
		if planErr != nil {
			return freed, planErr
		} else if len(more.Files) == 0 {
			return freed, fmt.Errorf("%w; no more of the table's files were replaced longer ago than %s: lower that with %s, or free other space",
				err, fault.Option("table.Settings.KeepHistory"), fault.Option("writer.Writer.Alter"))
		}
		if err := s.Table().Store().Delete(ctx, more.Paths()...); err != nil {
			return freed, err
		}
		freed.Files = append(freed.Files, more.Files...)
		freed.Retained = max(freed.Retained, more.Retained)
	}
}

// planRoom returns the oldest files that can be cleaned, up to the one that makes them so many bytes.
// It writes nothing, and so goes by the local clock, which is also a disk's.
func planRoom(ctx context.Context, s *commit.Session, keep time.Duration, bytes int64) (Plan, error) {
	for {
		v, err := s.Peek(ctx)
		if err != nil {
			return Plan{}, err
		}
		plan, err := makePlan(ctx, s.Table(), v, deadline(v, time.Now(), keep), true)
		if err != nil {
			return Plan{}, err
		}
		switch now, err := head.Read(ctx, s.Table().Store()); {
		case err != nil:
			return Plan{}, err
		case now.Sequence != v.Head.Sequence: // somebody could write after all, so the listing may not be exact
			continue
		}
		slices.SortFunc(plan.Files, func(a, b filegroup.File) int { return cmp.Compare(a.Instant, b.Instant) })
		n := 0
		for ; n < len(plan.Files) && bytes > 0; n++ {
			bytes -= plan.Files[n].Bytes
		}
		plan.Files = plan.Files[:n]
		return plan, nil
	}
}

func recordFreed(ctx context.Context, s *commit.Session, freed Plan) error {
	if len(freed.Files) == 0 {
		return nil
	}
	clean := avrometa.Clean{Retained: freed.Retained, Files: commit.ByPartition(freed.Paths())}
	return recordClean(ctx, s, clean, func(*commit.View) bool { return false })
}
