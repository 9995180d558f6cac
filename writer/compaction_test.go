package writer_test

import (
	"context"
	"crypto/rand"
	"errors"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
	"github.com/bucketlake/bucketlake/writer"
)

func logCount(t *testing.T, store storage.Store) (n int) {
	for _, slice := range tabletest.Current(t, store) {
		n += len(slice.Logs)
	}
	return n
}

func timelineOf(t *testing.T, w *writer.Writer) *timeline.Timeline {
	tl, err := timeline.Load(t.Context(), tabletest.Of(w))
	check(t, err)
	return tl
}

// onBaseFile calls hook in place of storing each base file.
func onBaseFile(store storage.Store, hook func(store func() error) error) storage.Store {
	return storagetest.Intercept(store, func(c storagetest.Call, do func() error) error {
		if c.Op == "commit" && strings.HasSuffix(c.Name, ".parquet") && !strings.HasPrefix(c.Name, ".hoodie") {
			return hook(do)
		}
		return do()
	})
}

func TestACrowdedGroupIsCompactedWhileCommitsGoOn(t *testing.T) {
	eachLoggedTable(t, table.Settings{}, func(t *testing.T, w *writer.Writer, store storage.Store) {
		upsert(t, w, item{1, "eu", 0, "a"}, item{1, "us", 0, "a"})
		upsert(t, w, item{1, "us", 1, "quiet"})
		reached, proceed := make(chan struct{}), make(chan struct{})
		w = open(t, onBaseFile(store, func(store func() error) error {
			close(reached)
			<-proceed
			return store()
		}))
		for version := range int64(32) {
			upsert(t, w, item{1, "eu", version, "b"})
		}
		<-reached
		upsert(t, w, item{1, "eu", 40, "during"}, item{2, "eu", 1, "gone"})
		remove(t, w, itemKey{2, "eu"})
		want := []item{{1, "eu", 40, "during"}, {1, "us", 1, "quiet"}}
		wantItems(t, store, want...)
		close(proceed)
		check(t, w.Close(t.Context()))
		if wantItems(t, store, want...); logCount(t, store) != 3 {
			t.Errorf("%d logs are left; want the two from during the compaction, and the quiet group's", logCount(t, store))
		}
		tabletest.Verify(t, store)
	})
}

func TestLargeLogsAreCompacted(t *testing.T) {
	store, layout := storage.NewMemory(), itemLayout
	layout.Type, layout.Buckets = table.MergeOnRead, 1
	w := create[item](t, store, layout, table.Settings{})
	upsert(t, w, item{1, "eu", 0, "a"})
	var counts []int
	for id := range int64(2) {
		var noise strings.Builder
		for noise.Len() < 10<<20 {
			noise.WriteString(rand.Text())
		}
		upsert(t, w, item{id, "eu", 1, noise.String()})
		check(t, w.Close(t.Context()))
		counts = append(counts, logCount(t, store))
	}
	if !slices.Equal(counts, []int{1, 0}) {
		t.Errorf("after 10 and 20 MiB there were %v logs", counts)
	}
}

func TestOldLogsAreCompactedInPartitionsThatAreNoLongerWritten(t *testing.T) {
	eachLoggedTable(t, table.Settings{CompactAfter: time.Hour}, func(t *testing.T, _ *writer.Writer, store storage.Store) {
		var offset time.Duration
		ctx := t.Context()
		w := openTimed(t, store, commit.Timing{Now: func() time.Time { return time.Now().Add(offset) }})
		var counts []int
		for _, step := range []struct {
			minutes time.Duration
			region  string
		}{{0, "eu"}, {0, "us"}, {100, "eu"}, {159, "us"}, {161, "us"}, {162, "eu"}, {220, "eu"}, {223, "us"}} {
			offset = step.minutes * time.Minute
			_, err := writer.Upsert(ctx, w, []item{{1, step.region, int64(step.minutes), "a"}})
			check(t, errors.Join(err, w.Close(ctx)))
			counts = append(counts, logCount(t, store))
		}
		if want := []int{0, 0, 1, 2, 0, 1, 2, 0}; !slices.Equal(counts, want) {
			t.Errorf("there were %v logs, want %v", counts, want)
		}
	})
}

