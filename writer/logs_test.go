package writer_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/columntest"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// eachLoggedTable runs test on an empty merge-on-read table of each version, with one bucket.
func eachLoggedTable(t *testing.T, settings table.Settings, test func(t *testing.T, w *writer.Writer, store storage.Store)) {
	for _, version := range []int{6, 9} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			store, layout := storage.NewMemory(), itemLayout
			layout.Type, layout.Version, layout.Buckets = table.MergeOnRead, version, 1
			test(t, create[item](t, store, layout, settings), store)
		})
	}
}

func compact(t testing.TB, w *writer.Writer) writer.CompactResult {
	t.Helper()
	res, err := w.Compact(t.Context())
	check(t, err)
	return res
}

func TestALateRowLosesWhenEverTheTableIsCompacted(t *testing.T) {
	put := func(value string, version int64) func(*testing.T, *writer.Writer) {
		return func(t *testing.T, w *writer.Writer) { upsert(t, w, item{1, "eu", version, value}) }
	}
	del := func(version int64) func(*testing.T, *writer.Writer) {
		return func(t *testing.T, w *writer.Writer) { remove(t, w, item{1, "eu", version, ""}) }
	}
	delAny := func(t *testing.T, w *writer.Writer) { remove(t, w, itemKey{1, "eu"}) }
	type steps = []func(*testing.T, *writer.Writer)
	for name, c := range map[string]struct {
		steps steps
		want  []item
	}{
		"to a newer row":               {steps{put("a", 1), put("new", 9), put("old", 4)}, []item{{1, "eu", 9, "new"}}},
		"to a delete":                  {steps{put("a", 1), del(9), put("b", 5)}, nil},
		"to a delete of no row":        {steps{del(1), del(9), put("b", 5)}, nil},
		"to the row that was deleted":  {steps{put("a", 9), delAny, put("b", 5)}, nil},
		"as a delete":                  {steps{put("a", 9), put("late", 4), del(5)}, []item{{1, "eu", 9, "a"}}},
		"but a tie goes to the latest": {steps{put("a", 5), del(5), put("b", 5), put("c", 5)}, []item{{1, "eu", 5, "c"}}},
	} {
		for compactions := range 1 << len(c.steps) {
			t.Run(fmt.Sprintf("%s/%04b", name, compactions), func(t *testing.T) {
				testenv.SkipUnless(t, compactions%3 == 0)
				eachLoggedTable(t, table.Settings{}, func(t *testing.T, w *writer.Writer, store storage.Store) {
					for i, step := range c.steps {
						if step(t, w); compactions>>i&1 == 1 {
							compact(t, w)
						}
					}
					wantItems(t, store, c.want...)
				})
			})
		}
	}
}

func TestAnExpiredDeleteCountsUntilItIsCompacted(t *testing.T) {
	eachLoggedTable(t, table.Settings{KeepDeletes: table.KeepNothing}, func(t *testing.T, w *writer.Writer, store storage.Store) {
		upsert(t, w, item{1, "eu", 9, "deleted"})
		remove(t, w, itemKey{1, "eu"})
		if res := upsert(t, w, item{1, "eu", 4, "late"}); res.Stale != 1 { // or Hudi would return the deleted row
			t.Errorf("the late row gave %+v", res)
		}
		wantItems(t, store)
		compact(t, w)
		upsert(t, w, item{1, "eu", 4, "late"})
		wantItems(t, store, item{1, "eu", 4, "late"})
	})
}

func TestTimesKeepTheirMicrosecondsAndOrderInLogsAndBaseFiles(t *testing.T) {
	type event struct {
		ID         int64
		At, Coarse time.Time
	}
	at := time.UnixMicro(1700000000123456).UTC()
	store := storage.NewMemory()
	w := create[event](t, store, table.Layout{Key: []string{"id"}, Ordering: "at", Type: table.MergeOnRead, Buckets: 1}, table.Settings{})
	want := []event{{1, at, at.Truncate(time.Millisecond)}, {2, at, at.Truncate(time.Millisecond)}}
	upsert(t, w, want[0], event{2, at.Add(-time.Microsecond), at})
	upsert(t, w, event{1, at.Add(-time.Microsecond), at}, want[1])
	for range 2 {
		if got := tabletest.Rows[event](t, store, reader.Query{}); !slices.Equal(got, want) {
			t.Errorf("the table has %v, want %v", got, want)
		}
		compact(t, w)
	}
}

