package writer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/reader/verify"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline/commit"
	"github.com/bucketlake/bucketlake/writer"
)

// ballast returns a row that makes its base file outweigh a few hundred small logs.
func ballast(region string) item {
	rng := rand.New(rand.NewPCG(1, 1))
	var noise strings.Builder
	for noise.Len() < 64<<10 {
		fmt.Fprintf(&noise, "%016x", rng.Uint64())
	}
	return item{-1, region, 0, noise.String()}
}

func rollupsOf(slice filegroup.Slice) []filegroup.File {
	return slices.DeleteFunc(slices.Clone(slice.Logs), func(f filegroup.File) bool { return !f.IsRollup() })
}

func TestRollupsChangeNoRowAtAnyTime(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			testenv.SkipUnless(t, seed < 2)
			t.Parallel()
			h := &history{T: t, rng: rand.New(rand.NewPCG(seed, 9)), store: storage.NewMemory(), now: make(map[itemKey]version)}
			layout := tabletest.Kinds[1+seed%2].Of(itemLayout)
			layout.Buckets = 1
			w := create[item](t, h.store, layout, table.Settings{})
			h.writers = []*writer.Writer{w}
			heavy := ballast("r0")
			h.now[h.keyOf(heavy)] = version{item: heavy}
			h.take(func(w *writer.Writer) string { return upsert(t, w, heavy).Instant }, w)
			// Few commits touch each key, so that a rollup often has a key's only change.
			write := func(w *writer.Writer) string {
				op := []writer.Op{writer.OpUpsert, writer.OpUpsert, writer.OpInsert, writer.OpDelete}[h.rng.IntN(4)]
				h.values++
				row := item{h.rng.Int64N(historyKeys), "r0", int64(1 + h.values/16 + h.rng.IntN(4)), fmt.Sprint(h.values)}
				if old, known := h.now[h.keyOf(row)]; !known || row.Version >= old.Version && (op != writer.OpInsert || old.dead) {
					h.now[h.keyOf(row)] = version{row, op == writer.OpDelete}
				}
				tx := w.Begin()
				check(t, write(t, w, tx, op, row))
				res, err := tx.Commit(t.Context())
				check(t, err)
				return res.Instant
			}
			for len(rollupsOf(tabletest.Current(t, h.store)[0])) < 2 {
				for range 10 {
					h.take(write, w)
				}
				h.compare(h.past[h.rng.IntN(len(h.past))])
			}
			tabletest.Verify(t, h.store)
			compact(t, w)
			for range 10 { // which the deletes that the rollups kept must still hold back
				h.take(write, w)
			}
			h.compare(h.past[h.rng.IntN(len(h.past))])
		})
	}
}

// withRollup gives the table a base file, 32 logs, and a rollup of them.
func withRollup(t *testing.T, w *writer.Writer) (want []item) {
	upsert(t, w, ballast("eu"), item{0, "eu", 5, "deleted"})
	remove(t, w, item{0, "eu", 5, ""})
	want = []item{ballast("eu")}
	for id := range int64(32) {
		want = append(want, item{id + 1, "eu", 1, "a"})
		upsert(t, w, want[id+1])
	}
	return want
}

func TestReadsAndLookupsOpenARollupInPlaceOfItsLogs(t *testing.T) {
	t.Parallel()
	eachLoggedTable(t, table.Settings{}, func(t *testing.T, w *writer.Writer, store storage.Store) {
		want := withRollup(t, w)
		upsert(t, w, item{0, "eu", 4, "older than its delete"}, item{1, "eu", 1, "a"})
		var opened sync.Map
		counted := storagetest.Intercept(store, func(c storagetest.Call, do func() error) error {
			if c.Op == "open" && strings.Contains(c.Name, ".log.") {
				opened.Store(c.Name, true)
			}
			return do()
		})
		wantItems(t, counted, want...)
		if res := remove(t, open(t, counted), itemKey{32, "eu"}); res.Deleted != 1 {
			t.Errorf("got %+v", res)
		}
		logs := tabletest.Current(t, store)[0].Logs
		for i, log := range logs {
			if _, ok := opened.Load(log.Path); ok != (i == 32 || i == 33) {
				t.Errorf("log %d of %d was opened: %t", i, len(logs), ok)
			}
		}
	})
}

func TestARollupKeepsCommitTimesAndCountsOnlyItsOwnRows(t *testing.T) {
	t.Parallel()
	type stamped struct {
		ID   int64
		Time string `bucketlake:"_hoodie_commit_time"`
	}
	eachLoggedTable(t, table.Settings{}, func(t *testing.T, w *writer.Writer, store storage.Store) {
		want := []stamped{{-1, upsert(t, w, ballast("eu")).Instant}}
		for id := range int64(33) {
			res := upsert(t, w, item{id, "eu", 1, "a"})
			want = append(want, stamped{id, res.Instant})
			if res.Upserted != 1 {
				t.Errorf("commit %d: %+v", id, res)
			}
		}
		got := tabletest.Rows[stamped](t, store, reader.Query{})
		if !slices.Equal(got, want) || len(rollupsOf(tabletest.Current(t, store)[0])) != 1 {
			t.Errorf("got %v, want %v from a rollup", got, want)
		}
	})
}

