package soak_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/manifest"
	"github.com/bucketlake/bucketlake/internal/hudi/counts"
	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/services/manifests"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/s3test"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline/commit"
	"github.com/bucketlake/bucketlake/timeline/head"
	"github.com/bucketlake/bucketlake/writer"
)

var errInjected = errors.New("injected failure")

// operation is what is interrupted at each of its steps.
type operation struct {
	name string
	kind kind
	// before is how many batches the table has, and after which ones once it is done.
	before  int
	after   []int
	prepare func(t *testing.T, store storage.Store)
	run     func(ctx context.Context, w *writer.Writer) error
	// replaces is set if it also removes what others commit before it.
	replaces bool
	// leaves is part of the name of a file that only this operation makes.
	leaves string
}

func upkeep(ctx context.Context, w *writer.Writer) error {
	_, err := clean.Run(ctx, tabletest.EngineLike(session(w)))
	return err
}

func archiveSoon(ctx context.Context, w *writer.Writer) error {
	_, err := clean.Run(ctx, tabletest.EngineLike(commit.NewSession(tabletest.Of(w), commit.Options{Logger: quiet, Timing: commit.Timing{Active: 2}})))
	return err
}

// operations returns all that can happen to each kind of table.
func operations() (all []operation) {
	for _, k := range kinds {
		own := anyTable
		if k.Type == table.MergeOnRead {
			own = slices.Concat(own, mergeOnRead)
		}
		for _, op := range own {
			if op.kind, op.name = k, k.String()+" "+op.name; op.leaves == archiveFile && k.version > 6 {
				op.leaves = "/history/manifest_"
			}
			all = append(all, op)
		}
	}
	return all
}

const archiveFile = ".archive.1_1-0-1"

var mergeOnRead = []operation{
	{name: "compaction", before: 6, after: span(1, 6), run: compact, leaves: ".compaction.inflight"},
	{
		name: "upsert that resumes a compaction", before: 6, after: span(1, 7),
		prepare: func(t *testing.T, store storage.Store) { dieAfterADataFile(t, store, compact) },
		run:     func(ctx context.Context, w *writer.Writer) error { return write(ctx, w, 7, 7) },
	},
}

func compact(ctx context.Context, w *writer.Writer) error {
	_, err := w.Compact(ctx)
	return err
}

func compactNow(t *testing.T, store storage.Store) { check(t, compact(t.Context(), open(t, store))) }

func writeFourth(ctx context.Context, w *writer.Writer) error { return write(ctx, w, 4, 4) }

var anyTable = []operation{
	{name: "first write", after: span(1, 1), run: func(ctx context.Context, w *writer.Writer) error { return write(ctx, w, 1, 1) }},
	{name: "upsert", before: 3, after: span(1, 4), run: writeFourth},
	{name: "overwrite", before: 3, after: span(4, 4), replaces: true, run: overwriteTable},
	{
		name: "rollback", before: 3, after: span(1, 3), leaves: ".rollback",
		prepare: func(t *testing.T, store storage.Store) { dieAfterADataFile(t, store, writeFourth) },
		run:     func(ctx context.Context, w *writer.Writer) error { return session(w).Recover(ctx) },
	},
	{name: "clean", before: 6, after: span(1, 6), prepare: compactNow, run: upkeep, leaves: ".clean"},
	{name: "archive", before: 6, after: span(1, 6), prepare: compactNow, run: archiveSoon, leaves: archiveFile},
	{name: "manifest", before: 3, after: span(1, 3), run: makeManifest, leaves: ".root.gz"},
	{name: "upsert that mends a manifest", before: 3, after: span(1, 4), prepare: damageManifest, run: writeFourth},
	{name: "archive that has to wait", before: 3, after: span(1, 3), prepare: holdArchiving, run: archiveSoon},
	{
		name: "archive after a wait", before: 3, after: span(1, 3), leaves: archiveFile,
		prepare: func(t *testing.T, store storage.Store) {
			holdArchiving(t, store)
			check(t, archiveSoon(t.Context(), open(t, store)))
		},
		run: func(ctx context.Context, w *writer.Writer) error {
			v, err := session(w).Peek(ctx)
			if err == nil {
				err = w.RemoveSavepoint(ctx, v.Savepoints()[0])
			}
			if err == nil {
				err = archiveSoon(ctx, w)
			}
			return err
		},
	},
	{name: "restore", before: 3, after: span(1, 1), replaces: true, prepare: saveFirstBatch, run: restoreSavepoint},
	{name: "rescale", before: 3, after: span(1, 3), run: rescale, leaves: ".hashing_config"},
	{
		name: "restore past a rescale", before: 3, after: span(1, 1), replaces: true, run: restoreSavepoint,
		prepare: func(t *testing.T, store storage.Store) {
			saveFirstBatch(t, store)
			check(t, rescale(t.Context(), open(t, store)))
		},
	},
	{
		name: "change of types", before: 3, after: span(1, 3), prepare: narrowKey,
		run: func(ctx context.Context, w *writer.Writer) error {
			_, err := w.ChangeColumnTypes(ctx, "id BIGINT")
			return err
		},
	},
	{
		name: "restore past a change of types", before: 3, after: span(1, 1), replaces: true, run: restoreSavepoint,
		prepare: func(t *testing.T, store storage.Store) {
			saveFirstBatch(t, store)
			narrowKey(t, store)
		},
	},
}

