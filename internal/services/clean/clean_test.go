package clean_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

func TestHistoryCountsFromWhenAFileWasReplaced(t *testing.T) {
	withTable(t, func(f fixture) {
		old, untouched := f.upsert("eu", 1), f.upsert("us", 1)
		time.Sleep(30 * history)
		current := f.upsert("eu", 2)
		time.Sleep(history - time.Second)
		if res := f.clean(); len(res.Files) > 0 || res.KeptFrom != "" {
			f.Errorf("got %+v", res)
		}
		f.wantVersion(old, "eu", 1)

		time.Sleep(2 * time.Second)
		if res := f.clean(); len(res.Files) != 1 || res.KeptFrom != current {
			f.Errorf("got %+v", res)
		}
		f.wantFiles("eu", current)
		f.wantFiles("us", untouched)
		f.wantVersion(current, "us", 1)
		if _, err := f.writer().Reader().Plan(f.Context(), reader.Query{AsOf: untouched}); !errors.Is(err, table.ErrExpired) {
			f.Errorf("a read of what was cleaned gave %v", err)
		}
	})
}

func TestCommitsCleanPartitionsThatTheyDoNotWrite(t *testing.T) {
	withTable(t, func(f fixture) {
		f.upsert("eu", 1)
		f.upsert("us", 1)
		upserted, overwritten := f.upsert("eu", 2), f.overwrite("us", 2)
		time.Sleep(history / 2)
		recent := f.upsert("eu", 3)
		time.Sleep(history/2 + time.Second)
		f.churn(1)
		f.wantFiles("eu", upserted, recent)
		f.wantFiles("us", overwritten)
	})
}

func TestADryRunNamesWhatARunDeletesAndWritesNothing(t *testing.T) {
	withTable(t, func(f fixture) {
		f.save(f.upsert("eu", 1))
		f.churn(3)
		f.upsert("eu", 2)
		f.overwrite("eu", 3)
		time.Sleep(history / 2)
		f.upsert("eu", 4)
		time.Sleep(history/2 + time.Second)

		watched := fixture{f.T, storagetest.Intercept(f.store, func(c storagetest.Call, do func() error) error {
			if c.Op != "get" && c.Op != "list" {
				f.Errorf("the dry run called %v", c)
			}
			return do()
		})}
		preview, err := clean.Preview(f.Context(), tabletest.EngineLike(watched.session()))
		check(f, err)
		before := tabletest.Objects(f, f.store, "")
		res := f.clean()
		after := tabletest.Objects(f, f.store, "")
		gone := slices.DeleteFunc(before, func(name string) bool { return slices.Contains(after, name) || strings.HasPrefix(name, iceberg.Folder) })
		if len(gone) != 3 || !slices.Equal(gone, preview.Paths()) || !reflect.DeepEqual(preview.Plan, res.Plan) {
			f.Errorf("the dry run gave %+v, and the run %+v, which deleted %q", preview, res, gone)
		}
	})
}

func TestASavepointKeepsItsFilesUntilItIsRemoved(t *testing.T) {
	withTable(t, func(f fixture) {
		first := f.upsert("eu", 1)
		saved := f.upsert("us", 1)
		f.save(saved)
		f.upsert("eu", 2)
		eu, us := f.upsert("eu", 3), f.upsert("us", 2)
		f.churn(21)
		time.Sleep(history + time.Second)
		if res := f.clean(); res.HeldBy != "" || f.timeline().Commits()[0].Time <= us {
			f.Fatalf("the savepoint's commit was not archived: %+v", res)
		}
		f.wantFiles("eu", first, eu)
		f.wantVersion(saved, "eu", 1)
		f.wantVersion(saved, "us", 1)

		check(f, f.writer().RemoveSavepoint(f.Context(), saved))
		f.churn(1)
		f.wantFiles("eu", eu)
		f.wantFiles("us", us)
	})
}

func TestASavepointMadeWhileACleanIsPlannedIsHonored(t *testing.T) {
	withTable(t, func(f fixture) {
		saved := f.upsert("eu", 1)
		f.upsert("eu", 2)
		current := f.upsert("eu", 3)
		time.Sleep(history + time.Second)
		f.interrupted("list", "region=eu", func() { f.save(saved) }).clean()
		f.wantFiles("eu", saved, current)
	})
}

