package reader_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
	"github.com/bucketlake/bucketlake/writer"
)

type pair struct {
	ID int32
	V  string
}

func newPairs(t *testing.T, store storage.Store, layout table.Layout, settings table.Settings) *writer.Writer {
	layout.Key = []string{"id"}
	w, err := writer.Create(t.Context(), "", tabletest.Schema(t, "id INT, v STRING"), layout,
		&writer.Options{Storage: *tabletest.In(store), Settings: settings})
	tabletest.Check(t, err)
	return w
}

func put(t *testing.T, w *writer.Writer, rows ...pair) string {
	t.Helper()
	res, err := writer.Upsert(t.Context(), w, rows)
	tabletest.Check(t, err)
	return res.Instant
}

func wantError(t *testing.T, err, kind error, says string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v, want %v that says %q", err, kind, says)
	}
}

func TestParseTime(t *testing.T) {
	for text, want := range map[string]string{
		"20240115083000123":           "20240115083000123",
		"20240115083000":              "20240115083000000",
		"2024-01-15":                  "20240115000000000",
		"2024-01-15 08:30":            "20240115083000000",
		"2024-01-15T08:30+01:00":      "20240115073000000",
		"2024-01-15T08:30:01.2349Z":   "20240115083001234",
		"2024-01-15 23:30:00.5-02:00": "20240116013000500",
		"20241315083000123":           "",
		"20240115":                    "",
		"12024-01-15":                 "",
		"yesterday":                   "",
		"":                            "",
	} {
		if got, err := timeline.ParseMoment(text); got != want || errors.Is(err, table.ErrBadInput) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAsOfReadsEachCommit(t *testing.T) {
	tabletest.EachKind(t, tabletest.Kinds, func(t *testing.T, kind tabletest.Kind) {
		store := storage.NewMemory()
		w := newPairs(t, store, kind.Of(table.Layout{Buckets: 1}), table.Settings{})
		first, second := put(t, w, pair{1, "a"}), put(t, w, pair{1, "b"}, pair{2, "b"})
		kind.Wrote(t, store, w)
		third := put(t, w, pair{2, "c"})
		kind.Wrote(t, store, w)
		_, err := writer.Overwrite(t.Context(), w, []pair{{3, "c"}})
		tabletest.Check(t, err)
		for at, want := range map[string][]pair{first: {{1, "a"}}, second: {{1, "b"}, {2, "b"}}, third: {{1, "b"}, {2, "c"}}, "2999-01-01": {{3, "c"}}} {
			if got := tabletest.Rows[pair](t, store, reader.Query{AsOf: at}); !reflect.DeepEqual(got, want) {
				t.Errorf("as of %s: got %v, want %v", at, got, want)
			}
		}
		_, err = w.Reader().Plan(t.Context(), reader.Query{AsOf: "2001-01-01"})
		wantError(t, err, table.ErrBadInput, "did not exist at 20010101000000000")
	})
}

func TestAReadPastWhatIsKeptSaysHowFarBackTheTableGoes(t *testing.T) {
	tabletest.EachKind(t, tabletest.Kinds[:3], func(t *testing.T, kind tabletest.Kind) {
		w := newPairs(t, storage.NewMemory(), kind.Of(table.Layout{Buckets: 1}), table.Settings{KeepHistory: table.KeepNothing})
		r, first := w.Reader(), put(t, w, pair{1, "a"})
		overtaken, err := r.Plan(t.Context(), reader.Query{AsOf: first})
		tabletest.Check(t, err)
		last := put(t, w, pair{1, "b"})
		if kind.Type == table.MergeOnRead { // whose base file stays until it is compacted
			wantChanges(t, r, reader.ChangeQuery{Since: first}, last, "update {1 b}")
			_, err := w.Compact(t.Context())
			tabletest.Check(t, err)
			_, last = changes[pair](t, r, reader.ChangeQuery{})
		}

		_, err = r.Plan(t.Context(), reader.Query{AsOf: first})
		wantError(t, err, table.ErrExpired, last)
		_, err = r.PlanChanges(t.Context(), reader.ChangeQuery{Since: first})
		wantError(t, err, table.ErrExpired, last)
		for _, err = range overtaken.Batches(t.Context()) {
			break
		}
		wantError(t, err, table.ErrExpired, last)

		wantChanges(t, r, reader.ChangeQuery{Since: "2001-01-01"}, last, "insert {1 b}")
		wantChanges(t, r, reader.ChangeQuery{Since: last}, last)
	})
}

// agingStore is a store whose clock can be moved on.
type agingStore struct {
	storage.Store
	leaps map[time.Time]time.Duration
}

func (s agingStore) pass(d time.Duration) { s.leaps[time.Now()] += d }

func (s agingStore) List(ctx context.Context, dir string) ([]storage.Entry, error) {
	return s.ListAfter(ctx, dir, "")
}

func (s agingStore) ListAfter(ctx context.Context, dir, after string) ([]storage.Entry, error) {
	entries, err := s.Store.ListAfter(ctx, dir, after)
	for i, e := range entries {
		for at, d := range s.leaps {
			if !e.Modified.After(at) {
				entries[i].Modified = entries[i].Modified.Add(-d)
			}
		}
	}
	return entries, err
}

// firstError returns the error that ends a plan, if one does.
func firstError(t *testing.T, plan *reader.Plan) error {
	for _, err := range plan.Batches(t.Context()) {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestAnOldFileIsKeptFromWhenItWasReplaced(t *testing.T) {
	const month = 30 * 24 * time.Hour
	store := agingStore{storage.NewMemory(), make(map[time.Time]time.Duration)}
	ago := month
	opts := tabletest.Timed(store, commit.Timing{Now: func() time.Time { return time.Now().Add(-ago) }})
	opts.Settings.KeepHistory = time.Hour
	w, err := writer.Create(t.Context(), "", tabletest.Schema(t, "id INT, v STRING"), table.Layout{Key: []string{"id"}, Buckets: 1}, opts)
	tabletest.Check(t, err)
	_, err = writer.Upsert(t.Context(), w, []pair{{1, "a"}})
	tabletest.Check(t, err)
	ago = 0
	store.pass(month)
	cleanAfter := func(d time.Duration) {
		store.pass(d)
		_, err := clean.Run(t.Context(), tabletest.EngineLike(commit.NewSession(tabletest.Of(w), commit.Options{})))
		tabletest.Check(t, err)
	}

	// The last minute passes between the scan's listing and its opening the file.
	onOpen := func() {}
	r := tabletest.Reader(t, storagetest.Intercept(store, func(c storagetest.Call, do func() error) error {
		if c.Op == "open" {
			onOpen()
		}
		return do()
	}))
	scan, err := r.Plan(t.Context(), reader.Query{})
	tabletest.Check(t, err)
	replaced := put(t, w, pair{1, "b"})
	cleanAfter(59 * time.Minute)
	tabletest.Check(t, firstError(t, scan))
	onOpen = func() { cleanAfter(time.Minute) }
	wantError(t, firstError(t, scan), table.ErrExpired, replaced)
}
