package input

import (
	"context"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Rows is one or more rows of a split.
type Rows struct {
	Batch *column.Batch
	// First counts the split's rows that were taken before these.
	Split, First int
	// Present has for each row a bitmap of the batch's columns that it names:
	// column i is bit i%8 of byte i/8. It is nil if all rows have all columns,
	// and without Options.Partial.
	Present *column.Vector
	// File names the rows' file. Fields has the path of each field of the structs that the
	// split has had so far, and whether any row named that field. It must not be changed.
	File   string
	Fields map[string]bool
}

// Sink takes rows, which are only valid during the call. It may refuse one of
// them with a *fault.RowError, and must then have kept none of the batch.
type Sink func(Rows) error

// Read decodes all rows as target's types, in parallel. It calls newSink once
// for each worker, one call at a time; a sink sees rows in input order.
//
// A batch has those of target's columns that its file has, in target's order;
// for JSON that is all. Hudi's meta columns are ignored, and any other column
// or field that target lacks gives ErrUnknownColumn. Of several errors, Read
// returns that of the first split. After ErrReadAgain, call it again with new sinks.
func (in *Input) Read(ctx context.Context, target *schema.Schema, newSink func() Sink) error {
	p := in.newPass(target)
	p.begin = newProjection(p).begin
	if in.opts.Progress != nil {
		p.progress = in.opts.Progress
	}
	err := p.run(ctx, func() func(split) error {
		w := &worker{pass: p, sink: newSink()}
		return func(s split) error {
			if s.format == formatParquet {
				return w.readRowGroup(ctx, s)
			}
			return w.readBlock(ctx, s)
		}
	})
	if err != nil {
		return err
	}
	return in.finish(p)
}

// finish ends a pass that has read all rows.
func (in *Input) finish(p *pass) error {
	in.AddFindings(p.found.Findings)
	if in.isPart {
		return nil
	}
	return in.FinishRead()
}
