package timeline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// A listing is not atomic: it could show a commit and lack an earlier one. Either of two things proves one exact.
//
//   - It has just the commits that a head says the table has (see [Timeline.Digest]). The two may then be read
//     in any order, or at once. Both are read after the call began, so they lack no commit that was reported before.
//   - It lies between two reads of the head which show that no commit was decided meanwhile. That takes three requests
//     in a row. It is needed after a commit of Hudi's or of the first release's, which store no digest.

// Load lists the table's active instants.
func Load(ctx context.Context, of Table) (*Timeline, error) {
	return loadOf(of.HudiTable(), func(*head.Head) string { return "" }).load(ctx)
}

// LoadTail is [Load] for work that must not slow down while archiving waits. The result may be [Timeline.Partial].
func LoadTail(ctx context.Context, of Table) (*Timeline, error) {
	return loadOf(of.HudiTable(), tailOf).load(ctx)
}

// LoadNext is [LoadTail] that does not read again the files that an earlier timeline has read.
// earlier may be nil. It is for the engine's own use.
func LoadNext(ctx context.Context, tbl *hoodie.Table, earlier *Timeline) (*Timeline, error) {
	l := loadOf(tbl, tailOf)
	l.expect(earlier)
	t, err := l.load(ctx)
	if err == nil {
		t.inherit(earlier)
	}
	return t, err
}

// Reopen is [LoadTail] that also reads the properties again: see [Timeline.Table]. earlier only
// tells where the tail is likely to start, and may be nil. It is for the engine's own use.
func Reopen(ctx context.Context, tbl *hoodie.Table, earlier *Timeline) (*Timeline, error) {
	l := loadOf(tbl, tailOf)
	l.table = tbl.Reload
	l.expect(earlier)
	return l.load(ctx)
}

// Open is [Reopen] for a table whose properties were never read. It is for the engine's own use.
func Open(ctx context.Context, store storage.Store) (*Timeline, error) {
	read := func(ctx context.Context) (*hoodie.Table, error) { return hoodie.Read(ctx, store) }
	return loader{store: store, table: read, from: tailOf, folders: []string{metaFolder, timelineFolder}}.load(ctx)
}

type loader struct {
	store storage.Store
	table func(context.Context) (*hoodie.Table, error)
	// from returns where the listing is to start.
	from func(*head.Head) string
	// folders and likelyFrom are what to list before the properties and the head have told.
	folders    []string
	likelyFrom string
}

func loadOf(tbl *hoodie.Table, from func(*head.Head) string) loader {
	known := func(context.Context) (*hoodie.Table, error) { return tbl, nil }
	return loader{store: tbl.Store(), table: known, from: from, folders: []string{folderOf(tbl)}}
}

func (l *loader) expect(earlier *Timeline) {
	if earlier != nil {
		l.likelyFrom = tailOf(earlier.head)
	}
}

func (l loader) load(ctx context.Context) (*Timeline, error) {
	tbl, before, t, err := l.start(ctx)
	if err != nil || t != nil {
		return t, err
	}
	for try := 0; ; try++ {
		t, err := list(ctx, tbl, before, l.from(before))
		if err != nil || t.MatchesHead() {
			return t, err
		}
		after, err := head.Read(ctx, l.store)
		if err != nil {
			return nil, err
		}
		if after.Epoch == before.Epoch {
			return t.With(after), nil
		}
		// A busy table may never stand still, so drop the commits that were decided meanwhile. From the
		// second try on, the earlier head knows all that was committed before the call, so none of that is dropped.
		t = t.cutBack(after)
		if try > 0 && after.Archived <= t.lastFinal {
			return t, nil
		}
		before = after
		tbl = t.table
	}
}

// shortTimeline is more files than a timeline has while it is archived as usual.
const shortTimeline = 256

// start reads the properties and the head. Where requests are slow it lists a short
// timeline at the same time, and returns that listing if the head proves it exact.
func (l loader) start(ctx context.Context) (tbl *hoodie.Table, h *head.Head, exact *Timeline, err error) {
	if !l.store.Remote() {
		if tbl, err = l.table(ctx); err == nil {
			h, err = head.Read(ctx, l.store)
		}
		return tbl, h, nil, err
	}
	listings := make([]earlyListing, len(l.folders))
	listing := parallel.Start(func() error {
		return parallel.Each(ctx, len(l.folders), l.folders, func(ctx context.Context, i int, folder string) (err error) {
			listings[i].entries, listings[i].whole, err = storage.ListIfShort(ctx, l.store, folder, l.likelyFrom, shortTimeline)
			return err
		})
	})
	reading := parallel.Start(func() (err error) {
		h, err = head.Read(ctx, l.store)
		return err
	})
	tbl, err = l.table(ctx)
	if err := cmp.Or(err, reading.Wait(), listing.Wait()); err != nil {
		return nil, nil, nil, err
	}
	from := l.from(h)
	at := slices.Index(l.folders, folderOf(tbl))
	if at < 0 || !listings[at].whole || from < l.likelyFrom {
		return tbl, h, nil, nil
	}
	entries := slices.DeleteFunc(listings[at].entries, func(e storage.Entry) bool { return e.Name <= from })
	if t, upgrading := fromEntries(tbl, h, from, entries); !upgrading && !t.lacksTailStart() && t.MatchesHead() {
		exact = t
	}
	return tbl, h, exact, nil
}

type earlyListing struct {
	entries []storage.Entry
	whole   bool
}

// Digest sums up the commits and the pending compactions that the tail has once h is stored, and its
// decision carried out. t must be exact for the head that h replaces. It is for the engine's own use.
func (t *Timeline) Digest(h *head.Head) string {
	const planned = "planned"
	var lines []string
	d := h.Decision
	for _, in := range t.instants {
		switch {
		case in.Time < max(h.Tail, h.Archived) || !in.Writes() || d != nil && d.Time == in.Time:
		case in.State == Completed:
			lines = append(lines, in.Time)
		case in.Action == Compaction:
			lines = append(lines, in.Time+planned)
		}
	}
	if d != nil && d.Action == head.PlanAction {
		lines = append(lines, d.Time+planned)
	} else if d != nil {
		lines = append(lines, d.Time)
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(lines, " ")))
	return hex.EncodeToString(sum[:8])
}

// MatchesHead reports whether the listing is known to have just the commits that were decided up to its head. It is for the engine's own use.
func (t *Timeline) MatchesHead() bool {
	asListed := *t.head
	asListed.Decision = nil
	return t.from == tailOf(t.head) && t.Digest(&asListed) == t.head.Listed
}
