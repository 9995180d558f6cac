package network_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/s3test"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
	"github.com/bucketlake/bucketlake/timeline/head"
	"github.com/bucketlake/bucketlake/writer"
)

// These tests are of what could go wrong because requests overlap, or are left out.

const (
	putHead      = `^PUT .*/head.json`
	listTimeline = `^LIST .hoodie/$`
	putLock      = `^PUT .*/table_lock.json`
	putRequested = `^PUT .*\.requested$`
	putData      = `^PUT [^.].*\.parquet$`
	lockFile     = ".hoodie/.locks/table_lock.json"
)

// withOpenWriter runs a test in simulated time, with a writer that has made a commit. The table must then have the model's rows.
func withOpenWriter(t *testing.T, test func(d *distant, w *writer.Writer, store storage.Store)) {
	synctest.Test(t, func(t *testing.T) {
		d := newDistant(t, table.Layout{Version: 6, Buckets: 1}, 1, noisyRows(0, 8, 1))
		w := d.open()
		d.upsert(w, d.change(0))
		store := d.server.Store("t")
		test(d, w, store)
		d.server.Hook(nil)
		d.want.want(t, store)
		tabletest.Verify(t, store)
	})
}

// once gives the first coming request that matches a pattern a fault. The test fails if none does.
func (d *distant) once(pattern string, fault s3test.Fault) {
	var met atomic.Bool
	matches := regexp.MustCompile(pattern).MatchString
	d.server.Always(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		if matches(describe(r)) && met.CompareAndSwap(false, true) {
			fault(w, r, bucket)
		} else {
			bucket.ServeHTTP(w, r)
		}
	})
	d.Cleanup(func() {
		if !met.Load() {
			d.Errorf("no request matched %s", pattern)
		}
	})
}

// after is a fault that holds a request up until all others have gone as far as they can, and something else has happened.
func after(event func()) s3test.Fault {
	return func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		time.Sleep(latency)
		event()
		bucket.ServeHTTP(w, r)
	}
}

func (d *distant) commit(w *writer.Writer, n int) string {
	res, err := writer.Upsert(d.Context(), w, d.change(n))
	if err != nil {
		d.Error(err)
	}
	return res.Instant
}

// step is the nth request of a commit that matches a pattern.
type step struct {
	pattern string
	n       int
}

func TestEachRequestOfACommitWaitsForThoseThatItRestsOn(t *testing.T) {
	var (
		enlist, decide   = step{putHead, 0}, step{putHead, 1}
		lock, unlock     = step{putLock, 0}, step{putLock, 1}
		requested, data  = step{putRequested, 0}, step{putData, 0}
		inflight, marker = step{`^PUT .*\.inflight$`, 0}, step{`^PUT .*/MARKERS0`, 0}
		validation       = step{listTimeline, 1}
		publish          = step{`^PUT .*\.commit$`, 0}
	)
	for first, followers := range map[step][]step{
		enlist:                        {requested},
		{`^PUT .*/.heartbeat/`, 0}:    {requested},
		requested:                     {inflight, marker, lock},
		inflight:                      {data, validation},
		marker:                        {data},
		{`^PUT .*/MARKERS.type`, 0}:   {data},
		lock:                          {validation},
		data:                          {decide},
		{`^PUT .*/staged-`, 0}:        {decide},
		validation:                    {decide},
		{`^GET .*table_lock.json`, 1}: {decide},
		decide:                        {publish},
		publish:                       {unlock, {`^DELETE several`, 0}},
	} {
		withOpenWriter(t, func(d *distant, w *writer.Writer, _ storage.Store) {
			var mu sync.Mutex
			var begun []string
			has := func(s step) bool {
				matches := regexp.MustCompile(s.pattern).MatchString
				return len(slices.DeleteFunc(slices.Clone(begun), func(request string) bool { return !matches(request) })) > s.n
			}
			d.server.Always(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
				mu.Lock()
				earlier := has(first)
				begun = append(begun, describe(r))
				isFirst := !earlier && has(first)
				mu.Unlock()
				if isFirst {
					time.Sleep(latency)
					mu.Lock()
					if slices.ContainsFunc(followers, has) {
						d.Errorf("one of %v did not wait for %v: %q", followers, first, begun)
					}
					mu.Unlock()
				}
				bucket.ServeHTTP(w, r)
			})
			d.commit(w, 1)
			if !has(first) || slices.ContainsFunc(followers, func(s step) bool { return !has(s) }) {
				d.Errorf("%v or one of %v is not among %q", first, followers, begun)
			}
		})
	}
}

