package glue

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/load"
	"github.com/bucketlake/bucketlake/writer"
)

type row struct{ ID, P int64 }

func (f fixture) options(s *Service) writer.Options {
	return writer.Options{Storage: *f.storage, Services: []writer.Service{s}}
}

func (f fixture) open(opts writer.Options) *writer.Writer {
	f.t.Helper()
	w, err := writer.Open(f.t.Context(), "", &opts)
	check(f.t, err)
	f.t.Cleanup(func() { check(f.t, w.Close(context.Background())) })
	return w
}

func (f fixture) upsert(w *writer.Writer, partition int64) {
	f.t.Helper()
	_, err := writer.Upsert(f.t.Context(), w, []row{{1, partition}})
	check(f.t, err)
}

func (f fixture) wantSynced(s Status, want Entry, from, to int) {
	f.t.Helper()
	if s.State != Synced {
		f.t.Fatalf("the status is %+v", s)
	}
	f.want(s.Result.Tables[0], want, from, to)
}

func TestAnUpsertIntoANewPartitionReachesGlue(t *testing.T) {
	f := newFixture(t)
	service := &Service{Catalog: &f.Catalog}
	w := f.open(f.options(service))
	f.upsert(w, 0)
	if s := service.Status(w.Reader()); s.State != "" || len(f.calls) > 0 {
		t.Errorf("a table that is not registered has the status %+v, after the calls %v", s, f.calls)
	}
	f.register()
	f.upsert(w, 1)
	f.wantSynced(service.Status(w.Reader()), Entry{Added: 1}, 0, 2)

	clear(f.calls)
	w.CatchUp(t.Context())
	if len(f.calls) > 0 {
		t.Errorf("with nothing to catch up on, the service made the calls %v", f.calls)
	}
}

func TestALoadThatCommitsNothingCatchesUpAfterACrash(t *testing.T) {
	f := newFixture(t)
	f.register()
	f.write(change.Upsert, 0, 2) // by a process that died before its sync
	service := &Service{Catalog: &f.Catalog}
	job := load.Job{Inputs: []string{t.TempDir()}, SkipLoaded: true, Options: f.options(service)}

	job.Options.DryRun = true
	_, err := job.Run(t.Context())
	check(t, err)
	if have := f.partitions["orders"]; len(have) > 0 {
		t.Errorf("a dry run added the partitions %v", have)
	}

	job.Options.DryRun = false
	res, err := job.Run(t.Context())
	check(t, err)
	if res.Instant != "" {
		t.Errorf("the load made the commit %s", res.Instant)
	}
	f.wantSynced(service.Status(res.Writer.Reader()), Entry{Added: 2}, 0, 2)
}

func TestATableRestsAfterAFailureAndThenCatchesUpWithNoCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.register()
		var failures []Status
		service := &Service{Catalog: &f.Catalog, OnFailure: func(s Status) { failures = append(failures, s) }}
		w := f.open(f.options(service))

		f.refuse = func([]string) string { return "InvalidInputException" }
		f.upsert(w, 0)
		failed := service.Status(w.Reader())
		if failed.State != Failed || len(failures) != 1 || !strings.Contains(failures[0].Err.Error(), "InvalidInputException") {
			t.Fatalf("the status is %+v, and the failures are %+v", failed, failures)
		}

		f.refuse = func([]string) string { return "" }
		clear(f.calls)
		f.upsert(w, 1)
		f.mu.Lock()
		if s := service.Status(w.Reader()); s.State != Failed || len(f.calls) > 0 {
			t.Errorf("a resting table has the status %+v, after the calls %v", s, f.calls)
		}
		f.mu.Unlock()

		time.Sleep(failed.Rest)
		synctest.Wait()
		f.want(Entry{Name: orders.String()}, Entry{}, 0, 2)
	})
}
