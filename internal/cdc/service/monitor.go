package service

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bucketlake/bucketlake/internal/cdc"
	"github.com/bucketlake/bucketlake/internal/filegroup"
	"github.com/bucketlake/bucketlake/internal/hoodie"
	"github.com/bucketlake/bucketlake/internal/stream"
	"github.com/bucketlake/bucketlake/table"
)

type state string

const (
	starting     state = "starting"
	standby      state = "standby"
	following    state = "following"
	reconnecting state = "reconnecting"
)

// Monitor has a job's health and metrics.
type Monitor struct {
	registry   *prometheus.Registry
	active     prometheus.Gauge
	reconnects prometheus.Counter
	backlog    *prometheus.GaugeVec
	rejected   atomic.Int64

	mu     sync.Mutex
	state  state
	tables map[string]*tableGauges
}

// NewMonitor returns the monitor of a job that is starting.
func NewMonitor() *Monitor {
	m := &Monitor{registry: prometheus.NewRegistry(), state: starting, tables: make(map[string]*tableGauges)}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := m.metrics(nil)
	m.active = metrics.NewGauge(prometheus.GaugeOpts{Name: "active", Help: "1 while this copy follows the source."})
	m.reconnects = metrics.NewCounter(prometheus.CounterOpts{Name: "reconnects_total", Help: "Times that the stream started over from the last commit."})
	m.backlog = metrics.NewGaugeVec(prometheus.GaugeOpts{Name: "backlog", Help: "What the source has that was not yet read."}, []string{"unit"})
	metrics.NewCounterFunc(prometheus.CounterOpts{Name: "rejected_total", Help: "Changes that were set aside."},
		func() float64 { return float64(m.rejected.Load()) })
	return m
}

func (m *Monitor) metrics(labels prometheus.Labels) promauto.Factory {
	return promauto.With(prometheus.WrapRegistererWith(labels, prometheus.WrapRegistererWithPrefix("bucketlake_stream_", m.registry)))
}

// Handler serves /healthz and /metrics.
func (m *Monitor) Handler() http.Handler {
	mux, metrics := http.NewServeMux(), promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		m.mu.Lock()
		now := m.state
		m.mu.Unlock()
		if now != following && now != standby {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, now)
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		m.survey(r.Context())
		metrics.ServeHTTP(w, r)
	})
	return mux
}

func (m *Monitor) enter(s state) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.state = s; s == following {
		m.active.Set(1)
		return
	}
	if m.active.Set(0); s == reconnecting {
		m.reconnects.Inc()
	}
	if s == standby {
		for _, t := range m.tables {
			t.waiting.Store(0)
		}
	}
}

func (m *Monitor) behind(amount int64, unit cdc.Unit) {
	m.backlog.WithLabelValues(string(unit)).Set(float64(amount))
}

func (m *Monitor) reject() int64 { return m.rejected.Add(1) }

// survey counts the tables' log files, for a few seconds at most. It is done for a
// scrape, so that a stream that nobody watches lists nothing.
func (m *Monitor) survey(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var all sync.WaitGroup
	defer all.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.tables {
		all.Go(func() { t.survey(ctx) })
	}
}

// tableGauges are one table's metrics.
type tableGauges struct {
	rows                                    prometheus.Counter
	took, lag                               prometheus.Histogram
	lastCommit, logFiles, logBytes, deepest prometheus.Gauge
	// waiting is when the source sent the oldest change that is not committed, in
	// nanoseconds since 1970, or 0.
	waiting atomic.Int64

	table    atomic.Pointer[hoodie.Table]
	mu       sync.Mutex
	surveyed time.Time
}

func (m *Monitor) table(url string) *tableGauges {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.tables[url]; t != nil {
		return t
	}
	metrics := m.metrics(prometheus.Labels{"table": url})
	gauge := func(name, help string) prometheus.Gauge {
		return metrics.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	seconds := func(name, help string) prometheus.Histogram {
		return metrics.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: []float64{.05, .1, .25, .5, 1, 2, 3, 5, 10, 15, 30, 60, 300, 1800}})
	}
	t := &tableGauges{
		rows:       metrics.NewCounter(prometheus.CounterOpts{Name: "rows_total", Help: "Puts and deletes that were committed."}),
		took:       seconds("commit_seconds", "How long commits took."),
		lag:        seconds("commit_lag_seconds", "From the source's commit of the oldest change in a commit to the table's."),
		lastCommit: gauge("last_commit_timestamp_seconds", "When this copy last committed."),
		logFiles:   gauge("log_files", "Log files that wait for compaction."),
		logBytes:   gauge("log_bytes", "Bytes of the log files that wait for compaction."),
		deepest:    gauge("max_log_files_per_bucket", "The most log files that one bucket has."),
	}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "lag_seconds", Help: "The age of the oldest change that was read and is not committed."}, func() float64 {
		if sent := t.waiting.Load(); sent != 0 {
			return time.Since(time.Unix(0, sent)).Seconds()
		}
		return 0
	})
	m.tables[url] = t
	return t
}

func (t *tableGauges) watch(tbl *hoodie.Table) { t.table.Store(tbl) }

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

// survey leaves the figures as they were if the table cannot be listed in time.
func (t *tableGauges) survey(ctx context.Context) {
	const pause = 10 * time.Second
	t.mu.Lock()
	defer t.mu.Unlock()
	tbl := t.table.Load()
	if tbl == nil || tbl.Layout().Type != table.MergeOnRead || time.Since(t.surveyed) < pause {
		return
	}
	t.surveyed = time.Now()
	snapshot, err := filegroup.Latest(ctx, tbl)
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
		files, deepest = files+len(s.Logs), max(deepest, len(s.Logs))
		for _, log := range s.Logs {
			bytes += log.Size
		}
	}
	t.logFiles.Set(float64(files))
	t.logBytes.Set(float64(bytes))
	t.deepest.Set(float64(deepest))
}
