// Package job has the parts of a cluster that do not depend on Temporal: the orders that
// it takes, the code that drives an order, and the tasks that a driver shares out.
package job

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/cluster/remote"
	"github.com/bucketlake/bucketlake/internal/services/rebucket"
	"github.com/bucketlake/bucketlake/internal/write/executor"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/load"
	"github.com/bucketlake/bucketlake/table"
)

// Protocol changes with the form of orders, plans and spills. A worker takes only its own.
const Protocol = 8

// Order is one job: a load or a rescale.
type Order struct {
	Load    *load.Order `json:",omitempty"`
	Rescale *Rescale    `json:",omitempty"`
	Limits
	Access Access `json:",omitzero"`
}

// Access has the settings of [table.Storage] that hold for all of a job's requests, on any worker.
type Access struct {
	Encryption, KMSKeyID string
	RequesterPays        bool
}

// AccessOf returns the part of s that can be sent to workers.
func AccessOf(s table.Storage) Access { return Access{s.Encryption, s.KMSKeyID, s.RequesterPays} }

// Storage returns the settings for a worker that has this logger.
func (a Access) Storage(logger *slog.Logger) table.Storage {
	return table.Storage{Encryption: a.Encryption, KMSKeyID: a.KMSKeyID, RequesterPays: a.RequesterPays, Logger: logger}
}

// Rescale is the order for a rescale.
type Rescale struct {
	Location   string
	Buckets    int
	Partitions string
	DryRun     bool
}

// Limits shape a job's tasks. A zero field sets no limit.
type Limits struct {
	// Memory and Parallel lower what a worker gives to each task.
	Memory   int64 `json:",omitzero"`
	Parallel int   `json:",omitzero"`
	// TaskBytes is [remote.Executor.TaskBytes].
	TaskBytes int64 `json:",omitzero"`
	// Patience is how long a worker may be silent before its work goes to another. It must be set.
	Patience time.Duration
}

// Within returns a worker's options, lowered to the limits and complete.
func (l Limits) Within(opts staging.Options) (staging.Options, error) {
	opts.Memory = min(opts.Memory, cmp.Or(l.Memory, opts.Memory))
	opts.Parallel = min(opts.Parallel, cmp.Or(l.Parallel, opts.Parallel))
	return opts.Complete()
}

// Location returns the table's location.
func (o Order) Location() string {
	if o.Rescale != nil {
		return o.Rescale.Location
	}
	return o.Load.Location
}

// maxOrder is half of what Temporal takes in one payload.
const maxOrder = 1 << 20

// Check refuses an order that would not reach the workers as it is.
func (o Order) Check() error {
	if _, err := (staging.Options{Memory: o.Memory}).Complete(); err != nil {
		return err
	}
	data, err := json.Marshal(o)
	switch refused, ok := errors.AsType[*json.MarshalerError](err); {
	case ok:
		return refused.Unwrap()
	case len(data) > maxOrder:
		return fault.BadInput("the command line is too long to send to workers; name the inputs' folder, or quote their pattern")
	case bytes.Contains(bytes.ReplaceAll(data, []byte(`\\`), nil), []byte(`\ufffd`)): // how JSON spells a byte that is not UTF-8
		return fault.BadInput("the command line is not UTF-8, so it cannot be sent to workers")
	default:
		return err
	}
}

// Progress is how far a round has come.
type Progress struct {
	Step        executor.Step
	Done, Tasks int
}

// Watcher is told, concurrently, how a job goes.
type Watcher struct {
	Progress func(Progress)
	Note     func(string)
}

// Serve does a task. opts must be complete.
func Serve(ctx context.Context, t remote.Task, opts staging.Options) error {
	switch t.Round.Step {
	case executor.MeasureStep:
		return remote.ServeFill(ctx, t, opts, load.MeasurePart)
	case executor.StageStep:
		return remote.ServeFill(ctx, t, opts, load.StagePart)
	case executor.RankStep:
		return remote.ServeFill(ctx, t, opts, rebucket.RankPart)
	case executor.RestageStep:
		return remote.ServeFill(ctx, t, opts, rebucket.RestagePart)
	case executor.RerouteStep:
		return remote.ServeReroute(ctx, t, opts)
	case executor.PlaceStep:
		return remote.ServePlace(ctx, t, opts)
	case executor.MergeStep:
		return remote.ServeMerge(ctx, t, opts)
	default:
		return fmt.Errorf("this worker does not know the step %q", t.Round.Step)
	}
}