func wantNoHeartbeat(t *testing.T, store storage.Store) {
	t.Helper()
	if left := tabletest.Objects(t, store, ".hoodie/.heartbeat"); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestARivalMayCommitDuringAnyRequestOfACommit(t *testing.T) {
	patterns := []string{
		listTimeline, putHead, putLock, putData, putRequested, `^PUT .*/.heartbeat/`, `^GET .*properties`, `^GET .*table_lock`,
		`^PUT .*/staged-`, `^GET .*head.json`, `^PUT .*\.commit$`, `^DELETE several`,
	}
	for _, pattern := range patterns[:testenv.Pick(t, 4, len(patterns))] {
		withOpenWriter(t, func(d *distant, w *writer.Writer, store storage.Store) {
			rival := d.open()
			ours, theirs := d.change(1), d.change(2)
			done := make(chan error, 1)
			d.once(pattern, after(func() {
				go func() {
					_, err := writer.Upsert(d.Context(), rival, theirs)
					done <- err
				}()
				time.Sleep(5 * latency)
			}))
			_, err := writer.Upsert(d.Context(), w, ours)
			check(d, cmp.Or(err, <-done))
			wantNoHeartbeat(d.T, store)
		})
	}
}

// Hudi leaves the head as it is, and its clock may be ahead.
func TestACommitFollowsOneThatTheHeadDoesNotKnowOf(t *testing.T) {
	withOpenWriter(t, func(d *distant, w *writer.Writer, store storage.Store) {
		before := tabletest.Get(d, store, head.File)
		opts := d.options()
		opts.Engine.Timing.Now = func() time.Time { return time.Now().Add(time.Hour) }
		ahead, err := writer.Open(d.Context(), d.server.Location("t"), opts)
		check(d, err)
		theirs := d.commit(ahead, 1)
		tabletest.Put(d, store, head.File, before)
		d.get(7, true)
		if ours := d.commit(w, 2); ours <= theirs {
			d.Errorf("commit %s was made after %s", ours, theirs)
		}
		wantNoHeartbeat(d.T, store)
	})
}

func TestAWriteStoresNothingUnderAnInstantThatHudiTookFirst(t *testing.T) {
	withOpenWriter(t, func(d *distant, w *writer.Writer, store storage.Store) {
		var instant string
		var hudis []string
		d.once(putRequested, func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
			instant, _, _ = strings.Cut(path.Base(r.URL.Path), ".")
			hudis = []string{".hoodie/.temp/" + instant + "/MARKERS0", ".hoodie/" + instant + ".commit.requested"}
			for _, name := range hudis {
				tabletest.Put(d, store, name, []byte("Hudi's"))
			}
			after(func() {})(w, r, bucket)
		})
		if ours := d.commit(w, 1); ours <= instant {
			d.Errorf("the commit is %s, and Hudi has %s", ours, instant)
		}
		found := slices.DeleteFunc(tabletest.Objects(d, store, ""), func(name string) bool { return !strings.Contains(name, instant) })
		if want := append([]string{".hoodie/.heartbeat/" + instant}, hudis...); !slices.Equal(slices.Sorted(slices.Values(found)), want) {
			d.Errorf("the instant has %v, want %v", found, want)
		}
		if markers := tabletest.Get(d, store, hudis[0]); string(markers) != "Hudi's" {
			d.Errorf("Hudi's markers are %q", markers)
		}
		check(d, store.Delete(d.Context(), found...))
	})
}

// dieAfterTheCopy makes a commit whose writer can delete nothing, and returns its staged file.
func (d *distant) dieAfterTheCopy(w *writer.Writer, n int) (staged string) {
	d.server.Always(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		if strings.HasPrefix(describe(r), "DELETE") {
			s3test.Refuse(http.StatusForbidden, "AccessDenied")(w, r, bucket)
		} else {
			bucket.ServeHTTP(w, r)
		}
	})
	defer d.server.Hook(nil)
	if _, err := writer.Upsert(d.Context(), w, d.change(n)); !errors.Is(err, table.ErrUnknownOutcome) {
		d.Fatalf("a commit whose staged file is left gave %v", err)
	}
	h, err := head.Read(d.Context(), d.server.Store("t"))
	check(d, err)
	return h.Decision.StagedFile()
}

