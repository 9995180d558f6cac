package commit

import (
	"context"
	"sync"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline/head"
)

const heartbeatFolder = ".hoodie/.heartbeat"

func heartbeatName(time string) string { return heartbeatFolder + "/" + time }

// heartbeats returns the time of each write's last beat. The newest of them stands in for the store's clock.
func (s *Session) heartbeats(ctx context.Context) (beats map[string]time.Time, now time.Time, _ error) {
	entries, err := s.store().List(ctx, heartbeatFolder)
	beats = make(map[string]time.Time)
	for _, e := range entries {
		beats[e.Name] = e.Modified
		if e.Modified.After(now) {
			now = e.Modified
		}
	}
	return beats, now, err
}

func (w *Write) beat(ctx context.Context) error {
	return w.store.Put(ctx, heartbeatName(w.Instant.Time), nil, storage.Condition{})
}

// strayBeat returns the heartbeat of an instant that the write tried and did not get, unless another has got it.
func (w *Write) strayBeat(v *View) []string {
	if w.firstBeat == "" || v.Pending(w.firstBeat) && v.Head.Owner(w.firstBeat) != w.token.ID() {
		return nil
	}
	if w.began != nil && w.firstBeat == w.Instant.Time { // it did get it
		return nil
	}
	return []string{heartbeatName(w.firstBeat)}
}

// keepBeating rewrites the write's heartbeat until stopBeating is called. A failed beat is
// ignored: at worst the write is fenced, and tries again (invariant 7).
func (w *Write) keepBeating(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var beating sync.WaitGroup
	beating.Go(func() {
		ticker := time.NewTicker(w.session.timing.beat())
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				_ = w.beat(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	w.stopBeating = func() {
		cancel()
		beating.Wait()
	}
}

// confirm notes that the head lists the write now. It uses the wall clock, which also runs while the machine sleeps.
func (w *Write) confirm() { w.confirmed.Store(time.Now().UnixNano()) }

// CheckAlive fails with a conflict if the write was fenced. It is called before each file is
// stored, so that a writer that wakes from a long stall stores no more. It reads the head
// only if it has not for half a lease.
func (w *Write) CheckAlive(ctx context.Context) error {
	if time.Since(time.Unix(0, w.confirmed.Load())).Abs() < w.session.timing.Lease/2 {
		return nil
	}
	return w.CheckAliveNow(ctx)
}

// CheckAliveNow is like [Write.CheckAlive], but always reads the head.
func (w *Write) CheckAliveNow(ctx context.Context) error {
	asked := time.Now()
	h, err := head.Read(ctx, w.store)
	if err == nil {
		err = w.checkListed(h)
	}
	if err == nil {
		w.confirmed.Store(asked.UnixNano())
	}
	return err
}

// checkListed fails with a conflict unless h lets this write commit (invariant 4).
func (w *Write) checkListed(h *head.Head) error {
	if h.Owner(w.Instant.Time) != w.token.ID() {
		return w.rolledBack()
	}
	return nil
}

func (w *Write) rolledBack() error {
	return fault.Errorf(fault.ErrConflict, "another writer took write %s to %s for dead, and rolled it back", w.Instant.Time, w.store.URL())
}
