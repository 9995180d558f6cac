package change

import (
	"time"

	"github.com/bucketlake/bucketlake/internal/merge"
	"github.com/bucketlake/bucketlake/internal/spill"
)

// Work is one file group's share of a commit, and the means to do it.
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
	// Computed is called once only waiting for the storage is left.
	Computed func()
}
