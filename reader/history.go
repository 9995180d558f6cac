package reader

import (
	"context"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// history is a table with one listing of its timeline.
type history struct {
	table    *hoodie.Table
	timeline *timeline.Timeline
}

// history lists the timeline. It reads the properties again too, as pruning by a stale layout would miss rows.
func (r *Reader) history(ctx context.Context) (_ history, err error) {
	tl := r.begun.Swap(nil)
	if tl == nil {
		if tl, err = timeline.Reopen(ctx, r.table, r.listed.Load()); err != nil {
			return history{}, err
		}
	}
	r.listed.Store(tl)
	return history{tl.Table(), tl}, nil
}

// view returns the table as of a time, or as it is now.
func (r *Reader) view(ctx context.Context, asOf string) (view, error) {
	h, err := r.history(ctx)
	if err != nil {
		return view{}, err
	}
	if asOf == "" {
		now, err := viewOf(filegroup.After(ctx, r.last.Load(), h.table, h.timeline))
		r.last.Store(now.snapshot)
		return now, err
	}
	if asOf, err = timeline.Resolve(ctx, h.table, asOf); err != nil {
		return view{}, err
	}
	if err := h.checkExisted(asOf); err != nil {
		return view{}, err
	}
	then, err := h.at(ctx, asOf)
	if err == nil && then.snapshot.Instant() == "" {
		err = fault.BadInput("%s did not exist at %s: it has no commit that old", h.table.URL(), spellInstant(asOf))
	}
	return then, err
}

func (h history) checkExisted(instant string) error {
	if first := h.timeline.First(); instant < first {
		return fault.BadInput("%s did not exist at %s: its first commit is %s", h.table.URL(), spellInstant(instant), spellInstant(first))
	}
	return nil
}

func (h history) at(ctx context.Context, instant string) (view, error) {
	return viewOf(filegroup.AsOf(ctx, h.table, h.timeline, instant))
}

// oldestPending returns the first write up to a time that may still change rows, or "".
func (h history) oldestPending(until string) string {
	for _, in := range h.timeline.Instants() {
		open := in.Writes() && in.State != timeline.Completed && !h.timeline.RolledBack(in.Time)
		if open && in.Action != timeline.Compaction && in.Time <= until {
			return in.Time
		}
	}
	return ""
}

// purgeBetween returns the instant at which the last purge up to until ended, if that is after since.
func (h history) purgeBetween(ctx context.Context, since, until string) (string, error) {
	checkpoints, err := commit.ReadCheckpoints(ctx, h.timeline, until)
	if last := checkpoints[commit.PurgeSource].Position; last > since {
		return last, err
	}
	return "", err
}

func viewOf(snapshot *filegroup.Snapshot, err error) (view, error) {
	if err != nil {
		return view{}, err
	}
	return view{snapshot.Layout(), snapshot}, nil
}

func spellInstant(instant string) string {
	t, err := timeline.ParseTime(instant)
	if err != nil {
		return instant
	}
	return instant + " (" + t.Format(time.RFC3339Nano) + ")"
}