func TestAStagedFileThatWasLeftIsGoneBeforeTheHeadIsReplaced(t *testing.T) {
	withOpenWriter(t, func(d *distant, w *writer.Writer, store storage.Store) {
		for n, next := range []func() *writer.Writer{func() *writer.Writer { return w }, d.open} {
			staged := d.dieAfterTheCopy(w, 2*n+1)
			tabletest.Get(d, store, staged)
			d.once(putHead, after(func() {
				if _, _, err := store.Get(d.Context(), staged); err == nil {
					d.Errorf("%s outlives its decision", staged)
				}
			}))
			d.commit(next(), 2*n+2)
		}
	})
}

// The later commits and the archiving stand for Hudi's, which leave the head and the dead writer's files as they are.
func TestACommitThatHudiArchivedIsNotVoidedForItsStagedFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDistant(t, table.Layout{Version: 6, Buckets: 1}, 2, noisyRows(0, 8, 1))
		store := d.server.Store("t")
		staged := d.dieAfterTheCopy(d.open(), 1)
		left := make(map[string][]byte)
		for _, name := range append(tabletest.Objects(t, store, ".hoodie/.temp"), staged, head.File) {
			left[name] = tabletest.Get(t, store, name)
		}
		opts := d.options()
		opts.Engine.Timing.Active = 2
		hudi, err := writer.Open(t.Context(), d.server.Location("t"), opts)
		check(t, err)
		for n := range 4 {
			d.commit(hudi, 2*n) // in the other partition
		}
		for name, content := range left {
			tabletest.Put(t, store, name, content)
		}
		d.commit(d.open(), 8)
		d.want.want(t, store)
	})
}

func TestAWriteThatFailsReleasesTheLockThatItTookEarly(t *testing.T) {
	withOpenWriter(t, func(d *distant, w *writer.Writer, store storage.Store) {
		isFree := func() bool { return strings.Contains(string(tabletest.Get(d, store, lockFile)), `"expired":true`) }
		d.once(putData, func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
			if time.Sleep(latency); isFree() {
				d.Error("the lock was not taken early")
			}
			s3test.Refuse(http.StatusForbidden, "AccessDenied")(w, r, bucket)
		})
		if _, err := writer.Upsert(d.Context(), w, []row{{1, "p0", "lost"}}); err == nil || !isFree() {
			d.Errorf("the write gave %v, and left the lock %s", err, tabletest.Get(d, store, lockFile))
		}
	})
}

func TestALockThatASlowUploadHasWornOutIsTakenAnew(t *testing.T) {
	withOpenWriter(t, func(d *distant, w *writer.Writer, _ storage.Store) {
		start := time.Now()
		var locked atomic.Int64
		uploads, locks := regexp.MustCompile(putData), regexp.MustCompile(putLock)
		d.server.Always(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
			switch request := describe(r); {
			case uploads.MatchString(request) && time.Since(start) < 4*time.Minute:
				s3test.InternalError(w, r, bucket)
				return
			case locks.MatchString(request):
				locked.Store(int64(time.Since(start)))
			case strings.HasSuffix(request, ".commit") && r.Method == http.MethodPut:
				if age := time.Since(start) - time.Duration(locked.Load()); age > time.Minute {
					d.Errorf("the commit is published under a lock that is %v old", age)
				}
			}
			bucket.ServeHTTP(w, r)
		})
		d.commit(w, 1)
	})
}

// MinIO lets If-Match pass if there is no such object.
func TestAWriteToATableThatWasRemovedLeavesNothingOfItsHead(t *testing.T) {
	withOpenWriter(t, func(d *distant, w *writer.Writer, store storage.Store) {
		check(d, store.Delete(d.Context(), tabletest.Objects(d, store, "")...))
		d.once(putHead, s3test.IgnoreConditions)
		_, err := writer.Upsert(d.Context(), w, d.change(1))
		h, failure := head.Read(d.Context(), store)
		if check(d, failure); err == nil || h.First != "" || h.Commits+int64(len(h.Pending)) > 0 {
			d.Errorf("the write gave %v, and left the head %+v", err, h)
		}
		wantNoHeartbeat(d.T, store)
		clear(d.want)
		w, err = openOrCreate(d.T, d.server)
		check(d, err)
		_, err = writer.Upsert(d.Context(), w, d.want.round(0, 2))
		check(d, err)
	})
}

