package filegroup

import (
	"context"
	"io"
	"math"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// A rollup is a log that has, under its own commit's changes, the net changes of all the logs since its slice's
// last rollup. bucketlake reads it in their place, so many small logs can wait for a compaction at little cost to a read.
//
// Hudi's readers know nothing of that, and apply it after those logs. They get the same rows: a repeated
// row ties with itself and keeps its commit time, and a repeated delete finds nothing. For the same reason a
// rollup may repeat logs that a compaction is merging meanwhile.
const (
	// logsPerRollup is how many logs a rollup waits for.
	logsPerRollup = 32
	// Their bytes may be an eighth of the base file's, held between these limits. Past that a compaction is the better
	// use of the time, which the commit would have to wait for.
	leastRollupLimit, mostRollupLimit = 4 << 20, 16 << 20
)

// IsRollup reports whether the file is a log that also repeats the changes of the logs before it.
func (f File) IsRollup() bool { return f.log.rollup }

// LogsToRead returns the logs that bucketlake opens to read the slice. It leaves out those that a later log repeats.
func (s Slice) LogsToRead() []File {
	newest := s.LogsSinceRollup()
	if len(newest) == len(s.Logs) {
		return s.Logs
	}
	var logs []File
	for _, f := range s.Logs[:len(s.Logs)-len(newest)] {
		if f.IsRollup() {
			logs = append(logs, f)
		}
	}
	return append(logs, newest...)
}

// LogsSinceRollup returns the logs that no later log repeats, and that repeat none. A rollup
// has no changes of Hudi's, so none counts in a slice that Hudi has written to.
func (s Slice) LogsSinceRollup() []File {
	if s.hasHudiLogs() {
		return s.Logs
	}
	for i, f := range slices.Backward(s.Logs) {
		if f.IsRollup() {
			return s.Logs[i+1:]
		}
	}
	return s.Logs
}

// WithEveryLog returns a reader that skips no log for a rollup, and so reads all that Hudi's readers do.
func (r *Reader) WithEveryLog() *Reader {
	other := *r
	other.everyLog = true
	return &other
}

func (r *Reader) logsOf(s Slice) []File {
	if r.everyLog {
		return s.Logs
	}
	return s.LogsToRead()
}

// withRollup makes the slice's next log a rollup, if one is due.
func (s Slice) withRollup(next logName) logName {
	logs := s.LogsSinceRollup()
	limit := min(max(s.BaseBytes()/8, leastRollupLimit), mostRollupLimit)
	if len(logs) >= logsPerRollup && TotalBytes(logs) <= limit && !s.hasHudiLogs() {
		next.rollup = true
		next.deletes = next.deletes || slices.ContainsFunc(logs, File.mayHaveTombstones)
	}
	return next
}

// rollUp writes the Parquet block of a rollup, given that of the commit's own changes, and returns its number of rows.
func (h *AppendHandle) rollUp(ctx context.Context, own *spill.Spool, to io.Writer, budget int64) (rows int64, _ error) {
	content, err := own.Content()
	if err != nil {
		return 0, err
	}
	newest, err := parquet.Open(content, content.Size(), h.reader.nameOf(h.target))
	if err != nil {
		return 0, err
	}
	work := change.Work{Format: h.work.Format, Instant: h.work.Instant, Now: h.work.Now, Memory: budget, Scratch: h.work.Scratch}
	c, err := newCompaction(h.reader.snapshot, h.slice, h.target, &work)
	if err != nil {
		return 0, err
	}
	c.out.create = func(context.Context) (io.Writer, error) { return to, nil }
	if err := (rollup{c}).compute(ctx, newest); err != nil {
		return 0, err
	}
	return c.out.w.rows, nil
}

// rollup is a compaction of some logs that leaves the base file out, and so must keep every delete.
type rollup struct{ *compaction }

func (r rollup) compute(ctx context.Context, newest *parquet.File) error {
	logs, err := r.newLogReader()
	if err != nil {
		return err
	}
	defer logs.close()
	if err := logs.addFiles(ctx, r.withLogs, r.withLogs.LogsSinceRollup()); err != nil {
		return err
	}
	if err := logs.takeIn(ctx, r.target, newest, logs.memory.OneLog); err != nil {
		return err
	}
	if err := r.replay(ctx, logs); err != nil {
		return err
	}
	_, release := r.takeBuffers()
	defer release()
	if r.tombstones, err = newTombstoneWriter(ctx, r.reader.table, r.work, nil); err != nil {
		return err
	}
	defer r.tombstones.close()
	r.tombstones.expiry = math.MinInt64
	if err := r.resolveAll(ctx, r.resolve); err != nil {
		return err
	}
	return r.finish(ctx)
}

// resolve plans the one change of the next key.
func (r rollup) resolve(context.Context) error {
	changes, format := r.work.Rows, r.work.Format
	row := changes.Ref()
	if format.OpOf(changes, row) == change.Upsert {
		r.plan.addStaged(row, false, changes.RowBytes(row))
		return changes.Advance()
	}
	var ordering []byte
	if format.Ordering != nil {
		ordering = changes.Value(row, format.Ordering.Leaf)
	}
	if err := r.tombstones.add(row, ordering); err != nil {
		return err
	}
	return changes.Advance()
}
