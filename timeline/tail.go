package timeline

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// Other engines hide a replaced file group only while its replacecommit is active, and they need every
// commit after that one to be active too. So the timeline cannot be archived until the group's files are
// cleaned, and may grow to any length. The head then names a commit where archiving would have got to:
// the start of the tail. Nothing before it is pending, so a listing from there on stands for the
// table as an archived timeline does, at the same cost. Earlier commits are listed when they are asked for.

// tailOf returns where the tail starts, or "" if it is the whole timeline.
func tailOf(h *head.Head) string {
	if h.Tail <= h.Archived {
		return ""
	}
	return h.Tail
}

// Partial reports whether only the timeline's tail was listed. The commits before it then pass for archived
// ones. But replacecommits among them may have files left, and savepoints among them are not known.
func (t *Timeline) Partial() bool { return t.from != "" }

// lacksTailStart reports whether the commit that a tail starts with was archived, or Hudi
// has undone it and perhaps earlier ones. Such a listing does not stand for the table.
func (t *Timeline) lacksTailStart() bool { return t.Partial() && t.writes[t.from] != Completed }

// Whole returns the same moment with all of the active timeline.
func (t *Timeline) Whole(ctx context.Context) (*Timeline, error) { return t.Reach(ctx, "") }

// Reach returns the same moment, listed whole or at least back to the newest commit at or before a time.
func (t *Timeline) Reach(ctx context.Context, time string) (*Timeline, error) {
	if t.reaches(time) {
		return t, nil
	}
	if err := t.widest.listing.Acquire(ctx); err != nil {
		return nil, err
	}
	defer t.widest.listing.Release()
	wider := cmp.Or(t.widest.timeline.Load(), t)
	for from := t.wellBefore(time); !wider.reaches(time); from = "" {
		var err error
		if wider, err = wider.listFrom(ctx, from); err != nil {
			return nil, err
		}
		t.widest.timeline.Store(wider)
	}
	return wider, nil
}

func (t *Timeline) reaches(time string) bool { return !t.Partial() || t.start != "" && t.start <= time }

// widest is the longest listing that was made for one moment. All timelines of that moment share it.
type widest struct {
	// listing is held while the timeline is made longer. Reading it takes no lock, as that work reads it too.
	listing  parallel.Lock
	timeline atomic.Pointer[Timeline]
}

// fileOf returns what any listing of t's moment says of an instant's file.
func (t *Timeline) fileOf(in Instant) (listedFile, bool) {
	file, ok := t.listed[in]
	if ok || !t.Partial() {
		return file, ok
	}
	if wider := t.widest.timeline.Load(); wider != nil {
		file, ok = wider.listed[in]
	}
	return file, ok
}

// wellBefore returns where to list from to get to an instant's time, or "" for the beginning. It goes four times
// as far back as that time is, so a walk into the past takes few listings, and lists little that it does not need.
func (t *Timeline) wellBefore(instant string) string {
	const (
		digits   = 17
		furthest = 365 * 24 * time.Hour
	)
	wanted, err := ParseTime((instant + strings.Repeat("0", digits))[:digits])
	if err != nil {
		return ""
	}
	newest, err := ParseTime(t.Latest())
	if err != nil || newest.Sub(wanted) > furthest {
		return ""
	}
	from := FormatTime(newest.Add(-4 * newest.Sub(wanted)))
	if from <= max(t.head.Archived, t.head.First) {
		return ""
	}
	return from
}

// listFrom adds the instants from an earlier time on. It takes nothing that t has listed itself, and no
// write before that was pending. So the result has no commit that was made after t's moment.
func (t *Timeline) listFrom(ctx context.Context, from string) (*Timeline, error) {
	now := &Timeline{table: t.table, store: t.store, from: min(from, t.from)}
	if err := now.list(ctx); err != nil {
		return nil, err
	}
	if now.completions != t.completions {
		return nil, fault.Errorf(fault.ErrConflict, "Hudi changed the table version of %s while it was being read; try again", t.store.URL())
	}
	// Archiving stores in the head how far it goes before it deletes. So from there on the listing has no gap.
	later, err := head.Read(ctx, t.store)
	if err != nil {
		return nil, err
	}
	h := *t.head
	h.Archived = max(h.Archived, min(later.Archived, t.from))

	maps.DeleteFunc(now.listed, func(in Instant, _ listedFile) bool { return in.Time >= t.from })
	maps.Copy(now.listed, t.listed)
	merged := *t
	merged.from = now.from
	merged.listed = now.listed
	merged.hasCounts = now.hasCounts
	wider := merged.With(&h)
	wider.widest = t.widest
	return wider, nil
}

// beforeTail returns the commits at or before time that are before t's start, newest first.
func (t *Timeline) beforeTail(ctx context.Context, time string) iter.Seq2[Instant, error] {
	return func(yield func(Instant, error) bool) {
		wider, err := t.Reach(ctx, min(time, JustBefore(t.from)))
		if err != nil {
			yield(Instant{}, err)
			return
		}
		for in, err := range wider.Back(ctx, min(time, t.start)) {
			if (err != nil || in.Time < t.start) && !yield(in, err) {
				return
			}
		}
	}
}

// Thin deletes the requested and inflight files of commits, if they are empty. Nobody reads those once a
// commit has completed, and without them a long timeline is a third as long for everyone who lists it.
func (t *Timeline) Thin(ctx context.Context, commits []Instant) error {
	var names []string
	for _, in := range commits {
		for _, state := range []State{Inflight, Requested} {
			if file, ok := t.listed[in.In(state)]; ok && file.empty {
				names = append(names, t.Path(in.In(state)))
			}
		}
	}
	return t.store.Delete(ctx, names...)
}