// Hudi's restore leaves the head as it is, so later writers store the digest of a tail that lacks its first commit.
func TestACommitThatHudiUndidAtTheStartOfTheTailDoesNotPassForArchived(t *testing.T) {
	withOpenWriter(t, func(d *distant, w *writer.Writer, store storage.Store) {
		kept := maps.Clone(d.want)
		undone := d.commit(w, 1)
		_, err := commit.NewSession(tabletest.Of(w), commit.Options{}).Update(d.Context(), func(v *commit.View) error {
			v.Head.Tail = undone
			return nil
		})
		check(d, err)
		isOther := func(name string) bool { return !strings.Contains(name, undone) }
		check(d, store.Delete(d.Context(), slices.DeleteFunc(tabletest.Objects(d, store, ""), isOther)...))
		d.want = kept
		d.commit(d.open(), 2)
		tl, err := timeline.LoadTail(d.Context(), tabletest.Of(w))
		if check(d, err); tl.Committed(undone) {
			d.Errorf("commit %s still counts", undone)
		}
	})
}

func TestAReadUsesNoListingThatLacksACommit(t *testing.T) {
	withOpenWriter(t, func(d *distant, w *writer.Writer, store storage.Store) {
		missed := ".hoodie/" + d.commit(w, 1) + ".commit"
		d.commit(w, 2)
		content := tabletest.Get(d, store, missed)
		d.once(listTimeline, func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
			_ = store.Delete(d.Context(), missed)
			reply := httptest.NewRecorder()
			bucket.ServeHTTP(reply, r)
			tabletest.Put(d, store, missed, content)
			_, _ = reply.Body.WriteTo(w)
		})
		d.want.want(d.T, store)
	})
}

func TestAKeyIsFoundThoughThePropertiesAreOfALaterRescale(t *testing.T) {
	withOpenWriter(t, func(d *distant, w *writer.Writer, _ storage.Store) {
		d.once(`^GET .*properties`, after(func() {
			if _, err := w.Rescale(d.Context(), 7, ""); err != nil {
				d.Error(err)
			}
		}))
		r, err := reader.Open(d.Context(), d.server.Location("t"), &reader.Options{Storage: d.options().Storage, ReadAtOnce: true})
		check(d, err)
		keys := make([]map[string]any, len(d.want))
		for id := range keys {
			keys[id] = map[string]any{"id": id}
		}
		rows, err := reader.GetMany[row](d.Context(), r, keys)
		if check(d, err); slices.Contains(rows, nil) || r.Layout().Buckets != 7 {
			d.Errorf("with %d buckets in the properties, the rows are %v", r.Layout().Buckets, rows)
		}
	})
}

func TestOnlyTheFirstReadBeginsWhenTheTableIsOpened(t *testing.T) {
	withOpenWriter(t, func(d *distant, w *writer.Writer, _ storage.Store) {
		r, err := reader.Open(d.Context(), d.server.Location("t"), &reader.Options{Storage: d.options().Storage, ReadAtOnce: true})
		check(d, err)
		before := d.want[7]
		d.commit(w, 1)
		for _, want := range []row{before, d.want[7]} {
			if got, err := reader.Get[row](d.Context(), r, map[string]any{"id": 7}); got != want {
				d.Errorf("got %v and %v, want %v", got, err, want)
			}
		}
	})
}

func TestAListingThatMayNotBeNeededIsShort(t *testing.T) {
	store := s3test.New(t).Store("t")
	for n := range 4 {
		tabletest.Put(t, store, fmt.Sprint("folder/", n), nil)
	}
	for after, want := range map[string]int{"": 0, "1": 2} {
		ctx, meter := storage.WithMeter(t.Context())
		entries, listed, err := storage.ListIfShort(ctx, store, "folder", after, 3)
		if check(t, err); len(entries) != want || listed != (want > 0) || meter.Requests()["list"] != 1 {
			t.Errorf("after %q: got %v and %v with %v", after, entries, listed, meter.Requests())
		}
	}
}
