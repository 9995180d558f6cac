package staging

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// A move is a row that changes its key. It is staged as a delete and a put. If the put lacks columns,
// their values are under the old key: in the table, among the staged rows, or in an earlier move.
//
// Each attempt to commit makes two passes over the staged rows. The first finds where each value is.
// The second copies it to a partial row under the new key, which arrives just before the put. Only
// keys are held between the passes, never values. The old key's delete puts its bucket in the
// commit's scope, so another write to that bucket is a conflict.

// place is a row's identity within a stage.
type place struct {
	group int32
	key   string // the sort key
}

type move struct {
	from, to place
	// parts are of the new key. A rescale has the rows hashed again.
	parts [][]byte
	// arrival is the delete's. The put's is two more.
	arrival uint64
	// missing has the columns that the put lacks, and origins where each is.
	missing []int
	origins []origin
}

// origin is where a column's value is. The zero value is the stored row of the same key.
type origin struct {
	kind    originKind
	arrival uint64 // of a staged row
	move    *move
}

type originKind uint8

const (
	inStoredRow originKind = iota
	inStagedRow
	inEarlierMove
	nowhere
)

// wantedValue is a value that a move needs.
type wantedValue struct {
	move   *move
	column int
}

// noteMove remembers the move whose delete is a row of the batch just routed, if its put lacks columns.
func (b *Buffer) noteMove(row int, arrival uint64) {
	r := b.router
	format := b.stage.format
	var missing []int
	for c := range format.Schema.Columns() {
		if !change.ColumnSet(r.vectors[format.Present].Value(row + 1)).Has(c) {
			missing = append(missing, c)
		}
	}
	if missing == nil {
		return
	}
	at := func(row int) place { return place{r.groups[row], string(r.vectors[format.SortKey].Value(row))} }
	m := &move{from: at(row), to: at(row + 1), arrival: arrival, missing: missing}
	for _, part := range r.parts {
		m.parts = append(m.parts, bytes.Clone(part.ValueOrNil(row+1)))
	}
	const moveBytes = 400 // with what completing it takes
	b.moves = append(b.moves, m)
	b.size += moveBytes
}

// completeMoves gives f the values that moved rows take with them.
func (b *Buffer) completeMoves(ctx context.Context, snapshot *filegroup.Snapshot, f *addedRows) error {
	if len(b.moves) == 0 {
		return nil
	}
	slices.SortFunc(b.moves, func(x, y *move) int { return cmp.Compare(x.arrival, y.arrival) })
	if err := b.traceMoves(ctx); err != nil {
		return err
	}
	// A value is fetched from where it first was, however many moves ago.
	staged, stored := make(map[uint64][]wantedValue), make(map[place][]wantedValue)
	stagedGroups := make(map[int32]bool)
	for _, m := range b.moves {
		for i, c := range m.missing {
			o := origin{kind: m.origins[i].kind, arrival: m.origins[i].arrival, move: m}
			if m.origins[i].kind == inEarlierMove {
				earlier := m.origins[i].move
				o = earlier.origins[slices.Index(earlier.missing, c)]
			}
			m.origins[i] = o
			switch o.kind {
			case inStagedRow:
				staged[o.arrival] = append(staged[o.arrival], wantedValue{m, c})
				stagedGroups[o.move.from.group] = true
			case inStoredRow:
				stored[o.move.from] = append(stored[o.move.from], wantedValue{m, c})
			}
		}
	}
	err := b.eachStaged(ctx, stagedGroups, func(_ int32, rows *merge.Cursor, arrival uint64) error {
		return f.add(ctx, staged[arrival], int(rows.Ref().Row), func(leaf int) *column.Vector { return rows.Vector(rows.Ref(), leaf) })
	})
	if err != nil || b.emptied {
		return err
	}
	return b.fillFromTable(ctx, snapshot, f, stored)
}

// traceMoves replays the changes to each old key, and sets the moves' origins.
func (b *Buffer) traceMoves(ctx context.Context) error {
	format := b.stage.format
	byArrival := make(map[uint64]*move)
	left := make(map[place]bool)
	groups := make(map[int32]bool)
	for _, m := range b.moves {
		byArrival[m.arrival] = m
		left[m.from] = true
		groups[m.from.group] = true
	}
	var current place
	origins := make([]origin, len(format.Schema.Columns()))
	return b.eachStaged(ctx, groups, func(group int32, rows *merge.Cursor, arrival uint64) error {
		if !left[place{group, string(rows.Key())}] {
			return nil
		}
		if group != current.group || string(rows.Key()) != current.key {
			current = place{group, string(rows.Key())}
			clear(origins)
		}
		if m := byArrival[arrival]; m != nil {
			m.origins = m.origins[:0]
			for _, c := range m.missing {
				m.origins = append(m.origins, origins[c])
			}
		}
		deleted := change.Op(rows.Value(rows.Ref(), format.Op)[0]) == change.Delete
		present := change.ColumnSet(rows.Value(rows.Ref(), format.Present))
		arrivedBy := byArrival[arrival-2]
		for c := range origins {
			switch {
			case deleted:
				origins[c] = origin{kind: nowhere}
			case present.Has(c):
				origins[c] = origin{kind: inStagedRow, arrival: arrival}
			case arrivedBy != nil && slices.Contains(arrivedBy.missing, c):
				origins[c] = origin{kind: inEarlierMove, move: arrivedBy}
			}
		}
		return nil
	})
}