func TestALogIsRedoneIfItsSliceIsPlannedForCompaction(t *testing.T) {
	for _, finished := range []bool{false, true} {
		eachLoggedTable(t, table.Settings{}, func(t *testing.T, rival *writer.Writer, store storage.Store) {
			upsert(t, rival, item{1, "eu", 1, "a"})
			upsert(t, rival, item{2, "eu", 1, "b"})
			var logs []string
			w := open(t, storagetest.Intercept(store, func(c storagetest.Call, do func() error) error {
				if c.Op == "commit" && strings.Contains(c.Name, ".log.") {
					if logs = append(logs, c.Name); len(logs) == 1 && finished {
						compact(t, rival)
					} else if len(logs) == 1 {
						stopCompaction(t, store, 0)
					}
				}
				return do()
			}))
			upsert(t, w, item{3, "eu", 1, "c"})
			check(t, w.Close(t.Context()))
			if wantItems(t, store, item{1, "eu", 1, "a"}, item{2, "eu", 1, "b"}, item{3, "eu", 1, "c"}); len(logs) != 2 || logCount(t, store) != 1 {
				t.Errorf("the write stored %v, and the table has %d logs", logs, logCount(t, store))
			}
			tabletest.Verify(t, store)
		})
	}
}

// stopCompaction leaves one pending, with the given number of its files stored.
func stopCompaction(t *testing.T, store storage.Store, files int) {
	full := errors.New("the disk is full")
	w, err := writer.Open(t.Context(), "", &writer.Options{Parallel: 1, Storage: *tabletest.In(onBaseFile(store, func(store func() error) error {
		if files--; files < 0 {
			return full
		}
		return store()
	}))})
	check(t, err)
	_, err = w.Compact(t.Context())
	wantError(t, err, full)
}

func TestTheNextWriterFinishesACompactionFromItsStoredFiles(t *testing.T) {
	eachLoggedTable(t, table.Settings{}, func(t *testing.T, w *writer.Writer, store storage.Store) {
		rows := []item{{1, "a", 1, "x"}, {1, "b", 1, "x"}, {1, "c", 1, "x"}}
		upsert(t, w, rows...)
		upsert(t, w, rows...)
		stopCompaction(t, store, 2)
		planned, stored := timelineOf(t, w).PendingCompactions(), 0
		w = open(t, onBaseFile(store, func(store func() error) error { stored++; return store() }))
		rows[0].Value = "y"
		upsert(t, w, rows[0])
		check(t, w.Close(t.Context()))
		if wantItems(t, store, rows...); stored != 1 || len(planned) != 1 || !timelineOf(t, w).Committed(planned[0]) {
			t.Errorf("%d more files were stored, and the plans %v became %v", stored, planned, timelineOf(t, w).Instants())
		}
		tabletest.Verify(t, store)
	})
}

func TestACompactionKeepsTheCheckpoints(t *testing.T) {
	eachLoggedTable(t, table.Settings{}, func(t *testing.T, w *writer.Writer, store storage.Store) {
		upsert(t, w, item{1, "eu", 1, "a"})
		tx := w.Begin()
		check(t, errors.Join(write(t, w, tx, writer.OpUpsert, item{1, "eu", 2, "b"}), tx.Checkpoint("queue", "", "7")))
		_, err := tx.Commit(t.Context())
		check(t, err)
		compact(t, w)
		wantCheckpoint(t, store, "queue", "7")
	})
}

