package commit

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// View is the head and the timeline at one moment. The head's decision, if it had one, has been carried out.
// The timeline may be partial: see [View.Whole].
type View struct {
	*timeline.Timeline
	// Head is a successor of the stored head, to be changed and stored in turn.
	Head *head.Head
	// now is the session's clock.
	now   func() time.Time
	epoch int64
	// rolledBack is set once any of the view's pending writes has been rolled back.
	rolledBack bool
}

// Whole returns the view with all of the active timeline, and so with every savepoint. The two share their head.
func (v *View) Whole(ctx context.Context) (*View, error) {
	tl, err := v.Timeline.Whole(ctx)
	whole := *v
	whole.Timeline = tl
	return &whole, err
}

// View returns the table's state. A listing is not atomic, so if others commit
// meanwhile, it may show a commit and lack an earlier one.
func (s *Session) View(ctx context.Context) (*View, error) { return s.viewAfter(ctx, nil, nil) }

// Current returns a view whose listing is exact. It proves that by replacing the head.
func (s *Session) Current(ctx context.Context) (*View, error) {
	return s.Update(ctx, func(*View) error { return nil })
}

// Peek returns a view without writing anything, for a dry run.
func (s *Session) Peek(ctx context.Context) (*View, error) {
	h, err := head.Read(ctx, s.store())
	if err != nil {
		return nil, err
	}
	tl, err := timeline.Load(ctx, s.Table())
	return &View{Timeline: tl, Head: h, now: s.timing.Now}, err
}

// viewAfter reads the head. It keeps the listing of earlier, which may be nil, only if the epoch is the
// same (invariant 5). It carries out the head's decision, so that the view's head may be stored (invariant 6).
// beside, if set, runs at the same time as each listing of the timeline.
func (s *Session) viewAfter(ctx context.Context, earlier *View, beside func() error) (*View, error) {
	for {
		published := s.published.Load() // before the listing, which must show it
		h, tl, err := s.readHead(ctx, earlier == nil, published, beside)
		if err != nil {
			return nil, err
		}
		if earlier != nil && earlier.epoch == h.Epoch && h.Decision == nil {
			return &View{Timeline: earlier.With(h), Head: h.Successor(), now: s.timing.Now, epoch: h.Epoch}, nil
		}
		if tl == nil {
			published = s.published.Load()
			tl, err = s.list(ctx, h, beside)
		}
		if err == nil && tl.Table().Layout().Version != s.Table().Layout().Version {
			_, err = s.Reload(ctx)
		}
		if err == nil && !isCarriedOut(h, published) {
			tl, err = s.carryOut(ctx, h, tl)
		}
		if errors.Is(err, errAgain) {
			continue
		} else if err != nil {
			return nil, err
		}
		s.timeline.Store(tl)
		next := h.Successor()
		if commits := tl.Commits(); len(commits) > 0 {
			next.Newest = max(next.Newest, commits[len(commits)-1].Time)
		}
		return &View{Timeline: tl, Head: next, now: s.timing.Now, epoch: h.Epoch}, nil
	}
}

// readHead reads the head. With mayList it lists the timeline at the same time, if a head is known.
// That listing began after the known head was stored. So it is as good as one made after the read, and is returned, if the
// head is the same, or has the same epoch and follows a decision that was carried out before (invariant 5).
func (s *Session) readHead(ctx context.Context, mayList bool, published *head.Decision, beside func() error) (
	_ *head.Head, tl *timeline.Timeline, _ error,
) {
	known := s.known.Load()
	var listing *parallel.Task
	if mayList && known != nil {
		listing = parallel.Start(func() (err error) {
			tl, err = s.list(ctx, known, beside)
			return err
		})
	}
	h, err := head.Read(ctx, s.store())
	listErr := listing.Wait()
	if err != nil {
		return nil, nil, err
	}
	s.known.Store(h.Clone())
	if listing == nil {
		return h, nil, nil
	}
	follows := h.Epoch == known.Epoch && h.Sequence > known.Sequence && h.Tail == known.Tail && isCarriedOut(known, published)
	if h.Nonce != known.Nonce && !follows {
		return h, nil, nil
	}
	if listErr != nil {
		return nil, nil, listErr
	}
	return h, tl.With(h), nil
}

