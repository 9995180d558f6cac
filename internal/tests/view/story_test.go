package view_test

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

var layouts = map[string]table.Layout{
	"cow":              {},
	"mor":              {Type: table.MergeOnRead},
	"mor 9 by iceberg": {Type: table.MergeOnRead, Version: 9, Hash: table.IcebergHash},
	"global mor":       {Type: table.MergeOnRead, Global: true},
	"bloom mor":        {Type: table.MergeOnRead, Index: table.BloomIndex},
}

var (
	seed = flag.Uint64("seed", 1, "picks other stories")
	long = flag.Bool("long", false, "play more and longer stories, and kill at every step on MinIO too")
)

func TestEachSnapshotHasTheRowsOfItsCommit(t *testing.T) {
	stories, times := uint64(1), 1
	if *long {
		stories, times = 6, 3
	}
	for name, layout := range layouts {
		for n := range stories {
			t.Run(fmt.Sprint(name, "/", n), func(t *testing.T) {
				testenv.SkipUnless(t, name == "mor")
				t.Parallel()
				newStory(t, storage.NewMemory(), layout, *seed+n, readAsSpecified).play(times)
			})
		}
	}
}

// story is a table with its model.
type story struct {
	*testing.T
	store  storage.Store
	layout table.Layout
	random *rand.Rand
	judge  judge
	// stride is 1 if a publisher is killed at every step, and otherwise how far apart the kills may be.
	stride int64

	// w stays open, so that its publisher builds on what it remembers. Its warnings fail the test.
	w       *writer.Writer
	now     model
	history history
	// restorableFrom is the oldest commit that a restore may go back to.
	restorableFrom string
	// judged has the snapshots that have been read since the last operation that deletes or changes files.
	judged map[int64]bool
}

func newStory(t *testing.T, store storage.Store, layout table.Layout, seed uint64, judge judge) *story {
	t.Helper()
	layout.Key, layout.Partition, layout.Ordering, layout.Buckets = []string{"id"}, []string{"part"}, "v", 2
	s := &story{
		T: t, store: store, layout: layout, random: rand.New(rand.NewPCG(seed, uint64(len(t.Name())))), judge: judge, stride: testenv.Pick(t, int64(16), 1),
		now: model{layout.Global, make(map[key]version)}, judged: make(map[int64]bool),
	}
	s.history = history{"": s.now.clone()}
	var err error
	s.w, err = writer.Create(t.Context(), "", tabletest.Schema(t, "note STRING, part STRING, v INT, id BIGINT"), layout, s.options(store))
	tabletest.Check(t, err)
	t.Cleanup(func() { _ = s.w.Close(t.Context()) })
	return s
}

// warnings fails a test with each line that is logged.
type warnings struct{ t *testing.T }

func (w warnings) Write(line []byte) (int, error) {
	w.t.Errorf("a writer logged: %s", line)
	return len(line), nil
}