func TestAnOverwriteDuringACompactionWins(t *testing.T) {
	eachLoggedTable(t, table.Settings{KeepHistory: table.KeepNothing}, func(t *testing.T, w *writer.Writer, store storage.Store) {
		for version := range int64(2) {
			upsert(t, w, item{1, "eu", version, "a"}, item{1, "us", version, "a"})
		}
		stopCompaction(t, store, 1)
		want := []item{{2, "eu", 1, "new"}, {2, "us", 1, "new"}}
		_, err := writer.Overwrite(t.Context(), w, want)
		check(t, errors.Join(err, w.Close(t.Context())))
		_, err = w.Clean(t.Context())
		check(t, err)
		files := slices.DeleteFunc(tabletest.Objects(t, store, ""), func(name string) bool {
			_, data := filegroup.ParseFile(name, 0)
			return !data
		})
		if wantItems(t, store, want...); len(files) != 2 {
			t.Errorf("the table has the files %v", files)
		}
	})
}

func TestClosingStopsACompactionWhenItsContextEnds(t *testing.T) {
	eachLoggedTable(t, table.Settings{}, func(t *testing.T, w *writer.Writer, store storage.Store) {
		rows := []item{{1, "a", 1, "x"}, {1, "b", 1, "x"}}
		upsert(t, w, rows...)
		upsert(t, w, rows...)
		stopCompaction(t, store, 0)
		ctx, cancel := context.WithCancel(t.Context())
		w = open(t, onBaseFile(store, func(func() error) error {
			cancel()
			time.Sleep(20 * time.Millisecond)
			return ctx.Err()
		}))
		upsert(t, w, rows...)
		wantError(t, w.Close(ctx), context.Canceled)
		if res := compact(t, open(t, store)); res.Logs != 4 {
			t.Errorf("the next compaction gave %+v", res)
		}
		wantItems(t, store, rows...)
	})
}

func TestLogsGrowOldThoughInstantsLieAhead(t *testing.T) {
	eachLoggedTable(t, table.Settings{CompactAfter: time.Hour}, func(t *testing.T, _ *writer.Writer, store storage.Store) {
		var offset time.Duration
		ctx := t.Context()
		w := openTimed(t, store, commit.Timing{Now: func() time.Time { return time.Now().Add(offset) }})
		var counts []int
		for i, ahead := range []time.Duration{0, 1000 * time.Hour, 0, 59 * time.Minute, 61 * time.Minute} {
			offset = ahead
			_, err := writer.Upsert(ctx, w, []item{{1, "eu", int64(i), "a"}})
			check(t, errors.Join(err, w.Close(ctx)))
			counts = append(counts, logCount(t, store))
		}
		if want := []int{0, 1, 2, 3, 0}; !slices.Equal(counts, want) {
			t.Errorf("there were %v logs, want %v", counts, want)
		}
	})
}

func TestACompactionLeavesNoStrayInAGroupThatItDoesWithout(t *testing.T) {
	rows := []item{{1, "eu", 1, "a"}, {1, "us", 1, "a"}}
	for name, outdate := range map[string]func(t *testing.T, w *writer.Writer, store storage.Store, good string) error{
		"rescale": func(t *testing.T, w *writer.Writer, _ storage.Store, _ string) error {
			_, err := w.Rescale(t.Context(), 7, "")
			return err
		},
		"overwrite": func(t *testing.T, w *writer.Writer, _ storage.Store, _ string) error {
			_, err := writer.Overwrite(t.Context(), w, rows)
			return err
		},
		"restore past a lost log": func(t *testing.T, w *writer.Writer, store storage.Store, good string) error {
			lost := tabletest.Current(t, store)[0].Logs[1].Path
			check(t, store.Delete(t.Context(), lost))
			_, err := w.Restore(t.Context(), good)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachLoggedTable(t, table.Settings{}, func(t *testing.T, w *writer.Writer, store storage.Store) {
				upsert(t, w, rows...)
				good := upsert(t, w, rows...).Instant
				upsert(t, w, item{1, "eu", 2, "b"})
				upsert(t, w, rows[1])
				stopCompaction(t, store, 1)
				instant := timelineOf(t, w).PendingCompactions()[0]
				check(t, errors.Join(outdate(t, w, store, good), w.Close(t.Context())))
				compact(t, w)
				for _, name := range tabletest.Objects(t, store, "") {
					if f, _ := filegroup.ParseFile(name, 0); f.Instant == instant && !f.IsLog() && strings.Contains(f.Partition, "eu") {
						t.Errorf("%s is left", name)
					}
				}
			})
		})
	}
}

