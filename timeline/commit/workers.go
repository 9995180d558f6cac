package commit

import (
	"context"
	"errors"
	"path"
	"slices"
	"sync"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/presence"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// AllowWorkers lets other processes store the write's files, each through a [WorkerStore]. Nobody
// can tell when the last of them has stopped. So if the write does not commit, it is rolled back
// like a dead one, and the head remembers it as fenced.
func (w *Write) AllowWorkers() { w.straggling.Store(true) }

// WorkerStore is the store through which a worker stores marked files for another process's write.
//
// Several workers may be given the same file, and any may stall. Each makes the same rows under the
// same name, and stores them only if the name is free. So a committed file is never replaced, and
// no other file has its instant.
type WorkerStore struct {
	storage.Store
	instant string

	mu sync.Mutex
	// stored has the names that this worker tried to store, and taken those of them that another had stored first.
	stored, taken []string
}

// NewWorkerStore returns the store for the write that is pending at an instant.
func NewWorkerStore(store storage.Store, instant string) *WorkerStore {
	return &WorkerStore{Store: store, instant: instant}
}

// CheckAliveNow fails with a conflict if the write has ended.
func (s *WorkerStore) CheckAliveNow(ctx context.Context) error {
	current, err := head.Read(ctx, s.Store)
	if err == nil && current.Owner(s.instant) == "" {
		return fault.Errorf(fault.ErrConflict, "write %s to %s has ended without this worker", s.instant, s.URL())
	}
	return err
}

// Create returns an upload whose Commit does nothing if the file is there.
func (s *WorkerStore) Create(ctx context.Context, name string) (storage.Upload, error) {
	upload, err := s.Store.Create(ctx, name)
	if err != nil {
		return nil, err
	}
	return workerUpload{upload, s, name}, nil
}

type workerUpload struct {
	storage.Upload
	store *WorkerStore
	name  string
}

func (u workerUpload) Commit() error {
	err := u.CommitNew()
	s := u.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stored = append(s.stored, u.name)
	if errors.Is(err, storage.ErrPrecondition) {
		s.taken = append(s.taken, u.name)
		return nil
	}
	return err
}

// StoredByOthers returns the sizes of the files that another worker stored first. With another memory
// budget, that worker may have laid the same rows out in a file of another size.
func (s *WorkerStore) StoredByOthers(ctx context.Context) (map[string]int64, error) {
	listed := make(map[string][]storage.Entry)
	sizes := make(map[string]int64)
	for _, name := range s.taken {
		folder, bare := path.Split(name)
		if listed[folder] == nil {
			var err error
			if listed[folder], err = s.List(ctx, folder[:max(len(folder)-1, 0)]); err != nil {
				return nil, err
			}
		}
		i := slices.IndexFunc(listed[folder], func(e storage.Entry) bool { return e.Name == bare })
		if i < 0 {
			return nil, fault.Errorf(fault.ErrConflict, "%s/%s was rolled back", s.URL(), name)
		}
		sizes[name] = listed[folder][i].Size
	}
	return sizes, nil
}

// CleanUp removes the worker's files if the write was rolled back meanwhile. A rollback fences
// before it deletes (invariant 7), so each file is found either by the rollback or here. If both
// fail, [Session.Sweep] removes it.
func (s *WorkerStore) CleanUp(ctx context.Context, tbl *hoodie.Table) {
	ctx, cancel := detached(ctx)
	defer cancel()
	if len(s.stored) == 0 || s.CheckAliveNow(ctx) == nil {
		return
	}
	if tl, err := timeline.LoadTail(ctx, tbl); err == nil && tl.RolledBack(s.instant) {
		_ = s.Delete(ctx, s.stored...)
	}
}

// EndJob rolls back the pending writes of a cluster's job, whose owners are taken for dead. enlisted has the
// instants under which the job may have written rows. It returns the one of them that was committed, or "".
func (s *Session) EndJob(ctx context.Context, job string, enlisted []string) (committed string, _ error) {
	h, err := head.Read(ctx, s.store())
	if err != nil {
		return "", err
	}
	times := slices.Clone(enlisted)
	for time, entry := range h.Pending {
		if entry.Job == job && !slices.Contains(times, time) {
			times = append(times, time)
		}
	}
	beats, _, err := s.heartbeats(ctx)
	if err != nil || len(times)+len(beats) == 0 {
		return "", err
	}
	v, err := s.Current(ctx)
	if err != nil {
		return "", err
	}
	for _, time := range times {
		entry, listed := v.Head.Pending[time]
		if undo, undoing := v.Head.Undoing[time]; undoing {
			entry.Action = undo.Action
		} else if !listed {
			continue
		}
		in := timeline.Instant{Time: time, Action: timeline.Action(entry.Action), State: timeline.Requested}
		if err := s.rollBack(ctx, in, false); err != nil {
			return "", err
		}
		presence.Forget(entry.Owner)
	}
	if v, err = s.Current(ctx); err != nil {
		return "", err
	}
	for _, time := range times {
		found, err := hasCommit(ctx, v.Timeline, time)
		switch {
		case found:
			if slices.Contains(enlisted, time) {
				committed = time
			}
			err = s.store().Delete(ctx, append(markerFiles(time), heartbeatName(time))...)
		case err == nil && v.RolledBack(time): // a worker may have stored a file since, and died
			_, err = s.removeWritten(ctx, v, time, false)
		}
		if err != nil {
			return "", err
		}
		s.releaseLockOf(ctx, time)
	}
	var ended []string // such as a new table's empty commit, which nobody enlists
	for _, in := range v.Commits() {
		if _, beating := beats[in.Time]; beating {
			ended = append(ended, heartbeatName(in.Time))
		}
	}
	return committed, s.store().Delete(ctx, ended...)
}

// hasCommit looks a commit up, in the archive too. [timeline.Timeline.Committed] would assume that an old one is there.
func hasCommit(ctx context.Context, tl *timeline.Timeline, time string) (bool, error) {
	for in, err := range tl.Back(ctx, time) {
		return err == nil && in.Time == time, err
	}
	return false, nil
}

// releaseLockOf spares Hudi's writers the wait for the lock of a write that has ended.
func (s *Session) releaseLockOf(ctx context.Context, time string) {
	l := (&Write{store: s.store(), Instant: timeline.Instant{Time: time}}).newLock()
	if found, _, err := l.read(ctx); err == nil && found.Owner == l.content.Owner && !found.Expired {
		l.content = found
		l.tried = true
		l.release(ctx)
	}
}
