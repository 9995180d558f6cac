package publish

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// fileNames names and stores the files that are written for one version. It is safe for concurrent use.
type fileNames struct {
	store  storage.Store
	prefix string
	puts   errgroup.Group

	mu    sync.Mutex
	given []string
}

func newFileNames(store storage.Store, version int64) *fileNames {
	f := &fileNames{store: store, prefix: fmt.Sprintf("%08d-%s", version, uuid.NewString()[:8])}
	f.puts.SetLimit(parallel.Requests)
	return f
}

// versionIn returns the number of the version that a file was written for, or 0 if the name is not one of ours.
func versionIn(name string) int64 {
	digits, _, _ := strings.Cut(name, "-")
	number, _ := strconv.ParseInt(digits, 10, 64)
	return number
}

// next returns a new path, relative to the table.
func (f *fileNames) next(folder, suffix string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	path := fmt.Sprintf("%s/%s-%d-%s", folder, f.prefix, len(f.given), suffix)
	f.given = append(f.given, path)
	return path
}

// put starts to store a small file, which flush waits for.
func (f *fileNames) put(ctx context.Context, path string, data []byte) {
	f.puts.Go(func() error { return f.store.Put(ctx, path, data, storage.Condition{}) })
}

func (f *fileNames) flush() error { return f.puts.Wait() }

// stream stores what write writes, unless that reports a size of 0.
func (f *fileNames) stream(ctx context.Context, path string, write func(io.Writer) (size int64, _ error)) (int64, error) {
	upload, err := f.store.Create(ctx, path)
	if err != nil {
		return 0, err
	}
	defer upload.Abort()
	size, err := write(upload)
	if err != nil || size == 0 {
		return 0, err
	}
	return size, upload.Commit()
}

// discard deletes the files of a version that will not be created. What it leaves, a sweep finds.
func (f *fileNames) discard(ctx context.Context) {
	_ = f.flush()
	if ctx.Err() == nil {
		_ = f.store.Delete(ctx, f.given...)
	}
}