func TestARestoreFreesACompactionFromABadLog(t *testing.T) {
	for _, missing := range []bool{false, true} {
		eachLoggedTable(t, table.Settings{}, func(t *testing.T, w *writer.Writer, store storage.Store) {
			rows := []item{{1, "eu", 1, "a"}, {1, "us", 1, "a"}}
			upsert(t, w, rows...)
			good := upsert(t, w, rows...).Instant
			upsert(t, w, item{1, "eu", 2, "lost"})
			stopCompaction(t, store, 0)
			log := tabletest.Current(t, store)[0].Logs[1]
			if tabletest.Put(t, store, log.Path, make([]byte, log.Bytes)); missing {
				upsert(t, w, item{2, "us", 1, "undone"}) // as the newest commit's files are checked by all
				check(t, errors.Join(w.Close(t.Context()), store.Delete(t.Context(), log.Path)))
			}
			_, err := w.Compact(t.Context())
			wantError(t, err, table.ErrCorrupt, log.Path)
			_, err = w.Restore(t.Context(), good)
			check(t, err)
			compact(t, w)
			if wantItems(t, store, rows...); len(timelineOf(t, w).PendingCompactions()) > 0 {
				t.Error("the compaction is still pending")
			}
		})
	}
}

func TestAPlannerThatIsOvertakenByACleanGoesOn(t *testing.T) {
	eachLoggedTable(t, table.Settings{KeepHistory: table.KeepNothing}, func(t *testing.T, rival *writer.Writer, store storage.Store) {
		upsert(t, rival, item{1, "eu", 1, "a"})
		upsert(t, rival, item{1, "eu", 2, "b"})
		listings := 0
		compact(t, open(t, storagetest.Intercept(store, func(c storagetest.Call, do func() error) error {
			if c.Op == "list" && c.Name == "region=eu" {
				if listings++; listings == 1 { // the planner looks for lost logs
					compact(t, rival)
					_, err := rival.Clean(t.Context())
					check(t, err)
				}
			}
			return do()
		})))
		wantItems(t, store, item{1, "eu", 2, "b"})
	})
}

// A write that begins between the reading of the head and of the timeline looks like Hudi's.
func TestACompactionGoesOnWhicheverListingAWriteBeginsBefore(t *testing.T) {
	for listing, began := int32(1), true; began; listing++ {
		began = false
		eachLoggedTable(t, table.Settings{}, func(t *testing.T, first *writer.Writer, store storage.Store) {
			upsert(t, first, item{1, "eu", 1, "a"})
			upsert(t, first, item{1, "eu", 2, "b"})
			check(t, first.Close(t.Context()))
			reached, proceed := make(chan struct{}), make(chan struct{})
			rival := open(t, onBaseFile(store, func(store func() error) error {
				close(reached)
				<-proceed
				return store()
			}))
			var writing errgroup.Group
			var left atomic.Int32
			w := open(t, storagetest.Intercept(store, func(c storagetest.Call, do func() error) error {
				if c.Op == "list" && path.Clean(c.Name) == ".hoodie" && left.Add(-1) == 0 {
					began = true
					writing.Go(func() error {
						_, err := writer.Upsert(t.Context(), rival, []item{{1, "us", 1, "c"}})
						return err
					})
					<-reached
				}
				return do()
			}))
			left.Store(listing)
			res, err := w.Compact(t.Context())
			left.Store(0)
			close(proceed)
			if err = errors.Join(err, writing.Wait()); err != nil || res.Logs != 1 {
				t.Errorf("with a write before listing %d, the compaction gave %+v, %v", listing, res, err)
			}
			tabletest.Verify(t, store)
		})
	}
}
