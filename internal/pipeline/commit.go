package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/bucketlake/bucketlake/internal/change"
	"github.com/bucketlake/bucketlake/internal/commit"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
)

// Operation is what a commit does as a whole, in Hudi's words.
type Operation string

// The operations. The first three differ only as labels, since each row has its own.
const (
	Upsert Operation = "UPSERT"
	Insert Operation = "INSERT"
	Delete Operation = "DELETE"
	// Overwrite first empties the partitions that have staged rows.
	Overwrite Operation = "INSERT_OVERWRITE"
	// OverwriteTable first empties the table.
	OverwriteTable Operation = "INSERT_OVERWRITE_TABLE"
)

// Replaces reports whether the operation discards stored rows.
func (op Operation) Replaces() bool { return op == Overwrite || op == OverwriteTable }

// RowOp returns what the operation asks of each row.
func (op Operation) RowOp() change.Op {
	switch op {
	case Insert:
		return change.Insert
	case Delete:
		return change.Delete
	default:
		return change.Upsert
	}
}

// Result is what a commit did. Each key counts once, by its net change; Stale is
// the rest of Rows.
type Result struct {
	Instant                                 string
	Rows, Inserted, Updated, Deleted, Stale int64
	FileGroups                              int
	BytesWritten                            int64
	// Separators is whether any key holds a ':' or a ','.
	Separators bool
	// Lookup is the time spent finding keys, which the bucket index does not do,
	// Merging that spent on file groups, and Committing the rest.
	Lookup, Merging, Committing time.Duration
}

// Staged returns what is known of the result before the commit.
func (s *Stage) Staged() Result { return Result{Rows: s.rows.Load(), Separators: s.separators.Load()} }

const maxAttempts = 10

// Commit merges the staged rows into the table as one instant. If another writer
// changes the same buckets first, it does so again on top of that.
func (s *Stage) Commit(ctx context.Context, tbl *table.Table, op Operation) (Result, error) {
	start := time.Now()
	res := s.Staged()
	memory := max(s.opts.Memory-s.sorter.Seal(), s.opts.WorkingMemory())
	for attempt := 1; ; attempt++ {
		began := time.Now()
		err := s.attempt(ctx, tbl, op, memory, &res)
		if errors.Is(err, commit.ErrOvertaken) && len(s.checkpoints) == 0 {
			err = cmp.Or(s.commitSchema(ctx, tbl), err)
		}
		retry := errors.Is(err, fault.ErrConflict) && !errors.Is(err, ErrCheckpointMoved)
		if retry && attempt == maxAttempts {
			retry, err = false, fmt.Errorf("gave up after %d attempts, with no row changed; try again when other writers are less busy: %w", attempt, err)
		}
		if !retry {
			res.Committing = time.Since(start) - res.Lookup - res.Merging
			return res, err
		}
		s.opts.Logger.Info("merging again after a conflict", "error", err)
		select {
		case <-time.After(rand.N(time.Since(began)*time.Duration(attempt) + 1)):
		case <-ctx.Done():
			return res, ctx.Err()
		}
	}
}

func (s *Stage) attempt(ctx context.Context, tbl *table.Table, op Operation, memory int64, res *Result) error {
	action := timeline.Commit
	if op.Replaces() {
		action = timeline.ReplaceCommit
	}
	w, err := commit.Begin(ctx, tbl, action)
	if err != nil {
		return err
	}
	var files []string
	defer func() { w.Abort(ctx, files) }()
	format, err := s.adoptState(w)
	if err != nil {
		return err
	}
	m := &timeline.Metadata{Operation: string(op), Written: make(map[string][]timeline.WriteStat)}
	staged := s.stagedGroups()
	stored, err := s.storedSlices(ctx, w.Snapshot, staged, op, m)
	if err != nil {
		return err
	}
	var tasks []*task
	start := time.Now()
	if s.layout.Index == table.BucketIndex {
		tasks, err = s.bucketTasks(staged, stored)
	} else {
		tasks, err = s.lookUp(ctx, w.Snapshot, format, staged, stored, memory, storage.Of(tbl).Remote())
		res.Lookup, start = res.Lookup+time.Since(start), time.Now()
	}
	if err != nil {
		return err
	}
	for _, t := range tasks {
		files = append(files, t.slice.At(w.Instant.Time).Path)
	}
	err = s.mergeAll(ctx, w, format, tasks, memory)
	if res.Merging += time.Since(start); err != nil {
		return err
	}
	for _, t := range tasks {
		if t.written != nil {
			m.Written[t.slice.Partition] = append(m.Written[t.slice.Partition], *t.written)
		}
	}
	if err := w.Complete(ctx, m, s.scope(op)); err != nil {
		return err
	}
	res.count(w.Instant.Time, m)
	return nil
}

func (s *Stage) scope(op Operation) commit.Scope {
	scope := commit.Scope{
		Buckets: make(map[string]map[int]bool), WholeTable: op == OverwriteTable,
		// A lookup reads every file of its partition.
		WholePartitions: op == Overwrite || s.layout.Index != table.BucketIndex,
	}
	for _, g := range s.groups {
		if scope.Buckets[g.partition] == nil {
			scope.Buckets[g.partition] = make(map[int]bool)
		}
		scope.Buckets[g.partition][g.bucket] = true
	}
	return scope
}

func (r *Result) count(instant string, m *timeline.Metadata) {
	total, files := m.Total()
	r.Inserted, r.Updated, r.Deleted = total.Inserted, total.Updated, total.Deleted
	r.FileGroups, r.BytesWritten = files, total.BytesWritten
	r.Instant, r.Stale = instant, r.Rows-r.Inserted-r.Updated-r.Deleted
}
