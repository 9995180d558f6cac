package change

import (
	"context"
	"time"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// Work is one file group's changes in a commit, with the settings and resources for writing them.
type Work struct {
	Format *Format
	Rows   *merge.Cursor
	// Instant is the commit's time, and Task this group's number within it.
	Instant string
	Task    int
	// Now dates new tombstones and expires old ones.
	Now time.Time
	// Memory is the bytes that the work may hold, and Scratch takes the rest.
	Memory  int64
	Scratch *spill.Dir
	// Direct is set for work that is large enough to bypass the page cache of a local disk.
	Direct *storage.Buffers
	// Summary is nil unless the index keeps one in the footer.
	Summary KeySummary
	// Starting, if set, is called before any of the file is sent to the store. An error keeps it from being started.
	Starting func() error
	// Computed is called when the file is complete and its memory is free, before it is
	// stored. An error keeps it from being stored.
	Computed func() error
	// Omissions, if set, makes a merge fail if it would clear a value because the rows lack its column.
	Omissions *Omissions
	// DryRun makes a merge decide on every row, and store nothing.
	DryRun bool
	// ListMisses asks for the misses in Outcome, which a merge fills.
	ListMisses bool
	Outcome    Outcome
}

// StoredKeys is the keys of a base file.
type StoredKeys interface {
	// Name and Metadata return the file's name and a value from its footer.
	Name() string
	Metadata(key string) string
	// TotalRows does not count tombstones.
	TotalRows() int64
	// Each passes the record keys of the rows, which are live, and then of the tombstones.
	Each(ctx context.Context, visit func(recordKeys *column.Vector, live bool)) error
}

// KeySummary is what an index keeps of a file's keys in its footer.
type KeySummary interface {
	// Start begins with the keys of the old file, which is nil for a new group.
	Start(ctx context.Context, old StoredKeys) error
	// Add takes the record key of a row or tombstone that the old file lacks.
	Add(recordKey []byte)
	// Footer returns the entries for the new file.
	Footer() map[string]string
}
