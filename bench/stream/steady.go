//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// event is a line of the service's log, and when it was seen.
type event struct {
	Level, Msg, Address, Instant, Table string
	Rows                                int
	Seconds                             float64
	Time, seen                          time.Time
}

// sample is the service's metrics at a moment.
type sample struct {
	at           time.Time
	memory, logs float64
	// stored counts the files in the Iceberg view's folder.
	stored float64
}

// moment is a value, and when it applied.
type moment struct {
	at    time.Time
	value float64
}

// steadyRun is what was seen of a service under a steady load.
type steadyRun struct {
	start   time.Time
	commits []event
	samples []sample
	// lags has the seconds from each surviving row's change in the source to the report of its commit.
	lags []float64
	// snapshots are those of the Iceberg view, and viewLags has the same rows' seconds until the first that had them.
	snapshots []published
	viewLags  []moment
	rate      float64
}

func (b *bench) steady(ctx context.Context, length time.Duration) (*steadyRun, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := b.newMirror()
	run := &steadyRun{}
	if _, _, err := timed(b.stream(ctx, m, "--once", "--keep-history", keepHistory.String())); err != nil {
		return nil, err
	}
	store, err := storage.Open(ctx, m.location, storage.Config{})
	if err != nil {
		return nil, err
	}
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	watcher := parallel.Start(func() (err error) {
		run.snapshots, err = watchView(watching, store)
		return err
	})
	s, err := startService(b.stream(ctx, m))
	if err == nil {
		_, err = s.await("following")
	}
	if err != nil {
		return nil, err
	}
	// A tenth of the deletes find no row, which one more transaction in a hundred makes up for.
	load, err := b.pgbench(ctx, "-c", "4", "-R", strconv.Itoa(*rate*101/100/changesPerTransaction), "-T", strconv.Itoa(int(length.Seconds())))
	if err != nil {
		return nil, err
	}
	loaded := make(chan error, 1)
	run.start = time.Now()
	go func() {
		_, _, err := timed(load)
		loaded <- err
	}()
	if err := run.watch(ctx, s, m, store, loaded); err != nil {
		return nil, err
	}
	time.Sleep(3 * time.Second) // the last changes commit as the others did
	if err := s.stop(syscall.SIGTERM); err != nil {
		return nil, err
	}
	stopWatching()
	if err := watcher.Wait(); err != nil {
		return nil, err
	}
	run.commits = s.logged("committed")
	seen := make(map[string]time.Time)
	for _, c := range run.commits {
		seen[c.Instant] = c.seen
		run.rate += float64(c.Rows) / length.Seconds()
	}
	unseen := 0
	if err := b.compare(ctx, m, func(o order) {
		inView, isPublished := firstWith(run.snapshots, o.Instant)
		if at, ok := seen[o.Instant]; ok && isPublished {
			run.lags = append(run.lags, at.Sub(o.UpdatedAt).Seconds())
			run.viewLags = append(run.viewLags, moment{o.UpdatedAt, inView.Sub(o.UpdatedAt).Seconds()})
		} else if o.UpdatedAt.After(run.start) {
			unseen++
		}
	}); err != nil {
		return nil, err
	}
	if unseen > 0 || len(run.lags) == 0 {
		return nil, fmt.Errorf("%d changed rows are of commits that were reported and published, and %d are not", len(run.lags), unseen)
	}
	return run, b.drop(ctx, m)
}

func (run *steadyRun) watch(ctx context.Context, s *service, m mirror, store storage.Store, loaded <-chan error) error {
	const samplesPerListing = 15
	var stored float64
	for {
		select {
		case err := <-loaded:
			return err
		case <-time.After(2 * time.Second):
		}
		metrics, err := s.metrics()
		if err != nil {
			return err
		}
		memory := metrics["process_resident_memory_bytes"] / (1 << 20)
		if memory == 0 {
			return errors.New("the metrics have no memory")
		}
		if len(run.samples)%samplesPerListing == 0 {
			if stored, err = countStored(ctx, store); err != nil {
				return err
			}
		}
		run.samples = append(run.samples, sample{time.Now(), memory, metricOf(metrics, "max_log_files_per_bucket", m), stored})
	}
}

