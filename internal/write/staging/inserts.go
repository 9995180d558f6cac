package staging

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/index"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// In another table's changes, an insert says that its key had no row. If the mirror does have a row
// for it, there are two possible causes. The mirror takes two rows of the source for one, and would lose
// both when either is deleted. Or the changes do not start from the state that the mirror is in.
// Only an equal row is harmless, since it shows that the same changes were loaded before.

// CheckInserts refuses the staged inserts of a mirror that meet another row of their key.
func (a *Attempt) CheckInserts(ctx context.Context) error {
	if !a.opts.Mirror {
		return nil
	}
	groups := a.rows.InOrder()
	stored, err := a.slicesByGroup(ctx, groups)
	if err != nil {
		return err
	}
	whole, err := change.NewFormat(a.Format.Schema, a.layout)
	if err != nil {
		return err
	}
	whole.AllowPartial()
	parts := memory.ForInsertCheck(memory.Each(a.Memory, a.opts.Parallel))
	return parallel.Each(ctx, a.opts.Parallel, groups, func(ctx context.Context, _ int, number int32) error {
		work := change.Work{Format: whole, Memory: parts.Stored, Scratch: a.scratch}
		c := &insertCheck{snapshot: a.Snapshot, slices: stored[a.rows.Group(number)], work: work}
		return a.WithRows(ctx, number, func(open spill.Rows) error {
			rows, err := open(ctx, parts.Staged)
			if err == nil {
				rows, err = a.Format.Convert(rows, a.format)
			}
			if err != nil {
				return err
			}
			return c.run(ctx, rows, a.Format, int(parts.Rows))
		})
	})
}

// slicesByGroup returns the slices that can hold the keys of each staged group.
func (a *Attempt) slicesByGroup(ctx context.Context, groups []int32) (map[change.Group][]filegroup.Slice, error) {
	byGroup := make(map[change.Group][]filegroup.Slice)
	if a.Op.Replaces() {
		return byGroup, nil
	}
	if a.rows.AwaitsPlacing() {
		byBucket, err := index.SlicesByBucket(ctx, a.Snapshot, a.layout)
		for bucket, stored := range byBucket {
			byGroup[change.Group{Partition: change.Unplaced, Bucket: bucket}] = stored
		}
		return byGroup, err
	}
	byPartition, err := StoredSlices(ctx, a.Snapshot, a.rows, groups)
	idx := a.Index()
	for partition, stored := range byPartition {
		for _, slice := range stored {
			g := change.Group{Partition: partition, Bucket: idx.BucketOf(slice)}
			byGroup[g] = append(byGroup[g], slice)
		}
	}
	return byGroup, err
}

// insertCheck is the check of one group.
type insertCheck struct {
	snapshot *filegroup.Snapshot
	slices   []filegroup.Slice
	work     change.Work
	hash     maphash.Hash
	// keys has the sort keys whose first change is an insert, and that are yet to be looked up.
	keys     column.Vector
	inserted []insertedKey
}

// insertedKey has the digests of the rows that a key's changes begin and end with.
type insertedKey struct {
	recordKey   string
	first, last uint64
}

// run goes through a group's rows, and looks up the inserted keys whenever they take limit bytes.
func (c *insertCheck) run(ctx context.Context, rows *merge.Cursor, format *change.Format, limit int) error {
	const bytesPerKey = 32
	c.keys.Reset(column.Text)
	for rows.Valid() {
		if err := c.follow(rows, format); err != nil {
			return err
		}
		if rows.Valid() && 2*c.keys.Size()+bytesPerKey*c.keys.Len < limit {
			continue
		}
		if err := c.lookUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// follow reads all the changes of one key, and notes the key if the first is an insert.
func (c *insertCheck) follow(rows *merge.Cursor, format *change.Format) error {
	sortKey := slices.Clone(rows.Key())
	key := insertedKey{recordKey: string(format.AppendRecordKey(nil, rows, rows.Ref()))}
	startsWithInsert := format.OpOf(rows, rows.Ref()) == change.Insert
	live := false
	for n := 0; rows.Valid() && slices.Equal(rows.Key(), sortKey); n++ {
		row := rows.Ref()
		op := format.OpOf(rows, rows.Ref())
		digest := c.digest(int(row.Row), func(leaf int) *column.Vector { return rows.Vector(row, leaf) })
		if op == change.Insert && live && digest != key.last {
			return refuseInsert(key.recordKey, "they also give another row")
		}
		if n == 0 {
			key.first = digest
		}
		key.last = digest
		live = op != change.Delete
		if err := rows.Advance(); err != nil {
			return err
		}
		if rows.Held() > 0 {
			rows.Release()
		}
	}
	if !live {
		key.last = key.first
	}
	if startsWithInsert && len(c.slices) > 0 {
		c.keys.Append(sortKey, 0)
		c.inserted = append(c.inserted, key)
	}
	return nil
}

func (c *insertCheck) lookUp(ctx context.Context) error {
	columns := c.work.Format.Schema.Columns()
	for _, slice := range c.slices {
		err := filegroup.NewReader(c.snapshot).Fetch(ctx, slice, &c.work, &c.keys, func(i int, b *column.Batch, row int) error {
			first := b.Schema().Column(columns[0].Name).Leaf // the meta columns come before
			digest := c.digest(row, func(leaf int) *column.Vector { return &b.Vectors()[first+leaf] })
			if key := c.inserted[i]; digest != key.first && digest != key.last {
				return refuseInsert(key.recordKey, "the table has another row")
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	c.keys.Reset(column.Text)
	c.inserted = c.inserted[:0]
	return nil
}

// digest hashes a row's values in the table's columns.
func (c *insertCheck) digest(row int, vector func(leaf int) *column.Vector) uint64 {
	c.hash.Reset()
	for leaf := range c.work.Format.ColumnOf {
		v := vector(leaf)
		for entry := v.Start(row); entry < v.Start(row+1); entry++ {
			value := v.ValueOrNil(entry)
			head := [6]byte{v.DefAt(entry), v.RepAt(entry)}
			binary.LittleEndian.PutUint32(head[2:], uint32(len(value)))
			_, _ = c.hash.Write(head[:])
			_, _ = c.hash.Write(value)
		}
	}
	return c.hash.Sum64()
}

func refuseInsert(recordKey, clash string) error {
	return fault.BadInput("the changes insert the key %s, for which %s. "+
		"Either their source has the key in several partitions, and this table would lose a row, "+
		"or they do not start where those loaded before ended. "+
		"Make a new mirror with the source's %s and %s, from %s; if this table is no mirror, %s",
		scalar.Quote([]byte(recordKey)), clash, fault.Option("table.Layout.Key"), fault.Option("table.Layout.Partition"),
		fault.Option("reader.ChangeQuery.Since").To("2000-01-01"), AsPlainChanges())
}

// AsPlainChanges says how to load a table's changes with none of a mirror's checks.
func AsPlainChanges() string {
	deleteWhen := fault.Option("load.Job.DeleteWhen")
	return fmt.Sprintf("give %s %s in place of %s",
		fault.Option("load.Input.Rename").To("_change=op"), deleteWhen.To("op=delete"), deleteWhen.To("_change=delete"))
}
