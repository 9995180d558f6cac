package view_test

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/reader/verify"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// fixture is a table whose keys each have a note.
type fixture struct {
	*testing.T
	store storage.Store
	notes map[int64]string
	// commits numbers the upserts, and is their ordering value.
	commits int32
	// partOf, if set, gives a key its partition.
	partOf func(id int64) string
}

func newFixture(t *testing.T, store storage.Store, layout table.Layout, settings table.Settings) *fixture {
	t.Helper()
	layout.Key, layout.Ordering = []string{"id"}, "v"
	opts := &writer.Options{Storage: *tabletest.In(store), Settings: settings}
	_, err := writer.Create(t.Context(), "", tabletest.Schema(t, "id BIGINT, part STRING, v INT, note STRING"), layout, opts)
	tabletest.Check(t, err)
	return &fixture{T: t, store: store, notes: make(map[int64]string)}
}

func oneBucket(t *testing.T, settings table.Settings) *fixture {
	t.Helper()
	return newFixture(t, storage.NewMemory(), table.Layout{Type: table.MergeOnRead, Buckets: 1}, settings)
}

// open returns a writer whose warnings fail the test.
func (f *fixture) open(store storage.Store) *writer.Writer {
	return f.openWith(store, slog.New(slog.NewTextHandler(warnings{f.T}, &slog.HandlerOptions{Level: slog.LevelWarn})))
}

func (f *fixture) openWith(store storage.Store, logger *slog.Logger) *writer.Writer {
	f.Helper()
	w, err := writer.Open(f.Context(), "", &writer.Options{Storage: *tabletest.In(store), Logger: logger})
	tabletest.Check(f, err)
	f.Cleanup(func() { _ = w.Close(f.Context()) })
	return w
}

// unpublished returns a writer that dies before it has published anything.
func (f *fixture) unpublished() *writer.Writer {
	return f.openWith(storagetest.Intercept(f.store, func(c storagetest.Call, do func() error) error {
		if strings.HasPrefix(c.Name, folder) {
			return errKilled
		}
		return do()
	}), slog.New(slog.DiscardHandler))
}

func (f *fixture) rowOf(id int64) widerRow {
	r := widerRow{ID: id, Note: new(f.notes[id])}
	if f.partOf != nil {
		r.Part = new(f.partOf(id))
	}
	_, _ = fmt.Sscanf(*r.Note, "note-%d", &r.V)
	return r
}

func (f *fixture) commit(w *writer.Writer, ids ...int64) {
	f.Helper()
	f.commits++
	var rows []row
	for _, id := range ids {
		f.notes[id] = fmt.Sprintf("note-%d-%x", f.commits, uint64(id+int64(f.commits)<<32)*0x9e3779b97f4a7c15)
		r := f.rowOf(id)
		rows = append(rows, row{ID: r.ID, Part: r.Part, V: r.V, Note: r.Note})
	}
	_, err := writer.Upsert(f.Context(), w, rows)
	tabletest.Check(f, err)
}

// publish commits, and waits for the view.
func (f *fixture) publish(w *writer.Writer, ids ...int64) {
	f.Helper()
	f.commit(w, ids...)
	tabletest.Check(f, w.Close(f.Context()))
}

func span(first, end int64) (ids []int64) {
	for id := first; id < end; id++ {
		ids = append(ids, id)
	}
	return ids
}

func (f *fixture) rows() (texts []string) {
	for id := range maps.Keys(f.notes) {
		texts = append(texts, f.rowOf(id).String())
	}
	slices.Sort(texts)
	return texts
}

func (f *fixture) wantCurrent() {
	f.Helper()
	m := hinted(f.T, f.store)
	if got, want := readAsSpecified(f.T, f.store, m, m.current()), f.rows(); !slices.Equal(got, want) {
		f.Fatalf("the view has %d rows, and they are not the table's %d:\n%.300q\n%.300q", len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (f *fixture) entries() []manifestEntry {
	m := hinted(f.T, f.store)
	return files{f.T, f.store, m}.entries(m.current())
}

func (f *fixture) findings() (kinds []verify.Kind) {
	f.Helper()
	report, err := verify.Table(f.Context(), tabletest.Reader(f, f.store), verify.Options{})
	tabletest.Check(f, err)
	for _, finding := range report.Findings {
		kinds = append(kinds, finding.Kind)
	}
	return kinds
}

// stall holds up the first call that matches, until it is released.
type stall struct {
	storage.Store
	reached chan struct{}
	release func()
}

func (f *fixture) stallAt(op, namePart string) stall {
	reached, released := make(chan struct{}), make(chan struct{})
	var first sync.Once
	store := storagetest.Intercept(f.store, func(c storagetest.Call, do func() error) error {
		if c.Op == op && strings.HasPrefix(c.Name, folder) && strings.Contains(c.Name, namePart) {
			first.Do(func() {
				close(reached)
				<-released
			})
		}
		return do()
	})
	return stall{store, reached, sync.OnceFunc(func() { close(released) })}
}
