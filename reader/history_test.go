package reader_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/tabletest"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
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
		if got, err := reader.ParseTime(text); got != want || errors.Is(err, table.ErrBadInput) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAsOfReadsEachCommit(t *testing.T) {
	store := storage.NewMemory()
	w := newPairs(t, store, table.Layout{Buckets: 1}, table.Settings{})
	first, second := put(t, w, pair{1, "a"}), put(t, w, pair{1, "b"}, pair{2, "b"})
	_, err := writer.Overwrite(t.Context(), w, []pair{{3, "c"}})
	tabletest.Check(t, err)
	for at, want := range map[string][]pair{first: {{1, "a"}}, second: {{1, "b"}, {2, "b"}}, "2999-01-01": {{3, "c"}}} {
		if got := tabletest.Rows[pair](t, store, reader.Query{AsOf: at}); !reflect.DeepEqual(got, want) {
			t.Errorf("as of %s: got %v, want %v", at, got, want)
		}
	}
	_, err = reader.New(w.Table()).Plan(t.Context(), reader.Query{AsOf: "2001-01-01"})
	wantError(t, err, table.ErrBadInput, "did not exist at 20010101000000000")
}

func TestAReadPastWhatIsKeptSaysHowFarBackTheTableGoes(t *testing.T) {
	w := newPairs(t, storage.NewMemory(), table.Layout{Buckets: 1}, table.Settings{KeepHistory: table.KeepNothing})
	r, first := reader.New(w.Table()), put(t, w, pair{1, "a"})
	overtaken, err := r.Plan(t.Context(), reader.Query{AsOf: first})
	tabletest.Check(t, err)
	last := put(t, w, pair{1, "b"})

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
}
