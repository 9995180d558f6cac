package network_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/testutil/s3test"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/load"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// latency is what each request takes in simulated time, in which nothing else takes any.
const latency = 100 * time.Millisecond

// trace is the requests of some work. Those of one round were under way together.
type trace struct {
	rounds   [][]string
	requests int
	// publishing has the rounds that follow those, from the first look at the Iceberg view on.
	publishing [][]string
	// bytes is the length of the ranges that were asked for.
	bytes int
	// upkeep is set if a clean, an archiving, a manifest or a compaction followed the commit.
	upkeep bool
}

func (tr trace) String() string {
	var text strings.Builder
	for i, requests := range tr.rounds {
		fmt.Fprintf(&text, "\n%3d  %s", i+1, strings.Join(slices.Sorted(slices.Values(requests)), "\n     "))
	}
	return text.String()
}

// distant is a table on a simulated server that answers each request after the same time.
type distant struct {
	*testing.T
	server *s3test.Server
	kind   table.Type
	want   model
	// parts is the number of partitions, over which the ids go round.
	parts int64

	mu    sync.Mutex
	began time.Time
	trace trace
}

// newDistant makes a table that has the given rows.
func newDistant(t *testing.T, layout table.Layout, parts int64, rows []row) *distant {
	d := &distant{T: t, server: s3test.Simulate(t), kind: layout.Type, want: make(model), parts: parts}
	for i := range rows {
		rows[i].Part = d.partOf(rows[i].ID)
		d.want[rows[i].ID] = rows[i]
	}
	layout.Key = []string{"id"}
	if parts > 1 {
		layout.Partition = []string{"part"}
	}
	columns := tabletest.Schema(t, "id BIGINT, part STRING, value STRING")
	w, err := writer.Create(t.Context(), d.server.Location("t"), columns, layout, d.options())
	check(t, err)
	_, err = writer.Upsert(t.Context(), w, rows)
	check(t, errors.Join(err, w.Close(t.Context())))
	return d
}

func (d *distant) partOf(id int64) string { return fmt.Sprint("p", id%d.parts) }

// options are those of a new process, as each client learns about the bucket by itself.
func (d *distant) options() *writer.Options {
	opts := &writer.Options{Storage: table.Storage{S3: s3.New(d.server.Client.Options())}, Logger: quiet, Parallel: 2}
	opts.Listener.End = func(_ context.Context, e writer.Event) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.trace.upkeep = d.trace.upkeep || slices.Contains([]string{writer.ActivityClean, writer.ActivityManifest, writer.ActivityCompaction}, e.Activity)
	}
	return opts
}

// describe returns what a request does, and to which of the table's objects or folders.
func describe(r *http.Request) string {
	if query := r.URL.Query(); query.Has("prefix") {
		return "LIST " + strings.TrimPrefix(query.Get("prefix"), "t/")
	} else if query.Has("delete") {
		return "DELETE several"
	}
	return r.Method + " " + strings.TrimPrefix(r.URL.Path, "/lake/t/")
}

func (d *distant) delay(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
	d.mu.Lock()
	round := int(time.Since(d.began) / latency)
	for len(d.trace.rounds) <= round {
		d.trace.rounds = append(d.trace.rounds, nil)
	}
	d.trace.rounds[round] = append(d.trace.rounds[round], describe(r))
	d.trace.requests++
	var first, last int
	if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last); err == nil {
		d.trace.bytes += last + 1 - first
	}
	d.mu.Unlock()
	time.Sleep(latency)
	bucket.ServeHTTP(w, r)
}

// measure returns the requests of work, with any that go on after it has returned.
func (d *distant) measure(work func(context.Context)) trace {
	d.began = time.Now()
	d.trace = trace{}
	d.server.Always(d.delay)
	defer d.server.Hook(nil)
	work(d.Context())
	time.Sleep(10 * latency)
	d.mu.Lock()
	defer d.mu.Unlock()
	tr := d.trace
	if i := slices.IndexFunc(tr.rounds, func(round []string) bool { return slices.Contains(round, "GET "+iceberg.HintFile) }); i >= 0 {
		tr.rounds, tr.publishing = tr.rounds[:i], tr.rounds[i:]
	}
	return tr
}

