package clean_test

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
	"github.com/bucketlake/bucketlake/writer"
)

var soon = commit.Timing{Active: 2}

// withEachVersion runs test on both types of table in both versions.
func withEachVersion(t *testing.T, test func(f fixture)) {
	kinds := []tabletest.Kind{
		{Type: table.CopyOnWrite, Version: 6}, {Type: table.CopyOnWrite, Version: 9},
		{Type: table.MergeOnRead, Version: 6}, {Type: table.MergeOnRead, Version: 9},
	}
	tabletest.EachKind(t, kinds, func(t *testing.T, kind tabletest.Kind) { withKind(t, kind, test) })
}

// hurry is churn with a writer that archives after every commit. The commits are a second apart.
func (f fixture) hurry(commits int) (instants []string) {
	f.Helper()
	w, err := writer.Open(f.Context(), "", tabletest.Timed(f.store, soon))
	check(f, err)
	for version := range commits {
		time.Sleep(time.Second)
		res, err := writer.Upsert(f.Context(), w, []item{{1, "other", version}})
		check(f, errors.Join(err, w.Close(f.Context())))
		instants = append(instants, res.Instant)
	}
	return instants
}

func (f fixture) cleanSoon() clean.Result {
	f.Helper()
	res, err := clean.Run(f.Context(), tabletest.EngineLike(commit.NewSession(tabletest.Of(f.writer()), commit.Options{Timing: soon})))
	check(f, err)
	return res
}

// tail returns the timeline as writers list it, which must be short.
func (f fixture) tail() *timeline.Timeline {
	f.Helper()
	tl, err := timeline.LoadTail(f.Context(), tabletest.Of(f.writer()))
	if check(f, err); len(tl.Commits()) > 4 {
		f.Fatalf("the tail has the commits %v", tl.Commits())
	}
	return tl
}

// spell returns all that a timeline knows of some commits.
func (f fixture) spell(tl *timeline.Timeline, commits iter.Seq2[timeline.Instant, error]) (lines []string) {
	f.Helper()
	for in, err := range commits {
		check(f, err)
		m, err := tl.Metadata(f.Context(), in)
		check(f, err)
		completion, err := tl.Completion(f.Context(), in.Time)
		check(f, err)
		lines = append(lines, fmt.Sprint(in, completion, tl.Changed(in).UnixMilli(), tl.Committed(in.Time), m.Written, m.Replaced))
	}
	return lines
}

func TestWritersListOnlyTheTailWhileAnOverwriteHoldsArchiving(t *testing.T) {
	withEachVersion(t, func(f fixture) {
		ctx := f.Context()
		old := f.upsert("eu", 1)
		f.hurry(3)
		overwrite := f.overwrite("eu", 2)
		made := f.hurry(20)

		whole := f.timeline()
		var active []string
		for _, in := range whole.Commits() {
			active = append(active, in.Time)
		}
		if want := append([]string{overwrite}, made...); !slices.Equal(active, want) {
			f.Errorf("other engines see the commits %q, want %q", active, want)
		}
		files := slices.DeleteFunc(tabletest.Objects(f, f.store, ".hoodie"), func(name string) bool { return !strings.Contains(name, "/"+made[5]) })
		if files = slices.DeleteFunc(files, func(name string) bool { return strings.Contains(name, ".bucketlake") }); len(files) != 1 {
			f.Errorf("a commit before the tail has the files %q", files)
		}
		for _, at := range []string{"", old, overwrite, made[0], made[10], made[16], made[17], made[19]} {
			back, after := f.tail(), f.tail()
			if got, want := f.spell(back, back.Back(ctx, at)), f.spell(whole, whole.Back(ctx, at)); !slices.Equal(got, want) {
				f.Errorf("back from %q the tail gives %q, want %q", at, got, want)
			}
			if got, want := f.spell(after, after.After(ctx, at)), f.spell(whole, whole.After(ctx, at)); !slices.Equal(got, want) {
				f.Errorf("after %q the tail gives %q, want %q", at, got, want)
			}
		}
		if near, err := f.tail().Reach(ctx, made[16]); err != nil || near.Start() > made[16] || near.Start() < made[1] {
			f.Errorf("to reach %s the timeline was listed from %s: %v", made[16], near.Start(), err)
		}
		f.wantVersion(old, "eu", 1)
		f.wantVersion(made[12], "eu", 2)
		f.wantVersion(made[17], "other", 17)
		f.wantVersion("", "eu", 2)

		snapshot, err := filegroup.NewSnapshot(ctx, tabletest.Of(f.writer()), f.tail())
		check(f, err)
		listed, err := snapshot.Files(ctx, "region=eu")
		check(f, err)
		if picked, err := snapshot.Pick(ctx, listed); err != nil || len(listed) != 2 || len(picked) != 1 || picked[0].Base.Instant != overwrite {
			f.Errorf("of %v the snapshot picked %v: %v", listed, picked, err)
		}
	})
}

