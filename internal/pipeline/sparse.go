package pipeline

import (
	"errors"
	"slices"

	"github.com/bucketlake/bucketlake/internal/change"
	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
)

var errUnplaced = errors.New("the row does not say which partition it is in; for the partition of nulls, give a null")

// checkPlaced refuses a delete or partial row that leaves out a partition
// column: taken as null, it would miss the row that it is meant for.
func (c *conformer) checkPlaced(named *column.Vector) error {
	if named == nil {
		return nil
	}
	names := c.from.Names()
	for _, p := range c.format.Partitions {
		own, source := slices.Index(names, p.Name), slices.Index(names, p.Source)
		for row := range named.Len {
			if !c.format.Partial() && change.Op(c.ops.Data[row]) != change.Delete {
				continue
			}
			if set := change.ColumnSet(named.Value(row)); (own < 0 || !set.Has(own)) && (source < 0 || !set.Has(source)) {
				return &fault.RowError{Row: row, Column: p.Name, Cause: errUnplaced}
			}
		}
	}
	return nil
}

// presentColumns returns the set of the table's columns that each row has.
func (c *conformer) presentColumns(rows int, named *column.Vector) *column.Vector {
	places := make([]int, len(c.from.Columns())) // in the table, or -1
	for i, own := range c.from.Columns() {
		if places[i] = -1; c.format.Schema.Column(own.Name) != nil {
			places[i] = c.format.ColumnOf[c.format.Schema.Column(own.Name).Leaf]
		}
	}
	c.present.Reset(column.Text)
	set := c.format.NewColumnSet()
	for row := range rows {
		if row == 0 || named != nil {
			clear(set)
			for i, place := range places {
				if place >= 0 && (named == nil || change.ColumnSet(named.Value(row)).Has(i)) {
					set.Add(place)
				}
			}
		}
		c.present.Append(set, 0)
	}
	return &c.present
}
