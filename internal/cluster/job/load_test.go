package job_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/bucketlake/bucketlake/internal/cluster/remote"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/write/executor"
)

func TestAClusterLoadsAsOneMachineDoes(t *testing.T) {
	eachType(t, func(w *twins, kind string) {
		w.create(kind)
		e := new(engine)
		if w.load(e, w.batch()...); e.rounds[0].Tasks < 4 || e.rounds[1].Tasks < 4 {
			w.Errorf("the work was hardly shared out: %v", e.rounds)
		}
		w.load(new(engine), w.batch("--op", "insert")...)
		w.load(new(engine), w.batch("--dry-run")...)
		w.load(new(engine), w.file("csv", "id,region,seen,added\n1,r0,9,x\n2,r7,9,y\n"), w.file("jsonl", `{"id":1,"region":"r0","seen":9,"more":true}`), "--partial")
		w.load(new(engine), w.file("csv", "id,region\n1,r0\n5,r1\n"), "--op", "delete")
		w.load(new(engine), w.file("csv", "id,region,seen\n1,r1,0\n"), "--op", "overwrite", "--clear-missing")
		w.load(new(engine), w.file("csv", "id,region,seen\n"), "--op", "overwrite-table", "--allow-empty")
		for _, flags := range [][]string{w.batch("--skip-loaded"), w.batch("--checkpoint", "feed=1")} {
			w.load(new(engine), flags...)
			w.load(new(engine), flags...)
		}
	})
}

func TestAClusterHashesAsIcebergDoes(t *testing.T) {
	w := newTwins(t)
	w.create("mor", "--hash", "iceberg", "--global")
	w.rescale(new(engine), "--buckets", "10")
	w.load(new(engine), w.file("csv", "id,region,seen\n34,r0,9\n"), "--partial")
	// Iceberg's specification gives 34 the hash 2017239379.
	if got := local(t, "locate", w.shared, "id=34"); !strings.Contains(got, "00000009-") {
		t.Errorf("the key is in %s", got)
	}
}

func TestAClusterReadsTextAsOneMachineDoes(t *testing.T) {
	w := newTwins(t)
	tabletest.Check(t, os.MkdirAll(filepath.Join(w.dir, "in", "city=K%C3%B6ln"), 0o777))
	tabletest.Check(t, os.Rename(w.file("csv", "id|At|price|name\n1|31/12/2025 23:00|1,5|Andr\xe9\n2|01/01/2026 10:00|2,25|-\n"), filepath.Join(w.dir, "in", "city=K%C3%B6ln", "a.csv")))
	w.load(new(engine), filepath.Join(w.dir, "in"), "--key", "id", "--partition", "day=day(At)", "--timezone", "-05:00", "--encoding", "latin-1", "--null", "-",
		"--compression", "zstd", "--table-version", "9")

	// One file's dates prove the order of another's, though another task reads it.
	unsure, proof := w.file("csv", "id|At|due\n5|2026-01-01|01/02/2026\n"), w.file("csv", "id|At|due\n6|2026-01-01|01/15/2026\n")
	w.load(new(engine), w.file("csv", "id|At|due\n7|2026-01-01|2026-03-04\n"))
	w.load(new(engine), unsure, proof)
	if p := w.both(new(engine), "load", unsure); !strings.Contains(p.err, "column due has the month before the day") {
		t.Errorf("the order was not remembered: %v", p)
	}

	// A decimal point after decimal commas makes another file's number ambiguous.
	point, unclear := w.file("csv", "id|At|price\n3|2026-01-01|1.5\n"), w.file("csv", "id|At|price\n4|2026-01-01|1.200\n")
	if p := w.both(new(engine), "load", point, unclear); !strings.Contains(p.err, "ambiguous") {
		t.Errorf("1.200 after both marks: %v", p)
	}
}

