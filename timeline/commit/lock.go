package commit

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// The places of Hudi's StorageBasedLockProvider and FileSystemBasedLockProvider.
const (
	remoteLockFile = ".hoodie/.locks/table_lock.json"
	localLockFile  = ".hoodie/lock"

	lockValidity  = 5 * time.Minute
	lockDrift     = 500 * time.Millisecond
	ownLockPrefix = "bucketlake-"
)

type lockContent struct {
	Expired    bool   `json:"expired"`
	ValidUntil int64  `json:"validUntil"`
	Owner      string `json:"owner"`
}

// hudiLock keeps Hudi's writers from committing between a write's validation and its
// publication. No invariant rests on it among bucketlake's own writers, whom it only
// makes take turns. So one of them may take it over from another.
type hudiLock struct {
	write   *Write
	name    string
	content lockContent
	// version is set while the lock is known to be held.
	version storage.Version
	// tried is set once a request to take the lock was sent.
	tried bool
	// takeovers counts how often this write took the lock from another. Each doubles the wait
	// before the next, so that writers on a slow store do not keep taking it from each other.
	takeovers int
}

func (w *Write) newLock() *hudiLock {
	l := &hudiLock{write: w, name: localLockFile, content: lockContent{Owner: ownLockPrefix + w.Instant.Time}}
	if w.store.Remote() {
		l.name = remoteLockFile
	}
	return l
}

// read returns an empty version if there is no lock file. Hudi's lock file on disk is not JSON, and reads as the zero content.
func (l *hudiLock) read(ctx context.Context) (found lockContent, version storage.Version, err error) {
	data, version, err := l.write.store.Get(ctx, l.name)
	if errors.Is(err, fs.ErrNotExist) {
		return lockContent{Expired: true}, "", nil
	}
	_ = json.Unmarshal(data, &found)
	return found, version, err
}

func (l *hudiLock) put(ctx context.Context, over storage.Version) error {
	data, err := json.Marshal(l.content)
	if err != nil {
		return err
	}
	return l.write.store.Put(ctx, l.name, data, storage.Condition{Absent: over == "", Match: over})
}

func (l *hudiLock) take(ctx context.Context, over storage.Version) error {
	l.content.ValidUntil = l.write.session.timing.Now().Add(lockValidity).UnixMilli()
	l.tried = true
	return l.put(ctx, over)
}

// acquire waits until it has taken the lock.
func (l *hudiLock) acquire(ctx context.Context) error {
	const maxFailures = 3
	start := time.Now()
	var (
		watched      storage.Version
		watchedSince time.Time
		failures     int
		warned       bool
	)
	for {
		found, version, err := l.read(ctx)
		if err != nil {
			return err
		}
		if found == l.content {
			return nil
		}
		if version != watched {
			watched = version
			watchedSince = time.Now()
		}
		free, takeOver, err := l.judge(ctx, found, time.Since(watchedSince))
		if err != nil {
			return err
		}
		if free || takeOver {
			switch err := l.take(ctx, version); {
			case err == nil && takeOver:
				return l.noteTakeover(ctx)
			case err == nil:
				return nil
			case !storage.LostRace(err):
				failures++
				if failures == maxFailures {
					return err
				}
			}
		}
		l.write.session.known.Store(nil) // the holder is about to replace it
		if !warned && time.Since(start) > lockValidity/10 {
			warned = true
			l.write.session.Logger.Warn("waiting for another writer's lock", "lock", l.write.store.URL()+"/"+l.name)
		}
		if err := backoff.Poll(ctx, watchedSince); err != nil {
			return err
		}
	}
}

// noteTakeover raises the head's epoch, which makes the former holder look at the lock again before it decides.
func (l *hudiLock) noteTakeover(ctx context.Context) error {
	l.takeovers++
	_, err := l.write.session.Update(ctx, func(v *View) error {
		v.Head.Epoch++
		return nil
	})
	return err
}

// judge reports whether a lock is free, or is to be taken from a bucketlake writer.
func (l *hudiLock) judge(ctx context.Context, found lockContent, unchangedFor time.Duration) (free, takeOver bool, err error) {
	holder, own := strings.CutPrefix(found.Owner, ownLockPrefix)
	switch timing := l.write.session.timing; {
	case found.Expired:
		return true, false, nil
	case own:
		ended := holder < l.write.Instant.Time && l.write.began.Head.Owner(holder) == ""
		return false, ended || unchangedFor > timing.beat()<<min(l.takeovers, 5), nil
	case found.ValidUntil != 0:
		return timing.Now().After(time.UnixMilli(found.ValidUntil).Add(lockDrift)), false, nil
	}
	entries, err := l.write.store.List(ctx, path.Dir(l.name))
	for _, e := range entries {
		free = free || e.Name == path.Base(l.name) && time.Since(e.Modified) > lockValidity
	}
	return free, false, err
}

// held reports whether the write has the lock. It is called after a head of the epoch that is
// validated was stored: one of our writers that takes the lock later also raises that epoch.
func (l *hudiLock) held(ctx context.Context) (bool, error) {
	found, version, err := l.read(ctx)
	l.version = ""
	if err == nil && found == l.content {
		l.version = version
	}
	return l.version != "", err
}

// remaining returns how much longer Hudi's writers respect the lock that the write has taken.
func (l *hudiLock) remaining() time.Duration {
	return time.UnixMilli(l.content.ValidUntil).Sub(l.write.session.timing.Now())
}

// release is best effort: the lock lapses by itself.
func (l *hudiLock) release(ctx context.Context) {
	if l.content.Expired { // it was released before
		return
	}
	// The lock on disk is released by a delete, which has no condition. So it is always checked just before.
	if l.version == "" || l.name == localLockFile {
		if !l.tried {
			return
		} else if held, _ := l.held(ctx); !held {
			return
		}
	}
	l.content.Expired = true
	if l.name == localLockFile {
		_ = l.write.store.Delete(ctx, l.name)
	} else {
		_ = l.put(ctx, l.version)
	}
}