func makeManifest(ctx context.Context, w *writer.Writer) error {
	return manifests.Rebuild(ctx, w.Engine())
}

func damageManifest(t *testing.T, store storage.Store) {
	check(t, makeManifest(t.Context(), open(t, store)))
	for _, name := range tabletest.Objects(t, store, manifest.Folder) {
		tabletest.Put(t, store, name, []byte("damaged"))
	}
}

// holdArchiving leaves rescales that have to stay active, as a savepoint has files that the first replaced.
func holdArchiving(t *testing.T, store storage.Store) {
	saveFirstBatch(t, store)
	for _, buckets := range []int{2, 5, 2, 5} {
		_, err := open(t, store).Rescale(t.Context(), buckets, "")
		check(t, err)
	}
}

func narrowKey(t *testing.T, store storage.Store) {
	_, err := open(t, store).ChangeColumnTypes(t.Context(), "id INT")
	check(t, err)
}

func rescale(ctx context.Context, w *writer.Writer) error {
	_, err := w.Rescale(ctx, 5, "")
	return err
}

func overwriteTable(ctx context.Context, w *writer.Writer) error {
	tx, err := begin(ctx, w, writer.OpOverwriteTable, 4)
	if err == nil {
		_, err = tx.Commit(ctx)
	}
	return err
}

func saveFirstBatch(t *testing.T, store storage.Store) {
	found, err := read(t.Context(), store)
	check(t, err)
	_, err = open(t, store).Savepoint(t.Context(), found[1])
	check(t, err)
}

func restoreSavepoint(ctx context.Context, w *writer.Writer) error {
	s := session(w)
	v, err := s.Peek(ctx)
	if err == nil {
		_, err = tabletest.Restore(ctx, s.Table(), v.Savepoints()[0])
	}
	if errors.Is(err, table.ErrConflict) { // it was overtaken, and must be asked for again
		_, err = tabletest.Restore(ctx, s.Table(), v.Savepoints()[0])
	}
	return err
}

func dieAfterADataFile(t *testing.T, store storage.Store, run func(context.Context, *writer.Writer) error) {
	var dead atomic.Bool
	w := open(t, storagetest.Intercept(store, func(c storagetest.Call, do func() error) error {
		if dead.Load() {
			return errInjected
		} else if c.Op == "commit" {
			defer dead.Store(true)
		}
		return do()
	}))
	if err := run(t.Context(), w); !errors.Is(err, errInjected) {
		t.Fatalf("the write that was to die gave %v", err)
	}
}

// table returns a disk with the table before the operation. It keeps no history
// from here on, so every commit cleans.
func (op operation) table(t *testing.T) *storagetest.PowerCut {
	disk := storagetest.NewPowerCut(t)
	w := op.kind.create(t, disk, 0)
	check(t, write(t.Context(), w, 1, op.before))
	if op.prepare != nil {
		op.prepare(t, disk)
	}
	alter(t, w, func(s *table.Settings) { s.KeepHistory = time.Millisecond })
	return disk
}

// Later writers commit these batches, which is enough to archive all before them.
const firstLater, lastLater = 100, 103

func moveOn(ctx context.Context, store storage.Store, first, last int) error {
	w, err := writer.Open(ctx, "", tabletest.Timed(store, impatient))
	if err == nil {
		err = write(ctx, w, first, first)
	}
	if err == nil {
		time.Sleep(shortLease + 10*time.Millisecond) // the first has seen who is silent
		err = write(ctx, w, first+1, last)
	}
	if err == nil {
		err = compact(ctx, w)
	}
	if err == nil {
		err = upkeep(ctx, w)
	}
	return err
}

// allows reports whether the table may have these batches once the operation has returned outcome.
func (op operation) allows(outcome error, batches []int) bool {
	done, undone := slices.Equal(batches, op.after), slices.Equal(batches, span(1, op.before))
	switch {
	case outcome == nil:
		return done
	case errors.Is(outcome, table.ErrUnknownOutcome):
		return done || undone
	}
	return undone
}

