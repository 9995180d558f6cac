package view_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

func TestAStalledPublisherHoldsUpNoCommitAndThenSkipsToTheNewest(t *testing.T) {
	f := oneBucket(t, table.Settings{})
	stalled := f.stallAt("put", "metadata.json")
	defer stalled.release()
	w := f.open(stalled)
	f.commit(w, 1, 2)
	<-stalled.reached
	for id := range int64(5) {
		f.commit(w, id)
	}
	d, err := w.Reader().Describe(t.Context())
	tabletest.Check(t, err)
	if w.IcebergLag() == 0 || d.Iceberg.Lag == 0 || d.Iceberg.Commit == d.Instant {
		t.Errorf("the writer's lag is %s, and the view is described as %+v", w.IcebergLag(), d.Iceberg)
	}
	stalled.release()
	tabletest.Check(t, w.Close(t.Context()))
	f.wantCurrent()
	if got := len(hinted(t, f.store).Snapshots); got != 3 || w.IcebergLag() != 0 {
		t.Errorf("got %d snapshots and a lag of %s, want those of the empty table, the first commit and the last", got, w.IcebergLag())
	}
}

func TestAPublisherThatWakesAfterItsVersionWasCleanedBringsNothingBack(t *testing.T) {
	for _, step := range []struct{ op, name string }{{"create", "changes"}, {"put", "list"}, {"put", "metadata.json"}, {"put", "hint"}} {
		t.Run(step.name, func(t *testing.T) {
			f := oneBucket(t, table.Settings{KeepHistory: table.KeepNothing})
			other := f.open(f.store)
			f.publish(other, span(0, 10)...)
			stalled := f.stallAt(step.op, step.name)
			defer stalled.release()
			late := f.open(stalled)
			tabletest.Check(t, other.Alter(t.Context(), func(s *table.Settings) { s.KeepHistory = 0 }))
			f.commit(late, 1)
			<-stalled.reached
			tabletest.Check(t, other.Alter(t.Context(), func(s *table.Settings) { s.KeepHistory = table.KeepNothing }))
			for id := range int64(4) {
				f.publish(other, id)
			}
			newest := hinted(t, f.store).number
			stalled.release()
			tabletest.Check(t, late.Close(t.Context()))
			if got := hinted(t, f.store).number; got != newest {
				t.Errorf("the hint went from %d to %d", newest, got)
			}
			f.wantCurrent()
			_, err := other.Clean(t.Context())
			tabletest.Check(t, err)
			if left := tabletest.Objects(t, f.store, folder+"/metadata"); len(left) != 2 {
				t.Errorf("a clean left %q", left)
			}
		})
	}
}

func TestAPublisherThatWakesAfterTheViewWasTurnedOffLeavesNothing(t *testing.T) {
	f := oneBucket(t, table.Settings{})
	stalled := f.stallAt("put", "metadata.json")
	defer stalled.release()
	w := f.open(stalled)
	f.commit(w, 1)
	<-stalled.reached
	tabletest.Check(t, f.open(f.store).Alter(t.Context(), func(s *table.Settings) { s.Iceberg = table.Off }))
	stalled.release()
	tabletest.Check(t, w.Close(t.Context()))
	if left := tabletest.Objects(t, f.store, folder); len(left) > 0 {
		t.Errorf("the view has %q", left)
	}
}