func (s *story) options(store storage.Store) *writer.Options {
	logger := slog.New(slog.NewTextHandler(warnings{s.T}, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return &writer.Options{Storage: *tabletest.In(store), Logger: logger}
}

// operation changes the table through w, and the model with it.
type operation func(s *story, w *writer.Writer)

var (
	writes = []operation{(*story).upsert, (*story).upsert, (*story).upsertWider, (*story).insert, (*story).deleteWhere}
	upkeep = []operation{
		(*story).overwrite, (*story).compact, (*story).writeBesideCompaction, (*story).rescale, (*story).restore, (*story).purge,
		(*story).clean, (*story).widen, (*story).retype, (*story).offAndOn, (*story).repair,
	}
)

// play does each kind of upkeep so many times, among writes.
func (s *story) play(times int) {
	all := slices.Repeat(upkeep, times)
	s.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, op := range all {
		for range 1 + s.random.IntN(6) {
			s.step(writes[s.random.IntN(len(writes))])
		}
		s.step(op)
	}
	clear(s.judged)
	s.checkSnapshots()
	tabletest.Verify(s, s.store)
}

func (s *story) step(op operation) {
	op(s, s.w)
	tabletest.Check(s, s.w.Close(s.Context()))
	s.checkCurrent()
	if s.random.IntN(4) == 0 {
		s.publishThroughKills(writes[s.random.IntN(len(writes))])
	}
}

var errKilled = errors.New("the process was killed")

// mortal opens a writer whose process dies at its nth change to the view, before or after that takes effect.
func (s *story) mortal(n int64, after bool) (w *writer.Writer, died func() bool) {
	var changes atomic.Int64
	store := storagetest.Intercept(s.store, func(c storagetest.Call, do func() error) error {
		if !strings.HasPrefix(c.Name, folder) || !slices.Contains([]string{"put", "commit", "delete"}, c.Op) {
			return do()
		}
		switch made := changes.Add(1); {
		case made < n:
			return do()
		case made == n && after:
			_ = do()
		}
		return errKilled
	})
	opts := s.options(store)
	opts.Logger = slog.New(slog.DiscardHandler)
	w, err := writer.Open(s.Context(), "", opts)
	tabletest.Check(s, err)
	return w, func() bool { return changes.Load() >= n }
}

// throughKills repeats some work, each time with a process that dies one step later, until one lives.
func (s *story) throughKills(work func(*writer.Writer) error) {
	for n := int64(2); ; n += 1 + s.random.Int64N(s.stride) {
		w, died := s.mortal(n/2, n%2 == 1)
		err := work(w)
		tabletest.Check(s, w.Close(s.Context()))
		if !died() {
			tabletest.Check(s, err)
			return
		}
		s.checkSnapshots()
	}
}

func (s *story) publishThroughKills(op operation) {
	w, _ := s.mortal(0, false)
	op(s, w)
	tabletest.Check(s, w.Close(s.Context()))
	s.throughKills(func(w *writer.Writer) error {
		_, err := w.Publish(s.Context())
		return err
	})
	s.checkCurrent()
}

// checkSnapshots holds each snapshot that a reader would find to the commit that it names.
func (s *story) checkSnapshots() {
	s.Helper()
	m := hinted(s.T, s.store)
	for _, snapshot := range m.Snapshots {
		if s.judged[snapshot.ID] {
			continue
		}
		s.judged[snapshot.ID] = true
		if got, want := s.judge(s.T, s.store, m, snapshot), s.history.at(snapshot.commit()).rows(); !slices.Equal(got, want) {
			s.Fatalf("the snapshot of commit %s has\n%q, want\n%q", snapshot.commit(), got, want)
		}
	}
}

func (s *story) checkCurrent() {
	s.Helper()
	s.checkSnapshots()
	d, err := tabletest.Reader(s, s.store).Describe(s.Context())
	tabletest.Check(s, err)
	if got := hinted(s.T, s.store).current().commit(); got != d.Instant || d.Iceberg.Commit != got || d.Iceberg.Lag != 0 {
		s.Fatalf("the view has commit %s and is described as %+v, want commit %s", got, d.Iceberg, d.Instant)
	}
}

func (s *story) committed(res writer.Result, err error) {
	s.Helper()
	tabletest.Check(s, err)
	if res.Instant != "" {
		s.history[res.Instant] = s.now.clone()
	}
}

var parts = []*string{nil, new(""), new("a"), new("b/ü %41")}

// randomRows have ordering values that mostly grow, so that some come late.
func (s *story) randomRows() (rows []widerRow) {
	for range 1 + s.random.IntN(1<<s.random.IntN(7)) {
		r := widerRow{ID: s.random.Int64N(40) - 5, Part: parts[s.random.IntN(len(parts))], V: int32(1 + len(s.history) + s.random.IntN(8))}
		if s.random.IntN(5) > 0 {
			r.Note = new(fmt.Sprint(1000000 + r.ID*10000 + s.random.Int64N(10000)))
		}
		rows = append(rows, r)
	}
	return rows
}

func (s *story) upsert(w *writer.Writer) {
	var rows []row
	for _, r := range s.randomRows() {
		deleted := s.random.IntN(3) == 0 && text(r.Part) != null && text(r.Part) != "" // a delete with no partition value may be refused
		rows = append(rows, row{r.ID, r.Part, r.V, r.Note, deleted})
		s.now.put(version{r, !deleted}, true)
	}
	s.committed(writer.Upsert(s.Context(), w, rows))
}

func (s *story) upsertWider(w *writer.Writer) {
	rows := s.randomRows()
	for i := range rows {
		rows[i].Extra = new(fmt.Sprint("x", s.random.IntN(100)))
		s.now.put(version{rows[i], true}, false)
	}
	s.committed(writer.Upsert(s.Context(), w, rows))
}

func (s *story) insert(w *writer.Writer) {
	rows := s.randomRows()
	for _, r := range rows {
		if !s.now.versions[s.now.keyOf(r.ID, r.Part)].live {
			s.now.put(version{r, true}, false)
		}
	}
	s.committed(writer.Insert(s.Context(), w, rows))
}

func (s *story) deleteWhere(w *writer.Writer) {
	least := s.random.Int64N(40)
	for k, v := range s.now.versions {
		v.live = v.live && k.id < least
		s.now.versions[k] = v
	}
	s.committed(w.DeleteWhere(s.Context(), reader.Where("id", reader.GreaterOrEqual, least)))
}

func (s *story) overwrite(w *writer.Writer) {
	if s.layout.Global {
		return
	}
	rows := s.randomRows()
	for _, r := range rows {
		maps.DeleteFunc(s.now.versions, func(k key, _ version) bool { return k.folder == s.now.keyOf(r.ID, r.Part).folder })
	}
	for _, r := range rows {
		s.now.put(version{r, true}, false)
	}
	s.committed(writer.Overwrite(s.Context(), w, rows))
}

func (s *story) compact(w *writer.Writer) {
	if s.layout.Type == table.MergeOnRead {
		_, err := w.Compact(s.Context())
		tabletest.Check(s, err)
	}
}

// writeBesideCompaction has a compaction complete after a commit with a later instant.
func (s *story) writeBesideCompaction(w *writer.Writer) {
	if s.layout.Type != table.MergeOnRead {
		return
	}
	tabletest.PlanCompaction(s, s.store, func() {
		s.upsert(w)
		tabletest.Check(s, w.Close(s.Context()))
		s.checkCurrent()
	})
	s.compact(w)
}

func (s *story) rescale(w *writer.Writer) {
	if s.layout.Index != "" {
		return
	}
	partitions := ""
	if !s.layout.Global && s.random.IntN(2) == 0 {
		partitions = "=a$"
	}
	s.committed(w.Rescale(s.Context(), 1+s.random.IntN(6), partitions))
}

// restore goes back a few commits, unless that would be past a clean.
func (s *story) restore(w *writer.Writer) {
	commits := slices.Sorted(maps.Keys(s.history))
	to := max(commits[max(len(commits)-1-s.random.IntN(4), 1)], s.restorableFrom)
	res, err := w.Restore(s.Context(), to)
	if !errors.Is(err, table.ErrExpired) {
		s.now = s.history[to].clone()
		s.committed(res, err)
	}
	s.reopen()
}

func (s *story) reopen() {
	tabletest.Check(s, s.w.Close(s.Context()))
	var err error
	s.w, err = writer.Open(s.Context(), "", s.options(s.store))
	tabletest.Check(s, err)
}

// purge erases a key through kills, and then looks for its notes in every file of the view.
func (s *story) purge(*writer.Writer) {
	id := s.random.Int64N(35)
	var notes []string
	for _, m := range s.history {
		for k, v := range m.versions {
			if k.id == id && v.Note != nil {
				notes = append(notes, *v.Note)
			}
		}
	}
	erase := func(m model) { maps.DeleteFunc(m.versions, func(k key, _ version) bool { return k.id == id }) }
	erase(s.now)
	s.throughKills(func(w *writer.Writer) error {
		res, err := w.Purge(s.Context(), reader.Where("id", reader.Equal, id))
		s.committed(writer.Result{Instant: res.Instant}, nil)
		clear(s.judged)
		return err
	})
	for _, m := range s.history {
		erase(m)
	}
	for _, name := range tabletest.Objects(s, s.store, folder) {
		values := valuesIn(s.T, name, tabletest.Get(s, s.store, name))
		if i := slices.IndexFunc(notes, func(note string) bool { return slices.Contains(values, note) }); i >= 0 {
			s.Fatalf("%s still has %s", name, notes[i])
		}
	}
}

func (s *story) keepHistory(w *writer.Writer, period time.Duration) {
	tabletest.Check(s, w.Alter(s.Context(), func(settings *table.Settings) { settings.KeepHistory = period }))
}

// clean leaves no history, through kills. Nothing must be left of the view but its current snapshot.
func (s *story) clean(w *writer.Writer) {
	s.keepHistory(w, table.KeepNothing)
	s.throughKills(func(w *writer.Writer) error {
		clear(s.judged)
		_, err := w.Clean(s.Context())
		return err
	})
	s.keepHistory(w, time.Hour)
	m := hinted(s.T, s.store)
	var own int
	for _, e := range (files{s.T, s.store, m}).entries(m.current()) {
		if strings.Contains(e.File.Path, folder) {
			own++
		}
	}
	if left := tabletest.Objects(s, s.store, folder+"/data"); len(m.Snapshots) != 1 || len(left) != own {
		s.Fatalf("a clean left %d snapshots, and for the %d files of the view's own %q", len(m.Snapshots), own, left)
	}
}

func (s *story) widen(w *writer.Writer) { s.committed(w.AddColumns(s.Context(), "v BIGINT")) }

// retype changes a column to a type that Iceberg cannot promote it to, and back.
func (s *story) retype(w *writer.Writer) {
	s.committed(w.ChangeColumnTypes(s.Context(), "note BIGINT"))
	tabletest.Check(s, w.Close(s.Context()))
	s.checkCurrent()
	s.committed(w.ChangeColumnTypes(s.Context(), "note STRING"))
	// A restore to the other type would leave a table that takes no more of the story's rows.
	s.restorableFrom = slices.Max(slices.Collect(maps.Keys(s.history)))
}

func (s *story) offAndOn(w *writer.Writer) {
	tabletest.Check(s, w.Alter(s.Context(), func(settings *table.Settings) { settings.Iceberg = table.Off }))
	s.upsert(w)
	tabletest.Check(s, w.Close(s.Context()))
	if left := tabletest.Objects(s, s.store, folder); len(left) > 0 {
		s.Fatalf("a view that is off has %q", left)
	}
	tabletest.Check(s, w.Alter(s.Context(), func(settings *table.Settings) { settings.Iceberg = table.On }))
}

// repair mends a view that has lost a manifest.
func (s *story) repair(w *writer.Writer) {
	m := hinted(s.T, s.store)
	tabletest.Check(s, s.store.Delete(s.Context(), folder+"/manifests/"+path.Base(m.current().List)))
	res, err := w.Repair(s.Context())
	tabletest.Check(s, err)
	if len(res.Before.Findings) != 1 || len(res.After.Findings) != 0 {
		s.Fatalf("the repair found %v and left %v", res.Before.Findings, res.After.Findings)
	}
}
