package catalogs

import (
	"cmp"
	"context"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/hudientry"
)

// goal is what a lane is to reach: a count of changes or of versions, under a registration.
type goal struct {
	reg   Registration
	count int
}

// lane is an entry, or for Hudi a set of them, that is synced and fails apart from the others.
type lane struct {
	// goal returns the zero goal if the registration has no such entry.
	goal func(Registration, state) goal
	sync func(context.Context, Registration, state) error

	running        bool
	tried, reached goal
	err            error
	pauses         backoff.Backoff
	rest           time.Duration
	restUntil      time.Time
}

func hudiGoal(reg Registration, s state) goal {
	if !reg.InGlue() || reg.NoHudi {
		return goal{}
	}
	return goal{reg, s.changes}
}

func glueGoal(reg Registration, s state) goal {
	if reg.Iceberg == (glueapi.Name{}) {
		return goal{}
	}
	return goal{reg, s.versions}
}

func restGoal(reg Registration, s state) goal {
	if !reg.InREST() {
		return goal{}
	}
	return goal{reg, s.versions}
}

func (f *Follower) syncHudi(ctx context.Context, reg Registration, s state) error {
	client, err := f.clients.glue(ctx, reg.Region)
	if err != nil {
		return err
	}
	res, err := hudientry.Job{Client: client, Table: s.table, Name: reg.Name, Incremental: true}.Run(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hudi = res
	return err
}

func (f *Follower) syncGlue(ctx context.Context, reg Registration, s state) error {
	v, err := viewOf(s.table)
	if err = cmp.Or(err, v.checkPlace(s.published)); err != nil {
		return err
	}
	return f.clients.followInGlue(ctx, v, reg.GlueRegistration, s.published)
}

func (f *Follower) syncREST(ctx context.Context, reg Registration, s state) error {
	v, err := viewOf(s.table)
	if err = cmp.Or(err, v.checkPlace(s.published)); err != nil {
		return err
	}
	return f.clients.followInREST(ctx, v, reg.REST, s.published)
}

func (l *lane) behind(reg Registration, s state) bool {
	want := l.goal(reg, s)
	return want != goal{} && want != l.reached
}

// ready reports whether a lane is behind, and neither running nor at rest. For one at rest it sets the timer. f.mu must be held.
func (f *Follower) ready(l *lane) bool {
	if l.running || !l.behind(f.found, f.looked) {
		return false
	}
	if time.Now().Before(l.restUntil) {
		f.wakeAt(l.restUntil)
		return false
	}
	return true
}

// startLanes starts a sync for each lane that is ready. f.mu must be held.
func (f *Follower) startLanes() {
	reg, s := f.found, f.looked
	for _, l := range f.lanes {
		if f.ready(l) {
			l.running = true
			l.tried = l.goal(reg, s)
			f.background(func(ctx context.Context) { f.run(ctx, l, reg, s) })
		}
	}
}

func (f *Follower) run(ctx context.Context, l *lane, reg Registration, s state) {
	began := time.Now()
	err := f.settings.Observe(ctx, Activity, func(ctx context.Context) error { return l.sync(ctx, reg, s) })
	stopped := ctx.Err() != nil

	f.mu.Lock()
	l.running = false
	l.err = err
	l.rest = 0
	if err == nil {
		l.reached = l.tried
		l.pauses.Reset()
	} else if !stopped {
		l.rest = max(l.pauses.Next(), restFactor*time.Since(began))
	}
	rest := l.rest
	l.restUntil = time.Now().Add(rest)
	if !stopped {
		f.startLanes()
	}
	f.mu.Unlock()

	if err != nil && !stopped {
		f.settings.Warn(s.table.URL(), err, rest)
	}
}
