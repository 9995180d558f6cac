package writer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/index"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
	"github.com/bucketlake/bucketlake/internal/write/executor"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// committer takes one set of staged rows through its attempts to commit.
type committer struct {
	executor executor.Executor
	stage    *staging.Stage
	op       change.Op
	dryRun   bool
	// rewritten is set if the rows come from the table itself.
	rewritten
	// lost is what the attempt before wrote, if it lost a conflict.
	lost *lostAttempt

	result staging.Result
	// net is set if the index has counted the keys.
	net *index.NetChanges
	// schema is the table's after the last attempt.
	schema *schema.Schema
}

// commit merges staged rows into the table as one instant. If another writer changes the
// same buckets first, it merges those again.
func (w *Writer) commit(ctx context.Context, stage *staging.Stage, op change.Op) (staging.Result, error) {
	c, err := w.newCommitter(stage, op)
	if err != nil {
		return c.result, err
	}
	err = w.run(ctx, c, stage.Scope(op), c.attempt)
	if errors.Is(err, staging.ErrSpelledOtherwise) {
		err = errors.Join(err, w.learnColumns(ctx)) // so that the next call finds the column
	}
	if err != nil {
		return c.result, err
	}
	if c.result.Instant != "" {
		w.schema.Store(c.schema)
	}
	return c.result, nil
}

func (w *Writer) newCommitter(stage *staging.Stage, op change.Op) (*committer, error) {
	c := &committer{executor: w.executor, stage: stage, op: op, result: stage.Staged()}
	return c, cmp.Or(op.CheckFor(stage.Layout()), w.executor.Check(stage.Table()))
}

// run repeats attempt until the timeline takes it. The services then follow.
func (w *Writer) run(ctx context.Context, c *committer, scope commit.Scope, attempt commit.Attempt) error {
	intent := commit.Intent{Action: timeline.Commit, Scope: scope, Overlap: c.overlaps() && c.stage != nil}
	if c.op.Replaces() {
		intent.Action = timeline.ReplaceCommit
	}
	return w.observe(ctx, ActivityCommit, func(ctx context.Context, e *Event) error {
		start := time.Now()
		out, err := w.session.Run(ctx, intent, func(ctx context.Context, pending *commit.Write) (*timeline.Metadata, error) {
			e.Attempts++
			if err := c.executor.Begin(ctx, pending, false); err != nil {
				return nil, err
			}
			m, err := attempt(ctx, pending)
			if err != nil || m == nil {
				return nil, err
			}
			return m, c.executor.Ready(ctx, pending, c.count(pending.Instant.Time, m))
		})
		if err == nil && out.Instant != "" {
			c.result = c.count(out.Instant, out.Metadata)
		}
		c.result.Committing = time.Since(start) - c.result.Lookup - c.result.Merging
		if err == nil {
			e.Result = ResultOf(c.result)
		}
		return err
	})
}

// dryRun makes one attempt that is on no timeline, and stores no file.
func (w *Writer) dryRun(ctx context.Context, stage *staging.Stage, op change.Op) (staging.Result, error) {
	c, err := w.newCommitter(stage, op)
	if err != nil {
		return c.result, err
	}
	c.dryRun = true
	tbl := w.session.Table()
	if !tbl.Stored() {
		if tbl, err = tbl.InMemory(ctx); err != nil {
			return c.result, err
		}
	}
	pending, err := commit.DryWrite(ctx, tbl, w.sessionOptions())
	if err != nil {
		return c.result, err
	}
	if err := c.executor.Begin(ctx, pending, true); err != nil {
		return c.result, err
	}
	m, err := c.attempt(ctx, pending)
	if err != nil || m == nil {
		return c.result, pending.Snapshot.Explain(ctx, err)
	}
	res := c.count("", m)
	res.FileGroups = 0
	return res, nil
}

