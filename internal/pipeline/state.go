package pipeline

import (
	"errors"

	"github.com/bucketlake/bucketlake/internal/change"
	"github.com/bucketlake/bucketlake/internal/commit"
	"github.com/bucketlake/bucketlake/internal/fault"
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
