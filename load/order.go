package load

import (
	"cmp"
	"context"
	"os"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// Order is a [Job] that can be sent as JSON to another machine, which brings its own memory
// and workers. It is for the engine's own use.
type Order struct {
	Location string
	Inputs   []string
	Input    Input

	Schema *schema.Schema
	Layout table.Layout
	// Settings has those that the user gave.
	Settings               table.Settings
	NoCreate, NoNewColumns bool

	Op                          writer.Op
	DeleteWhen, KeepWhen        []Mark
	ClearMissing, AllowEmpty    bool
	Partial, SkipLoaded, DryRun bool
	Repeats                     Repeats
	Checkpoint                  *Checkpoint
	Rejects                     string
	MaxRejects                  int
}

// Order checks the job, and returns it with its paths made absolute. It is for the engine's own use.
func (j Job) Order(ctx context.Context) (Order, error) {
	j, err := j.prepared(ctx)
	if err != nil {
		return Order{}, err
	}
	o := Order{
		Location: storage.Absolute(j.Location), Input: j.Input,
		Schema: (*schema.Schema)(j.Schema), Layout: j.Layout, Settings: j.design().settings(table.Settings{}),
		NoCreate: j.NoCreate, NoNewColumns: j.Options.NoNewColumns,
		Op: j.Op, DeleteWhen: j.DeleteWhen, KeepWhen: j.KeepWhen,
		ClearMissing: j.Options.ClearMissing, AllowEmpty: j.AllowEmpty,
		Partial: j.Partial, SkipLoaded: j.SkipLoaded, DryRun: j.Options.DryRun,
		Repeats: j.Repeats, Checkpoint: j.Checkpoint, Rejects: storage.Absolute(j.Rejects), MaxRejects: j.MaxRejects,
	}
	for _, name := range j.Inputs {
		if name == "-" {
			return o, input.RefusePipe("standard input")
		}
		if info, err := os.Stat(name); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return o, input.RefusePipe(name)
		}
		o.Inputs = append(o.Inputs, storage.Absolute(name))
	}
	spelling, err := j.Input.spelling()
	if err != nil {
		return o, err
	}
	_, err = spelling.MarshalJSON() // it refuses what another machine would take differently
	return o, err
}

// Job returns the job that the order came from, with a machine's own options.
func (o Order) Job(opts writer.Options) Job {
	opts.ClearMissing = o.ClearMissing
	opts.NoNewColumns = o.NoNewColumns
	opts.DryRun = o.DryRun
	return Job{
		Location: o.Location, Inputs: o.Inputs, Input: o.Input, Options: opts,
		Op: o.Op, Partial: o.Partial, AllowEmpty: o.AllowEmpty, DeleteWhen: o.DeleteWhen, KeepWhen: o.KeepWhen,
		Layout: o.Layout, Schema: (*record.Schema)(o.Schema), Settings: o.applySettings, NoCreate: o.NoCreate,
		SkipLoaded: o.SkipLoaded, Repeats: o.Repeats, Checkpoint: o.Checkpoint, Rejects: o.Rejects, MaxRejects: o.MaxRejects,
	}
}

func (o Order) applySettings(s *table.Settings) {
	given := o.Settings
	s.Compression = cmp.Or(given.Compression, s.Compression)
	s.SingleWriter = given.SingleWriter || s.SingleWriter
	s.KeepHistory = cmp.Or(given.KeepHistory, s.KeepHistory)
	s.KeepDeletes = cmp.Or(given.KeepDeletes, s.KeepDeletes)
	s.CompactAfter = cmp.Or(given.CompactAfter, s.CompactAfter)
	s.Iceberg = cmp.Or(given.Iceberg, s.Iceberg)
}
