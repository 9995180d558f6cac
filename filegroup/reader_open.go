package filegroup

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"path"
	"slices"
	"sync"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/logfile"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// open returns a base file, or the Parquet block that starts one of our logs. Where
// requests are slow, a log is read with one if the budget has room for it.
func (r *Reader) open(ctx context.Context, f File, budget int64) (*parquet.File, io.Closer, error) {
	if r.readsWhole(f, budget) {
		return r.openInto(ctx, f, new([]byte))
	}
	return r.openInto(ctx, f, nil)
}

// openInto is open that reads all of a log into buffer, unless that is nil. The result refers to the buffer.
func (r *Reader) openInto(ctx context.Context, f File, buffer *[]byte) (*parquet.File, io.Closer, error) {
	if f.Foreign() {
		return nil, nil, fault.InFile(fault.ErrUnsupported, r.nameOf(f), " is a log that Hudi wrote")
	}
	file, closer, err := r.openSized(ctx, f, buffer)
	if !errors.Is(err, fault.ErrCorrupt) {
		return file, closer, err
	}
	// A purge replaces old files under their own names, and so with another size than their commits give.
	entries, failure := r.store.List(ctx, f.Partition)
	at := slices.IndexFunc(entries, func(e storage.Entry) bool { return e.Name == path.Base(f.Path) })
	if failure != nil || at < 0 || entries[at].Size == f.Bytes {
		return nil, nil, cmp.Or(failure, err)
	}
	purged, err := r.snapshot.mayBePurged(ctx, f)
	if err != nil {
		return nil, nil, err
	}
	wrongSize := fault.Damaged(r.nameOf(f), "it has %d bytes, and its commit wrote %d", entries[at].Size, f.Bytes)
	unrecorded := f.Bytes == unknownBytes
	f.Bytes = entries[at].Size
	file, closer, err = r.openSized(ctx, f, buffer)
	switch {
	case purged, unrecorded, err == nil && !file.Native(): // other tools do not always record the right size
		return file, closer, err
	case err == nil:
		return nil, nil, errors.Join(wrongSize, closer.Close())
	case errors.Is(err, fault.ErrCorrupt):
		return nil, nil, wrongSize
	default:
		return nil, nil, err
	}
}

// checkName fails for a base file that bucketlake wrote under another name. Each row has the file's name.
func (r *Reader) checkName(f File, file *parquet.File) error {
	if file.RowGroups() == 0 {
		return nil
	}
	written := file.Summary(0, schema.Field{Name: schema.FileName, Type: schema.Type{Kind: schema.String}}).Greatest
	if written == nil || string(written) == path.Base(f.Path) {
		return nil
	}
	return fault.Damaged(r.nameOf(f), "it has the content of %s", written)
}

func (r *Reader) openSized(ctx context.Context, f File, buffer *[]byte) (*parquet.File, io.Closer, error) {
	if !f.IsLog() {
		file, closer, err := OpenParquet(ctx, r.store, f.Path, f.Bytes)
		if err != nil {
			return nil, nil, err
		}
		if err := r.checkName(f, file); err != nil {
			return nil, nil, errors.Join(err, closer.Close())
		}
		r.snapshot.units.relabel(f, file)
		return file, closer, nil
	}
	src, err := r.store.Open(ctx, f.Path)
	if err != nil {
		return nil, nil, err
	}
	file, err := r.firstBlock(f, src, buffer)
	if err != nil {
		return nil, nil, errors.Join(err, src.Close())
	}
	return file, src, nil
}

func (r *Reader) readsWhole(f File, budget int64) bool {
	return f.IsLog() && r.store.Remote() && f.Bytes <= memory.ForScan(budget).Prefetch
}

// fetchLogs opens logs all at once. Each must be one that is read whole within the budget, and so needs no closing.
func (r *Reader) fetchLogs(ctx context.Context, logs []File, budget int64) (byPath map[string]*parquet.File, _ error) {
	byPath = make(map[string]*parquet.File, len(logs))
	var mu sync.Mutex
	err := parallel.Each(ctx, parallel.Requests, logs, func(ctx context.Context, _ int, f File) error {
		return r.WithParquet(ctx, f, budget, func(file *parquet.File) error {
			mu.Lock()
			defer mu.Unlock()
			byPath[f.Path] = file
			return nil
		})
	})
	return byPath, err
}