func (s *Session) list(ctx context.Context, h *head.Head, beside func() error) (*timeline.Timeline, error) {
	tbl := s.Table()
	var other *parallel.Task
	if beside != nil {
		other = parallel.Start(beside)
	}
	tl, err := timeline.List(ctx, tbl, h, s.timeline.Load())
	return tl, cmp.Or(other.Wait(), err)
}

// isCarriedOut reports whether h has no decision, or the one that is known to be published.
func isCarriedOut(h *head.Head, published *head.Decision) bool {
	return h.Decision == nil || published != nil && *published == *h.Decision
}

var (
	// errAgain makes an Update start over with a fresh view.
	errAgain = errors.New("the head moved")
	// ErrNoChange is returned by the function that is given to [Session.Update] if it has nothing to store.
	ErrNoChange = errors.New("no change")
)

// Update calls change to edit a view's head, and stores that head if no other was stored
// meanwhile (invariant 1). Otherwise it starts over. It also starts over after a lost
// reply, so change may find its own edit already stored.
func (s *Session) Update(ctx context.Context, change func(*View) error) (*View, error) {
	return s.update(ctx, nil, change)
}

// Revalidate makes each write that is not yet committed read the timeline and the properties again before it can be.
func (s *Session) Revalidate(ctx context.Context) error {
	_, err := s.Update(ctx, func(v *View) error {
		v.Head.Epoch++
		return nil
	})
	return err
}

// update is [Session.Update] with requests to make beside each listing. They are made after a head of the view's epoch was stored.
func (s *Session) update(ctx context.Context, beside func() error, change func(*View) error) (v *View, err error) {
	const maxFailures = 3
	failures := 0
	for races := 0; ; races++ {
		start := time.Now()
		if v, err = s.viewAfter(ctx, v, beside); err != nil {
			return nil, err
		}
		switch err := change(v); {
		case errors.Is(err, ErrNoChange):
			return v, nil
		case errors.Is(err, errAgain):
			v = nil
			continue
		case err != nil:
			return nil, err
		}
		v.Head.Listed = v.Digest(v.Head)
		err = s.replace(ctx, v.Head)
		if err == nil {
			return v, nil
		}
		if !storage.LostRace(err) {
			failures++
			if failures == maxFailures || ctx.Err() != nil {
				return nil, err
			}
		}
		if err := backoff.AfterRace(ctx, time.Since(start), races); err != nil {
			return nil, err
		}
	}
}

func (s *Session) replace(ctx context.Context, h *head.Head) error {
	err := h.Replace(ctx, s.store())
	if err == nil {
		s.known.Store(h.Clone())
	}
	return err
}

// Issue returns a time that is greater than all that were issued or are on the timeline
// (invariant 2). It is the caller's only once the view's head is stored.
func (v *View) Issue() (string, error) {
	v.noteInstants()
	return issue(v.Head, v.now())
}

func issue(h *head.Head, now time.Time) (string, error) {
	issued := timeline.FormatTime(now)
	if issued <= h.Issued {
		last, err := timeline.ParseTime(h.Issued)
		if err != nil {
			return "", fault.Corrupt("the timeline's instant %s is not a time", h.Issued)
		}
		issued = timeline.FormatTime(last.Add(time.Millisecond))
	}
	h.Issued = issued
	return issued, nil
}

// noteInstants raises the head's last issued time to cover Hudi's instants too.
func (v *View) noteInstants() { v.Head.Issued = max(v.Head.Issued, v.Latest()) }

// Needs reports whether a pending write needs the table as it was before the commit at a time (invariant 9).
func (v *View) Needs(time string) bool {
	for _, w := range v.Head.Pending {
		if w.Since <= time {
			return true
		}
	}
	return time > v.LastFinal()
}
