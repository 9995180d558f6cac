package verify_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/internal/hudi/avrometa"
	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/reader/verify"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline/commit"
	"github.com/bucketlake/bucketlake/writer"
)

func session(t *testing.T, store storage.Store) *commit.Session {
	return commit.NewSession(tabletest.Of(open(t, store)), commit.Options{})
}

func keepNoHistory(t *testing.T, store storage.Store) {
	t.Helper()
	err := open(t, store).Alter(t.Context(), func(s *table.Settings) { s.KeepHistory = table.KeepNothing })
	check(t, err)
}

// age makes commits in another partition, and cleans and archives those before.
func age(t *testing.T, store storage.Store) {
	t.Helper()
	keepNoHistory(t, store)
	for version := range int64(22) {
		upsert(t, store, items("us", 0, 1, version))
	}
	res, err := clean.Run(t.Context(), tabletest.EngineLike(session(t, store)))
	if check(t, err); len(tabletest.Objects(t, store, ".hoodie/archived")) == 0 {
		t.Fatalf("nothing was archived: %+v", res)
	}
}

func TestTheArchiveAccountsForOldFiles(t *testing.T) {
	store := newTable(t, table.BucketIndex, 1)
	upsert(t, store, items("eu", 0, 5, 1))
	replaced := tabletest.Current(t, store)[0].BasePath()
	data := tabletest.Get(t, store, replaced)
	_, err := writer.Overwrite(t.Context(), open(t, store), items("eu", 5, 6, 1))
	check(t, err)
	age(t, store)
	wantFindings(t, store)

	tabletest.Put(t, store, replaced, data)
	if got := rowsByKind(run(t, store, verify.Options{}).Findings); len(got) != 1 || got[verify.Stray] != 1 {
		t.Errorf("with a replaced file back, got %v", got)
	}
	check(t, store.Delete(t.Context(), replaced))

	file := tabletest.Current(t, store)[0]
	check(t, store.Move(t.Context(), file.BasePath(), file.At(longAgo).Path))
	wantFindings(t, store, "stray: "+file.At(longAgo).Path, "missing: "+file.BasePath())
}

func TestDamagedRecordsOfUpkeep(t *testing.T) {
	store := newTable(t, table.BucketIndex, 1)
	upsert(t, store, items("eu", 0, 5, 1))
	_, err := open(t, store).Savepoint(t.Context(), "")
	check(t, err)
	age(t, store)
	rollback, err := avrometa.Rollback{Time: farAhead, OfTime: longAgo, OfAction: "commit"}.Encode()
	check(t, err)
	tabletest.Put(t, store, ".hoodie/"+farAhead+".rollback", rollback)
	wantFindings(t, store)
	names := tabletest.Objects(t, store, ".hoodie")
	for _, suffix := range []string{".savepoint", ".clean", ".rollback", "_1-0-1", "head.json"} {
		name := names[slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, suffix) })]
		sound := tabletest.Get(t, store, name)
		tabletest.Put(t, store, name, sound[:len(sound)-9])
		wantFindings(t, store, "damaged: "+name+": ")
		tabletest.Put(t, store, name, sound)
	}
}

func TestASavepointsFilesMustExist(t *testing.T) {
	store := newTable(t, table.BucketIndex, 1)
	upsert(t, store, items("eu", 0, 5, 1))
	saved := tabletest.Current(t, store)[0]
	_, err := open(t, store).Savepoint(t.Context(), "")
	check(t, err)
	upsert(t, store, items("eu", 0, 5, 2))
	check(t, store.Delete(t.Context(), saved.BasePath()))
	if f := wantFindings(t, store, "missing: "+saved.BasePath()+": savepoint "+saved.BaseInstant())[0]; f.Lost() || f.Partition != "region=eu" {
		t.Errorf("got %#v", f)
	}
}

func TestALossEndsWithARestoreOrAnOverwrite(t *testing.T) {
	tabletest.EachKind(t, tabletest.Kinds[:3], func(t *testing.T, kind tabletest.Kind) {
		for _, lostAll := range []bool{false, true} {
			for _, overwrite := range []bool{false, true} {
				store := newTableOf(t, kind, table.BucketIndex, 1)
				before := upsert(t, store, items("us", 0, 5, 1))
				if !lostAll {
					before = upsert(t, store, items("eu", 0, 5, 1))
				}
				upsert(t, store, items("eu", 0, 5, 2))
				upsert(t, store, items("us", 0, 5, 2))
				files := tabletest.Current(t, store)[0].Files()
				lost := files[len(files)-1].Path
				check(t, store.Delete(t.Context(), lost))
				wantFindings(t, store, "missing: "+lost)
				var err error
				if overwrite {
					_, err = writer.Overwrite(t.Context(), open(t, store), items("eu", 0, 5, 3))
				} else {
					_, err = tabletest.Restore(t.Context(), session(t, store).Table(), before)
				}
				check(t, err)
				if got := run(t, store, verify.Options{}).Findings; len(got) > 0 {
					t.Errorf("lostAll %t, overwrite %t: got %q", lostAll, overwrite, got)
				}
			}
		}
	})
}

func TestWritersThatCleanAndArchiveCauseNoFinding(t *testing.T) {
	tabletest.EachKind(t, tabletest.Kinds[:3], func(t *testing.T, kind tabletest.Kind) {
		store := newTableOf(t, kind, table.BucketIndex, 2)
		keepNoHistory(t, store)
		upkeep := session(t, store)
		var g errgroup.Group
		for _, write := range []func(context.Context, *writer.Writer, []item) (writer.Result, error){writer.Upsert[item], writer.Overwrite[item]} {
			w := open(t, store)
			g.Go(func() (err error) {
				for version := int64(0); version < 20 && err == nil; version++ {
					if _, err = write(t.Context(), w, items("eu", 0, 4, version)); err == nil {
						_, err = clean.Run(t.Context(), tabletest.EngineLike(upkeep))
					}
					if err == nil && version%3 == 0 {
						_, err = w.Compact(t.Context())
					}
				}
				return errors.Join(err, w.Close(t.Context()))
			})
		}
		done := make(chan error, 1)
		go func() { done <- g.Wait() }()
		tbl := tabletest.Of(open(t, store))
		for len(done) == 0 {
			// Being outrun every time is no finding.
			if report, err := verify.Table(t.Context(), reader.Of(tbl), verify.Options{}); len(report.Findings) > 0 || (err != nil && !errors.Is(err, table.ErrExpired)) {
				t.Errorf("got %q, %v", report.Findings, err)
			}
		}
		check(t, <-done)
		wantFindings(t, store)
	})
}