func TestATailKeepsItsMomentWhileOthersCommitAndArchive(t *testing.T) {
	withEachVersion(t, func(f fixture) {
		ctx := f.Context()
		f.upsert("eu", 1)
		f.overwrite("eu", 2)
		f.hurry(8)
		whole, before, during := f.timeline(), f.tail(), f.tail()
		want := f.spell(whole, whole.After(ctx, ""))
		f.hurry(3)
		if got := f.spell(before, before.After(ctx, "")); !slices.Equal(got, want) {
			f.Errorf("after more commits it has %q, want %q", got, want)
		}
		time.Sleep(history + time.Second)
		if res := f.cleanSoon(); res.HeldBy != "" || len(f.timeline().Commits()) != 2 {
			f.Fatalf("got %+v", res)
		}
		var got []string
		for in, err := range during.Back(ctx, "9") {
			check(f, err)
			got = slices.Insert(got, 0, in.Time)
		}
		if !slices.EqualFunc(want, got, strings.Contains) {
			f.Errorf("after archiving it has %q, want %q", got, want)
		}
	})
}

func TestCommitsArchiveWhatWaitedInRoundsOnceItsFilesAreCleaned(t *testing.T) {
	withTable(t, func(f fixture) {
		f.upsert("eu", 1)
		overwrite := f.overwrite("eu", 2)
		waiting := testenv.Pick(t, 10, 450)
		f.hurry(waiting)
		time.Sleep(history + time.Second)
		for left := waiting; left > 0; left -= 200 {
			if active := len(f.timeline().Commits()); active < left {
				f.Errorf("%d commits are active, want %d or more", active, left)
			}
			f.hurry(1)
			f.tail()
		}
		f.wantFiles("eu", overwrite)
		if tl := f.tail(); tl.Partial() {
			f.Errorf("the active commits are %v", f.timeline().Commits())
		}
	})
}

func TestASavepointBeforeTheTailKeepsItsFiles(t *testing.T) {
	withEachVersion(t, func(f fixture) {
		saved := f.upsert("eu", 1)
		f.overwrite("eu", 2)
		f.hurry(6)
		f.save(saved)
		time.Sleep(history + time.Second)
		f.hurry(4)
		f.tail()
		f.wantVersion(saved, "eu", 1)
		f.wantVersion("", "eu", 2)
		if d, err := f.writer().Reader().Describe(f.Context()); err != nil || !slices.Equal(d.Savepoints, []string{saved}) {
			f.Errorf("got %+v, %v", d, err)
		}
		check(f, f.writer().RemoveSavepoint(f.Context(), saved))
		if f.hurry(1); f.tail().Partial() {
			f.Errorf("the active commits are %v", f.timeline().Commits())
		}
	})
}

func TestOldFilesAreReadThroughAChangeOfTypesBeforeTheTail(t *testing.T) {
	withEachVersion(t, func(f fixture) {
		ctx := f.Context()
		f.upsert("us", 7)
		old := f.upsert("eu", 1)
		f.upsert("eu", 2)
		_, err := f.writer().ChangeColumnTypes(ctx, "version INT")
		check(f, err)
		last := f.hurry(8)[7]
		f.tail()

		changes, _, err := reader.Changes[item](ctx, f.writer().Reader(), reader.ChangeQuery{Since: old})
		check(f, err)
		var got []item
		for c, err := range changes {
			check(f, err)
			got = append(got, c.Row)
		}
		if want := []item{{1, "eu", 2}, {1, "other", 7}}; !slices.Equal(got, want) {
			f.Errorf("the changes are %v, want %v", got, want)
		}

		_, err = f.writer().Purge(ctx, reader.Condition{Column: "version", Is: reader.Equal, Value: "7"})
		check(f, err)
		for at, want := range map[string]item{old: {1, "eu", 1}, last: {1, "eu", 2}} {
			if got := tabletest.Rows[item](f, f.store, reader.Query{AsOf: at}); !slices.Equal(got, []item{want}) {
				f.Errorf("as of %s the purged table has %v, want %v", at, got, want)
			}
		}

		_, err = f.writer().Restore(ctx, old)
		check(f, err)
		f.wantVersion("", "eu", 1)
		if got := f.writer().Schema().String(); strings.Count(got, "BIGINT") != 2 {
			f.Errorf("the restored table has the columns %s", got)
		}
	})
}

func TestCommitsThatHudiUndoesPastTheTailAreNotTakenForArchived(t *testing.T) {
	withTable(t, func(f fixture) {
		f.upsert("eu", 1)
		f.overwrite("eu", 2)
		made := f.hurry(8)
		whole := f.timeline()
		check(f, whole.Remove(f.Context(), slices.DeleteFunc(whole.Commits(), func(in timeline.Instant) bool { return in.Time <= made[2] })))
		undone := slices.DeleteFunc(tabletest.Objects(f, f.store, "region=other"), func(name string) bool {
			return !slices.ContainsFunc(made[3:], func(time string) bool { return strings.Contains(name, time) })
		})
		f.upsert("us", 1)
		tl, err := timeline.LoadTail(f.Context(), tabletest.Of(f.writer()))
		if check(f, err); tl.Committed(made[3]) {
			f.Errorf("commit %s still counts", made[3])
		}
		f.wantVersion("", "other", 2)
		check(f, f.store.Delete(f.Context(), undone...))
	})
}
