package staging

import (
	"context"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// Buffer gathers one commit from a transaction or a stream. Unlike a stage's, its schema can
// change between rows, rows can be taken back, and the table can be emptied. It is for one
// goroutine at a time.
type Buffer struct {
	stage  *Stage
	router *Router
	// budget is how many bytes of rows are held in memory. size estimates the bytes of all rows, spilled or not.
	budget, size int64
	moves        []*move
	discarded    []arrivalRange
	// emptied is whether the commit replaces the table's rows.
	emptied bool
	// fieldsAdded is whether a struct column has gained a field since the first rows came.
	fieldsAdded bool
	// known is the last [Entries.Known] that the schema has taken in.
	known *schema.Schema
	// calls counts the calls whose rows may clear a column by leaving it out.
	calls int
}

// Missing says what becomes of a stored value whose column a row leaves out.
type Missing uint8

// The ways to take a column that is left out.
const (
	// Clear makes it null.
	Clear Missing = iota
	// KeepUnnamed keeps it if the batch's schema has the column, and otherwise makes it null.
	// It is for a source that sends all of its columns, but not each with every row.
	KeepUnnamed
	// KeepAbsent keeps it if the batch's schema lacks the column, as a struct does that is older than the table.
	KeepAbsent
	// Keep keeps it in both cases.
	Keep
	// Refuse makes it null if some row of the same call names the column. Otherwise the
	// commit fails if it would lose a value.
	Refuse
)

// Entries are rows for a [Buffer].
type Entries struct {
	Rows    *column.Batch
	Op      change.Op
	Missing Missing
	// Evolve lets the rows add columns and fields to the table, and widen its types.
	Evolve bool
	// Known, if set, is the table's schema as the writer now knows it. The buffer takes in what it lacks of that.
	Known *schema.Schema
	// Replaces is set if the rows are an overwrite's, and so keep nothing of a stored row.
	Replaces bool
	// Call is shared by the batches that one call has cut its rows into, and by no others.
	Call *Call
	// Deletes lists the rows that are deletes, whatever Op is. Moves lists the deletes that begin a change
	// of key: the next row has the new key, and takes the columns that it does not name from the deleted row.
	Deletes, Moves []int
}

// NewBuffer returns a buffer that holds budget bytes of rows in memory, and merges them
// within the rest of opts.Memory. opts must be complete.
func NewBuffer(tbl *hoodie.Table, s *schema.Schema, opts Options, budget int64) (*Buffer, error) {
	b := &Buffer{budget: budget}
	stage, err := b.newStage(tbl, s, opts)
	if err != nil {
		return nil, err
	}
	b.use(stage)
	return b, nil
}

func (b *Buffer) newStage(tbl *hoodie.Table, s *schema.Schema, opts Options) (*Stage, error) {
	stage, err := NewStage(tbl, s, opts)
	if err != nil {
		return nil, err
	}
	stage.rows.Sorter = spill.NewSorter(&stage.format.Format, stage.scratch, b.budget, 1).AllowCodes()
	stage.addDependent = b.addDependentRows
	return stage, nil
}

func (b *Buffer) use(stage *Stage) {
	b.stage = stage
	b.router = stage.NewRouter()
}

// Add stages rows. Each takes two arrival numbers, starting at the given one. After
// bad input the buffer is as it was; after any other error it must not be committed.
func (b *Buffer) Add(ctx context.Context, e Entries, arrival uint64) error {
	if err := b.takeIn(ctx, e); err != nil {
		return err
	}
	columns, err := b.schemaFor(e)
	if err != nil {
		return err
	}
	// Whole rows are cheaper to stage and to merge, so the format changes only once that is needed.
	partial := b.stage.format.Partial() || b.needsPartial(e, columns)
	if columns == b.stage.format.Schema && partial == b.stage.format.Partial() {
		return b.route(ctx, e, arrival)
	}
	return b.restage(ctx, columns, partial, func() error { return b.route(ctx, e, arrival) })
}

func (b *Buffer) route(ctx context.Context, e Entries, arrival uint64) error {
	r := b.router
	named := e.Rows.Named()
	r.deletes = e.Deletes
	r.keepsUnnamed = r.format.Partial() && (e.Missing == KeepUnnamed || e.Missing == Keep)
	r.keepsAbsent = e.Missing == KeepAbsent || e.Missing == Keep
	if err := r.add(ctx, e.Rows, named, false, e.Op, func(row int) uint64 { return arrival + 2*uint64(row) }); err != nil {
		return err
	}
	for _, v := range r.vectors {
		b.size += int64(v.Size() + merge.VectorBytes)
	}
	b.size += int64(e.Rows.Rows() * merge.SortBytesPerRow)
	if e.Op == change.Delete && named == nil && !b.stage.opts.Exact {
		b.stage.zeroIsBlank = true
		b.stage.zeroOrdering = b.stage.zeroOrdering || r.hasZeroOrdering()
	}
	b.noteColumns(e, arrival)
	if r.keepsUnnamed && named != nil {
		for _, row := range e.Moves {
			b.noteMove(row, arrival+2*uint64(row))
		}
	}
	return nil
}

// needsPartial reports whether, once e is added, some row leaves out one of the given columns and keeps its value.
func (b *Buffer) needsPartial(e Entries, columns *schema.Schema) bool {
	format := b.stage.format
	if b.leavesNewColumns(e, columns) {
		return true
	}
	if e.Op != change.Upsert {
		return e.Missing == KeepUnnamed && e.Rows.Named() != nil
	}
	if e.Missing == Keep || e.Missing == KeepUnnamed && e.Rows.Named() != nil {
		return true
	}
	lacks := func(c *schema.Node) bool {
		derived := slices.ContainsFunc(format.Partitions, func(p key.Partition) bool {
			return p.Derived() && p.Name == c.Name && e.Rows.Schema().Column(p.Source) != nil
		})
		return e.Rows.Schema().Column(c.Name) == nil && !derived && c.Name != schema.DeleteFlag
	}
	return e.Missing == KeepAbsent && slices.ContainsFunc(columns.Columns(), lacks)
}

// AllowPartial prepares the buffer for rows that leave columns out.
func (b *Buffer) AllowPartial(ctx context.Context) error {
	if b.stage.format.Partial() {
		return nil
	}
	return b.restage(ctx, b.stage.format.Schema, true, nil)
}

// Evolve gives the buffer a new schema, which must be able to hold the rows of its present one.
func (b *Buffer) Evolve(ctx context.Context, s *schema.Schema) error {
	if s.Equal(b.stage.format.Schema) {
		return nil
	}
	return b.restage(ctx, s, b.stage.format.Partial(), nil)
}

// Schema returns the columns that the commit will have at least.
func (b *Buffer) Schema() *schema.Schema { return b.stage.format.Schema }

// Empty reports whether the commit would change no row.
func (b *Buffer) Empty() bool { return b.stage.count.Load() == 0 && !b.emptied }

// Size estimates the bytes that the rows take.
func (b *Buffer) Size() int64 { return b.size }

// Truncate discards the rows so far, and makes the commit discard the table's.
func (b *Buffer) Truncate() error {
	old := b.stage
	stage, err := b.newStage(old.table, old.format.Schema, old.opts)
	if err != nil {
		return err
	}
	old.Close()
	*b = Buffer{budget: b.budget, emptied: true}
	b.use(stage)
	return nil
}

// Emptied reports whether Truncate was called.
func (b *Buffer) Emptied() bool { return b.emptied }

// Discard takes back the given number of rows, starting with the one that has the given arrival.
// None of them may be part of a move.
func (b *Buffer) Discard(arrival uint64, rows int) {
	if rows > 0 {
		b.discarded = append(b.discarded, arrivalRange{arrival, arrival + 2*uint64(rows)})
		b.stage.count.Add(-int64(rows))
	}
}

// Checkpoints returns the positions that move with the commit.
func (b *Buffer) Checkpoints() *Checkpoints { return &b.stage.Checkpoints }

// Finish returns the stage to commit, which is valid until Close.
func (b *Buffer) Finish(ctx context.Context) (*Stage, error) {
	if len(b.discarded) > 0 {
		if err := b.restage(ctx, b.stage.format.Schema, b.stage.format.Partial(), nil); err != nil {
			return nil, err
		}
	}
	return b.stage, nil
}

// Close removes the spills.
func (b *Buffer) Close() { b.stage.Close() }
