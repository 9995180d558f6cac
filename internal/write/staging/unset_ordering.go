package staging

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// A struct cannot leave a field out. So a delete that is given as a whole struct with only its key
// set has the zero ordering value, which loses to nearly every row. It may also be a delete that truly
// has that value and comes late. If such a delete would lose, it is refused, and not passed over.

// CheckUnsetOrdering refuses a struct's delete that has the zero ordering value and would lose to a row.
func (a *Attempt) CheckUnsetOrdering(ctx context.Context) error {
	if !a.zeroOrdering {
		return nil
	}
	groups := a.rows.InOrder()
	stored, err := a.slicesByGroup(ctx, groups)
	if err != nil {
		return err
	}
	keysOnly, err := change.NewFormat(a.Format.Schema, a.layout)
	if err != nil {
		return err
	}
	parts := memory.ForInsertCheck(memory.Each(a.Memory, a.opts.Parallel))
	return parallel.Each(ctx, a.opts.Parallel, groups, func(ctx context.Context, _ int, number int32) error {
		c := &unsetCheck{
			reader: filegroup.NewReader(a.Snapshot), slices: stored[a.rows.Group(number)], format: a.Format, zero: zeroOf(a.Format.Ordering.Type),
			work: change.Work{Format: keysOnly, Now: time.Now(), Memory: parts.Stored, Scratch: a.scratch},
		}
		return a.WithRows(ctx, number, func(open spill.Rows) error {
			rows, err := open(ctx, parts.Staged)
			if err == nil {
				rows, err = a.Format.Convert(rows, a.format)
			}
			if err != nil {
				return err
			}
			return c.run(ctx, rows, int(parts.Rows))
		})
	})
}

// zeroOf returns what a column holds if it comes from a Go field that nobody set.
func zeroOf(t schema.Type) []byte {
	spellings := map[schema.Kind]string{schema.Boolean: "false", schema.Date: "0001-01-01", schema.Timestamp: "0001-01-01"}
	if t.Kind == schema.String || t.Kind == schema.Bytes {
		return []byte{}
	}
	value, _ := scalar.Parse(nil, t, []byte(cmp.Or(spellings[t.Kind], "0"))) // which each of the other flat types takes
	return value
}

// hasZeroOrdering reports whether a row of the batch that was just routed has the zero ordering value.
func (r *Router) hasZeroOrdering() bool {
	if r.format.Ordering == nil {
		return false
	}
	values, zero := r.vectors[r.format.Ordering.Leaf], zeroOf(r.format.Ordering.Type)
	for row := range values.Len {
		if !values.IsNull(row) && bytes.Equal(values.Value(row), zero) {
			return true
		}
	}
	return false
}

// unsetCheck is the check of one group.
type unsetCheck struct {
	reader *filegroup.Reader
	slices []filegroup.Slice
	format *change.Format
	zero   []byte
	work   change.Work
	// keys has the sort keys whose zero delete meets the stored row, and that are yet to be looked up.
	keys       column.Vector
	recordKeys []string
}

// run looks keys up as they come to take limit bytes.
func (c *unsetCheck) run(ctx context.Context, rows *merge.Cursor, limit int) error {
	c.keys.Reset(column.Text)
	for rows.Valid() {
		if err := c.follow(rows); err != nil {
			return err
		}
		if rows.Valid() && 4*c.keys.Size() < limit {
			continue
		}
		if err := c.lookUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// follow passes the changes of one key.
func (c *unsetCheck) follow(rows *merge.Cursor) error {
	sortKey, recordKey := slices.Clone(rows.Key()), string(c.format.AppendRecordKey(nil, rows, rows.Ref()))
	var staged change.State
	meetsStored, storedIsGone := false, false
	for rows.Valid() && bytes.Equal(rows.Key(), sortKey) {
		op, ordering := c.format.OpOf(rows, rows.Ref()), bytes.Clone(rows.Value(rows.Ref(), c.format.Ordering.Leaf))
		unset := op == change.Delete && ordering != nil && bytes.Equal(ordering, c.zero)
		won := c.format.Apply(&staged, op, ordering)
		if unset && !won && staged.Live {
			return c.refuse(recordKey)
		}
		meetsStored = meetsStored || unset && !storedIsGone
		storedIsGone = storedIsGone || op == change.Delete && ordering == nil
		if err := rows.Advance(); err != nil {
			return err
		}
		if rows.Held() > 0 {
			rows.Release()
		}
	}
	if meetsStored {
		c.keys.Append(sortKey, 0)
		c.recordKeys = append(c.recordKeys, recordKey)
	}
	return nil
}

func (c *unsetCheck) lookUp(ctx context.Context) error {
	if c.keys.Len == 0 {
		return nil
	}
	for _, slice := range c.slices {
		var refusal error
		err := c.reader.Find(ctx, slice, &c.work, &c.keys, func(key int, held change.State, _ []int) {
			if refusal == nil && held.Live && !c.format.Replaces(c.zero, held.Ordering) {
				refusal = c.refuse(c.recordKeys[key])
			}
		})
		if err := cmp.Or(err, refusal); err != nil {
			return err
		}
	}
	c.keys.Reset(column.Text)
	c.recordKeys = c.recordKeys[:0]
	return nil
}

func (c *unsetCheck) refuse(recordKey string) error {
	return fault.BadInput("the delete of the key %s has the zero value for the ordering column %s, and would lose to the key's row; "+
		"to delete whatever is there, use a struct without that field or with a nil pointer in it; if the zero is meant, give the delete as a map",
		scalar.Quote([]byte(recordKey)), c.format.Ordering.Name)
}
