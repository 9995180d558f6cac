package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/bucketlake/bucketlake/internal/change"
	"github.com/bucketlake/bucketlake/internal/commit"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
)

// ErrCheckpointMoved is a conflict that merging again cannot mend: another writer
// advanced a source, so the staged rows may have been applied already.
var ErrCheckpointMoved = errors.New("the checkpoint moved")

type checkpoint struct{ source, from, to string }

// Advance makes the commit move a source's checkpoint, which must still be at from.
func (s *Stage) Advance(source, from, to string) {
	s.checkpoints = append(s.checkpoints, checkpoint{source, from, to})
}

// adoptState holds the table as w found it against what was staged, and gives w
// the state to commit. It returns the format for the union of the two schemas.
func (s *Stage) adoptState(w *commit.Write) (*change.Format, error) {
	url := w.Table.URL()
	if err := w.Table.Require(s.layout); err != nil {
		return nil, err
	}
	// Require passes over what the staged layout lacks, which matters as much.
	if have := w.Table.Layout(); have.Ordering != s.layout.Ordering || len(have.Partition) != len(s.layout.Partition) {
		return nil, fault.Errorf(fault.ErrLayoutMismatch, "another writer created %s with the partition %q and the ordering column %q, not %q and %q",
			url, have.Partition, have.Ordering, s.layout.Partition, s.layout.Ordering)
	}
	for _, c := range s.checkpoints {
		if w.Checkpoints[c.source] != c.from {
			return nil, fault.Errorf(fault.ErrConflict, "%w: another writer advanced %q in %s", ErrCheckpointMoved, c.source, url)
		}
		w.Checkpoints[c.source] = c.to
	}
	union, err := w.Schema.Union(s.format.Schema)
	if err == nil {
		err = union.CheckNames()
	}
	if err != nil {
		return nil, fault.Errorf(fault.ErrLayoutMismatch, "another writer changed the schema of %s: %s", url, err.Error())
	}
	if w.Schema = union; union.Equal(s.format.Schema) {
		return s.format, nil
	}
	format, err := change.NewFormat(union, s.layout)
	if err == nil && s.format.Partial() {
		format.AllowPartial()
	}
	return format, err
}

// commitSchema commits the schema alone. A long write that changes it would be
// overtaken again and again by short ones; this is as short as they are.
func (s *Stage) commitSchema(ctx context.Context, tbl *table.Table) error {
	w, err := commit.Begin(ctx, tbl, timeline.Commit)
	if err != nil {
		return err
	}
	defer w.Abort(ctx, nil)
	if _, err := s.adoptState(w); err != nil {
		return err
	}
	err = w.Complete(ctx, &timeline.Metadata{Operation: "ALTER_SCHEMA"}, commit.Scope{})
	if errors.Is(err, fault.ErrUnknownOutcome) { // of the schema; no row was committed
		return fmt.Errorf("changing the schema: %s", err.Error())
	}
	return err
}
