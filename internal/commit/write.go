// Package commit takes a write through the timeline: it issues the instant,
// checks for conflicts and publishes the result, all or nothing.
package commit

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
)

// settleTimeout bounds the work that goes on after the caller's context ends.
const settleTimeout = 2 * time.Minute

// Write is a pending instant. It ends with Complete or Abort.
type Write struct {
	// Table and Snapshot are what the write builds on. Instant is greater than
	// every instant that they hold, so its files win their groups.
	Table    *table.Table
	Snapshot *filegroup.Snapshot
	Instant  timeline.Instant
	// Schema and Checkpoints start as the table's, and are committed with the write.
	Schema      *schema.Schema
	Checkpoints Checkpoints

	found map[string]string // the state that the write began with
	store storage.Store
	seen  map[string]bool // commits that are known not to conflict
	// decided is set once the write may have been committed.
	decided bool
}

// Initialize gives a table with no commit an empty one. Hudi takes any file
// older than the first commit for data, a failed first write's too.
func Initialize(ctx context.Context, tbl *table.Table) error {
	w, err := begin(ctx, tbl, timeline.Commit)
	if err != nil {
		return err
	}
	defer w.Abort(ctx, nil)
	if err := w.Complete(ctx, &timeline.Metadata{Operation: "INSERT"}, Scope{}); !errors.Is(err, fault.ErrConflict) {
		return err
	}
	return nil // another writer has committed, which serves as well
}

// Begin starts a write on the table as it is now.
func Begin(ctx context.Context, tbl *table.Table, action timeline.Action) (*Write, error) {
	w, err := begin(ctx, tbl, action)
	if err != nil || w.Snapshot.Instant() != "" {
		return w, err
	}
	w.Abort(ctx, nil)
	if err := Initialize(ctx, tbl); err != nil {
		return nil, err
	}
	return begin(ctx, tbl, action)
}

func begin(ctx context.Context, tbl *table.Table, action timeline.Action) (*Write, error) {
	tbl, err := tbl.Reload(ctx)
	if err != nil {
		return nil, err
	}
	if err := tbl.Writable(); err != nil {
		return nil, err
	}
	w := &Write{Table: tbl, store: storage.Of(tbl), seen: make(map[string]bool)}
	tl, issued, err := w.issue(ctx)
	if err != nil {
		return nil, err
	}
	for _, in := range tl.Commits() {
		w.seen[in.Time] = true
	}
	if w.Snapshot, err = filegroup.NewSnapshot(ctx, tbl, tl); err != nil {
		return nil, err
	}
	w.Schema = (*schema.Schema)(w.Snapshot.Schema())
	if w.Checkpoints, err = ReadCheckpoints(ctx, tl); err != nil {
		return nil, err
	}
	if w.found, err = w.state(); err != nil {
		return nil, err
	}
	w.Instant = timeline.Instant{Time: issued, Action: action}
	for _, state := range []timeline.State{timeline.Requested, timeline.Inflight} {
		if err := w.store.Put(ctx, w.Instant.In(state).Path(), nil, storage.Condition{}); err != nil {
			w.Abort(ctx, nil)
			return nil, err
		}
	}
	return w, nil
}

// issue returns the timeline and a time above all that exist or were given out.
func (w *Write) issue(ctx context.Context) (*timeline.Timeline, string, error) {
	for {
		h, err := readHead(ctx, w.store)
		if err != nil {
			return nil, "", err
		}
		tl, err := timeline.Load(ctx, w.Table)
		if err != nil {
			return nil, "", err
		}
		next := h.successor()
		for _, in := range tl.Instants() {
			next.Issued = max(next.Issued, in.Time)
		}
		if next.Issued, err = timeAfter(next.Issued); err != nil {
			return nil, "", err
		}
		if err := h.replace(ctx, w.store, next); !errors.Is(err, storage.ErrPrecondition) {
			return tl, next.Issued, err
		}
	}
}

func timeAfter(floor string) (string, error) {
	if now := timeline.FormatTime(time.Now()); now > floor {
		return now, nil
	}
	t, err := timeline.ParseTime(floor)
	if err != nil {
		return "", fault.Corrupt("the timeline's instant %s is not a time", floor)
	}
	return timeline.FormatTime(t.Add(time.Millisecond)), nil
}

// Complete commits the write, unless another touched its scope meanwhile. Every
// file that m names must be durable first.
func (w *Write) Complete(ctx context.Context, m *timeline.Metadata, scope Scope) error {
	var err error
	if m.Extra, err = w.state(); err != nil {
		return err
	}
	scope.changesState = !maps.Equal(m.Extra, w.found)
	if m.Written == nil {
		m.Written = map[string][]timeline.WriteStat{}
	}
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err := w.store.Put(ctx, w.stagedName(), data, storage.Condition{}); err != nil {
		return err
	}
	for {
		h, err := readHead(ctx, w.store)
		if err != nil {
			return err
		}
		if err := w.validate(ctx, scope); err != nil {
			return err
		}
		if done, err := w.decide(ctx, h); done || err != nil {
			return err
		}
	}
}

func (w *Write) stagedName() string { return ownFolder + "/staged/" + w.Instant.Time }

func (w *Write) validate(ctx context.Context, scope Scope) error {
	// A Hudi writer may have upgraded the table, or given it a metadata table.
	current, err := w.Table.Reload(ctx)
	if err != nil {
		return err
	}
	if err := current.Writable(); err != nil {
		return err
	}
	now, err := timeline.Load(ctx, w.Table)
	if err != nil {
		return err
	}
	return w.check(ctx, now, scope)
}

// decide tries to commit on top of h. From here on the caller's context is not
// obeyed, as stopping halfway would only leave the outcome unknown.
func (w *Write) decide(ctx context.Context, h head) (done bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	next := h.successor()
	next.Staged, next.Final = w.stagedName(), w.Instant.In(timeline.Completed).Path()
	cause := h.replace(ctx, w.store, next)
	if errors.Is(cause, storage.ErrPrecondition) {
		return false, nil
	}
	w.decided = true
	if cause == nil {
		if cause = next.publish(ctx, w.store); cause == nil {
			return true, nil
		}
	}
	if w.decided, err = w.settle(ctx, h); err != nil {
		w.decided = true
		return false, fault.Errorf(fault.ErrUnknownOutcome, "commit %s to %s may or may not have happened: %w", w.Instant.Time, w.store.URL(), cause)
	}
	if !w.decided {
		return false, cause
	}
	return true, nil
}

// settle finds out whether a request to replace before took effect. If before
// is still the head it is replaced first, so that the request cannot land later.
func (w *Write) settle(ctx context.Context, before head) (committed bool, err error) {
	for {
		h, err := readHead(ctx, w.store)
		if err != nil {
			return false, err
		}
		if h.Nonce != before.Nonce {
			break
		}
		if err := h.replace(ctx, w.store, h.successor()); err != nil && !errors.Is(err, storage.ErrPrecondition) {
			return false, err
		}
	}
	_, _, err = w.store.Get(ctx, w.Instant.In(timeline.Completed).Path())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Abort removes the given data files and then the instant, unless the write may
// have been committed. If that fails the instant stays pending, which keeps the
// files from becoming data.
func (w *Write) Abort(ctx context.Context, files []string) {
	if w.decided {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	for _, names := range [][]string{append(files, w.stagedName()), {w.Instant.In(timeline.Inflight).Path()}, {w.Instant.Path()}} {
		if w.store.Delete(ctx, names...) != nil {
			return
		}
	}
}