// change returns the nth of a series of updates, and applies it to the model.
func (d *distant) change(n int) []row {
	id := int64(n * 7 % len(d.want))
	d.want[id] = row{id, d.partOf(id), fmt.Sprint("change", n)}
	return []row{d.want[id]}
}

// load does what the command does for a file of rows.
func (d *distant) load(rows []row) trace {
	input := filepath.Join(d.TempDir(), "rows.csv")
	check(d, os.WriteFile(input, csvOf(rows), 0o600))
	job := load.Job{Location: d.server.Location("t"), Inputs: []string{input}, Options: *d.options()}
	return d.measure(func(ctx context.Context) {
		res, err := job.Run(ctx)
		check(d, err)
		check(d, res.Writer.Close(ctx))
	})
}

// get does what the command does for a key.
func (d *distant) get(id int64, withPartition bool) trace {
	where := []reader.Condition{reader.Where("id", reader.Equal, id)}
	if withPartition {
		where = append(where, reader.Where("part", reader.Equal, d.partOf(id)))
	}
	return d.measure(func(ctx context.Context) {
		r, err := reader.Open(ctx, d.server.Location("t"), &reader.Options{Storage: d.options().Storage, ReadAtOnce: true})
		check(d, err)
		plan, err := r.PlanGet(ctx, reader.Query{Where: where})
		check(d, err)
		var got []row
		for b, err := range plan.Batches(ctx) {
			check(d, err)
			rows, err := record.Rows[row](b)
			check(d, err)
			got = append(got, rows...)
		}
		if !slices.Equal(got, []row{d.want[id]}) {
			d.Errorf("got %v, want %v", got, d.want[id])
		}
	})
}

func (d *distant) open() *writer.Writer {
	w, err := writer.Open(d.Context(), d.server.Location("t"), d.options())
	check(d, err)
	return w
}

func (d *distant) upsert(w *writer.Writer, rows []row) trace {
	return d.measure(func(ctx context.Context) {
		_, err := writer.Upsert(ctx, w, rows)
		check(d, err)
		check(d, w.Close(ctx))
	})
}

func roundsOf(traces []trace) (rounds []int) {
	for _, tr := range traces {
		rounds = append(rounds, len(tr.rounds))
	}
	return rounds
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func summary(traces []trace) string {
	var inARow, requests float64
	for _, tr := range traces {
		inARow += float64(len(tr.rounds)) / float64(len(traces))
		requests += float64(tr.requests) / float64(len(traces))
	}
	rounds := roundsOf(traces)
	return fmt.Sprintf("median %d, mean %.1f and at most %d in a row, of %.1f requests", median(rounds), inARow, slices.Max(rounds), requests)
}

// wantRounds holds each trace to a limit, which is wider if it has upkeep.
func wantRounds(t *testing.T, what string, traces []trace, limit int) {
	t.Helper()
	for n, tr := range traces {
		if len(tr.rounds) > limit+upkeepRounds || len(tr.rounds) > limit && !tr.upkeep {
			t.Errorf("%s %d waits for %d requests in a row:%s", what, n, len(tr.rounds), tr)
		}
	}
	if rounds := roundsOf(traces); median(rounds) > limit {
		t.Errorf("%s: most have upkeep: %v", what, rounds)
	}
	t.Logf("%s: %s", what, summary(traces))
}

// wantPublishing holds most traces to a limit on the requests in a row that the Iceberg view takes.
func wantPublishing(t *testing.T, traces []trace, limit int) {
	t.Helper()
	slices.SortFunc(traces, func(a, b trace) int { return len(a.publishing) - len(b.publishing) })
	usual := traces[len(traces)/2].publishing
	t.Logf("publishing: median %d in a row", len(usual))
	if len(usual) == 0 || len(usual) > limit {
		t.Errorf("publishing waits for %d requests in a row:%s", len(usual), trace{rounds: usual})
	}
}

var kinds = map[string]table.Layout{
	"cow 6": {Type: table.CopyOnWrite, Version: 6},
	"cow 9": {Type: table.CopyOnWrite, Version: 9},
	"mor 6": {Type: table.MergeOnRead, Version: 6},
	"mor 9": {Type: table.MergeOnRead, Version: 9},
}

// shapes has a table of one small file, one whose files take a request for the footer and another
// for the rows, and one with so many files that its manifest has shards.
var shapes = map[string]struct {
	parts, rows int64
	buckets     int
}{"small": {1, 8, 1}, "large files": {2, 600, 2}, "many files": {40, 800, 8}}

// The most requests in a row that each kind of work may wait for, and that a manifest and an archiving may add to a commit.
const loadRounds, getRounds, commitRounds, upkeepRounds = 14, 4, 8, 34

// The same for publishing a commit, in a new process and in an open writer.
var (
	firstPublishingRounds = map[table.Type]int{table.CopyOnWrite: 12, table.MergeOnRead: 24}
	publishingRounds      = map[table.Type]int{table.CopyOnWrite: 8, table.MergeOnRead: 15}
)

// eachTable runs a test in simulated time on each kind and shape of table. In the full
// form there are enough commits for the table to gain manifests, and to be archived twice.
func eachTable(t *testing.T, test func(d *distant, commits int)) {
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		for _, name := range slices.Sorted(maps.Keys(shapes)) {
			t.Run(kind+"/"+name, func(t *testing.T) {
				testenv.SkipUnless(t, name == "small" && kind == "cow 6" || name == "large files" && kind == "mor 9")
				commits := testenv.Pick(t, 9, 45)
				layout, shape := kinds[kind], shapes[name]
				layout.Buckets = shape.buckets
				synctest.Test(t, func(t *testing.T) {
					d := newDistant(t, layout, shape.parts, noisyRows(0, shape.rows, 1))
					test(d, commits)
					d.want.want(t, d.server.Store("t"))
				})
			})
		}
	}
}

