package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
)

// Intent describes a write before it begins.
type Intent struct {
	// Action is Commit or ReplaceCommit. In a merge-on-read table, Commit becomes DeltaCommit.
	Action timeline.Action
	Scope  Scope
	// Keep, if set, is an earlier time as of which the write reads the table. A clean that
	// starts later keeps the files of that time.
	Keep string
	// FollowLater leaves it to the caller to pass the outcome to [Session.Follow].
	FollowLater bool
	// Overlap starts the attempt while Hudi's files for the instant are still being stored. The
	// attempt must then store nothing but through the write's methods, or after its markers.
	Overlap bool
}

// Attempt marks a write's files with [Write.Mark], stores them, and returns the metadata to
// commit, or nil to commit nothing. The previous attempt's files stay until it returns, so that it
// can copy them, unless another writer rolled that attempt back.
type Attempt func(ctx context.Context, w *Write) (*timeline.Metadata, error)

// Outcome describes a commit. Its Instant is "" if nothing was committed.
type Outcome struct {
	Instant  string
	Metadata *timeline.Metadata
	// Snapshot is what the write built on. It is nil for a compaction.
	Snapshot *filegroup.Snapshot
	// CleanDue and ArchiveDue say that this writer, and no other, was chosen to clean or to archive.
	CleanDue, ArchiveDue bool
	// Compacting is whether a compaction is pending, and Overdue is [View.Overdue].
	Compacting bool
	Overdue    string
	// Appended is [Write.Appended].
	Appended []filegroup.Slice
}

// maxAttempts bounds the tries of one write. A write that holds its claim loses
// only to Hudi, or by stalling past its lease.
const maxAttempts = 10

// Run repeats attempt until it commits. A write that loses a conflict claims its scope
// in the head. Claims are served in order, so other writers cannot starve it.
func (s *Session) Run(ctx context.Context, intent Intent, attempt Attempt) (Outcome, error) {
	out, err := s.repeat(ctx, intent, attempt)
	if err == nil && !intent.FollowLater {
		s.Follow(ctx, out)
	}
	return out, err
}

// Follow calls [Options.AfterCommit], if there was a commit.
func (s *Session) Follow(ctx context.Context, out Outcome) {
	if s.afterCommit != nil && out.Instant != "" {
		s.afterCommit(ctx, out)
	}
}

func (s *Session) repeat(ctx context.Context, intent Intent, attempt Attempt) (out Outcome, err error) {
	r := &run{Session: s, intent: intent, attempt: attempt}
	defer r.release(ctx)
	for tries := 1; ; tries++ {
		out, err = r.try(ctx)
		if err == nil {
			r.last.followCounts(ctx, out.Instant != "")
		}
		if !errors.Is(err, fault.ErrConflict) {
			return out, err
		}
		if tries == maxAttempts {
			return out, fmt.Errorf("gave up after %d attempts, with no row changed; "+
				"try again when other writers are less busy: %w", tries, err)
		}
		s.Logger.Debug("writing again after a conflict", "error", err)
		if r.last != nil {
			if err := r.queue(ctx); err != nil {
				return out, err
			}
		}
	}
}

// run is the state of one call of [Session.Run].
type run struct {
	*Session
	intent  Intent
	attempt Attempt
	// last is the latest attempt. Its files and its claim stay until the next has made its own.
	last *Write
	// ticket is the place in the queue of claims, or 0 before the first conflict.
	ticket int64
}

func (r *run) release(ctx context.Context) {
	if r.last != nil {
		r.last.abort(ctx)
	}
	r.last = nil
}