// Hudi's readers still need such a log.
func TestVerifyFindsDamageInALogThatARollupRepeats(t *testing.T) {
	t.Parallel()
	eachLoggedTable(t, table.Settings{}, func(t *testing.T, w *writer.Writer, store storage.Store) {
		want := withRollup(t, w)
		log := tabletest.Current(t, store)[0].Logs[5]
		data := slices.Clone(tabletest.Get(t, store, log.Path))
		data[strings.Index(string(data), log.Instant+"_")]++ // in the page of sequence numbers
		tabletest.Put(t, store, log.Path, data)
		wantItems(t, store, want...)
		report, err := verify.Table(t.Context(), tabletest.Reader(t, store), verify.Options{})
		check(t, err)
		if len(report.Findings) != 1 || report.Findings[0].File != log.Path {
			t.Errorf("got %+v", report.Findings)
		}
	})
}

func TestAnHourOfSmallCommitsRetainsLittle(t *testing.T) {
	t.Parallel()
	type order struct {
		ID           int64
		Updated      time.Time
		Amount       float64
		Status, Note string
	}
	// With a compaction for every 32 logs, each commit of this input adds everyLogCompacted bytes.
	const rows, perCommit, everyLogCompacted = 83_000, 20, 175_000
	rng := rand.New(rand.NewPCG(1, 2))
	updated := time.Unix(1_700_000_000, 0)
	orderOf := func(id int) order {
		updated = updated.Add(time.Millisecond)
		status := []string{"new", "paid", "sent"}[rng.IntN(3)]
		return order{int64(id), updated, float64(rng.IntN(100_000)) / 100, status, fmt.Sprintf("%016x%016x", rng.Uint64(), rng.Uint64())}
	}
	store := storage.NewMemory()
	stored := func() (sum int) {
		for _, name := range tabletest.Objects(t, store, "") {
			sum += len(tabletest.Get(t, store, name))
		}
		return sum
	}
	var batch []order
	for id := range rows {
		batch = append(batch, orderOf(id))
	}
	layout := table.Layout{Key: []string{"id"}, Ordering: "updated", Buckets: 4, Type: table.MergeOnRead}
	upsert(t, create[order](t, store, layout, table.Settings{Iceberg: table.Off}), batch...) // the view has its own such test
	before := stored()

	var elapsed time.Duration
	w := openTimed(t, store, commit.Timing{Now: func() time.Time { return time.Now().Add(elapsed) }})
	commits, mostFiles := testenv.Pick(t, 70, 3700), 0
	var past string
	var pastRow order
	for i := range commits {
		batch = batch[:0]
		for range perCommit {
			batch = append(batch, orderOf(rng.IntN(rows)))
		}
		if res := upsert(t, w, batch...); i == commits/3 {
			past, pastRow = res.Instant, batch[perCommit-1]
		}
		check(t, w.Close(t.Context()))
		elapsed += time.Second
		if i%100 == 0 {
			mostFiles = max(mostFiles, len(tabletest.Current(t, store)[0].LogsToRead()))
		}
	}
	where := []reader.Condition{reader.Where("id", reader.Equal, pastRow.ID)}
	if got := tabletest.Rows[order](t, store, reader.Query{AsOf: past, Where: where}); len(got) != 1 || got[0].Note != pastRow.Note {
		t.Errorf("as of %s got %v, want %v", past, got, pastRow)
	}
	added := (stored() - before) / commits
	t.Logf("a table of %d bytes grew by %d a commit, and a read opened up to %d logs", before, added, mostFiles)
	if added > everyLogCompacted/10 || mostFiles > 160 {
		t.Error("that is too much")
	}
	if logs := len(tabletest.Current(t, store)[0].Logs); logs > 3600 {
		t.Errorf("%d logs are left, so some are older than an hour", logs)
	}
}

type remoteStore struct{ storage.Store }

func (remoteStore) Remote() bool { return true }

func TestLogsThatCannotStayOpenAreFetchedTogether(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		store, layout := storage.NewMemory(), itemLayout
		layout.Type, layout.Buckets = table.MergeOnRead, 1
		w := create[item](t, store, layout, table.Settings{})
		upsert(t, w, ballast("eu"))
		const logs = 32
		for n := range logs {
			upsert(t, w, item{1, "eu", 1, fmt.Sprint(n)})
		}
		slow := remoteStore{storagetest.Intercept(store, func(c storagetest.Call, do func() error) error {
			if c.Op == "read" && strings.Contains(c.Name, ".log.") {
				time.Sleep(time.Second)
			}
			return do()
		})}
		start := time.Now()
		rows := tabletest.Rows[item](t, slow, reader.Query{Memory: 16 << 20}) // which keeps only half of them open
		if want := []item{ballast("eu"), {1, "eu", 1, fmt.Sprint(logs - 1)}}; !slices.Equal(rows, want) {
			t.Errorf("got %.20v", rows)
		}
		if rounds := time.Since(start) / time.Second; rounds > 4 {
			t.Errorf("it waited for %d requests in turn", rounds)
		}
	})
}