func TestAPutOpensNoFileUnlessThereMayBeTombstones(t *testing.T) {
	eachLoggedTable(t, table.Settings{}, func(t *testing.T, w *writer.Writer, store storage.Store) {
		opened := func() int {
			recorder := tabletest.Record(store)
			if res := upsert(t, open(t, recorder), item{1, "eu", 5, "b"}); res.Upserted != 1 || res.Inserted+res.Updated != 0 {
				t.Errorf("the put gave %+v", res)
			}
			return len(recorder.Data("open")) + len(recorder.Data("get"))
		}
		upsert(t, w, item{1, "eu", 1, "a"}, item{2, "eu", 1, "a"})
		counts := []int{opened(), opened()}
		compact(t, w)
		counts = append(counts, opened())
		remove(t, w, itemKey{2, "eu"})
		if counts = append(counts, opened()); !slices.Equal(counts, []int{0, 0, 0, 1}) {
			t.Errorf("the puts opened %v files; want only the log with the delete, at the end", counts)
		}
	})
}

func TestAReadOfBaseFilesLagsUntilACompaction(t *testing.T) {
	eachLoggedTable(t, table.Settings{}, func(t *testing.T, w *writer.Writer, store storage.Store) {
		old, now := item{1, "eu", 1, "a"}, item{1, "eu", 2, "b"}
		upsert(t, w, old)
		upsert(t, w, now)
		for _, want := range []item{old, now} {
			if got := tabletest.Rows[item](t, store, reader.Query{BaseOnly: true}); !slices.Equal(got, []item{want}) {
				t.Errorf("the base files have %v, want %v", got, want)
			}
			compact(t, w)
		}
	})
}

func TestManyLargeLogsAreReadAndCompactedWithinTheLeastBudget(t *testing.T) {
	store, layout := storage.NewMemory(), itemLayout
	layout.Type, layout.Buckets = table.MergeOnRead, 1
	create[item](t, store, layout, table.Settings{})
	w, err := writer.Open(t.Context(), "", &writer.Options{Storage: *tabletest.In(store), Memory: 16 << 20, SpillDir: t.TempDir()})
	check(t, err)
	random, model := rand.New(rand.NewPCG(1, 1)), make(map[int64]item)
	for round := range int64(20) {
		var puts []item
		var deletes []itemKey
		for range 1500 {
			row := item{random.Int64N(20_000), "eu", round, strings.Repeat(fmt.Sprint(random.Int()), 20)}
			puts, model[row.ID] = append(puts, row), row
		}
		for range 100 {
			id := random.Int64N(20_000)
			deletes = append(deletes, itemKey{id, "eu"})
			delete(model, id)
		}
		tx := w.Begin()
		check(t, errors.Join(write(t, w, tx, writer.OpUpsert, puts...), write(t, w, tx, writer.OpDelete, deletes...)))
		_, err := tx.Commit(t.Context())
		check(t, err)
	}
	want := slices.SortedFunc(maps.Values(model), func(a, b item) int { return cmp.Compare(a.ID, b.ID) })
	for _, logs := range []int{19, 0} {
		if got := tabletest.Rows[item](t, store, reader.Query{Memory: 16 << 20}); !slices.Equal(got, want) {
			t.Fatalf("with %d logs the table has %d rows, which are not the %d of the model", logs, len(got), len(want))
		}
		if res := compact(t, w); res.Logs != logs {
			t.Errorf("the compaction folded %d logs, want %d", res.Logs, logs)
		}
	}
}

// Hudi's lookups see no tombstone, and would store the key a second time.
func TestAKeyThatReturnsGoesWhereLookupsFindIt(t *testing.T) {
	for _, index := range []table.Index{table.BloomIndex, table.SimpleIndex} {
		store, layout := storage.NewMemory(), itemLayout
		layout.Type, layout.Index, layout.Buckets = table.MergeOnRead, index, 1
		w := create[item](t, store, layout, table.Settings{})
		want := []item{{1, "eu", 3, "back"}, {2, "eu", 1, "a"}}
		upsert(t, w, item{1, "eu", 1, "a"}, want[1])
		remove(t, w, item{1, "eu", 2, ""})
		compact(t, w)
		upsert(t, w, want[0])
		if got := tabletest.Rows[item](t, store, reader.Query{BaseOnly: true}); !slices.Equal(got, want) {
			t.Errorf("with the %s index the base files have %v, want %v", index, got, want)
		}
	}
}

