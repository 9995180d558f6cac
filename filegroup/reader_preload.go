package filegroup

import (
	"context"
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
)

const (
	// mostPreloaded is the most files that are fetched at once. It has room for a base file, its rollups and the logs since.
	mostPreloaded = 2 * logsPerRollup
	// smallFile can be fetched in the time that a request is waited for, and fileEnd has most footers.
	smallFile, fileEnd = 512 << 10, 64 << 10
)

// ForLookup returns a reader for finding a few keys in some slices. Where requests are slow it first fetches
// their files all at once: the small ones whole, and of the others the footer. It holds an eighth of budget at most.
func (r *Reader) ForLookup(ctx context.Context, list []Slice, columns *schema.Schema, budget int64) *Reader {
	if !r.store.Remote() {
		return r
	}
	whole := int64(smallFile)
	if len(list) == 1 { // the keys are most likely there, and each column would take a request
		whole *= int64(len(columns.Leaves()) + schema.MetaLeaves)
	}
	room := memory.Each(budget, 8)
	parts := make(map[string]*filePart)
	var fetches []func() error
	for _, slice := range list {
		slice.Logs = r.logsOf(slice)
		for _, f := range slices.DeleteFunc(slices.Clone(slice.Files()), File.Foreign) {
			length := f.Bytes
			if length > min(whole, room) {
				length = min(length, fileEnd)
			}
			if length > room || len(parts) == mostPreloaded || f.IsLog() && length < f.Bytes {
				continue
			}
			room -= length
			part := &filePart{offset: f.Bytes - length}
			parts[f.Path] = part
			fetches = append(fetches, func() error { return part.fetch(ctx, r.store, f.Path, length) })
		}
	}
	_ = parallel.Together(fetches...) // what failed is asked for again when it is needed, and reported then
	other := *r
	other.lookup = true
	other.store = preloadedStore{r.store, parts}
	return &other
}

// prefetchFilter reads a row group's columns that a filter looks at, all at once.
func prefetchFilter(file *parquet.File, group int, want Selection, budget int64) error {
	if want.Filter == nil || !admits(want.Filter, file, group) {
		return nil
	}
	columns, err := want.Columns.Select(want.Filter.Columns()...)
	if err != nil {
		return err
	}
	return file.PrefetchPages(group, columns, file.Whole(group), budget)
}

// filePart is some bytes of a file, or none if they could not be read.
type filePart struct {
	offset int64
	data   []byte
}

func (p *filePart) fetch(ctx context.Context, store storage.Store, name string, length int64) error {
	file, err := store.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	data := make([]byte, length)
	n, err := file.ReadAt(data, p.offset)
	if n == len(data) {
		p.data = data
	}
	return err
}

// preloadedStore answers the reads that fall within its parts.
type preloadedStore struct {
	storage.Store
	parts map[string]*filePart
}

func (s preloadedStore) Open(ctx context.Context, name string) (storage.File, error) {
	file, err := s.Store.Open(ctx, name)
	if part := s.parts[name]; part != nil && err == nil {
		return preloadedFile{file, part}, nil
	}
	return file, err
}

type preloadedFile struct {
	storage.File
	*filePart
}

func (f preloadedFile) ReadAt(p []byte, offset int64) (int, error) {
	if at := offset - f.offset; at >= 0 && at+int64(len(p)) <= int64(len(f.data)) {
		return copy(p, f.data[at:]), nil
	}
	return f.File.ReadAt(p, offset)
}
