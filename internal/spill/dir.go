// Package spill sorts more rows than fit in memory. Rows of all groups share
// one budget; past it they are written out as runs sorted by group and key.
package spill

import (
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/bucketlake/bucketlake/internal/storage"
)

// Dir is a private place for temporary objects. Nothing is created on disk
// before the first of them.
type Dir struct {
	storage.Store
	path  string
	names atomic.Int64
}

// NewDir returns a place under parent, or under the system's temporary folder.
func NewDir(parent string) *Dir {
	if parent == "" {
		parent = os.TempDir()
	}
	path := filepath.Join(parent, "bucketlake-"+uuid.NewString())
	return &Dir{Store: storage.NewScratch(path), path: path}
}

// NewName returns a name that no object here has.
func (d *Dir) NewName() string { return strconv.FormatInt(d.names.Add(1), 10) }

// Remove deletes everything that was written.
func (d *Dir) Remove() error {
	if d.names.Load() == 0 {
		return nil
	}
	return os.RemoveAll(d.path)
}
