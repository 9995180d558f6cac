package timeline

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bucketlake/bucketlake/internal/hudi/history"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// Timeline is a table's instants at one moment. It is immutable.
type Timeline struct {
	table       *hoodie.Table
	store       storage.Store
	completions bool
	hasCounts   bool
	head        *head.Head
	// from is the time at which the listing began, or "" if it is whole.
	from     string
	listed   map[Instant]listedFile
	widest   *widest
	instants []Instant
	commits  []Instant
	// writes holds the state of each active instant that writes data, by time.
	writes map[string]State
	// These are what Start, LastFinal and LastFinalRows return.
	start, lastFinal, lastFinalRows string
	files                           *fileCache
	history                         *history.History
}

// Table is a table that is open. Pass a *reader.Reader.
type Table interface {
	// HudiTable is for the engine's own use.
	HudiTable() *hoodie.Table
}

// List is [LoadTail] for a writer, which has read the head and checks the listing itself. Files that
// an earlier timeline has read are not read again. earlier may be nil.
func List(ctx context.Context, tbl *hoodie.Table, h *head.Head, earlier *Timeline) (*Timeline, error) {
	t, err := list(ctx, tbl, h, tailOf(h))
	if err == nil && earlier != nil && earlier.completions == t.completions {
		t.history = earlier.history
		t.inherit(earlier)
	}
	return t, err
}

func (t *Timeline) inherit(earlier *Timeline) {
	if earlier != nil && earlier.completions == t.completions {
		t.files.inherit(earlier.files, t.commits, t.PendingCompactions())
	}
}

// fromEntries is list for a caller that has listed the table's folder of instants.
func fromEntries(tbl *hoodie.Table, h *head.Head, from string, entries []storage.Entry) (_ *Timeline, upgrading bool) {
	store := tbl.Store()
	t := &Timeline{table: tbl, store: store, completions: hasCompletions(tbl), from: from, files: new(fileCache), history: history.New(store)}
	t.listed, upgrading = t.parseFolder(folderOf(tbl), entries)
	return t.With(h), upgrading
}

// list lists the timeline from a commit on, or with "" all of it.
func list(ctx context.Context, tbl *hoodie.Table, h *head.Head, from string) (*Timeline, error) {
	t := &Timeline{table: tbl, store: tbl.Store(), from: from, files: new(fileCache)}
	if err := t.list(ctx); err != nil {
		return nil, err
	}
	t.history = history.New(t.store)
	t = t.With(h)
	if t.lacksTailStart() {
		return list(ctx, t.table, h, "")
	}
	return t, nil
}

// With returns the same listing under a later head of the same epoch.
func (t *Timeline) With(h *head.Head) *Timeline {
	furthest := make(map[Instant]Instant)
	for at, w := range h.Pending {
		in := Instant{Time: at, Action: Action(w.Action), State: Requested}
		furthest[in.In(Completed)] = in
	}
	for in := range t.listed {
		archived := in.Writes() && in.Time < h.Archived && !h.IsFenced(in.Time)
		if !archived && in.State.rank() >= furthest[in.In(Completed)].State.rank() {
			furthest[in.In(Completed)] = in
		}
	}
	next := &Timeline{
		table: t.table, store: t.store, completions: t.completions, hasCounts: t.hasCounts,
		head: h, from: t.from, listed: t.listed, widest: new(widest), files: t.files, history: t.history,
		writes: make(map[string]State),
	}
	next.instants = slices.SortedFunc(maps.Values(furthest), func(a, b Instant) int {
		return strings.Compare(a.Time+"."+string(a.Action), b.Time+"."+string(b.Action))
	})
	var open, rowsOpen bool // whether an earlier write may still commit, and whether one that changes rows may
	for _, in := range next.instants {
		if !in.Writes() {
			continue
		}
		next.writes[in.Time] = in.State
		if in.State != Completed {
			open = open || !h.IsFenced(in.Time)
			rowsOpen = rowsOpen || !h.IsFenced(in.Time) && in.Action != Compaction
			continue
		}
		next.commits = append(next.commits, in)
		if !open {
			next.lastFinal = in.Time
		}
		if !rowsOpen {
			next.lastFinalRows = in.Time
		}
	}
	for _, in := range next.commits {
		next.start = in.Time
		if _, pinned := t.listed[Instant{in.Time, Savepoint, Completed}]; !pinned {
			break
		}
	}
	return next
}