func TestANewBaseFileDoesNotBuryALostLog(t *testing.T) {
	store, layout := storage.NewMemory(), itemLayout
	layout.Type, layout.Index, layout.Buckets = table.MergeOnRead, table.BloomIndex, 1
	w := create[item](t, store, layout, table.Settings{})
	upsert(t, w, item{1, "eu", 1, "a"})
	upsert(t, w, item{1, "eu", 2, "b"})
	lost := tabletest.Current(t, store)[0].Logs[0].Path
	check(t, store.Delete(t.Context(), lost))
	upsert(t, open(t, store), item{2, "eu", 1, "new"})
	_, err := reader.Get[item](t.Context(), w.Reader(), itemKey{1, "eu"})
	if !errors.Is(err, table.ErrCorrupt) || !strings.Contains(err.Error(), lost) {
		t.Errorf("got %v, want a corruption error that names %s", err, lost)
	}
}

func TestLogsOfWideRowsAreReadWithinTheBudget(t *testing.T) {
	const memory, logs, rowsEach = 16 << 20, 12, 16
	store, layout := storage.NewMemory(), itemLayout
	layout.Type, layout.Buckets = table.MergeOnRead, 1
	w := create[item](t, store, layout, table.Settings{})
	for round := range logs {
		rows := make([]item, rowsEach)
		for i := range rows {
			rows[i] = item{int64(i*logs + round), "eu", 1, fmt.Sprint(i) + strings.Repeat("x", 128<<10)}
		}
		upsert(t, w, rows...)
	}
	snapshot, err := filegroup.Latest(t.Context(), tabletest.Of(w))
	check(t, err)
	before, rows, held := liveHeap(), 0, int64(0)
	for b, err := range filegroup.NewReader(snapshot).Select(t.Context(), tabletest.Current(t, store)[0], filegroup.Selection{Columns: snapshot.Schema(), Memory: memory}) {
		if check(t, err); rows == 0 {
			held = liveHeap() - before
		}
		rows += b.Rows()
	}
	if rows != logs*rowsEach || held > memory {
		t.Errorf("%d rows were read in %d MiB", rows, held>>20)
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestOldLogsAndTombstonesFollowAWiderKeyAndOrdering(t *testing.T) {
	type narrow struct {
		ID      int32
		Region  string
		Version int32
	}
	for _, compacted := range []bool{false, true} {
		store, layout := storage.NewMemory(), itemLayout
		layout.Type, layout.Buckets = table.MergeOnRead, 1
		w := create[narrow](t, store, layout, table.Settings{})
		upsert(t, w, narrow{-1, "eu", 1}, narrow{2, "eu", 1}, narrow{3, "eu", 1}, narrow{4, "eu", 1})
		upsert(t, w, narrow{4, "eu", 7}, narrow{5, "eu", 7})
		if remove(t, w, narrow{-1, "eu", 9}, narrow{2, "eu", 9}, narrow{3, "eu", 9}); compacted {
			compact(t, w)
		}
		columns, err := record.SchemaOf[item]()
		check(t, err)
		opts, err := staging.Options{}.Complete()
		check(t, err)
		stage, err := staging.NewStage(tabletest.Of(w), (*schema.Schema)(columns), opts)
		check(t, err)
		defer stage.Close()
		puts, err := record.NewBatch(columns, []item{{-1, "eu", 8, "late"}, {2, "eu", 1 << 40, "back"}, {4, "eu", 6, "late"}})
		check(t, err)
		deletes, err := record.NewBatch(columns, []item{{3, "eu", 9, ""}, {5, "eu", 1 << 40, ""}})
		check(t, err)
		router := stage.NewRouter()
		check(t, errors.Join(router.Add(t.Context(), (*column.Batch)(puts), change.Upsert, 0), router.Add(t.Context(), (*column.Batch)(deletes), change.Delete, 3)))
		_, err = w.Engine().Commit(t.Context(), stage, change.Upsert)
		check(t, err)
		for w = open(t, store); ; compact(t, w) {
			wantItems(t, store, item{2, "eu", 1 << 40, "back"}, item{4, "eu", 7, ""})
			if res := upsert(t, w, item{-1, "eu", 8, "late"}, item{3, "eu", 8, "late"}, item{5, "eu", 1 << 39, "late"}); res.Stale != 3 {
				t.Fatalf("the late rows gave %+v", res)
			}
			if tabletest.Verify(t, store); logCount(t, store) == 0 {
				break
			}
		}
	}
}

func TestARewriteKeepsNoFoldedSliceOnDisk(t *testing.T) {
	store, layout, spills := storage.NewMemory(), itemLayout, t.TempDir()
	layout.Type, layout.Index, layout.Buckets = table.MergeOnRead, table.SimpleIndex, 1
	w := create[item](t, store, layout, table.Settings{})
	rows := []item{{1, "a", 1, "x"}, {1, "b", 1, "x"}, {1, "c", 1, "x"}}
	upsert(t, w, rows...)
	upsert(t, w, rows...)
	stopCompaction(t, store, 0)
	var left []string
	w, err := writer.Open(t.Context(), "", &writer.Options{SpillDir: spills, Storage: *tabletest.In(storagetest.Intercept(store, func(c storagetest.Call, do func() error) error {
		if c.Op == "put" && strings.Contains(c.Name, "staged-") && left == nil {
			left = append([]string{}, tabletest.Objects(t, storage.NewDisk(spills), "")...)
		}
		return do()
	}))})
	check(t, err)
	upsert(t, w, rows...)
	if check(t, w.Close(t.Context())); len(left) != 1 {
		t.Errorf("once the groups were merged, the spill folder had %v; want only its lock", left)
	}
}

// By the budget, a log is held, read beside the others, or passed through a sorter, and one scan may do all three.
func TestLogsOfAllSizesGiveTheSameRowsUnderAnyBudget(t *testing.T) {
	store, layout := storage.NewMemory(), itemLayout
	layout.Type, layout.Buckets = table.MergeOnRead, 1
	w := create[item](t, store, layout, table.Settings{})
	random, model := rand.New(rand.NewPCG(2, 1)), make(map[int64]item)
	for round, count := range []int{3000, 5, 400, 1, 2500, 30, 30, 900, 2, 150} {
		tx := w.Begin()
		puts := make([]item, count)
		for i := range puts {
			puts[i] = item{random.Int64N(4000), "eu", int64(round), strings.Repeat(fmt.Sprint(random.Int()), random.IntN(8))}
			model[puts[i].ID] = puts[i]
		}
		check(t, write(t, w, tx, writer.OpUpsert, puts...))
		for range round % 3 * 20 {
			id := random.Int64N(4000)
			delete(model, id)
			check(t, write(t, w, tx, writer.OpDelete, itemKey{id, "eu"}))
		}
		_, err := tx.Commit(t.Context())
		check(t, err)
	}
	want := slices.SortedFunc(maps.Values(model), func(a, b item) int { return cmp.Compare(a.ID, b.ID) })
	if got := tabletest.Rows[item](t, store, reader.Query{}); !slices.Equal(got, want) {
		t.Fatalf("the table has %d rows, which are not the %d of the model", len(got), len(want))
	}
	snapshot, err := filegroup.Latest(t.Context(), tabletest.Of(w))
	check(t, err)
	under := func(budget int64) (lines []string) {
		selection := filegroup.Selection{Columns: snapshot.Schema(), Memory: budget, SpillDir: t.TempDir()}
		for b, err := range filegroup.NewReader(snapshot).Select(t.Context(), tabletest.Current(t, store)[0], selection) {
			check(t, err)
			lines = append(lines, columntest.Lines(b)...)
		}
		return lines
	}
	ample := under(128 << 20)
	for budget := int64(256 << 10); budget <= 32<<20; budget *= 2 {
		if got := under(budget); !slices.Equal(got, ample) {
			t.Errorf("under %d KiB the slice has %d rows, which are not the table's %d", budget>>10, len(got), len(ample))
		}
	}
}
