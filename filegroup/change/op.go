package change

import (
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
)

// Op is what a write asks for. A commit as a whole has one of the first six, and each of
// its rows one of the first three or the last two.
type Op uint8

// The operations.
const (
	// Upsert adds a row, or replaces the stored one.
	Upsert Op = iota
	// Insert adds a row only if its key has none.
	Insert
	// Delete removes a row.
	Delete
	// Overwrite first empties the partitions that it has rows for.
	Overwrite
	// OverwriteTable first empties the table.
	OverwriteTable
	// Patch is Upsert for rows that keep the stored values of the columns that they leave out.
	Patch
	// LoggedDelete is a delete that is read from a log. It won when it was written.
	LoggedDelete
	// PlacedUpsert is an upsert to a global table that has won against all of its partitions.
	PlacedUpsert
)

var hudiNames = [...]string{
	Upsert: "UPSERT", Insert: "INSERT", Delete: "DELETE", Overwrite: "INSERT_OVERWRITE", OverwriteTable: "INSERT_OVERWRITE_TABLE",
	Patch: "UPSERT", LoggedDelete: "DELETE", PlacedUpsert: "UPSERT",
}

// HudiName returns the operation as a commit's metadata names it. It is for the engine's own use.
func (op Op) HudiName() string { return hudiNames[op] }

// Replaces reports whether the operation discards stored rows.
func (op Op) Replaces() bool { return op == Overwrite || op == OverwriteTable }

// Puts reports whether a row's operation leaves its key with a row, if it takes effect. It is for the engine's own use.
func (op Op) Puts() bool { return op == Upsert || op == Insert || op == PlacedUpsert }

// ForRow returns what a commit's operation asks of each row. It is for the engine's own use.
func (op Op) ForRow() Op {
	if op.Replaces() || op == Patch {
		return Upsert
	}
	return op
}

// CheckFor refuses an operation that has no meaning in a layout. It is for the engine's own use.
func (op Op) CheckFor(layout hoodie.Layout) error {
	if op == Overwrite && layout.Global && len(layout.Partition) > 0 {
		return fault.BadInput("partitions of a global table cannot be overwritten, as the rows' keys may be in others; " +
			"overwrite the whole table, or delete the partition's rows and then upsert")
	}
	return nil
}