func TestAClusterTreatsBadRowsAsOneMachineDoes(t *testing.T) {
	w := newTwins(t)
	w.create("cow")
	bad := []string{w.file("csv", "id,region,seen\n1,r0,7\nx,r0,7\n"), w.file("csv", "id,region,seen\ny,r0,7\n2,r0,7\n")}
	if p := w.both(new(engine), "load", bad...); !strings.Contains(p.err, bad[0]+", line 3") {
		t.Errorf("the first bad row is not blamed: %v", p)
	}
	if p := w.both(new(engine), "load", append(bad, "--rejects", filepath.Join(w.dir, "r.csv"), "--max-rejects", "1")...); p.code != 1 {
		t.Errorf("two bad rows pass a limit of one: %v", p)
	}
	w.byCluster(new(engine), "load", append(bad, "--partial", "--rejects", filepath.Join(w.dir, "cluster.csv"))...)
	local(t, "load", w.alone, bad[0], bad[1], "--partial", "--rejects", filepath.Join(w.dir, "alone.csv"))
	got, _ := os.ReadFile(filepath.Join(w.dir, "cluster.csv"))
	if want, _ := os.ReadFile(filepath.Join(w.dir, "alone.csv")); string(got) != string(want) || strings.Count(string(got), "\n") != 3 {
		t.Errorf("the cluster rejects\n%s\nand one machine\n%s", got, want)
	}
	w.wantSameRows()
}

func TestAClusterRefusesRowsThatNeverNameTheirPartition(t *testing.T) {
	w := newTwins(t)
	w.create("cow")
	without := w.file("jsonl", `{"id":1,"seen":9}`)
	if p := w.both(new(engine), "load", without); !strings.Contains(p.err, "no row has the column region") {
		t.Error(p)
	}
	w.load(new(engine), without, w.file("jsonl", `{"id":2,"region":"r0","seen":9}`), "--clear-missing") // another task sees it
}

// Plans are JSON, which would respell such a byte.
func TestAClusterRefusesAPartitionThatIsNotUTF8(t *testing.T) {
	w := newTwins(t)
	w.create("cow")
	var data strings.Builder
	tabletest.Check(t, parquet.Write(&data, []row{{ID: 1, Region: "K\xf6ln"}}))
	if p := w.both(new(engine), "load", w.file("parquet", data.String()), "--delete-when", "op=D"); !strings.Contains(p.err, "not valid UTF-8") {
		t.Error(p)
	}
}

func TestWhatAClusterCannotDoIsRefusedWithTheReason(t *testing.T) {
	w := newTwins(t)
	in := w.file("csv", "id\n1\n")
	for reason, args := range map[string][]string{
		"standard input, which is a pipe": {"-", "--format", "csv"},
		"no buckets to share out":         {in, "--index", "bloom"},
		"need conditional writes":         {in, "--single-writer"},
		"give it to each worker":          {in, "--spill-dir", w.dir},
		"its own local time zone":         {in, "--timezone", "Local"},
		"not UTF-8":                       {in, "--null", "\xff"},
		"too long":                        {in, "--null", strings.Repeat("x", 1<<20)},
		"at least 16 MiB":                 {in, "--memory", "1MiB"},
	} {
		if p := w.byCluster(new(engine), "load", append(args, "--key", "id")...); p.code == 0 || !strings.Contains(p.err, reason) {
			t.Errorf("want %q, not %.200v", reason, p)
		}
	}
	if left := w.files("/"); len(left) > 0 {
		t.Errorf("refused loads left %q", left)
	}
}

// A worker with little memory cuts its files into other row groups, so their sizes differ.
func TestATaskThatRunsTwiceLeavesTheFirstRunsFile(t *testing.T) {
	eachType(t, func(w *twins, kind string) {
		w.create(kind)
		var large strings.Builder
		large.WriteString("id,region,seen,note\n")
		for i := range 12_000 {
			fmt.Fprintf(&large, "%d,r0,1,%0600d\n", 1000+i, i)
		}
		w.load(&engine{do: serveTwice}, append(w.batch(), w.file("csv", large.String()))...)
	})
}

