// Package publish keeps a table's Iceberg view up to date with its timeline. Package iceberg has the stored form.
//
// A round reads the current version and then the timeline, writes what differs, and creates the next version.
// The view is all the state that there is, so a round may stop anywhere, and any number of writers may run
// them at once. As the timeline is read second, a version never has older rows than the one before it.
//
// A base file is named where it lies. The logs' winning rows are copied to plain files, with
// position deletes for the rows that they replace: see flatten.go.
package publish

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Activity is what a writer's listener calls a round.
const Activity = "iceberg"

// leastPeriod is the time from the start of one round in the background to that of the
// next. Faster commits share a snapshot, as each one costs several files for a bucket.
const leastPeriod = 500 * time.Millisecond

// Publisher follows the commits of one writer. It is safe for concurrent use.
type Publisher struct {
	// Published, if set, is told of the current version after each round, or nil if the view is off.
	Published func(context.Context, *hoodie.Table, *iceberg.Version)

	// Manual is set if nobody will call Wait, so that nothing may run in the background.
	Manual bool

	table          write.Table
	rounds, sweeps runner
	// pauses is for the rounds in the background that fail.
	pauses backoff.Backoff

	// turn is held during a round, and guards what the last one left to save the next some reading.
	turn   parallel.Lock
	known  *state
	shards map[string][]iceberg.Group
	keys   keyCache

	mu sync.Mutex
	// waiting is when the oldest commit was made that no round has taken up, and taken is
	// the same for the commits of a round that has not succeeded. Each is zero if there is none.
	waiting, taken time.Time
	// used is set once a round has found the view on.
	used bool
}

// New returns a publisher that has read nothing.
func New(t write.Table) *Publisher {
	return &Publisher{table: t, pauses: backoff.Backoff{First: time.Second, Max: time.Minute}}
}

// AfterCommit has the view follow a commit, or catch up after a time without one.
func AfterCommit(ctx context.Context, t write.Table, out commit.Outcome) {
	t.View().Wake(ctx, out.Instant != "")
}

// Wake starts a round in the background, or has one follow the round that is running.
// committed is whether the writer has just made a commit. A failure is only logged.
func (p *Publisher) Wake(ctx context.Context, committed bool) {
	p.mu.Lock()
	wanted := !p.Manual && (p.used || p.table.Session().Table().Settings().Iceberg == table.On)
	if wanted && committed && p.waiting.IsZero() {
		p.waiting = time.Now()
	}
	p.mu.Unlock()
	if wanted {
		p.rounds.wake(ctx, p.inBackground)
	}
}

func (p *Publisher) inBackground(ctx context.Context) (next time.Time) {
	start := time.Now()
	_, err := p.run(ctx, request{})
	if err == nil || ctx.Err() != nil || errors.Is(err, table.ErrNotFound) { // a table that was deleted needs no view
		p.pauses.Reset()
		return start.Add(leastPeriod)
	}
	p.warn("the Iceberg view could not be brought up to date, and shows an earlier commit; the commit stands", err)
	return time.Now().Add(p.pauses.Next())
}

func (p *Publisher) warn(message string, err error) {
	p.table.Options().Logger.Warn(message, "table", p.table.Session().Table().URL(), "error", err)
}

// Wait returns once the view has the writer's commits, or a last round has failed. If
// ctx ends first it stops the work, which the next writer takes up, and returns ctx's error.
func (p *Publisher) Wait(ctx context.Context) error {
	if len(p.rounds.await()) == 0 && p.Lag() > 0 {
		p.Wake(ctx, false)
	}
	return cmp.Or(p.rounds.wait(ctx), p.sweeps.wait(ctx))
}

// Lag returns the age of the writer's oldest commit that is not in the view, or 0.
func (p *Publisher) Lag() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if oldest := cmp.Or(p.taken, p.waiting); !oldest.IsZero() {
		return max(time.Since(oldest), 1)
	}
	return 0
}

// Publish brings the view up to date, and compares every file group to do so. It returns the current
// version. If the view is off, it deletes what there is of one, and returns nil.
func (p *Publisher) Publish(ctx context.Context) (*iceberg.Version, error) {
	return p.run(ctx, request{compareAll: true})
}

// Remake implements [write.View]. It keeps no earlier snapshot.
func (p *Publisher) Remake(ctx context.Context) error {
	_, err := p.run(ctx, request{remake: true})
	return err
}

// nextMillis returns the time of the version that follows another.
func (p *Publisher) nextMillis(after *iceberg.Metadata) int64 {
	return max(p.table.Session().Timing().Now().UnixMilli(), after.UpdatedMillis+1)
}

// run makes one round, after any that is running.
func (p *Publisher) run(ctx context.Context, req request) (v *iceberg.Version, _ error) {
	if err := p.turn.Acquire(ctx); err != nil {
		return nil, err
	}
	defer p.turn.Release()
	p.mu.Lock()
	p.taken = cmp.Or(p.taken, p.waiting)
	p.waiting = time.Time{}
	p.mu.Unlock()

	r := &round{Publisher: p, request: req}
	v, err := r.run(ctx)
	if err != nil {
		p.known = nil
		return nil, err
	}
	p.mu.Lock()
	p.taken = time.Time{}
	p.used = v != nil
	p.mu.Unlock()
	if p.Published != nil {
		p.Published(ctx, r.tbl, v)
	}
	if r.sweepDue && !p.Manual {
		p.sweeps.wake(ctx, func(ctx context.Context) time.Time {
			if err := p.sweepOrRemake(ctx, sweep{version: v, grace: graceOf(r.tbl)}); err != nil && ctx.Err() == nil {
				p.warn("old files of the Iceberg view could not be deleted; that will be tried again", err)
			}
			return time.Time{}
		})
	}
	return v, nil
}
