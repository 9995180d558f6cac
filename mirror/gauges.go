package mirror

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/source/cdc"
	"github.com/bucketlake/bucketlake/internal/write/stream"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// tableGauges are one table's metrics.
type tableGauges struct {
	rows, copiedRows, differencesFound      prometheus.Counter
	copied, differences, compared           prometheus.Gauge
	took, lag                               prometheus.Histogram
	lastCommit, logFiles, logBytes, deepest prometheus.Gauge
	// current is the moment up to which the source was read, in nanoseconds since 1970, or 0.
	current atomic.Int64
	// waiting is when the source sent the oldest change that is not committed, in
	// nanoseconds since 1970, or 0.
	waiting    atomic.Int64
	status     atomic.Pointer[status]
	registered registrations
	// owner is the table as the latest connection has it.
	owner atomic.Pointer[target]

	writer  atomic.Pointer[writer.Writer]
	mu      sync.Mutex
	counted time.Time
}

// status is a table's state. behind is when it ceased to take changes, or zero.
type status struct {
	state  cdc.State
	detail string
	behind time.Time
}

// registrations is a registerer that keeps its collectors, so that they can be unregistered.
type registrations struct {
	prometheus.Registerer
	collectors []prometheus.Collector
}

func (r *registrations) MustRegister(collectors ...prometheus.Collector) {
	r.collectors = append(r.collectors, collectors...)
	r.Registerer.MustRegister(collectors...)
}

func (m *monitor) table(url string) *tableGauges {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.tables[url]; t != nil {
		return t
	}
	t := &tableGauges{registered: registrations{Registerer: m.registerer(prometheus.Labels{"table": strings.ToValidUTF8(url, "?")})}}
	t.status.Store(&status{state: cdc.Following})
	metrics := promauto.With(&t.registered)
	gauge := func(name, help string) prometheus.Gauge {
		return metrics.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	counter := func(name, help string) prometheus.Counter {
		return metrics.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	seconds := func(name, help string) prometheus.Histogram {
		return metrics.NewHistogram(prometheus.HistogramOpts{
			Name: name, Help: help, Buckets: []float64{.05, .1, .25, .5, 1, 2, 3, 5, 10, 15, 30, 60, 300, 1800},
		})
	}
	t.rows = counter("rows_total", "Puts and deletes that were committed.")
	t.took = seconds("commit_seconds", "How long commits took.")
	t.lag = seconds("commit_lag_seconds", "From the source's commit of the oldest change in a commit to the table's.")
	t.lastCommit = gauge("last_commit_timestamp_seconds", "When this copy last committed.")
	t.logFiles = gauge("log_files", "Log files that wait for compaction.")
	t.logBytes = gauge("log_bytes", "Bytes of the log files that wait for compaction.")
	t.deepest = gauge("max_log_files_per_bucket", "The most log files that one bucket has.")
	t.copied = gauge("copy_progress_ratio", "The share of the latest copy that was read.")
	t.copiedRows = counter("copied_rows_total", "Rows that copies read from the source.")
	t.differences = gauge("verify_differences", "The keys that differed from the source in the latest comparison.")
	t.differencesFound = counter("verify_differences_total", "The keys that differed from the source in all comparisons.")
	t.compared = gauge("last_verify_timestamp_seconds", "When this copy last compared the table with its source.")
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "lag_seconds", Help: "How far the table is behind its source."},
		func() float64 { return t.behind().Seconds() })
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "iceberg_lag_seconds", Help: "The age of the oldest commit that the Iceberg view lacks."},
		func() float64 {
			if w := t.writer.Load(); w != nil {
				return w.IcebergLag().Seconds()
			}
			return 0
		})
	for _, state := range tableStates {
		opts := prometheus.GaugeOpts{
			Name: "table_state", Help: "1 for the state that the table is in.",
			ConstLabels: prometheus.Labels{"state": string(state)},
		}
		metrics.NewGaugeFunc(opts, func() float64 {
			if now, _ := t.state(); now == state {
				return 1
			}
			return 0
		})
	}
	m.tables[url] = t
	return t
}

func (t *tableGauges) unregister() {
	for _, c := range t.registered.collectors {
		t.registered.Unregister(c)
	}
}

func (t *tableGauges) behind() (lag time.Duration) {
	current := t.current.Load()
	// A source that has nothing to send reports more often than this.
	const reportPause = 3 * time.Second
	if unread := time.Since(time.Unix(0, current)); current != 0 && unread > reportPause {
		lag = unread
	}
	if sent := t.waiting.Load(); sent != 0 {
		lag = max(lag, time.Since(time.Unix(0, sent)))
	}
	if since := t.status.Load().behind; !since.IsZero() {
		lag = max(lag, time.Since(since))
	}
	return lag
}

// report stores a state, and returns whether it or its detail is new.
func (t *tableGauges) report(state cdc.State, detail string) bool {
	old := t.status.Load()
	next := &status{state: state, detail: detail}
	if old.state == state && old.detail == detail {
		return false
	}
	if state == cdc.Copying || state == cdc.Stopped {
		next.behind = cmp.Or(old.behind, time.Now())
	}
	t.status.Store(next)
	return true
}

func (t *tableGauges) watch(w *writer.Writer) { t.writer.Store(w) }

func (t *tableGauges) marked(sent time.Time) {
	if !sent.IsZero() {
		t.waiting.CompareAndSwap(0, sent.UnixNano())
	}
}

func (t *tableGauges) committed(c stream.Commit) {
	t.rows.Add(float64(c.Rows))
	t.took.Observe(c.Took.Seconds())
	t.lastCommit.SetToCurrentTime()
	if !c.Sent.IsZero() {
		t.lag.Observe(time.Since(c.Sent).Seconds())
	}
	t.waiting.Store(0)
	t.marked(c.NextSent)
}

// countLogs sets the gauges of log files. It leaves them as they were if the table cannot be listed in time.
func (t *tableGauges) countLogs(ctx context.Context) {
	const pause = 10 * time.Second
	t.mu.Lock()
	defer t.mu.Unlock()
	w := t.writer.Load()
	if w == nil || w.Reader().Layout().Type != table.MergeOnRead || time.Since(t.counted) < pause {
		return
	}
	t.counted = time.Now()
	snapshot, err := filegroup.Latest(ctx, w.Engine().Session().Table())
	if err != nil {
		return
	}
	slices, err := snapshot.Slices(ctx, "")
	if err != nil {
		return
	}
	var files, deepest int
	var bytes int64
	for _, s := range slices {
		files += len(s.Logs)
		deepest = max(deepest, len(s.Logs))
		for _, log := range s.Logs {
			bytes += log.Bytes
		}
	}
	t.logFiles.Set(float64(files))
	t.logBytes.Set(float64(bytes))
	t.deepest.Set(float64(deepest))
}
