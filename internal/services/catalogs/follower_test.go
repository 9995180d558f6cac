package catalogs_test

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

const registration = ".hoodie/.bucketlake/catalog.json"

func TestMain(m *testing.M) {
	tabletest.PublishInBackground()
	m.Run()
}

// countingStore counts the reads of the registration.
type countingStore struct {
	storage.Store
	looks atomic.Int32
}

func (s *countingStore) Get(ctx context.Context, name string) ([]byte, storage.Version, error) {
	if name == registration {
		s.looks.Add(1)
	}
	return s.Store.Get(ctx, name)
}

func open(t *testing.T, store storage.Store, view table.Switch, log *slog.Logger) *writer.Writer {
	opts := &writer.Options{Storage: *tabletest.In(store), Settings: table.Settings{Iceberg: view}, Logger: log}
	w, err := writer.Create(t.Context(), "", tabletest.Schema(t, "id INT"), table.Layout{Key: []string{"id"}, Buckets: 1}, opts)
	tabletest.Check(t, err)
	tabletest.Check(t, w.Close(t.Context()))
	w, err = writer.Open(t.Context(), "", opts)
	tabletest.Check(t, err)
	return w
}

func commit(t *testing.T, w *writer.Writer) {
	_, err := writer.Upsert(t.Context(), w, []struct{ ID int32 }{{1}})
	tabletest.Check(t, err)
}

func TestATableInNoCatalogIsSeldomLookedAt(t *testing.T) {
	for _, view := range []table.Switch{table.On, table.Off} {
		synctest.Test(t, func(t *testing.T) {
			store := &countingStore{Store: storage.NewMemory()}
			w := open(t, store, view, nil)
			wantLooks := func(after string, want int32) {
				t.Helper()
				if got := store.looks.Swap(0); got != want {
					t.Errorf("with the view %s, %s made %d looks, want %d", view, after, got, want)
				}
			}
			store.looks.Store(0)
			commit(t, w)
			tabletest.Check(t, w.Close(t.Context()))
			wantLooks("one commit", 1)
			for range 15 {
				time.Sleep(time.Second)
				commit(t, w)
			}
			time.Sleep(time.Minute)
			wantLooks("15 seconds of commits", 2)
			w.CatchUp(t.Context())
			tabletest.Check(t, w.Close(t.Context()))
			wantLooks("no commit", 0)
		})
	}
}

func TestARegistrationThatIsNotValidIsWarnedOfOnce(t *testing.T) {
	for content, cause := range map[string]string{
		`{`: "damaged",
		`{"rest":{"url":"http://user:secret@127.0.0.1:1","name":"a.b"}}`:    "damaged",
		`{"glue":"shop.orders","region":"eu-west-1","location":"s3://a/b"}`: "copied or moved",
	} {
		var log strings.Builder
		store := storage.NewMemory()
		w := open(t, store, table.On, slog.New(slog.NewTextHandler(&log, nil)))
		tabletest.Put(t, store, registration, []byte(content))
		for range 2 {
			commit(t, w)
			if state := w.AwaitCatalogs(t.Context()).State(); state != "failed" {
				t.Errorf("with %s the state is %q", content, state)
			}
		}
		tabletest.Check(t, w.Close(t.Context()))
		if strings.Count(log.String(), cause) != 1 || strings.Contains(log.String(), "secret") {
			t.Errorf("with %s the log has:\n%s", content, &log)
		}
	}
}
