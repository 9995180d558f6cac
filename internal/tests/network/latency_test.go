//go:build integration

package network_test

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/bucketlake/bucketlake/internal/testutil/s3test"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

var (
	addedLatency = flag.Duration("latency", 0, "time small work on MinIO with this much added to each request")
	timedRuns    = flag.Int("runs", 40, "how often -latency does each kind of work")
)

// timing is the runs of one kind of work.
type timing struct {
	took     []time.Duration
	requests int64
}

func (m timing) mean() (sum time.Duration) {
	for _, took := range m.took {
		sum += took
	}
	return sum / time.Duration(len(m.took))
}

var timedWork = []string{"a one-row load by a new process", "a get by a new process", "an open writer's commit"}

// timeSmallWork makes a table of 16 file groups, and times each kind of work on it through a proxy that delays each request.
func timeSmallWork(t *testing.T, layout table.Layout, delay time.Duration) (timings [3]timing) {
	const parts, rows = 4, 4000
	server, prefix := s3test.NewProxy(t), "latency/"+rand.Text()
	location := server.Location(prefix)
	opts := &writer.Options{Storage: table.Storage{S3: server.Client}, Logger: quiet}
	layout.Key, layout.Partition, layout.Buckets = []string{"id"}, []string{"part"}, 4
	w, err := writer.Create(t.Context(), location, tabletest.Schema(t, "id BIGINT, part STRING, value STRING"), layout, opts)
	check(t, err)
	want := make(model)
	first := noisyRows(0, rows, 1)
	for i := range first {
		first[i].Part = fmt.Sprint("p", i%parts)
		want[first[i].ID] = first[i]
	}
	_, err = writer.Upsert(t.Context(), w, first)
	check(t, err)

	var requests atomic.Int64
	server.Always(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		requests.Add(1)
		time.Sleep(delay)
		bucket.ServeHTTP(w, r)
	})
	measure := func(m *timing, work func()) {
		before, start := requests.Load(), time.Now()
		work()
		m.took = append(m.took, time.Since(start))
		m.requests += requests.Load() - before
	}
	change := func(n int) row {
		r := want[int64(n*7%rows)]
		r.Value = fmt.Sprint("change", n)
		want[r.ID] = r
		return r
	}
	run := func(args ...string) []byte {
		cmd := exec.CommandContext(t.Context(), os.Getenv("BUCKETLAKE"), args...)
		cmd.Env = append(os.Environ(), server.Env()...)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v: %s", args, err, out)
		}
		return out
	}
	input := filepath.Join(t.TempDir(), "row.csv")
	for n := range *timedRuns {
		r := change(n)
		check(t, os.WriteFile(input, csvOf([]row{r}), 0o600))
		measure(&timings[0], func() { run("load", location, input) })
		measure(&timings[1], func() {
			if out := run("get", location, fmt.Sprint("id=", r.ID), "part="+r.Part); !bytes.Contains(out, []byte(r.Value)) {
				t.Errorf("got %s, want %v", out, r)
			}
		})
	}
	w, err = writer.Open(t.Context(), location, opts)
	check(t, err)
	for n := range *timedRuns {
		measure(&timings[2], func() {
			_, err := writer.Upsert(t.Context(), w, []row{change(*timedRuns + n)})
			check(t, err)
		})
	}
	check(t, w.Close(t.Context()))
	server.Hook(nil)
	want.want(t, server.Store(prefix))
	return timings
}

func TestTheTimeOfSmallWorkOnADistantMinIO(t *testing.T) {
	if *addedLatency == 0 {
		t.Skip("runs only with -latency")
	}
	for _, kind := range []string{"cow 6", "mor 9"} {
		t.Run(kind, func(t *testing.T) {
			near, far := timeSmallWork(t, kinds[kind], 0), timeSmallWork(t, kinds[kind], *addedLatency)
			out := tabwriter.NewWriter(t.Output(), 0, 0, 2, ' ', 0)
			fmt.Fprintf(out, "ms with %v added\tmedian\tmean\tworst\tmedian with none\tgained, in latencies\trequests\n", *addedLatency)
			for i, m := range far {
				undelayed := median(near[i].took)
				fmt.Fprintf(out, "%s\t%d\t%d\t%d\t%d\t%.1f\t%.1f\n", timedWork[i],
					median(m.took).Milliseconds(), m.mean().Milliseconds(), slices.Max(m.took).Milliseconds(), undelayed.Milliseconds(),
					float64(median(m.took)-undelayed)/float64(*addedLatency), float64(m.requests)/float64(len(m.took)))
			}
			check(t, out.Flush())
		})
	}
}
