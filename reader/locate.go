package reader

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/read/query"
)

// MissingValueError says that the conditions of a lookup give no value for a column that it needs.
// It matches [table.ErrBadInput].
type MissingValueError struct {
	Column string
	// Needed has all the columns that the lookup needs.
	Needed []string
}

func (e *MissingValueError) Error() string {
	return fmt.Sprintf("no condition gives the value of %s; this table needs a value for %s", e.Column, strings.Join(e.Needed, " and "))
}

// Unwrap returns the kind of error.
func (e *MissingValueError) Unwrap() error { return fault.ErrBadInput }

// PlanGet is [Reader.Plan] for the row of one key, at any time and with any columns. It returns a
// [MissingValueError] unless q has an Equal or an IsNull for each key column.
func (r *Reader) PlanGet(ctx context.Context, q Query) (*Plan, error) {
	plan, err := r.Plan(ctx, q)
	if err != nil {
		return nil, err
	}
	if err := checkGiven(q.Where, plan.Layout().Key); err != nil {
		return nil, err
	}
	return (*Plan)((*query.Plan)(plan).ForLookup()), nil
}

// Location is where a key's row is, or would be.
type Location struct {
	Bucket int
	// Slices has the bucket's current files, in each partition that the conditions leave.
	Slices []filegroup.Slice
}

// Locate finds the bucket and the files of a key, and opens none of them. It returns a [MissingValueError]
// unless there is an Equal or an IsNull for each bucket column. Conditions on partition columns narrow the files down.
func (r *Reader) Locate(ctx context.Context, where ...Condition) (Location, error) {
	public, err := r.Plan(ctx, Query{Where: where})
	if err != nil {
		return Location{}, err
	}
	plan := (*query.Plan)(public)
	if err := checkGiven(where, plan.Layout().BucketBy); err != nil {
		return Location{}, err
	}
	bucket, ok := plan.Place().Bucket()
	if !ok && len(plan.Layout().Counts().Rules) > 0 {
		return Location{}, fault.BadInput("the partitions of %s have different bucket counts, so give the partition columns too", r.Location())
	}
	if !ok {
		return Location{}, fault.Unsupported("%s has no bucket index that bucketlake knows", r.Location())
	}
	current, err := plan.Place().Slices(ctx, plan.Snapshot())
	return Location{Bucket: bucket, Slices: current}, err
}

func checkGiven(where []Condition, needed []string) error {
	for _, name := range needed {
		if !slices.ContainsFunc(where, func(c Condition) bool { return c.Column == name && (c.Is == Equal || c.Is == IsNull) }) {
			return &MissingValueError{Column: name, Needed: slices.Clone(needed)}
		}
	}
	return nil
}
