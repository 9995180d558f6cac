package catalogs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/hudientry"
	"github.com/bucketlake/bucketlake/table"
)

// Activity is the name under which a writer's listener is told of each sync.
const Activity = "catalog"

const (
	// lookEvery is how often a table that changes is checked for a registration, while it has no valid one.
	lookEvery = 10 * time.Second
	// After a failure an entry rests for a second at first, and then for up to a minute. It also
	// rests restFactor times as long as the failure took, so a catalog that hangs is asked seldom.
	firstRest, longestRest = time.Second, time.Minute
	restFactor             = 4
)

// Settings say how a [Follower] works.
type Settings struct {
	Access Access
	// Observe runs each sync as the [Activity].
	Observe func(ctx context.Context, activity string, do func(context.Context) error) error
	// Warn is told of each failure, and of how long it is until the next try.
	Warn func(location string, err error, rest time.Duration)
}

// Configurer is a writer's service that has a say in its follower's settings.
type Configurer interface{ ConfigureCatalogs(*Settings) }

// Status is how a follower's last syncs went.
type Status struct {
	// Registration is the table's, as it was last read.
	Registration Registration
	// Hudi is what the last sync of Hudi's entries changed.
	Hudi hudientry.Result
	// Err is why the registration could not be read or an entry is behind, and Rest how long after that no other try is made.
	Err  error
	Rest time.Duration
}

// Follower keeps the entries of one writer's table current. It is safe for concurrent use.
//
// Each change that it is told of is followed by a look: a read of the registration that begins
// after it. A look starts a sync, in the background, for each lane that is behind. Whatever has to
// wait, for a rest or a sync that is running, is left to a timer, to that sync's end, or to Close.
type Follower struct {
	settings Settings
	clients  clients
	// looking is held during a look.
	looking chan struct{}

	mu    sync.Mutex
	state state
	// looked is the state at the start of the last look, and found what that read.
	looked   state
	found    Registration
	lookErr  error
	nextLook time.Time
	warned   time.Time
	lanes    []*lane
	hudi     hudientry.Result

	timer *time.Timer
	due   time.Time
	// tasks has a way to stop each piece of work in the background, under a channel that is closed at its end.
	tasks map[chan struct{}]context.CancelFunc
}

// state is what a follower has been told of its table.
type state struct {
	table *hoodie.Table
	// published is the last version that it was given, and nil if that is unknown or there is no view.
	published *iceberg.Version
	// changes counts commits and versions, and versions only the latter. Both start at 1.
	changes, versions int
}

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

