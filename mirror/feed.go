package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/source/cdc"
)

// maxTurns is how many tables commit at once. Small commits mostly wait for the storage.
const maxTurns = 4

// feed is the tables for the length of one connection to the source. It implements [cdc.Feed].
type feed struct {
	*runner
	// groups has the tables of the config that are patterns.
	groups []Table
	// turn has a slot for each table that may commit at once.
	turn     chan struct{}
	rejectMu sync.Mutex

	mu      sync.Mutex
	targets []*target
	memory  shares
}

func (f *feed) open(ctx context.Context) error {
	for _, cfg := range f.cfg.Tables {
		if !cfg.isPattern() {
			if _, err := f.add(ctx, cfg); err != nil {
				return classify(err)
			}
			continue
		}
		if slices.ContainsFunc(f.groups, func(other Table) bool { return other.Location == cfg.Location }) {
			return fault.BadInput("%s is the folder of two patterns; give each its own", cfg.Location)
		}
		f.groups = append(f.groups, cfg)
	}
	f.turn = make(chan struct{}, f.turns())
	f.divideMemory()
	return parallel.Each(ctx, 4*maxTurns, f.targets, func(ctx context.Context, _ int, t *target) error {
		_ = t.Open(ctx) // the source finds a failure in Err, and stops that table alone
		return nil
	})
}

func (f *feed) add(ctx context.Context, cfg Table) (*target, error) {
	store, err := cfg.store(ctx)
	if err != nil {
		return nil, err
	}
	t := &target{feed: f, cfg: cfg, store: store, url: store.URL()}
	t.durable.Store(new(""))
	f.mu.Lock()
	defer f.mu.Unlock()
	if slices.ContainsFunc(f.targets, func(other *target) bool { return other.url == t.url }) {
		return nil, fault.BadInput("%s is listed twice", t.url)
	}
	t.gauges = f.monitor.table(t.url)
	t.gauges.owner.Store(t)
	f.targets = append(f.targets, t)
	return t, nil
}

func (f *feed) all() []*target {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.targets)
}

// finish waits for the tables' Iceberg views and catalog entries, and then for their compactions. Once
// stop has ended it stops those, and the next run finishes them.
func (f *feed) finish(ctx, stop context.Context) {
	for _, t := range f.all() {
		if t.stored {
			t.writer.AwaitCatalogs(ctx)
			_ = t.writer.Close(stop)
		}
	}
}

func (f *feed) close() {
	for _, t := range f.all() {
		t.Discard()
	}
}

func (f *feed) Tables() (tables []cdc.Table) {
	for _, t := range f.all() {
		tables = append(tables, t)
	}
	return tables
}

func (f *feed) Once() bool                         { return f.cfg.Once }
func (f *feed) SetsAside() bool                    { return f.rejects != nil || f.cfg.OnReject != nil }
func (f *feed) Stopping() <-chan struct{}          { return f.stopping }
func (f *feed) Logger() *slog.Logger               { return f.log }
func (f *feed) Behind(amount int64, unit cdc.Unit) { f.monitor.behind(amount, unit) }

func (f *feed) Flush(ctx context.Context) error {
	var flushing sync.WaitGroup
	for _, t := range f.all() {
		s := t.stream.Load()
		switch {
		case s == nil, t.copying.Load():
		case t.tx.Load() != nil: // its commit would wait for a mark that is not coming
			f.log.Warn("no last commit, as the source stopped between two positions; those changes will be read again", "table", t.url)
		default:
			flushing.Go(func() { _ = s.Flush(ctx) }) // a failure shows in the table's Err
		}
	}
	flushing.Wait()
	return context.Cause(ctx)
}

func (f *feed) Reject(event cdc.Rejected) error {
	place := event.Position
	if event.Table != "" {
		place = event.Table + ", " + place
	}
	if bad, ok := errors.AsType[*fault.RowError](event.Cause); ok { // its row number is within a batch, and means nothing to the user
		event.Cause = bad.Cause
		if bad.Column != "" {
			event.Cause = fmt.Errorf("column %s: %w", bad.Column, bad.Cause)
		}
	}
	if !f.SetsAside() {
		return fault.BadInput("%s: %s; with %s, such changes are set aside", place, event.Cause.Error(), rejectsOption.To("FILE"))
	}
	if err := f.setAside(Rejected(event)); err != nil {
		return fmt.Errorf("%s could not be set aside: %w", place, err)
	}
	if n := f.monitor.reject(); n&(n-1) == 0 { // ever more rarely
		f.log.Warn("a change was set aside", "at", place, "error", event.Cause, "so_far", n)
	}
	return nil
}

func (f *feed) setAside(r Rejected) error {
	f.rejectMu.Lock()
	defer f.rejectMu.Unlock()
	if f.rejects != nil {
		if err := r.appendTo(f.rejects); err != nil {
			return err
		}
	}
	if f.cfg.OnReject == nil {
		return nil
	}
	return f.cfg.OnReject(r)
}
