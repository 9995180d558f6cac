package filegroup

import (
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// Winners asks for the rows that some of a slice's logs put in the table, without its base file being read.
type Winners struct {
	// Applied counts the slice's first logs, which are left out. It must be 0 if any log is Hudi's.
	Applied int
	// Earlier has rows that have won already, and that the logs may replace. Each sequence is sorted
	// and has the snapshot's columns, and no key is in two of them.
	Earlier []iter.Seq2[*column.Batch, error]
	// Wins is asked, in key order, about the net change of each key that the logs have. It reports whether
	// that takes the place of any row outside Earlier. ordering is nil if it wins against every row.
	Wins func(sortKey, ordering []byte) (bool, error)

	Memory   int64
	SpillDir string
}

// Unapplied returns the logs that must be read for the changes after the first few.
func (s Slice) Unapplied(applied int) []File {
	if applied == len(s.Logs) {
		return nil
	}
	logs := s.LogsToRead()
	return logs[slices.IndexFunc(logs, func(f File) bool { return compareFiles(f, s.Logs[applied]) >= 0 }):]
}

// EachWinner passes on the rows in key order, with the snapshot's columns. A batch is valid only during the call.
func (r *Reader) EachWinner(ctx context.Context, slice Slice, want Winners, visit func(*column.Batch) error) error {
	scratch := spill.NewDir(want.SpillDir)
	defer func() { _ = scratch.Remove() }()
	logs, err := r.newLogReader(r.snapshot.schema.Fields(), memory.ForLogs(want.Memory), scratch)
	if err != nil {
		return err
	}
	defer logs.close()
	if logs.byText {
		return fault.Unsupported("the rows of %s can be told apart only by the texts of their keys", r.table.URL())
	}
	for _, rows := range want.Earlier {
		if err := logs.addRun(rowPieces(rows)); err != nil {
			return err
		}
	}
	changes, err := logs.changes(ctx, slice, slice.Unapplied(want.Applied))
	if err != nil {
		return err
	}
	out := column.NewBatch(r.snapshot.schema)
	var rows []column.Ref
	for changes.Valid() {
		if rows, err = logs.nextWinners(changes, want, rows[:0]); err != nil {
			return err
		}
		for leaf := range out.Vectors() {
			if err := changes.Gather(&out.Vectors()[leaf], leaf, rows); err != nil {
				return err
			}
		}
		changes.Release()
		if err := cmp.Or(ctx.Err(), visit(out)); err != nil {
			return err
		}
	}
	return nil
}

// nextWinners appends about a block of rows, or none if the keys that it passed had none.
func (r *logReader) nextWinners(changes *merge.Cursor, want Winners, rows []column.Ref) ([]column.Ref, error) {
	for size := 0; changes.Valid() && size < int(r.memory.Block) && changes.Held() < int(r.memory.Held); {
		net, err := r.nextNetChange(changes)
		if err != nil {
			return nil, err
		}
		source := binary.LittleEndian.Uint64(changes.Value(net.row, r.Arrival)) >> arrivalShift
		wins := source <= uint64(len(want.Earlier))
		if !wins {
			if wins, err = want.Wins(changes.Value(net.row, r.SortKey), net.ordering); err != nil {
				return nil, err
			}
		}
		if wins && net.op == change.Upsert {
			rows = append(rows, net.row)
			size += changes.RowBytes(net.row)
		}
	}
	return rows, nil
}
