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
		if f.ready(l) {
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
