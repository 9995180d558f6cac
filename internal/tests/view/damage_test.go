package view_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
)

func (f *fixture) wantErased(note string) {
	f.Helper()
	for _, name := range tabletest.Objects(f, f.store, folder) {
		if slices.Contains(valuesIn(f.T, name, tabletest.Get(f, f.store, name)), note) {
			f.Errorf("%s still has %s", name, note)
		}
	}
}

func TestAPurgeErasesTheFilesOfAViewWhoseVersionsWereLost(t *testing.T) {
	f := oneBucket(t, table.Settings{})
	w := f.open(f.store)
	f.publish(w, span(0, 10)...)
	for range 6 {
		f.publish(w, 3)
	}
	tabletest.Check(t, f.store.Delete(t.Context(), tabletest.Objects(t, f.store, folder+"/metadata")...))
	w = f.open(f.store)
	_, err := w.Publish(t.Context())
	tabletest.Check(t, err)
	_, err = w.Purge(t.Context(), reader.Where("id", reader.Equal, 3))
	tabletest.Check(t, err)
	f.wantErased(f.notes[3])
}

func TestAPurgeMendsAViewThatHasLostAShard(t *testing.T) {
	f := newFixture(t, storage.NewMemory(), table.Layout{Buckets: 1}, table.Settings{})
	w := f.open(f.store)
	f.publish(w, span(0, 10)...)
	for _, name := range tabletest.Objects(t, f.store, folder) {
		if strings.HasSuffix(name, "groups.gz") {
			tabletest.Check(t, f.store.Delete(t.Context(), name))
		}
	}
	for range 2 {
		w := f.openWith(f.store, slog.New(slog.DiscardHandler))
		if _, err := w.Purge(t.Context(), reader.Where("id", reader.Equal, 77)); err != nil {
			t.Error("purge:", err)
		}
	}
	tabletest.Verify(t, f.store)
}

func TestADamagedLogInAnotherPartitionBlocksNoPurge(t *testing.T) {
	f := newFixture(t, storage.NewMemory(), table.Layout{Type: table.MergeOnRead, Partition: []string{"part"}, Buckets: 1}, table.Settings{})
	f.partOf = func(id int64) string { return string(rune('a' + id%2)) }
	f.publish(f.open(f.store), span(0, 10)...)
	f.publish(f.unpublished(), 1)
	for _, name := range tabletest.Objects(t, f.store, "part=b") {
		if strings.Contains(name, ".log.") {
			data := tabletest.Get(t, f.store, name)
			clear(data[len(data)/2:])
			tabletest.Put(t, f.store, name, data)
		}
	}
	w := f.openWith(f.store, slog.New(slog.DiscardHandler))
	_, err := w.Purge(t.Context(), reader.Where("id", reader.Equal, 2), reader.Where("part", reader.Equal, "a"))
	tabletest.Check(t, err)
	if hinted(t, f.store) != nil {
		t.Error("a view that cannot follow the purge is still there")
	}
}

func TestACommitThatCleansDoesNotWaitForARound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, storage.NewMemory(), table.Layout{Buckets: 1}, table.Settings{})
		w := f.open(f.store)
		keep := w.Engine().Session().Table().Settings().KeepHistory
		for range 8 {
			f.publish(w, 1)
			time.Sleep(keep / 4)
		}
		slow := f.open(storagetest.Intercept(f.store, func(c storagetest.Call, do func() error) error {
			if c.Op == "put" && strings.HasSuffix(c.Name, "list.avro") {
				time.Sleep(5 * time.Minute)
			}
			return do()
		}))
		start, oldest := time.Now(), hinted(t, f.store).Snapshots[0]
		f.commit(slow, 1)
		if took := time.Since(start); took > time.Minute || hinted(t, f.store).Snapshots[0].ID == oldest.ID {
			t.Errorf("the upsert took %s, and left the snapshots %v", took, hinted(t, f.store).Snapshots)
		}
		tabletest.Check(t, slow.Close(t.Context()))
	})
}

func TestAPublisherThatWakesAfterAPurgeLeavesNothingOfIt(t *testing.T) {
	f := oneBucket(t, table.Settings{})
	other := f.open(f.store)
	f.publish(other, span(0, 10)...)
	stalled := f.stallAt("commit", "changes")
	defer stalled.release()
	late := f.open(stalled)
	f.commit(late, 3)
	<-stalled.reached
	f.publish(other, 4)
	_, err := other.Purge(t.Context(), reader.Where("id", reader.Equal, 3))
	tabletest.Check(t, err)
	stalled.release()
	tabletest.Check(t, late.Close(t.Context()))
	_, err = other.Clean(t.Context())
	tabletest.Check(t, err)
	f.wantErased(f.notes[3])
}

// likeMinIO lets a Match pass on a missing hint.
type likeMinIO struct{ storage.Store }

func (likeMinIO) Remote() bool { return true }

func (s likeMinIO) Put(ctx context.Context, name string, data []byte, cond storage.Condition) error {
	if strings.HasSuffix(name, "version-hint.text") {
		if _, _, err := s.Get(ctx, name); err != nil {
			cond.Match = ""
		}
	}
	return s.Store.Put(ctx, name, data, cond)
}