// NewFollower returns a follower that has made no request.
func NewFollower(settings Settings) *Follower {
	f := &Follower{settings: settings, looking: make(chan struct{}, 1), tasks: make(map[chan struct{}]context.CancelFunc)}
	f.clients.access = settings.Access
	f.lanes = []*lane{{goal: hudiGoal, sync: f.syncHudi}, {goal: glueGoal, sync: f.syncGlue}, {goal: restGoal, sync: f.syncREST}}
	for _, l := range f.lanes {
		l.pauses = backoff.Backoff{First: firstRest, Max: longestRest}
	}
	return f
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

// Committed tells of a commit, or with an empty instant of a wish to catch up. If the table has
// a view, the look waits for the publisher's call of Follow, and is made without it if that is late.
func (f *Follower) Committed(ctx context.Context, tbl *hoodie.Table, instant string) {
	f.mu.Lock()
	f.note(tbl)
	if instant != "" {
		f.state.changes++
	}
	f.mu.Unlock()
	if tbl.Settings().Iceberg != table.On {
		f.Follow(ctx, tbl, nil)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.state.changes != f.looked.changes {
		f.wakeAt(time.Now().Add(lookEvery))
	}
}

// Follow tells of the view's current version, which is nil if there is no view. It may read
// the registration, and leaves the rest to the background.
func (f *Follower) Follow(ctx context.Context, tbl *hoodie.Table, v *iceberg.Version) {
	f.mu.Lock()
	f.note(tbl)
	if !sameVersion(f.state.published, v) {
		f.state.published = v
		f.state.changes++
		f.state.versions++
	}
	f.mu.Unlock()
	f.look(ctx, false)
}

func (f *Follower) note(tbl *hoodie.Table) {
	f.state.table = tbl
	f.state.changes = max(f.state.changes, 1)
	f.state.versions = max(f.state.versions, 1)
}

func sameVersion(a, b *iceberg.Version) bool {
	return a == b || (a != nil && b != nil && bytes.Equal(a.Raw, b.Raw))
}

// look reads the registration if there is news or a lane is due. With now it does not wait for lookEvery to pass.
func (f *Follower) look(ctx context.Context, now bool) {
	select {
	case f.looking <- struct{}{}:
		defer func() { <-f.looking }()
	case <-ctx.Done():
		return
	}
	s, due := f.beginLook(now)
	if !due {
		return
	}
	reg, err := Registered(ctx, s.table)
	if f.endLook(ctx, s, reg, err) {
		f.settings.Warn(s.table.URL(), err, lookEvery)
	}
}

func (f *Follower) beginLook(now bool) (_ state, due bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	due = f.state.changes != f.looked.changes
	for _, l := range f.lanes {
		if l.behind(f.found, f.looked) && !l.running && time.Now().Before(l.restUntil) {
			f.wakeAt(l.restUntil)
		} else if l.behind(f.found, f.looked) && !l.running {
			due = true
		}
	}
	if due && !now && time.Now().Before(f.nextLook) {
		f.wakeAt(f.nextLook)
		return state{}, false
	}
	return f.state, due
}

// endLook reports whether to warn of err, which is once in a while if it lasts.
func (f *Follower) endLook(ctx context.Context, s state, reg Registration, err error) (warn bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && ctx.Err() != nil {
		f.wakeAt(time.Now().Add(lookEvery))
		return false
	}
	f.lookErr = err
	f.nextLook = time.Time{}
	if reg == (Registration{}) {
		f.nextLook = time.Now().Add(lookEvery)
	}
	if err == nil || errors.Is(err, ErrRegistration) {
		f.looked = s
		f.found = reg
		f.startLanes()
	} else {
		f.wakeAt(f.nextLook)
	}
	if warn = err != nil && time.Since(f.warned) >= longestRest; warn {
		f.warned = time.Now()
	}
	return warn
}

func (l *lane) behind(reg Registration, s state) bool {
	want := l.goal(reg, s)
	return want != goal{} && want != l.reached
}

// startLanes starts a sync for each lane that is behind, and neither running nor at rest.
func (f *Follower) startLanes() {
	for _, l := range f.lanes {
		switch {
		case l.running || !l.behind(f.found, f.looked):
		case time.Now().Before(l.restUntil):
			f.wakeAt(l.restUntil)
		default:
			reg, s := f.found, f.looked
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

// background runs work as a task, which Wait and Close know of. f.mu must be held.
func (f *Follower) background(work func(context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	f.tasks[done] = stop
	go func() {
		defer close(done)
		defer stop()
		work(ctx)
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.tasks, done)
	}()
}

// wakeAt has a look made at a time, or before it. f.mu must be held.
func (f *Follower) wakeAt(at time.Time) {
	if f.timer != nil && !at.Before(f.due) {
		return
	}
	f.stopTimer()
	var timer *time.Timer
	timer = time.AfterFunc(time.Until(at), func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.timer == timer {
			f.timer = nil
			f.background(func(ctx context.Context) { f.look(ctx, false) })
		}
	})
	f.timer = timer
	f.due = at
}

func (f *Follower) stopTimer() {
	if f.timer != nil {
		f.timer.Stop()
		f.timer = nil
	}
}

// Wait waits until each entry has been synced to what the follower was told, or has failed or is at rest.
func (f *Follower) Wait(ctx context.Context) Status {
	f.look(ctx, true)
	f.drain(ctx, false)

	f.mu.Lock()
	defer f.mu.Unlock()
	status := Status{Registration: f.found, Hudi: f.hudi, Err: f.lookErr}
	for _, l := range f.lanes {
		if l.behind(f.found, f.looked) && status.Err == nil {
			status.Err = cmp.Or(l.err, ctx.Err())
			status.Rest = l.rest
		}
	}
	return status
}

// Close is Wait with a last try for an entry that is at rest, if there is news for it. Nothing runs or is tried
// again after it, until the follower is told of a change. If ctx ends first, it stops the syncs and returns its error.
func (f *Follower) Close(ctx context.Context) error {
	f.look(ctx, true)
	f.drain(ctx, false)
	f.mu.Lock()
	for _, l := range f.lanes {
		if l.tried != l.goal(f.found, f.looked) {
			l.restUntil = time.Time{}
		}
	}
	if ctx.Err() == nil {
		f.startLanes()
	}
	f.mu.Unlock()
	if !f.drain(ctx, true) {
		return ctx.Err()
	}
	return nil
}

// drain waits for the tasks, and reports false if ctx ended first. With closing it then stops them, and it leaves no timer.
func (f *Follower) drain(ctx context.Context, closing bool) (finished bool) {
	finished = true
	for {
		var done chan struct{}
		f.mu.Lock()
		for task, stop := range f.tasks {
			done = task
			if closing && !finished {
				stop()
			}
		}
		if closing {
			f.stopTimer()
		}
		f.mu.Unlock()
		switch {
		case done == nil || (!finished && !closing):
			return finished
		case !finished:
			<-done
			continue
		}
		select {
		case <-done:
		case <-ctx.Done():
			finished = false
		}
	}
}