// reopen checks the table as it was left, and again after others have written on.
func (op operation) reopen(t *testing.T, store storage.Store, outcome error) {
	t.Helper()
	left, err := read(t.Context(), store)
	check(t, err)
	check(t, moveOn(t.Context(), store, firstLater, lastLater))
	end, err := read(t.Context(), store)
	check(t, err)
	batches := end.batches()
	split := max(slices.Index(batches, firstLater), 0)
	seenDone := slices.Equal(left.batches(), op.after)
	if !op.allows(outcome, left.batches()) || !op.allows(outcome, batches[:split]) ||
		seenDone && !slices.Equal(batches[:split], op.after) || !slices.Equal(batches[split:], span(firstLater, lastLater)) {
		t.Fatalf("after the outcome %v the table had the batches %v, and then %v", outcome, left.batches(), batches)
	}
	wantTidy(t, store)
}

// wantTidy is for a table that was just cleaned, with no writer left.
func wantTidy(t *testing.T, store storage.Store) {
	t.Helper()
	tabletest.Verify(t, store)
	h, err := head.Read(t.Context(), store)
	if check(t, err); len(h.Pending)+len(h.Undoing) > 0 {
		t.Errorf("the writes %v are pending, and %v half rolled back", h.Pending, h.Undoing)
	}
	// Hudi takes the greatest config for the one in force, if nothing is pending.
	tbl := tabletest.Of(open(t, store))
	snapshot, err := filegroup.Latest(t.Context(), tbl)
	check(t, err)
	since, configs := snapshot.Layout().Counts().Since, tabletest.Objects(t, store, path.Dir(counts.Path("")))
	if len(configs) > 0 && slices.Max(configs) != counts.Path(since) || tbl.Layout().Buckets != snapshot.Layout().Buckets {
		t.Errorf("the counts of %q are in force, but the configs are %v and the properties have %d buckets", since, configs, tbl.Layout().Buckets)
	}
}

// A step is a call to the store on disk, and a request on S3. It takes effect when do runs.
type step func(do func() error) error

// place copies a table, and returns the copy along with a way to it through around.
type place func(t *testing.T, from *storagetest.PowerCut, around step) (direct, through storage.Store)

func onDisk(_ *testing.T, from *storagetest.PowerCut, around step) (direct, through storage.Store) {
	disk := from.Cut()
	return disk, storagetest.Intercept(disk.Process(), func(_ storagetest.Call, do func() error) error { return around(do) })
}