func (b *bench) judgeRate(run *steadyRun) {
	b.judge(run.rate >= 0.97*float64(*rate), "%.0f changes/s in %d commits, for a load of %d", run.rate, len(run.commits), *rate)
}

// viewTarget is for the seconds from a commit in the source to a snapshot of the Iceberg view.
const viewTarget = 5

func (b *bench) lag(ctx context.Context) error {
	run, err := b.steady(ctx, *lagTime)
	if err != nil {
		return err
	}
	p99 := quantile(run.lags, 0.99)
	fmt.Printf("lag: over %s with --interval 1s, the median is %.2f s and the most %.2f s\n", *lagTime, median(run.lags), quantile(run.lags, 1))
	b.judgeRate(run)
	b.judge(p99 <= 3, "the 99th percentile is %.2f s, for a target of at most 3", p99)
	var inView []float64
	for _, lag := range run.viewLags {
		inView = append(inView, lag.value)
	}
	p99 = quantile(inView, 0.99)
	b.judge(p99 <= viewTarget, "to the Iceberg view the median is %.2f s and the 99th percentile %.2f s, for a target of at most %d", median(inView), p99, viewTarget)
	return nil
}

// soak divides the run into six parts. The first is for warming up, and the last two are compared with the two after it.
func (b *bench) soak(ctx context.Context) error {
	run, err := b.steady(ctx, *soak)
	if err != nil {
		return err
	}
	const parts = 6
	var memory, logs, seconds, stored, files, viewLags [parts][]float64
	part := func(at time.Time) int { return min(max(int(at.Sub(run.start)*parts / *soak), 0), parts-1) }
	for _, s := range run.samples {
		i := part(s.at)
		memory[i] = append(memory[i], s.memory)
		logs[i] = append(logs[i], s.logs)
		stored[i] = append(stored[i], s.stored)
	}
	for _, s := range run.snapshots {
		files[part(s.seen)] = append(files[part(s.seen)], s.files)
	}
	for _, lag := range run.viewLags {
		viewLags[part(lag.at)] = append(viewLags[part(lag.at)], lag.value)
	}
	for _, c := range run.commits {
		seconds[part(c.seen)] = append(seconds[part(c.seen)], c.Seconds)
	}
	fmt.Printf("soak: the table equals its source, and the 99th percentile of lag is %.2f s\n", quantile(run.lags, 0.99))
	fmt.Println("  until     peak MiB  median commit  slowest commit  most logs in a bucket  view's lag, 99%  files in a snapshot  files stored")
	var worstLag float64
	for i := range parts {
		worstLag = max(worstLag, quantile(viewLags[i], 0.99))
		fmt.Printf("  %-8s  %8.0f  %10.0f ms  %11.0f ms  %21.0f  %13.2f s  %19.0f  %12.0f\n", (*soak / parts * time.Duration(i+1)).Round(time.Second),
			quantile(memory[i], 1), 1000*median(seconds[i]), 1000*quantile(seconds[i], 1), quantile(logs[i], 1),
			quantile(viewLags[i], 0.99), quantile(files[i], 1), quantile(stored[i], 1))
	}
	b.judgeRate(run)
	// Rows that were changed late are the likeliest to survive, so each part is judged by itself.
	b.judge(worstLag <= viewTarget, "in the worst part, the 99th percentile of the Iceberg view's lag is %.2f s, for a target of at most %d", worstLag, viewTarget)
	type measure struct {
		name   string
		values [parts][]float64
		q      float64
	}
	level := []measure{{"peak memory", memory, 1}, {"median commit time", seconds, 0.5}, {"most logs in a bucket", logs, 1}, {"files in a snapshot", files, 1}}
	if min(*keepHistory, time.Hour) <= *soak/parts { // replaced files stay for that long, and until then can only grow
		level = append(level, measure{"files stored", stored, 1})
	}
	for _, m := range level {
		early, late := quantile(slices.Concat(m.values[1], m.values[2]), m.q), quantile(slices.Concat(m.values[4], m.values[5]), m.q)
		b.judge(late <= 1.25*early, "%s went from %.3g to %.3g, for a target of at most a quarter more", m.name, early, late)
	}
	return nil
}
