package change

import (
	"bytes"

	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Rule decides which version of a key wins. No other code compares ordering values to choose a row.
//
// The greater ordering value wins, and the later version wins a tie. An ordering value is nil where
// there is none, as in all rows of a table without an ordering column.
type Rule struct {
	compare func(a, b []byte) int
}

// NewRule returns the rule of a table with the given ordering column, which may be nil.
func NewRule(ordering *schema.Node) Rule {
	if ordering == nil {
		return Rule{}
	}
	return Rule{scalar.Comparer(ordering.Type.Kind)}
}

// Replaces reports whether a version takes the place of the one before it, given their ordering
// values. If either has none, the later version wins. Hudi's readers merge a log by this rule too.
func (r Rule) Replaces(later, earlier []byte) bool {
	return later == nil || earlier == nil || r.compare(later, earlier) >= 0
}

// State is what is known of a key: whether it has a row, and the ordering value
// of that row or of its remembered delete, which is nil if there is none.
type State struct {
	Live     bool
	Ordering []byte
}

// Same reports whether two states are alike, so that a delete that leads from one to the other need not be stored.
func (s State) Same(other State) bool {
	return s.Live == other.Live && bytes.Equal(s.Ordering, other.Ordering)
}

// Apply moves s past a change, and reports whether the change took effect.
//
// An insert never replaces a row. A delete with no ordering value always wins, and keeps the value that
// it found. A LoggedDelete or a PlacedUpsert has won already, and is not held to its ordering value again.
//
// Applying a key's changes in arrival order gives the same state however they
// are divided between batches, spills and commits.
func (r Rule) Apply(s *State, op Op, ordering []byte) bool {
	late := op != PlacedUpsert && !r.Replaces(ordering, s.Ordering)
	if op == Insert && s.Live || late && op != LoggedDelete {
		return false
	}
	s.Live = op.Puts()
	if ordering != nil && !late {
		s.Ordering = ordering
	}
	return true
}

// Outranks reports whether a counts in place of b, when a key is stored in both: in two partitions of a
// global table, or twice by another tool. aIsLater settles a tie.
//
// A row outranks any remembered delete, which is then from a partition that the key has left. Unlike in
// [Rule.Replaces], no ordering value is the least one. That makes the order total, so the
// winner does not depend on the order in which the versions are met.
func (r Rule) Outranks(a, b State, aIsLater bool) bool {
	switch {
	case a.Live != b.Live:
		return a.Live
	case a.Ordering == nil && b.Ordering == nil:
		return aIsLater
	case a.Ordering == nil || b.Ordering == nil:
		return b.Ordering == nil
	}
	order := r.compare(a.Ordering, b.Ordering)
	return order > 0 || order == 0 && aIsLater
}