func TestNewProcessesWaitForFewRequestsInARow(t *testing.T) {
	eachTable(t, func(d *distant, commits int) {
		var loads, gets []trace
		for n := range commits {
			rows := d.change(n)
			loads = append(loads, d.load(rows))
			gets = append(gets, d.get(rows[0].ID, true))
		}
		wantRounds(d.T, "load", loads, loadRounds)
		wantPublishing(d.T, loads, firstPublishingRounds[d.kind])
		wantRounds(d.T, "get", gets, getRounds)
		if d.parts == 2 {
			wantRounds(d.T, "get with no partition", []trace{d.get(0, false)}, getRounds)
		}
	})
}

func TestAnOpenWriterWaitsForFewRequestsInARow(t *testing.T) {
	eachTable(t, func(d *distant, commits int) {
		w := d.open()
		var upserts []trace
		for n := range commits {
			upserts = append(upserts, d.upsert(w, d.change(n)))
		}
		wantRounds(d.T, "commit", upserts, commitRounds)
		wantPublishing(d.T, upserts, publishingRounds[d.kind])
	})
}

// A file that is too large to fetch whole takes a request for its footer, one for its keys, and those for the row's pages.
func TestAGetInALargeFileFetchesItsPagesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDistant(t, table.Layout{Version: 6, Buckets: 1}, 1, noisyRows(0, 4200, 1))
		for _, id := range []int64{0, 2100, 4199} {
			if tr := d.get(id, false); len(tr.rounds) != getRounds+1 || tr.bytes > 1<<20 {
				t.Errorf("the get of %d asks for %d bytes in %d rounds:%s", id, tr.bytes, len(tr.rounds), tr)
			}
		}
	})
}

// The table's history is so short that a clean is due every few commits, and a compaction every few cleans.
func TestCleansAndCompactionsLeaveOtherLoadsAsShallow(t *testing.T) {
	for _, kind := range []string{"cow 6", "mor 9"} {
		t.Run(kind, func(t *testing.T) {
			testenv.SkipUnless(t, false)
			synctest.Test(t, func(t *testing.T) {
				layout := kinds[kind]
				layout.Buckets = 1
				d := newDistant(t, layout, 2, noisyRows(0, 8, 1))
				check(t, d.open().Alter(t.Context(), func(s *table.Settings) {
					s.KeepHistory = 2 * time.Minute
					s.CompactAfter = time.Minute
				}))
				var loads []trace
				for n := range 90 {
					tr := d.load(d.change(n))
					if !tr.upkeep && len(tr.rounds) > loadRounds {
						t.Errorf("load %d waits for %d requests in a row:%s", n, len(tr.rounds), tr)
					}
					loads = append(loads, tr)
				}
				t.Log(summary(loads))
				d.want.want(t, d.server.Store("t"))
			})
		})
	}
}