func TestADriverThatTakesOverAFirstLoadKeepsItsStaging(t *testing.T) {
	w := newTwins(t)
	e := &engine{takesOver: true}
	e.do = func(ctx context.Context, task remote.Task) error {
		if task.Round.Step == executor.MergeStep && e.count(executor.MergeStep) == 1 {
			return errors.New("the driver is lost")
		}
		return serve(ctx, task)
	}
	if w.load(e, w.batch("--key", "id", "--partition", "region", "--skip-loaded")...); len(e.rounds) != 4 || e.rounds[2] != e.rounds[0] {
		t.Errorf("the rounds were %v", e.rounds)
	}
}

func TestALocalWriterAndAClusterShareATable(t *testing.T) {
	eachType(t, func(w *twins, kind string) {
		w.create(kind)
		beside := w.file("csv", "id,region,seen,note,added\n7,r1,0,local,1\n900,r1,0,local,2\n")
		local(w.T, "load", w.alone, beside)
		e := new(engine)
		e.before = func(r remote.Round) {
			if r.Step == executor.MergeStep && e.count(executor.MergeStep) == 1 {
				local(w.T, "load", w.shared, beside)
			}
		}
		batch := w.batch()
		if p := w.byCluster(e, "load", batch...); p.code != 0 || e.count(executor.MergeStep) != 2 || e.count(executor.StageStep) != 1 {
			w.Fatalf("%v after the rounds %v", p, e.rounds)
		}
		local(w.T, append([]string{"load", w.alone}, batch...)...)
		w.wantSameRows()
		w.wantNoDataOf(e.instants[0])
	})
}

func (w *twins) wantNoDataOf(instant string) {
	w.Helper()
	for _, path := range append(w.files(instant), w.files(instant[:8]+"-"+instant[8:])...) {
		if !strings.Contains(path, "/.hoodie/") {
			w.Errorf("%s is of a write that was rolled back", path)
		}
	}
}

func TestAWorkerThatWakesAfterTheRollbackTakesItsFileBack(t *testing.T) {
	eachType(t, func(w *twins, kind string) {
		w.create(kind)
		stalled, woken, ended := make(chan string), make(chan struct{}), make(chan error)
		var late string
		e := &engine{keepsUploads: true, do: func(ctx context.Context, task remote.Task) error {
			if task.Round.Step != executor.MergeStep {
				return serve(ctx, task)
			} else if task.Index > 0 {
				return nil
			}
			task.Store = storagetest.Intercept(task.Store, func(c storagetest.Call, do func() error) error {
				if c.Op != "commit" || strings.HasPrefix(c.Name, ".hoodie") {
					return do()
				}
				stalled <- c.Name
				<-woken
				err := do()
				stalled <- fmt.Sprint(err)
				return err
			})
			go func() { ended <- serve(context.WithoutCancel(ctx), task) }()
			late = <-stalled
			return errors.New("given up")
		}}
		if p := w.byCluster(e, "load", w.batch("--task-size", "1KiB")...); !strings.Contains(p.err, "given up") {
			w.Fatal(p)
		}
		if close(woken); <-stalled != "<nil>" {
			w.Errorf("%s was not stored late, so this shows nothing", late)
		}
		<-ended
		w.wantNoDataOf(e.instants[0])
		w.wantSameRows()
	})
}

func TestARoundHasFewTasksHoweverManyGroups(t *testing.T) {
	for _, c := range []*remote.Executor{{}, {TaskBytes: 1}} {
		for _, size := range []int64{1, 256 << 10, 1 << 30} {
			runs := executor.Divide(c, make([]int, 100_000), func(int) int64 { return size })
			if len(runs) > executor.MaxTasks || len(slices.Concat(runs...)) != 100_000 {
				t.Errorf("groups of %d bytes make %d tasks", size, len(runs))
			}
		}
	}
}