// onS3 passes direct requests through around too, which must tell them by their time.
func onS3(t *testing.T, from *storagetest.PowerCut, around step) (direct, through storage.Store) {
	server := s3test.New(t)
	store := server.Store("t")
	for _, name := range tabletest.Objects(t, from, "") {
		tabletest.Put(t, store, name, tabletest.Get(t, from, name))
	}
	server.Always(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		reply := httptest.NewRecorder()
		if around(func() error { bucket.ServeHTTP(reply, r); return nil }) != nil {
			s3test.Refuse(http.StatusInternalServerError, "InternalError")(w, r, bucket)
			return
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
	return store, store
}

var places = map[string]place{"disk": onDisk, "S3": onS3}

// trial is one run of an operation, whose steps are numbered from 1.
type trial struct {
	store   storage.Store
	steps   atomic.Int64
	outcome error
}

func (op operation) try(t *testing.T, in place, from *storagetest.PowerCut, around func(r *trial, n int64, do func() error) error) *trial {
	r := new(trial)
	var running atomic.Bool
	direct, through := in(t, from, func(do func() error) error {
		if !running.Load() {
			return do()
		}
		return around(r, r.steps.Add(1), do)
	})
	w := open(t, through)
	r.store = direct
	running.Store(true)
	r.outcome = op.run(t.Context(), w)
	running.Store(false)
	return r
}

func takeOneIn(t *testing.T, n int) {
	random := randomFor(t)
	if !*long && random.IntN(n) > 0 {
		t.Skip("only the long form takes all")
	}
	testenv.SkipUnless(t, *long || random.IntN(4) == 0)
}

// eachStep runs test for every step of every operation, or in the short form for a seeded few.
func eachStep(t *testing.T, variants int, test func(t *testing.T, op operation, in place, from *storagetest.PowerCut, at int64, variant int)) {
	for _, op := range operations() {
		for name, in := range places {
			t.Run(op.name+" on "+name, func(t *testing.T) {
				takeOneIn(t, map[string]int{"disk": 2, "S3": len(kinds)}[name])
				t.Parallel()
				from := op.table(t)
				whole := op.try(t, in, from, func(_ *trial, _ int64, do func() error) error { return do() })
				check(t, whole.outcome)
				if !slices.ContainsFunc(tabletest.Objects(t, whole.store, ""), func(name string) bool { return strings.Contains(name, op.leaves) }) {
					t.Fatalf("it left no file with %s in its name", op.leaves)
				}
				for _, n := range sample(t, int(whole.steps.Load())*variants, map[string]int{"disk": 2, "S3": 1}[name]) {
					at, variant := int64(n/variants+1), n%variants
					t.Run(fmt.Sprintf("step %d.%d", at, variant), func(t *testing.T) { test(t, op, in, from, at, variant) })
				}
			})
		}
	}
}

func TestAFailureAtAnyStepLeavesTheOldRowsOrTheNew(t *testing.T) {
	eachStep(t, 4, func(t *testing.T, op operation, in place, from *storagetest.PowerCut, at int64, variant int) {
		tookEffect, staysDown := variant&1 != 0, variant&2 != 0
		r := op.try(t, in, from, func(_ *trial, n int64, do func() error) error {
			if n == at && tookEffect {
				_ = do()
			}
			if n == at || n > at && staysDown {
				return errInjected
			}
			return do()
		})
		if errors.Is(r.outcome, table.ErrUnknownOutcome) && !staysDown {
			t.Errorf("one failure left the outcome unknown: %v", r.outcome)
		}
		if disk, ok := r.store.(*storagetest.PowerCut); ok && staysDown {
			r.store = disk.Cut()
		}
		op.reopen(t, r.store, r.outcome)
	})
}

func TestAPowerCutAtAnySystemCallLeavesTheOldRowsOrTheNew(t *testing.T) {
	for _, op := range operations() {
		t.Run(op.name, func(t *testing.T) {
			takeOneIn(t, 2)
			t.Parallel()
			from := op.table(t)
			// run cuts the power after the given call, and lets the operation end on the first disk.
			run := func(at int, cut func(*storagetest.PowerCut)) (calls int, after *storagetest.PowerCut) {
				disk := from.Cut()
				w := open(t, disk)
				var mu sync.Mutex
				disk.Around(func(_ storage.DiskCall, do func() error) error {
					err := do()
					mu.Lock()
					defer mu.Unlock()
					if calls++; calls == at {
						cut(disk)
					}
					return err
				})
				check(t, op.run(t.Context(), w))
				return calls, disk.Cut()
			}
			calls, after := run(0, nil)
			op.reopen(t, after, nil)
			for _, n := range sample(t, 2*calls, 1) {
				t.Run(fmt.Sprintf("call %d.%d", n/2+1, n%2), func(t *testing.T) {
					var left *storagetest.PowerCut
					run(n/2+1, func(disk *storagetest.PowerCut) {
						if left = disk.Cut(); n%2 == 1 {
							left = disk.CutSome(*seed + uint64(n))
						}
					})
					if left != nil {
						op.reopen(t, left, table.ErrUnknownOutcome)
					}
				})
			}
		})
	}
}

// stall stops the operation at a step while others take it for dead, write on, clean and archive.
func (op operation) stall(t *testing.T, in place, from *storagetest.PowerCut, at int64, tookEffect bool) (storage.Store, error) {
	var others error
	var later []int
	r := op.try(t, in, from, func(r *trial, n int64, do func() error) (err error) {
		if n != at {
			return do()
		}
		if tookEffect {
			err = do()
		}
		later, others = span(firstLater, lastLater), moveOn(t.Context(), r.store, firstLater, lastLater)
		if !tookEffect {
			err = do()
		}
		return err
	})
	if err := errors.Join(others, r.outcome, moveOn(t.Context(), r.store, lastLater+1, lastLater+1)); err != nil {
		return nil, err
	}
	end, err := read(t.Context(), r.store)
	last := []int{lastLater + 1}
	if got := end.batches(); err == nil && !slices.Equal(got, slices.Concat(op.after, later, last)) && (!op.replaces || !slices.Equal(got, slices.Concat(op.after, last))) {
		err = fmt.Errorf("%w: the table has the batches %v", errWrong, got)
	}
	return r.store, err
}

func TestATableThatWasCopiedWhileInUseRecovers(t *testing.T) {
	store := storage.NewMemory()
	kinds[0].create(t, store, 0)
	var oldHead []byte
	w := open(t, storagetest.Intercept(store, func(c storagetest.Call, do func() error) error {
		if c.Op == "move" && oldHead != nil {
			defer tabletest.Put(t, store, head.File, oldHead)
		} else if strings.HasSuffix(c.Name, "/MARKERS0") && c.Op == "put" {
			oldHead = tabletest.Get(t, store, head.File)
		}
		return do()
	}))
	check(t, write(t.Context(), w, 1, 1))
	anyTable[0].reopen(t, store, nil)
}

func TestAStallPastTheLeaseAtAnyStepLosesNothing(t *testing.T) {
	eachStep(t, 2, func(t *testing.T, op operation, in place, from *storagetest.PowerCut, at int64, variant int) {
		store, err := op.stall(t, in, from, at, variant == 1)
		check(t, err)
		wantTidy(t, store)
	})
}