func TestTheViewStaysOffWhereAMatchPassesOnAMissingHint(t *testing.T) {
	f := oneBucket(t, table.Settings{})
	stalled := f.stallAt("put", "manifests/")
	defer stalled.release()
	w := f.open(likeMinIO{stalled})
	f.commit(w, 1)
	<-stalled.reached
	tabletest.Check(t, f.open(f.store).Alter(t.Context(), func(s *table.Settings) { s.Iceberg = table.Off }))
	stalled.release()
	tabletest.Check(t, w.Close(t.Context()))
	if left := tabletest.Objects(t, f.store, folder); len(left) > 0 {
		t.Errorf("the view has %q", left)
	}
}

func TestAVersionWhoseReplyWasLostKeepsItsFiles(t *testing.T) {
	f := newFixture(t, storage.NewMemory(), table.Layout{Type: table.MergeOnRead, Buckets: 2}, table.Settings{})
	other := f.open(f.store)
	f.publish(other, span(0, 10)...)
	done := false
	w := f.open(storagetest.Intercept(f.store, func(c storagetest.Call, do func() error) error {
		err := do()
		if c.Op == "put" && strings.HasSuffix(c.Name, "metadata.json") && !done && err == nil {
			done = true
			_, err := other.AddColumns(t.Context(), "extra STRING")
			tabletest.Check(t, err)
			_, err = other.Purge(t.Context(), reader.Where("id", reader.Equal, 77))
			tabletest.Check(t, err)
			if _, _, err := f.store.Get(t.Context(), c.Name); err != nil { // as s3Store.confirm does
				return storage.ErrOvertaken
			}
		}
		return err
	}))
	f.publish(w, 3)
	f.wantCurrent()
}

func TestAHintThatLagsOrIsLostIsFoundAndRepaired(t *testing.T) {
	for _, lost := range []bool{false, true} {
		t.Run(fmt.Sprint("lost ", lost), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := oneBucket(t, table.Settings{})
				f.publish(f.open(f.store), span(0, 10)...)
				f.publish(f.openWith(storagetest.Intercept(f.store, func(c storagetest.Call, do func() error) error {
					if c.Op == "put" && strings.Contains(c.Name, "hint") {
						return errKilled
					}
					return do()
				}), slog.New(slog.DiscardHandler)), 3)
				if lost {
					tabletest.Check(t, f.store.Delete(t.Context(), folder+"/metadata/version-hint.text"))
				}
				time.Sleep(time.Hour)
				w := f.open(f.store)
				d, err := w.Reader().Describe(t.Context())
				tabletest.Check(t, err)
				res, err := w.Repair(t.Context())
				tabletest.Check(t, err)
				if d.Iceberg.Lag < time.Hour || len(res.Before.Findings) != 1 || hinted(t, f.store) == nil {
					t.Fatalf("the lag was %s, and the repair found %v", d.Iceberg.Lag, res.Before.Findings)
				}
				f.wantCurrent()
			})
		})
	}
}

func TestACommitThatRacesTurningTheViewOnIsPublished(t *testing.T) {
	f := oneBucket(t, table.Settings{Iceberg: table.Off})
	f.publish(f.open(f.store), 1)
	written, done := false, false
	w := f.open(storagetest.Intercept(f.store, func(c storagetest.Call, do func() error) error {
		written = written || c.Op == "commit"
		if written && !done && c.Op == "put" && strings.HasSuffix(strings.TrimSuffix(c.Name, ".json"), "head") {
			done = true
			tabletest.Check(t, f.open(f.store).Alter(t.Context(), func(s *table.Settings) { s.Iceberg = table.On }))
		}
		return do()
	}))
	f.publish(w, 2)
	if !done {
		t.Fatal("the commit never replaced the head")
	}
	f.wantCurrent()
}

func TestACleanMendsAViewThatHasLostAShard(t *testing.T) {
	f := newFixture(t, storage.NewMemory(), table.Layout{Buckets: 1}, table.Settings{KeepHistory: table.KeepNothing})
	f.publish(f.open(f.store), span(0, 10)...)
	for _, name := range tabletest.Objects(t, f.store, folder) {
		if strings.HasSuffix(name, "groups.gz") {
			tabletest.Check(t, f.store.Delete(t.Context(), name))
		}
	}
	_, err := f.openWith(f.store, slog.New(slog.DiscardHandler)).Clean(t.Context())
	tabletest.Check(t, err)
	tabletest.Verify(t, f.store)
}

func TestAnOpenWriterNoticesAnotherViewWithTheSameNumber(t *testing.T) {
	f, other := oneBucket(t, table.Settings{}), oneBucket(t, table.Settings{})
	w := f.open(f.store)
	f.publish(w, 1)
	other.publish(other.open(other.store), 1)
	tabletest.Check(t, f.store.Delete(t.Context(), tabletest.Objects(t, f.store, folder)...))
	for _, name := range tabletest.Objects(t, other.store, folder) {
		tabletest.Put(t, f.store, name, tabletest.Get(t, other.store, name))
	}
	_, err := w.AddColumns(t.Context(), "extra STRING")
	tabletest.Check(t, errors.Join(err, w.Close(t.Context())))
	f.wantCurrent()
}
