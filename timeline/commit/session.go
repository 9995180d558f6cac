package commit

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// Session makes one writer's commits to one table. It remembers what it has read, but
// only to save requests. It is safe for concurrent use.
type Session struct {
	Logger *slog.Logger

	job         string
	timing      Timing
	afterCommit func(context.Context, Outcome)

	table    atomic.Pointer[hoodie.Table]
	timeline atomic.Pointer[timeline.Timeline]
	snapshot atomic.Pointer[filegroup.Snapshot]
	// known is the head that was last read or stored, unless another writer has most likely replaced it. It is never edited.
	known atomic.Pointer[head.Head]
	// shared is set if the last write to begin found that another writer had replaced the head, and unquiet if
	// it found another write pending, or a commit of Hudi's. They only keep the next from wasting requests.
	shared, unquiet atomic.Bool
	// published is the last decision that is known to be carried out.
	published  atomic.Pointer[head.Decision]
	probed     atomic.Bool
	background background
}

// NewSession returns a session for a table. It reads nothing.
func NewSession(tbl *hoodie.Table, opts Options) *Session {
	s := &Session{
		Logger: cmp.Or(opts.Logger, slog.Default()), job: opts.Job, timing: opts.Timing.withDefaults(), afterCommit: opts.AfterCommit,
	}
	s.table.Store(tbl)
	return s
}

// Timing returns the session's timing, with its defaults filled in.
func (s *Session) Timing() Timing { return s.timing }

// Table returns the table as it was last read.
func (s *Session) Table() *hoodie.Table { return s.table.Load() }

func (s *Session) store() storage.Store { return s.Table().Store() }

// Reload reads the properties again, and fails unless the table is safe to write.
// A Hudi writer may have upgraded it, or given it a metadata table.
func (s *Session) Reload(ctx context.Context) (*hoodie.Table, error) {
	tbl, err := s.Table().Reload(ctx)
	if err != nil {
		return nil, err
	}
	if err := tbl.Writable(); err != nil {
		return nil, err
	}
	s.table.Store(tbl)
	return tbl, s.probe(ctx, tbl)
}

// probe checks the store's conditional writes, until that has succeeded once.
func (s *Session) probe(ctx context.Context, tbl *hoodie.Table) error {
	if s.probed.Load() {
		return nil
	}
	err := tbl.CheckStore(ctx)
	s.probed.Store(err == nil && !tbl.Settings().SingleWriter)
	return err
}

// Latest returns the table as it is now. It does not read again what the session's writes have read.
func (s *Session) Latest(ctx context.Context) (*filegroup.Snapshot, error) {
	tl, err := timeline.LoadNext(ctx, s.Table(), s.timeline.Load())
	if err != nil {
		return nil, err
	}
	snapshot, err := filegroup.After(ctx, s.snapshot.Load(), s.Table(), tl)
	if err == nil {
		s.snapshot.CompareAndSwap(nil, snapshot)
	}
	return snapshot, err
}

// detached is for work that must go on after the caller's context ends. It outlasts any outage that the store waits out.
func detached(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(storage.Detach(ctx), storage.DefaultPatience+2*time.Minute)
}
