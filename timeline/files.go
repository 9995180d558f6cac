package timeline

import (
	"cmp"
	"context"
	"regexp"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/counts"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// Up to table version 6 instants lie in metaFolder. From version 8 on they lie in
// timelineFolder, and a completed one's name also has the time of its completion.
const (
	metaFolder     = ".hoodie"
	timelineName   = "timeline"
	timelineFolder = metaFolder + "/" + timelineName
)

func hasCompletions(tbl *hoodie.Table) bool { return tbl.Layout().Version >= 8 }

func folderOf(tbl *hoodie.Table) string {
	if hasCompletions(tbl) {
		return timelineFolder
	}
	return metaFolder
}

// listedFile is what a listing says of an instant's file.
type listedFile struct {
	// modified is by the store's clock.
	modified   time.Time
	completion string
	empty      bool
}

var instantFile = regexp.MustCompile(`^(\d{14,17})(?:_(\d{14,17}))?(?:\.([a-z]+))??(?:\.(requested|inflight))?$`)

func parseInstant(name string) (in Instant, completion string, ok bool) {
	m := instantFile.FindStringSubmatch(name)
	if m == nil || (m[3] == "" && m[4] == "") || (m[2] != "" && m[4] != "") {
		return Instant{}, "", false
	}
	in = Instant{Time: m[1], Action: cmp.Or(Action(m[3]), Commit), State: Completed}
	for _, state := range []State{Requested, Inflight} {
		if m[4] == string(state) {
			in.State = state
		}
	}
	return in, m[2], true
}

func (in Instant) fileName(completion string) string {
	name := in.Time
	if completion != "" {
		name += "_" + completion
	}
	if in.Action != Commit || in.State != Inflight { // a commit's inflight file names no action
		name += "." + string(in.Action)
	}
	if in.State != Completed {
		name += "." + string(in.State)
	}
	return name
}

// Path returns the file, relative to the table, that marks an instant's state. For a completed
// instant that was not listed, the completion time is the instant's own. That way all writers
// who record the same clean, rollback or savepoint give it the same name.
func (t *Timeline) Path(in Instant) string {
	if f, ok := t.fileOf(in); ok {
		return t.PathAt(in, f.completion)
	}
	return t.PathAt(in, in.Time)
}

// PathAt is [Timeline.Path] for an instant that completes at the given time.
func (t *Timeline) PathAt(in Instant, completion string) string {
	if !t.completions {
		return metaFolder + "/" + in.fileName("")
	} else if in.State != Completed {
		completion = ""
	}
	return timelineFolder + "/" + in.fileName(completion)
}

// PendingPaths returns the inflight and then the requested files of an instant. They
// may name another action than in does, as those of a completed compaction do.
func (t *Timeline) PendingPaths(in Instant) (paths []string) {
	for _, state := range []State{Inflight, Requested} {
		paths = append(paths, t.Path(in.In(state)))
		if planned, ok := t.planned(in, state); ok && planned.Action != in.Action {
			paths = append(paths, t.Path(planned))
		}
	}
	return paths
}

// planned returns the plan that in carries out, if the plan has a listed file in the given state.
func (t *Timeline) planned(in Instant, state State) (Instant, bool) {
	for action, completed := range plannedActions {
		planned := Instant{in.Time, action, state}
		if _, ok := t.listed[planned]; ok && completed == in.Action.completed() {
			return planned, true
		}
	}
	return Instant{}, false
}

// list fills in t.listed. If Hudi has changed the table's version since its properties
// were read, the timeline is in another folder, so it reads them again.
func (t *Timeline) list(ctx context.Context) error {
	for reloaded := false; ; reloaded = true {
		t.completions = hasCompletions(t.table)
		listed, upgrading, err := t.listFolder(ctx, folderOf(t.table))
		t.listed = listed
		if err == nil && upgrading {
			var moved map[Instant]listedFile
			moved, _, err = t.listFolder(ctx, timelineFolder)
			upgrading = len(moved) > 0
		}
		downgraded := t.completions && len(t.listed) == 0 && !reloaded
		if err != nil || !upgrading && !downgraded {
			return err
		}
		tbl, err := t.table.Reload(ctx)
		if err != nil {
			return err
		}
		if upgrading && !hasCompletions(tbl) { // Hudi moves the instants first, one by one
			return fault.Errorf(fault.ErrConflict,
				"Hudi is changing the table version of %s; try again when it has ended, or have it resume", tbl.URL())
		}
		t.table = tbl
	}
}

func (t *Timeline) listFolder(ctx context.Context, folder string) (listed map[Instant]listedFile, hasTimeline bool, _ error) {
	entries, err := t.store.ListAfter(ctx, folder, t.from)
	listed, hasTimeline = t.parseFolder(folder, entries)
	return listed, hasTimeline, err
}

func (t *Timeline) parseFolder(folder string, entries []storage.Entry) (listed map[Instant]listedFile, hasTimeline bool) {
	listed = make(map[Instant]listedFile)
	for _, e := range entries {
		if in, completion, ok := parseInstant(e.Name); ok && !e.Dir {
			listed[in] = listedFile{e.Modified, completion, e.Size == 0}
		}
		hasTimeline = hasTimeline || folder == metaFolder && e.Name == timelineName
		t.hasCounts = t.hasCounts || e.Name == counts.Root
	}
	return listed, hasTimeline
}

// Table returns the table that was listed. If Hudi had upgraded it from version 6,
// that is a later one than was given.
func (t *Timeline) Table() *hoodie.Table { return t.table }

// MayHaveCounts reports false if the listing shows that the table was never rescaled.
func (t *Timeline) MayHaveCounts() bool { return t.hasCounts || t.completions || t.Partial() }

// HasCompletions reports whether instants have completion times, as from table version 8 on.
func (t *Timeline) HasCompletions() bool { return t.completions }

// CompletedAt returns the completion time in the name of an active instant, or "".
func (t *Timeline) CompletedAt(in Instant) string {
	file, _ := t.fileOf(in)
	return file.completion
}

// Latest returns the greatest time on the active timeline, completion times included.
func (t *Timeline) Latest() (latest string) {
	for _, in := range t.instants {
		latest = max(latest, in.Time, t.CompletedAt(in))
	}
	return latest
}

// Remove takes archived instants off the timeline. It
// deletes completed files last and oldest first, so that Hudi, which knows nothing
// of the head, never finds a commit pending or a gap in the timeline.
func (t *Timeline) Remove(ctx context.Context, instants []Instant) error {
	var early []string
	for _, in := range instants {
		early = append(early, t.PendingPaths(in)...)
	}
	err := t.store.Delete(ctx, early...)
	for i := 0; err == nil && i < len(instants); i++ {
		err = t.store.Delete(ctx, t.Path(instants[i]))
	}
	return err
}