// cutBack leaves out the commits that were decided between t's head and after.
func (t *Timeline) cutBack(after *head.Head) *Timeline {
	cut := *t
	h := *t.head
	cut.listed = maps.Clone(t.listed)
	for in, file := range t.listed {
		if _, pending := h.Pending[in.Time]; in.Writes() && in.State == Completed && (pending || in.Time > h.Issued) {
			delete(cut.listed, in)
			if _, planned := t.planned(in, Requested); !planned {
				cut.listed[in.In(Inflight)] = listedFile{modified: file.modified}
			}
		}
	}
	h.Upkeep = after.Upkeep
	return cut.With(&h)
}

// Head returns a copy of the head that the listing goes with. It is for the engine's own use.
func (t *Timeline) Head() *head.Head { return t.head.Clone() }

// Instants returns every active instant in its furthest state, oldest first.
func (t *Timeline) Instants() []Instant { return slices.Clone(t.instants) }

// Commits returns the active completed writes, oldest first.
func (t *Timeline) Commits() []Instant { return slices.Clone(t.commits) }

// Start returns the commit from which on all commits are active, or "" if there is none. That is the first
// commit that has no savepoint, as Hudi can archive past a savepoint and leave its commit active.
func (t *Timeline) Start() string { return t.start }

// OwnStart returns how far bucketlake's own archiving has moved [Timeline.Start], or "". It is for the engine's own use.
func (t *Timeline) OwnStart() string { return max(t.head.Archived, t.from) }

// Committed reports whether files that were written at the given time are data.
// Like Hudi, it takes a time before [Timeline.Start] for an archived one, unless
// that instant is still pending or is known to have been rolled back.
func (t *Timeline) Committed(time string) bool {
	if state, ok := t.writes[time]; ok {
		return state == Completed
	}
	return time < t.start && !t.head.IsFenced(time)
}

// Pending reports whether a write is under way, or awaits its rollback.
func (t *Timeline) Pending(time string) bool {
	state, ok := t.writes[time]
	_, undoing := t.head.Undoing[time]
	return ok && state != Completed || undoing
}

// RolledBack reports whether a write is one of the latest that were given up.
func (t *Timeline) RolledBack(time string) bool { return t.head.IsFenced(time) && !t.Committed(time) }

// LastFinal returns the newest commit that no pending write comes before. The
// table as of that time is final: no later commit can change it.
func (t *Timeline) LastFinal() string { return t.lastFinal }

// LastFinalRows is like [Timeline.LastFinal], but ignores pending compactions, which change files and no row.
func (t *Timeline) LastFinalRows() string { return t.lastFinalRows }

// First returns the time of the table's first commit, or "" if it is not known.
func (t *Timeline) First() string { return t.head.First }

// Cleaned returns the oldest time as of which the table still has all its files, or ""
// if nothing was cleaned. A savepoint may keep the files of an older time.
func (t *Timeline) Cleaned() string { return t.head.Cleaned }

// Issued returns the greatest time that the head has given out.
func (t *Timeline) Issued() string { return t.head.Issued }

// Swept returns the time up to which the cleaner has removed all that commits replaced.
func (t *Timeline) Swept() string { return t.head.Swept }

// Manifest returns the name of the newest manifest's root, or "" if the head has none.
func (t *Timeline) Manifest() string { return t.head.Manifest }

// Uncompacted returns where to start looking for logs that no compaction covers: at
// [Timeline.Start], or at an older commit that the head knows to have such logs.
func (t *Timeline) Uncompacted() string {
	if t.head.Uncompacted == "" {
		return t.Start()
	}
	return min(t.Start(), t.head.Uncompacted)
}

// Changed returns when an instant reached its state, by the store's clock. It is
// zero if that has no file.
func (t *Timeline) Changed(in Instant) time.Time {
	if file, ok := t.fileOf(in); ok {
		return file.modified
	}
	if t.completions {
		return t.historyChanged(in)
	}
	return t.files.archivedAt(in)
}
