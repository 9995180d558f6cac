package reader

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/key"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
)

// ErrNoRow is returned by [Get] for a key that has no row.
var ErrNoRow = errors.New("no row has that key")

// Scan returns the rows that match q. An error ends the sequence.
func Scan[T any](ctx context.Context, r *Reader, q Query) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		now, err := r.view(ctx, q.AsOf)
		if err == nil {
			err = scan(ctx, now, q, func(row T) bool { return yield(row, nil) })
		}
		if err != nil {
			var zero T
			yield(zero, err)
		}
	}
}

func scan[T any](ctx context.Context, now view, q Query, yield func(T) bool) error {
	if len(q.Columns) == 0 {
		var err error
		if q.Columns, err = columnsOf[T](now.schema()); err != nil {
			return err
		}
	}
	plan, err := now.plan(q)
	if err != nil {
		return err
	}
	for batch, err := range plan.Batches(ctx) {
		if err != nil {
			return err
		}
		rows, err := record.Rows[T](batch)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if !yield(row) {
				return nil
			}
		}
	}
	return nil
}

// columnsOf returns the columns that T maps. A struct may ask for meta columns;
// a map gets none.
func columnsOf[T any](own *schema.Schema) ([]string, error) {
	if reflect.TypeFor[T]().Kind() == reflect.Map {
		return own.Names(), nil
	}
	all, err := own.WithMeta()
	if err != nil {
		return nil, err
	}
	return record.ColumnsOf[T]((*record.Schema)(all))
}

// Get returns the row of a key, or [ErrNoRow]. id is a struct or a map with the
// key columns; its other columns are ignored, except those that name the
// partition. With them Get reads one file. Without them it reads the key's
// bucket in every partition, and fails if more than one has the key.
func Get[T, K any](ctx context.Context, r *Reader, id K) (T, error) {
	var zero T
	now, err := r.view(ctx, "")
	if err != nil {
		return zero, err
	}
	batch, err := record.NewBatch(now.snapshot.Schema(), []K{id})
	if err != nil {
		return zero, err
	}
	where, err := identify(now.layout, (*column.Batch)(batch))
	if err != nil {
		return zero, err
	}
	var found []T
	if err := scan(ctx, now, Query{Where: where, Limit: 2}, func(row T) bool {
		found = append(found, row)
		return true
	}); err != nil {
		return zero, err
	}
	switch len(found) {
	case 0:
		return zero, ErrNoRow
	case 1:
		return found[0], nil
	default:
		return zero, fault.BadInput("several partitions have that key; give the partition columns too")
	}
}

// identify returns conditions on the key and partition of b's one row.
func identify(layout table.Layout, b *column.Batch) ([]Condition, error) {
	var where []Condition
	pin := func(name string, t schema.Type, value []byte) {
		if value == nil {
			where = append(where, Condition{Column: name, Is: IsNull})
		} else {
			where = append(where, Condition{name, Equal, string(scalar.Format(nil, t, value))})
		}
	}
	for _, spec := range slices.Concat(layout.Partition, layout.Key) {
		p, err := key.ParsePartition(spec)
		if err != nil {
			return nil, err
		}
		own, source := b.Schema().Column(p.Name), b.Schema().Column(p.Source)
		switch {
		case slices.ContainsFunc(where, func(c Condition) bool { return c.Column == p.Name }):
		case p.Derived() && source != nil && !b.Leaf(source).IsNull(0):
			pin(p.Name, p.Type(), p.AppendValue(nil, b.Leaf(source).Value(0)))
		case own != nil:
			pin(p.Name, own.Type, b.Leaf(own).ValueOrNil(0))
		case slices.Contains(layout.Key, p.Name):
			return nil, fault.BadInput("the key lacks its column %s", p.Name)
		}
	}
	return where, nil
}