// attempt writes the files of one pending instant, and returns what to commit, or nil for a replay.
func (c *committer) attempt(ctx context.Context, w *commit.Write) (*timeline.Metadata, error) {
	// 1. Hold the checkpoints, the schema and the bucket counts against the table as w found it.
	replayed, err := c.stage.MoveCheckpoints(w)
	if err != nil {
		return nil, err
	}
	if replayed {
		c.result.Replayed = true
		c.result.Stale = c.result.Rows
		return nil, nil
	}
	before := w.Schema
	format, err := c.stage.BindSchema(w, c.op)
	if err != nil {
		return nil, err
	}
	c.schema = format.Schema
	undo, err := c.stage.AddDependentRows(ctx, w)
	if err != nil {
		return nil, err
	}
	defer undo()
	if err := c.followCounts(ctx, w); err != nil {
		return nil, err
	}
	a := c.stage.NewAttempt(w, c.op, format, before)
	a.WithRows = func(ctx context.Context, number int32, use func(spill.Rows) error) error {
		return c.executor.WithRows(ctx, c.stage, number, use)
	}
	if err := a.CheckInserts(ctx); err != nil {
		return nil, err
	}
	if err := a.CheckUnsetOrdering(ctx); err != nil {
		return nil, err
	}

	// 2. Ask the index for each key's partition and file group.
	m := &timeline.Metadata{Operation: c.op.HudiName(), Written: make(map[string][]timeline.WriteStat)}
	scratch := spill.NewDir(c.stage.Options().SpillDir)
	defer func() { _ = scratch.Remove() }()
	merge, stored, err := c.locate(ctx, w, a, scratch, m)
	if err != nil {
		return nil, err
	}

	// 3. Have a handle write each file group.
	start := time.Now()
	err = c.writeFiles(ctx, w, merge)
	if err == nil {
		err = a.CheckMisses(ctx, missesOf(merge.Tasks))
	}
	c.result.Merging += time.Since(start)
	if err != nil {
		return nil, err
	}

	// 4. Describe the files to the timeline.
	if merge.Rows == c.stage.Rows() { // rows that the index has placed hold for this snapshot only
		c.lost = newLostAttempt(w, merge, stored)
	}
	c.result.Unchanged = change.Unchanged{}
	for _, t := range merge.Tasks {
		c.result.Unchanged.Add(t.Outcome.Unchanged)
		if t.Written != nil {
			m.Written[t.Slice.Partition] = append(m.Written[t.Slice.Partition], *t.Written)
		}
	}
	w.Appended = appendedSlices(merge.Tasks)
	return m, nil
}

// followCounts routes the rows again if their partitions were rescaled since they were staged.
func (c *committer) followCounts(ctx context.Context, w *commit.Write) error {
	if c.stage.Recounts() {
		return c.recount(ctx, w)
	}
	now := w.Snapshot.Layout().Counts()
	if c.stage.Misrouted(now) {
		if err := c.executor.Reroute(ctx, c.stage, now); err != nil {
			return err
		}
		w.SetScope(c.stage.Scope(c.op))
	}
	c.stage.UseCounts(now)
	return nil
}

// count returns the result of a commit that has the given metadata.
func (c *committer) count(instant string, m *timeline.Metadata) staging.Result {
	r := c.result
	total, files := m.Total()
	r.Instant = instant
	r.FileGroups = files
	r.BytesWritten = total.BytesWritten
	r.Inserted, r.Updated, r.Deleted = total.Inserted, total.Updated, total.Deleted
	if net := c.net; net != nil {
		r.Inserted, r.Updated, r.Deleted = net.Inserted, net.Updated, net.Deleted
		r.Unchanged = net.Unchanged
	}
	r.Upserted = r.Inserted + r.Updated
	r.Stale = r.Rows - r.Upserted - r.Deleted
	r.Duplicates = r.Stale - r.Unchanged.Older - r.Unchanged.Existing - r.Unchanged.Absent
	if c.stage.Layout().Type == table.MergeOnRead {
		r.Inserted, r.Updated = 0, 0
	}
	return r
}
