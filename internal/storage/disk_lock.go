package storage

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const lockPoll = time.Millisecond

// locked runs do while it holds the folder's lock, which excludes goroutines
// and processes alike and dies with its holder. The lock file is never
// removed: that would let two holders lock different files.
func locked(ctx context.Context, folder string, do func() error) error {
	lock := flock.New(filepath.Join(folder, lockName), flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return fmt.Errorf("lock %s: %w", folder, err)
	}
	defer func() { _ = lock.Unlock() }()
	return do()
}

// besideMatches runs do, which is atomic by itself, but not between the check
// and the rename of a Put with Match. Only folders that have seen such a Put
// have a lock file, so data folders stay clear of them.
func besideMatches(ctx context.Context, folder string, do func() error) error {
	if _, err := os.Lstat(filepath.Join(folder, lockName)); err != nil {
		return do()
	}
	return locked(ctx, folder, do)
}