func (r *Reader) firstBlock(f File, src io.ReaderAt, buffer *[]byte) (*parquet.File, error) {
	if buffer == nil {
		return r.sealedBlock(f, logfile.Scan(src, f.Bytes), func(b logfile.Extent) (*parquet.File, error) {
			return parquet.Open(io.NewSectionReader(src, b.Offset, b.Length), b.Length, r.nameOf(f))
		})
	}
	*buffer = column.Resize(*buffer, int(f.Bytes))
	data := *buffer
	if n, err := src.ReadAt(data, 0); n < len(data) && errors.Is(err, io.EOF) {
		return nil, r.nameIn(f, fault.Corrupt("it is shorter than the %d bytes that were listed", f.Bytes))
	} else if n < len(data) {
		return nil, err
	}
	return r.sealedBlock(f, logfile.ScanBytes(data), func(b logfile.Extent) (*parquet.File, error) {
		return parquet.OpenBytes(data[b.Offset:b.Offset+b.Length], r.nameOf(f))
	})
}

// sealedBlock opens the first of a log's blocks, which must be a Parquet file that the log's commit wrote.
func (r *Reader) sealedBlock(f File, blocks iter.Seq2[logfile.Extent, error],
	open func(logfile.Extent) (*parquet.File, error),
) (*parquet.File, error) {
	for b, err := range blocks {
		if err != nil {
			return nil, r.nameIn(f, err)
		}
		if written := b.Header[logfile.Instant]; written != f.Instant {
			return nil, r.nameIn(f, fault.Corrupt("it has the content of a log of commit %q", written))
		}
		file, err := open(b)
		if err == nil {
			err = file.CheckSeal()
		}
		if err != nil || file.Native() && b.Type == logfile.ParquetData {
			return file, err
		}
		break
	}
	return nil, r.nameIn(f, fault.Corrupt("it does not start with a sealed Parquet block"))
}

// WithParquet calls use with a base file, or with the Parquet block of one of our logs. budget
// is what may be spent on reading a log with one request.
func (r *Reader) WithParquet(ctx context.Context, f File, budget int64, use func(*parquet.File) error) error {
	file, closer, err := r.open(ctx, f, budget)
	if err != nil {
		return err
	}
	defer closer.Close()
	return use(file)
}

// OpenParquet opens a file of the given size, and checks its seal.
func OpenParquet(ctx context.Context, store storage.Store, name string, size int64) (*parquet.File, io.Closer, error) {
	src, err := store.Open(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	file, err := openSealed(src, size, store.URL()+"/"+name)
	if err != nil {
		return nil, nil, errors.Join(err, src.Close())
	}
	return file, src, nil
}

// openSealed opens a file of a table and checks its seal. Without the check, one of ours with a
// damaged seal would pass for another tool's file, and its tombstones would be lost.
func openSealed(src io.ReaderAt, size int64, name string) (*parquet.File, error) {
	file, err := parquet.Open(src, size, name)
	if err != nil {
		return nil, err
	}
	return file, file.CheckSeal()
}

func (r *Reader) nameOf(f File) string { return urlOf(r.table, f) }

// nameIn puts a file's name in an error that its content has caused, and returns others as they are.
// It is not for the errors of package parquet, which have the name already.
func (r *Reader) nameIn(f File, err error) error {
	switch {
	case errors.Is(err, fault.ErrCorrupt), errors.Is(err, fault.ErrBadInput):
		return fault.Damaged(r.nameOf(f), "%s", err.Error())
	case errors.Is(err, fault.ErrUnsupported):
		return fault.InFile(nil, r.nameOf(f), ": %w", err)
	default:
		return err
	}
}

// storedRowError keeps a stored value that does not fit the table's schema from
// being reported as a fault of the caller's input.
func storedRowError(file *parquet.File, err error) error {
	if errors.Is(err, fault.ErrBadInput) {
		return fault.InFile(fault.ErrCorrupt, file.Name(), " does not match the table's schema: %s", err.Error())
	}
	return err
}
