package job

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/bucketlake/bucketlake/internal/cluster/remote"
	"github.com/bucketlake/bucketlake/internal/services/catalogs"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/load"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// Outcome is what a job did.
type Outcome struct {
	// Instant is empty if nothing was committed.
	Instant string
	// Report is for [Outcome.Read]. It is compressed, as it may list every partition.
	Report   []byte
	Requests map[string]int64
	// Catalog is synced or failed for a table that is registered in a catalog.
	Catalog  string   `json:",omitempty"`
	Warnings []string `json:",omitempty"`
}

// Read decodes the job's report into report, whose type depends on the kind of order.
func (o Outcome) Read(report any) error {
	plain, err := gzip.NewReader(bytes.NewReader(o.Report))
	if err != nil {
		return err
	}
	return json.NewDecoder(plain).Decode(report)
}

func newOutcome[Report load.Result | writer.Result | json.RawMessage](instant string, report Report) (Outcome, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(w).Encode(report), w.Close())
	return Outcome{Instant: instant, Report: packed.Bytes()}, err
}

// noteCatalog waits for the table's catalog entries, and passes a failure on to whoever gave the order.
func (o *Outcome) noteCatalog(ctx context.Context, w *writer.Writer) {
	status := w.AwaitCatalogs(ctx)
	o.Catalog = status.State()
	if status.Err != nil {
		o.Warnings = append(o.Warnings, fmt.Sprintf("%s: %v; %s", catalogs.NotUpdated, status.Err, catalogs.Advice(w.Reader().Location(), status.Err)))
	}
}

// Drive runs an order as one machine would, but has e hold and merge the rows. The writes of
// earlier drivers must have ended. resources must be complete.
func Drive(ctx context.Context, o Order, e *remote.Executor, resources staging.Options) (Outcome, error) {
	ctx, meter := storage.WithMeter(ctx)
	e.TaskBytes = o.TaskBytes
	opts := writer.Options{
		Storage: o.Access.Storage(resources.Logger), Memory: resources.Memory, Parallel: resources.Parallel, SpillDir: resources.SpillDir,
		Logger: resources.Logger,
		Engine: write.Overrides{Executor: e, Job: e.Job},
	}
	opts.Storage.Store = e.Store
	drive := driveLoad
	if o.Rescale != nil {
		drive = driveRescale
	}
	out, w, err := drive(ctx, o, opts)
	e.Count(meter.Requests())
	out.Requests = e.Requests
	if w != nil {
		out.noteCatalog(ctx, w)
		_ = w.Close(ctx) // a compaction that is cut short is left to the next writer
	}
	return out, err
}

func driveLoad(ctx context.Context, o Order, opts writer.Options) (Outcome, *writer.Writer, error) {
	res, err := o.Load.Job(opts).Run(ctx)
	if err != nil {
		return Outcome{}, nil, err
	}
	out, err := newOutcome(res.Instant, res)
	return out, res.Writer, err
}

func driveRescale(ctx context.Context, o Order, opts writer.Options) (Outcome, *writer.Writer, error) {
	opts.DryRun = o.Rescale.DryRun
	w, err := writer.OpenForUpkeep(ctx, o.Location(), &opts)
	if err != nil {
		return Outcome{}, nil, err
	}
	res, err := w.Rescale(ctx, o.Rescale.Buckets, o.Rescale.Partitions)
	if err != nil {
		return Outcome{}, nil, err
	}
	out, err := newOutcome(res.Instant, res)
	return out, w, err
}

// EndWrites ends the writes of drivers that will enlist no more. If one of them was
// committed it returns the job's outcome, and otherwise nil.
func EndWrites(ctx context.Context, folder remote.Folder, instants []string, logger *slog.Logger) (*Outcome, error) {
	ctx, meter := storage.WithMeter(ctx)
	opts := writer.Options{Storage: table.Storage{Store: folder.Store}, Logger: logger}
	w, err := writer.OpenForUpkeep(ctx, folder.Store.URL(), &opts)
	if errors.Is(err, table.ErrNotFound) && len(instants) == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	committed, err := w.Engine().Session().EndJob(ctx, folder.Job, instants)
	if err != nil || committed == "" {
		return nil, err
	}
	report, err := folder.StoredReport(ctx, committed)
	if err != nil {
		return nil, fmt.Errorf("commit %s was made, but its report is lost: %w", committed, err)
	}
	w.CatchUp(ctx) // the driver may have died before its services ran
	out, err := newOutcome(committed, report)
	out.noteCatalog(ctx, w)
	_ = w.Close(ctx) // it has told of any failure
	out.Requests = meter.Requests()
	return &out, err
}
