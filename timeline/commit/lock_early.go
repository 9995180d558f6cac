package commit

import (
	"context"

	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// The lock must be held from before the listing that a write is validated against, and may be held from earlier. So a
// write that has the table to itself takes it while its last files are being stored. It tries once, and waits for nobody.

// earlyLock is such a try.
type earlyLock struct {
	*hudiLock
	looking, taking *parallel.Task
	// free is whether the lock was released when it was looked at, and seen is its version then.
	free bool
	seen storage.Version
	// taken is set if the try succeeded.
	taken bool
}

// earlyLockLife is how long such a lock is used. An older one is taken anew, so that most of its validity is left for publishing.
const earlyLockLife = lockValidity / 10

// lookAtLock starts to read the lock. It does not if another write was pending, as that may
// need the lock first, or be one of Hudi's that this write must wait for without it.
func (w *Write) lookAtLock(ctx context.Context) {
	if !w.store.Remote() || len(openWrites(w.began)) > 0 {
		return
	}
	e := &earlyLock{hudiLock: w.newLock()}
	e.looking = parallel.Start(func() error {
		found, version, err := e.read(ctx)
		e.free = found.Expired
		e.seen = version
		return err
	})
	w.early = e
}

// StartLocking says that all that is left of the attempt is to store its last files. It may be called once, after [Write.StartMarking].
func (w *Write) StartLocking(ctx context.Context) {
	e := w.early
	if e == nil {
		return
	}
	e.taking = parallel.Start(func() error {
		if err := e.looking.Wait(); err != nil || !e.free {
			return err
		}
		if err := w.requesting.Wait(); err != nil { // the lock names the instant
			return err
		}
		err := e.take(ctx, e.seen)
		e.taken = err == nil
		return err
	})
}

// handOverLock returns the lock that the caller is now to release, and whether it is known to have been taken.
func (w *Write) handOverLock(ctx context.Context) (_ *hudiLock, taken bool) {
	e := w.early
	w.early = nil
	if e == nil {
		return w.newLock(), false
	}
	_, _ = e.looking.Wait(), e.taking.Wait() // after a failure, acquire finds out who has the lock
	if e.tried && lockValidity-e.remaining() > earlyLockLife {
		e.release(ctx)
		return w.newLock(), false
	}
	return e.hudiLock, e.taken
}

// releaseEarlyLock is for an attempt that ended before it came to commit. The write may now wait for others, who need the lock.
func (w *Write) releaseEarlyLock(ctx context.Context) {
	if w.early == nil {
		return
	}
	ctx, cancel := detached(ctx)
	defer cancel()
	lock, _ := w.handOverLock(ctx)
	lock.release(ctx)
}
