package commit

import (
	"context"
	"errors"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/timeline"
)

// ErrOvertaken is the conflict of a write that changes the table's state with any
// that began later and finished first.
var ErrOvertaken = errors.New("overtaken")

// Scope is all that a write read, whether or not it then changed it.
type Scope struct {
	// Buckets holds bucket numbers by partition, those with no file included.
	Buckets map[string]map[int]bool
	// WholePartitions widens the scope to all buckets of those partitions, and
	// WholeTable to every partition, new ones too.
	WholePartitions, WholeTable bool

	changesState bool
}

// check fails with a conflict if a commit that completed since the write's
// snapshot touched its scope, or if either would hide the other's state.
func (w *Write) check(ctx context.Context, now *timeline.Timeline, scope Scope) error {
	for _, in := range now.Commits() {
		if w.seen[in.Time] {
			continue
		}
		m, err := now.Metadata(ctx, in)
		if err != nil {
			return err
		}
		if partition, ok := scope.overlap(m); ok {
			return fault.Errorf(fault.ErrConflict, "commit %s changed the same part of %s/%s", in.Time, w.store.URL(), partition)
		}
		if w.changedState(m) {
			return fault.Errorf(fault.ErrConflict, "commit %s changed the schema or checkpoints of %s", in.Time, w.store.URL())
		}
		if scope.changesState && in.Time > w.Instant.Time {
			return fault.Errorf(fault.ErrConflict, "%w: commit %s to %s would hide this one's schema or checkpoints", ErrOvertaken, in.Time, w.store.URL())
		}
		w.seen[in.Time] = true
	}
	return nil
}

func (s Scope) overlap(m *timeline.Metadata) (partition string, found bool) {
	for partition := range m.Replaced {
		if s.WholeTable || s.Buckets[partition] != nil {
			return partition, true
		}
	}
	for partition, files := range m.Written {
		buckets := s.Buckets[partition]
		for _, file := range files {
			if s.WholeTable || (buckets != nil && s.WholePartitions) || buckets[filegroup.Slice{FileID: file.FileID}.Bucket()] {
				return partition, true
			}
		}
	}
	return "", false
}
