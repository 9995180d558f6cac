package commit

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/timeline"
)

// A table's state is these entries of the commit with the greatest instant. So
// every commit repeats them, and one that changes them must be that commit.
const (
	schemaEntry      = "schema"
	checkpointsEntry = "bucketlake.checkpoints"
)

// Checkpoints is how far each source has been applied, by the source's name.
type Checkpoints map[string]string

// ReadCheckpoints passes over the commits of other tools, which do not repeat them.
func ReadCheckpoints(ctx context.Context, tl *timeline.Timeline) (Checkpoints, error) {
	checkpoints := Checkpoints{}
	for _, in := range slices.Backward(tl.Commits()) {
		m, err := tl.Metadata(ctx, in)
		if err != nil {
			return nil, err
		}
		if text, ok := m.Extra[checkpointsEntry]; ok {
			if err := json.Unmarshal([]byte(text), &checkpoints); err != nil || checkpoints == nil {
				return nil, fault.Corrupt("the checkpoints in %s are damaged", in.Path())
			}
			break
		}
	}
	return checkpoints, nil
}

// state returns the entries that the write would leave.
func (w *Write) state() (map[string]string, error) {
	checkpoints, err := json.Marshal(w.Checkpoints)
	return map[string]string{schemaEntry: w.Schema.Avro(w.Table.Name()), checkpointsEntry: string(checkpoints)}, err
}

// changedState reports whether another commit left a state that the write did not find.
func (w *Write) changedState(other *timeline.Metadata) bool {
	for name, value := range w.found {
		if theirs, ok := other.Extra[name]; ok && theirs != value {
			return true
		}
	}
	return false
}