func (b *Buffer) eachStaged(
	ctx context.Context, groups map[int32]bool, visit func(group int32, rows *merge.Cursor, arrival uint64) error,
) error {
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		rows, err := b.stage.rows.Sorter.Cursor(ctx, group, b.stage.opts.Parts().Cursor)
		for err == nil && rows.Valid() {
			arrival := binary.LittleEndian.Uint64(rows.Value(rows.Ref(), b.stage.format.Arrival))
			err = visit(group, rows, arrival)
			if err == nil {
				err = rows.Advance()
			}
			if rows.Held() > 0 {
				rows.Release()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fillFromTable fetches the wanted values that are in stored rows.
func (b *Buffer) fillFromTable(ctx context.Context, snapshot *filegroup.Snapshot, f *addedRows, wanted map[place][]wantedValue) error {
	if len(wanted) == 0 {
		return nil
	}
	format := b.stage.format
	names := slices.Clone(b.stage.layout.Key)
	groups := make(map[int32]bool)
	for from, list := range wanted {
		groups[from.group] = true
		for _, e := range list {
			if name := format.Schema.Columns()[e.column].Name; !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	columns, err := format.Schema.Select(names...)
	if err != nil {
		return err
	}
	ownLeaf := make([]int, len(format.Schema.Leaves()))
	for _, c := range columns.Columns() {
		for leaf := c.Leaf; leaf < c.EndLeaf; leaf++ {
			ownLeaf[format.Schema.Column(c.Name).Leaf+leaf-c.Leaf] = leaf
		}
	}
	var buffer column.Vector
	parts := make([]*column.Vector, len(format.Key.Columns))
	fill := func(number int32, stored *column.Batch) error {
		vector := func(leaf int) *column.Vector { return &stored.Vectors()[ownLeaf[leaf]] }
		for i, c := range format.Key.Columns {
			parts[i] = vector(c.Leaf)
		}
		keys, err := format.Key.SortKeys(&buffer, parts)
		for row := 0; err == nil && row < stored.Rows(); row++ {
			err = f.add(ctx, wanted[place{number, string(keys.Value(row))}], row, vector)
		}
		return err
	}
	for number := range groups {
		g := b.stage.rows.Group(number)
		found, err := snapshot.Slices(ctx, g.Partition) // of every partition, if the rows await placing
		if err != nil {
			return err
		}
		rescaled := snapshot.Layout().BucketsIn(g.Partition) != b.stage.layout.BucketsIn(g.Partition)
		for _, slice := range found {
			if !rescaled && b.stage.Index().BucketOf(slice) != g.Bucket {
				continue
			}
			selection := filegroup.Selection{Columns: columns, Memory: b.stage.opts.Parts().Stored}
			for stored, err := range filegroup.NewReader(snapshot).Select(ctx, slice, selection) {
				if err == nil {
					err = fill(number, stored)
				}
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// add adds a partial row for each wanted value. It reads the value from the given row of the vectors that source returns by leaf.
func (f *addedRows) add(ctx context.Context, wanted []wantedValue, row int, source func(leaf int) *column.Vector) error {
	if len(wanted) == 0 {
		return nil
	}
	format := f.format
	for _, e := range wanted {
		present := format.NewColumnSet()
		present.Add(e.column)
		for i := range f.block.Vectors {
			part := slices.IndexFunc(format.Key.Columns, func(c *schema.Node) bool { return c.Leaf == i })
			switch v := &f.block.Vectors[i]; {
			case i == format.SortKey:
				v.Append([]byte(e.move.to.key), 0)
			case i == format.Op:
				v.Append([]byte{byte(change.Upsert)}, 0)
			case i == format.Arrival:
				v.Append(binary.LittleEndian.AppendUint64(nil, e.move.arrival+1), 0)
			case i == format.Present:
				v.Append(present, 0)
			case part >= 0:
				v.AppendOrNull(e.move.parts[part])
			case format.ColumnOf[i] == e.column:
				v.AppendRow(source(i), row)
			default:
				v.AppendNull(0, 0)
			}
		}
		f.groups = append(f.groups, e.move.to.group)
	}
	return f.flushIfFull(ctx)
}