func (r *run) try(ctx context.Context) (Outcome, error) {
	w, err := r.beginInitialized(ctx)
	if err != nil {
		return Outcome{}, err
	}
	defer w.releaseEarlyLock(ctx)
	r.recover(ctx, w.began)
	var m *timeline.Metadata
	err = w.checkClaims(w.began.Head)
	if err == nil {
		m, err = r.attempt(storage.WatchStragglers(ctx, &w.straggling), w)
	}
	if err == nil && m == nil && !w.scope.Empty() {
		// Invariant 9 protects only a listed write. One that was fenced may have found nothing to do because its files were cleaned.
		err = w.CheckAliveNow(ctx)
	}
	r.release(ctx)
	r.intent.Scope = w.scope
	r.last = w
	if err != nil || m == nil {
		return Outcome{}, w.explain(ctx, err)
	}
	w.uploading = false
	out, err := w.complete(ctx, m)
	if errors.Is(err, errOvertaken) {
		err = r.commitSchema(ctx, w.Schema)
		if err == nil {
			out, err = w.complete(ctx, m)
		}
	}
	return out, w.explain(ctx, err)
}

// beginInitialized begins a write. If the table has no commit, it first makes an empty one, because
// Hudi takes any file that is older than the first commit for data, even that of a failed write.
func (r *run) beginInitialized(ctx context.Context) (*Write, error) {
	w, err := r.begin(ctx, r.intent, r.ticket)
	if err != nil || w.Snapshot.Instant() != "" {
		return w, err
	}
	defer w.abort(ctx)
	w.scope = Scope{}
	if r.intent.Action == timeline.Commit {
		_, err = w.complete(ctx, &timeline.Metadata{Operation: "INSERT"})
	} else {
		err = r.Initialize(ctx)
	}
	if err != nil {
		return nil, withoutRows(err)
	}
	return r.begin(ctx, r.intent, r.ticket)
}

// queue claims the scope, and waits for the claims that came before.
func (r *run) queue(ctx context.Context) error {
	w := r.last
	claim := r.intent.Scope.Coarse()
	start := time.Now()
	v, err := r.Update(ctx, func(v *View) error {
		if w.checkListed(v.Head) != nil { // fenced: the next attempt claims as it begins
			r.ticket = cmp.Or(r.ticket, v.Head.Sequence)
			return ErrNoChange
		}
		entry := v.Head.Pending[w.Instant.Time]
		if entry.Ticket == 0 {
			entry.Ticket = v.Head.Sequence
			entry.Claim = claim
		}
		v.Head.Pending[w.Instant.Time] = entry
		r.ticket = entry.Ticket
		return nil
	})
	for ahead := 0; err == nil && v.Head.ClaimsAhead(claim, r.ticket) > 0; {
		if now := v.Head.ClaimsAhead(claim, r.ticket); now != ahead { // the queue has moved
			ahead = now
			start = time.Now()
		}
		if err := backoff.Poll(ctx, start); err != nil {
			return err
		}
		r.recover(ctx, v)
		v, err = r.viewAfter(ctx, v, nil)
	}
	return err
}

// Initialize gives a new table its first, empty commit.
func (s *Session) Initialize(ctx context.Context) error {
	return s.commitEmpty(ctx, "INSERT", func(*Write) error { return nil })
}

// commitSchema commits a schema with no rows. A long write that changes the schema could be
// overtaken again and again by short ones, and no write is shorter than this one.
func (s *Session) commitSchema(ctx context.Context, wanted *schema.Schema) error {
	return withoutRows(s.commitEmpty(ctx, "ALTER_SCHEMA", func(w *Write) (err error) {
		if w.Schema, err = w.Schema.Union(wanted); err != nil {
			return w.conflict("another writer changed the schema")
		}
		return nil
	}))
}

func (s *Session) commitEmpty(ctx context.Context, operation string, prepare func(*Write) error) error {
	for {
		w, err := s.begin(ctx, Intent{Action: timeline.Commit}, 0)
		if err != nil {
			return err
		}
		err = prepare(w)
		if err == nil {
			_, err = w.complete(ctx, &timeline.Metadata{Operation: operation})
		}
		w.abort(ctx)
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// withoutRows restates the error of an empty commit. Even if that commit's outcome
// is unknown, the caller's rows are known not to be written.
func withoutRows(err error) error {
	if errors.Is(err, fault.ErrUnknownOutcome) {
		return errors.New("no row was written; the empty " + err.Error())
	}
	return err
}