func TestASavepointUnderWayHoldsACleanBack(t *testing.T) {
	withTable(t, func(f fixture) {
		old, current := f.upsert("eu", 1), f.upsert("eu", 2)
		time.Sleep(history + time.Second)
		f.interrupted("put", ".hoodie/"+old+".savepoint", func() { f.clean() }).save(old)
		f.clean()
		f.wantFiles("eu", old, current)
	})
}

func TestASavepointThatStallsUntilItsFilesAreCleanedIsRefused(t *testing.T) {
	withTable(t, func(f fixture) {
		old := f.upsert("eu", 1)
		f.upsert("eu", 2)
		time.Sleep(history + time.Second)
		late := f.interrupted("put", ".hoodie/"+old+".savepoint", func() {
			time.Sleep(2 * time.Second)
			impatient := commit.NewSession(tabletest.Of(f.writer()), commit.Options{Timing: commit.Timing{Lease: time.Second}})
			_, err := clean.Run(f.Context(), tabletest.EngineLike(impatient))
			check(f, err)
		})
		if _, err := late.writer().Savepoint(f.Context(), old); !errors.Is(err, table.ErrExpired) || len(f.timeline().Savepoints()) > 0 {
			f.Errorf("got %v, and the savepoints %q", err, f.timeline().Savepoints())
		}
	})
}

func TestARestoreUnderWayKeepsTheFilesThatItCopies(t *testing.T) {
	withTable(t, func(f fixture) {
		old := f.upsert("eu", 1)
		f.upsert("eu", 2)
		time.Sleep(history + time.Second)
		var res clean.Result
		_, err := f.interrupted("open", "region=eu", func() { res = f.clean() }).writer().Restore(f.Context(), old)
		if check(f, err); len(res.Pending) != 1 || len(res.RolledBack) > 0 {
			f.Errorf("got %+v", res)
		}
		f.wantVersion("", "eu", 1)
	})
}

func TestCommitsArchiveTheTimelineAndHistoryStaysReadable(t *testing.T) {
	withTable(t, func(f fixture) {
		made := f.churn(55)
		tl := f.timeline()
		names := tabletest.Objects(f, f.store, ".hoodie")
		onTimeline := len(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, ".hoodie/2") }))
		if active := len(tl.Commits()); active < 20 || active > 30 || onTimeline != 3*active {
			f.Errorf("%d commits are active, in %d files", active, onTimeline)
		}
		var listed []string
		for in, err := range tl.After(f.Context(), tl.First()) {
			check(f, err)
			listed = append(listed, in.Time)
		}
		if !slices.Equal(listed, made) {
			f.Errorf("the commits are %q, want %q", listed, made)
		}
		for _, version := range []int{0, 8, 9, 25, 54} {
			f.wantVersion(made[version], "other", version)
		}
	})
}

// Readers learn that a group was replaced only from the active timeline.
func TestAnOverwriteStaysActiveWhileAFileThatItReplacedExists(t *testing.T) {
	withTable(t, func(f fixture) {
		saved := f.upsert("eu", 1)
		f.save(saved)
		overwrite := f.overwrite("eu", 2)
		f.churn(22)
		for _, reason := range []string{"the history", "a savepoint"} {
			if res := f.clean(); !strings.HasPrefix(res.HeldBy, reason) || f.timeline().Commits()[0].Time != overwrite {
				f.Fatalf("got %+v, want it held by %s", res, reason)
			}
			f.wantVersion(saved, "eu", 1)
			f.wantVersion("", "eu", 2)
			time.Sleep(history + time.Second)
		}
		check(f, f.writer().RemoveSavepoint(f.Context(), saved))
		if res := f.clean(); res.HeldBy != "" || f.timeline().Commits()[0].Time <= overwrite {
			f.Fatalf("got %+v", res)
		}
		f.wantFiles("eu", overwrite)
	})
}

func TestAPendingWriteHoldsUpkeepUntilItEnds(t *testing.T) {
	withTable(t, func(f fixture) {
		f.upsert("eu", 1)
		var res clean.Result
		slow := f.interrupted("open", "region=eu", func() {
			f.churn(22)
			err := f.writer().Alter(f.Context(), func(s *table.Settings) { s.KeepHistory = table.KeepNothing })
			check(f, err)
			res = f.clean()
		}).upsert("eu", 2)
		if !slices.Equal(res.Pending, []string{slow}) || res.HeldBy != "a pending write" || len(res.Files) > 0 {
			f.Errorf("got %+v", res)
		}
		f.clean()
		if f.wantFiles("eu", slow); len(f.timeline().Commits()) != 20 {
			f.Errorf("the commits are %v", f.timeline().Commits())
		}
	})
}
