package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// loggedUpserts is how many logs each group has when it is scanned.
const loggedUpserts = 10

// LogReport is the outcome of [Logs].
type LogReport struct {
	Conditions Conditions `json:"conditions"`
	Case
	UpdatedRows int         `json:"updated_rows"`
	Results     []LogResult `json:"results"`
}

// LogResult is how one index did on a merge-on-read table. Its figures are medians.
type LogResult struct {
	Index table.Index `json:"index"`
	// BatchAlone is a first load of the rows that Upsert puts into the table.
	BatchAlone  Cost    `json:"batch_alone"`
	Upsert      Cost    `json:"upsert"`
	UpsertRatio float64 `json:"upsert_to_batch_alone"`
	// The table is scanned with ten such upserts in its Logs, and again once they are compacted.
	Logs             int     `json:"logs"`
	ScanSeconds      float64 `json:"scan_seconds"`
	CompactSeconds   float64 `json:"compact_seconds"`
	CompactedSeconds float64 `json:"compacted_scan_seconds"`
	ScanRatio        float64 `json:"scan_to_compacted"`
}

// Logs measures what merge-on-read saves a write, and what it costs a read.
func Logs(ctx context.Context, c Case, opts Options) (*LogReport, error) {
	if c.Updates*loggedUpserts > 1 || c.Rows < loggedUpserts {
		return nil, fault.BadInput("merge-on-read is measured with %d upserts of different rows, so each can be at most %s",
			loggedUpserts, Percent(1.0/loggedUpserts))
	}
	report := &LogReport{Case: c, UpdatedRows: min(c.updates(c.Updates), c.Rows/loggedUpserts)}
	var err error
	report.Conditions, err = withRunner(ctx, []Case{c}, opts, func(r *runner) error {
		r.total = len(r.Indexes) * (1 + 2*r.Runs + loggedUpserts)
		for _, index := range r.Indexes {
			result, err := r.runLogs(ctx, c, index)
			if err != nil {
				return fmt.Errorf("with the %s index: %w", index, err)
			}
			report.Results = append(report.Results, result)
		}
		return nil
	})
	return report, err
}

func (r *runner) runLogs(ctx context.Context, c Case, index table.Index) (res LogResult, _ error) {
	base, err := r.space.inputs.base(ctx, c.Dataset)
	if err != nil {
		return res, err
	}
	batches := make([]input, loggedUpserts)
	for i := range batches {
		if batches[i], err = r.space.inputs.oneOf(ctx, c.Dataset, c.Updates, i); err != nil {
			return res, err
		}
	}
	layout := layoutOf(c, index)
	layout.Type = table.MergeOnRead
	s, err := r.newIndexTable(ctx, string(index), layout, base)
	if err != nil {
		return res, err
	}
	if res, err = r.timeUpserts(ctx, s, batches[0]); err != nil {
		return res, err
	}
	want := base.added
	for _, batch := range batches {
		if _, err := r.measure(ctx, s, batch); err != nil {
			return res, err
		}
		want = want.minus(batch.replaced).plus(batch.added)
	}
	return res, errors.Join(r.timeScans(ctx, s, want, &res), removeAll(ctx, s.store.URL()))
}

// timeUpserts times the upsert and a first load of the same rows, in turns.
func (r *runner) timeUpserts(ctx context.Context, s *indexTable, batch input) (LogResult, error) {
	var upserts, firsts []Cost
	alone := batch
	alone.replaced = digest{}
	for range r.Runs {
		fresh, err := r.newIndexTable(ctx, "alone", s.layout, alone)
		if err != nil {
			return LogResult{}, err
		}
		cost, err := r.measure(ctx, s, batch)
		if err := errors.Join(err, s.loaded.restore(ctx), removeAll(ctx, fresh.store.URL())); err != nil {
			return LogResult{}, err
		}
		upserts = append(upserts, cost)
		firsts = append(firsts, fresh.first)
	}
	res := LogResult{Index: s.layout.Index, BatchAlone: medianCost(firsts), Upsert: medianCost(upserts)}
	res.UpsertRatio = res.Upsert.Seconds.Total / res.BatchAlone.Seconds.Total
	return res, nil
}

// timeScans compacts the table, and times scans of it from before and after the compaction, in turns.
// Both are planned once, and each decodes every column.
func (r *runner) timeScans(ctx context.Context, s *indexTable, want digest, res *LogResult) error {
	w, err := writer.Open(ctx, s.store.URL(), &r.Writer)
	if err != nil {
		return err
	}
	logged, err := w.Reader().Plan(ctx, reader.Query{})
	if err != nil {
		return err
	}
	if err := verify(ctx, s.store.URL(), want); err != nil {
		return err
	}
	start := time.Now()
	done, err := w.Compact(ctx)
	res.CompactSeconds = time.Since(start).Seconds()
	res.Logs = done.Logs
	if err != nil {
		return err
	}
	compacted, err := w.Reader().Plan(ctx, reader.Query{})
	if err != nil {
		return err
	}
	// This also brings the new files into the page cache, where the first check brought the old.
	if err := verify(ctx, s.store.URL(), want); err != nil {
		return err
	}
	var seconds [2][]float64
	for run := range 2 * r.Runs {
		turn := (run + run/2) % 2 // neither always goes first
		took, err := timeScan(ctx, []*reader.Plan{logged, compacted}[turn], want.rows)
		if err != nil {
			return err
		}
		seconds[turn] = append(seconds[turn], took)
	}
	res.ScanSeconds = middle(seconds[0])
	res.CompactedSeconds = middle(seconds[1])
	res.ScanRatio = res.ScanSeconds / res.CompactedSeconds
	return nil
}

func timeScan(ctx context.Context, plan *reader.Plan, want uint64) (seconds float64, _ error) {
	start := time.Now()
	rows := 0
	for batch, err := range plan.Batches(ctx) {
		if err != nil {
			return 0, err
		}
		rows += batch.Len()
	}
	if uint64(rows) != want {
		return 0, fmt.Errorf("%w: a scan gave %d, not %d", ErrWrongRows, rows, want)
	}
	return time.Since(start).Seconds(), nil
}

// WriteText prints the report as tables.
func (r *LogReport) WriteText(w io.Writer) error {
	upsert := [][]string{{"upsert", "lookup", "total", "written", "batch alone", "ratio"}}
	scan := [][]string{{"scan", "logs", "with logs", "compacted", "ratio", "compaction"}}
	for _, res := range r.Results {
		upsert = append(upsert, []string{
			string(res.Index), res.Upsert.lookupText(), secondsText(res.Upsert.Seconds.Total), bytesText(res.Upsert.BytesWritten),
			secondsText(res.BatchAlone.Seconds.Total), ratioText(res.UpsertRatio),
		})
		scan = append(scan, []string{
			string(res.Index), humanize.Comma(int64(res.Logs)), secondsText(res.ScanSeconds), secondsText(res.CompactedSeconds),
			ratioText(res.ScanRatio), secondsText(res.CompactSeconds),
		})
	}
	_, err := fmt.Fprintf(w, `Merge-on-read upsert of %s
%s

%s
%s
"Batch alone" is a first load of the upsert's rows. The scans follow %d such upserts, of different rows.
Every index ended with the expected rows, before and after compaction. Times are in seconds.
`, r.title(), r.Conditions, align(upsert), align(scan), loggedUpserts)
	return err
}