func TestConcurrentPublishersEachLeaveTheirCommitsInTheView(t *testing.T) {
	const writers = 3
	f := newFixture(t, storage.NewMemory(), table.Layout{Type: table.MergeOnRead, Buckets: 2}, table.Settings{})
	commits := testenv.Pick(t, int32(6), 40)
	var wg sync.WaitGroup
	for id := range int64(writers) {
		w := f.open(f.store)
		wg.Go(func() {
			for v := range commits {
				res, err := writer.Upsert(t.Context(), w, []row{{ID: id, V: v}, {ID: 100*id + 100 + int64(v), V: v}})
				err = errors.Join(err, w.Close(t.Context()))
				d, describing := w.Reader().Describe(t.Context())
				if err != nil || describing != nil || d.Iceberg.Commit < res.Instant {
					t.Errorf("after commit %s: %v, %v, %+v", res.Instant, err, describing, d)
					return
				}
			}
		})
	}
	wg.Wait()
	tabletest.Verify(t, f.store)
	m := hinted(t, f.store)
	if got := readAsSpecified(t, f.store, m, m.current()); len(got) != writers*int(commits+1) {
		t.Errorf("the view has %q", got)
	}
	for _, s := range m.Snapshots {
		if s.Summary["bucketlake.pending"] != "" {
			continue
		}
		var want []string
		for _, r := range tabletest.Rows[row](t, f.store, reader.Query{AsOf: s.commit()}) {
			want = append(want, widerRow{ID: r.ID, V: r.V}.String())
		}
		if got := readAsSpecified(t, f.store, m, s); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("the snapshot of %s has %q, want %q", s.commit(), got, want)
		}
	}
}

func TestACommitThatCompletesAfterALaterOneIsPublished(t *testing.T) {
	f := newFixture(t, storage.NewMemory(), table.Layout{Partition: []string{"part"}, Buckets: 1}, table.Settings{})
	f.partOf = func(id int64) string { return string(rune('a' + id)) }
	fast := f.open(f.store)
	var overtake sync.Once
	slow := f.open(storagetest.Intercept(f.store, func(c storagetest.Call, do func() error) error {
		if c.Op == "create" && strings.HasPrefix(c.Name, "part=a") {
			overtake.Do(func() {
				for range 10 { // more than a snapshot lists as recent
					f.publish(fast, 1)
				}
			})
		}
		return do()
	}))
	f.publish(slow, 0)
	f.wantCurrent()
	snapshots := hinted(t, f.store).Snapshots
	if before, now := snapshots[len(snapshots)-2].Summary, snapshots[len(snapshots)-1].Summary; before["bucketlake.pending"] == "" || now["bucketlake.pending"] != "" {
		t.Errorf("the last summaries are %v and %v", before, now)
	}
}

// guarded fails the test if a data file is deleted or replaced while any snapshot of the view names it.
func (f *fixture) guarded() (store storage.Store, changed *[]string) {
	var mu sync.Mutex
	changed = new([]string)
	return storagetest.Intercept(f.store, func(c storagetest.Call, do func() error) error {
		if strings.HasPrefix(c.Name, ".hoodie") || c.Op != "delete" && c.Op != "commit" {
			return do()
		}
		mu.Lock()
		defer mu.Unlock()
		if _, _, err := f.store.Get(context.Background(), c.Name); err == nil {
			*changed = append(*changed, c.Name)
			m := hinted(f.T, f.store)
			for _, s := range m.Snapshots {
				if slices.ContainsFunc(files{f.T, f.store, m}.entries(s), func(e manifestEntry) bool { return strings.HasSuffix(e.File.Path, c.Name) }) {
					f.Errorf("%s of %s, which the snapshot of %s names", c.Op, c.Name, s.commit())
				}
			}
		}
		return do()
	}), changed
}

func TestCleansAndPurgesChangeNoFileUnderAViewThatLags(t *testing.T) {
	for name, work := range map[string]func(context.Context, *writer.Writer) error{
		"clean": func(ctx context.Context, w *writer.Writer) error {
			if err := w.Alter(ctx, func(s *table.Settings) { s.KeepHistory = table.KeepNothing }); err != nil {
				return err
			}
			_, err := w.Clean(ctx)
			return err
		},
		"purge": func(ctx context.Context, w *writer.Writer) error {
			_, err := w.Purge(ctx, reader.Where("id", reader.Equal, 3))
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := oneBucket(t, table.Settings{})
			w := f.open(f.store)
			f.publish(w, span(0, 10)...)
			f.publish(w, 5, 6)
			dead := f.unpublished()
			_, err := dead.Compact(t.Context())
			tabletest.Check(t, err)
			f.publish(dead, 7)
			store, changed := f.guarded()
			tabletest.Check(t, work(t.Context(), f.open(store)))
			if name == "purge" {
				delete(f.notes, 3)
			}
			if len(*changed) == 0 {
				t.Error("no file was changed")
			}
			f.wantCurrent()
		})
	}
}
