package input

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// file is one input. It is only open while it is being read.
type file struct {
	name       string // for messages
	url, stamp string // as in File
	size       int64
	format     format
	remote     bool
	named      string // what the user gave
	folders    []folder
	piece      *Piece // nil unless another process cut the input
	open       func(context.Context) (storage.File, error)
}

func modified(info fs.FileInfo) string { return strconv.FormatInt(info.ModTime().UnixNano(), 10) }

func localFile(path string, size int64, stamp string) file {
	url, err := filepath.Abs(path)
	if err != nil {
		url = path
	}
	return file{name: path, url: url, stamp: stamp, size: size, open: func(context.Context) (storage.File, error) {
		f, err := os.Open(path)
		if err != nil {
			return nil, unreadable(path, err)
		}
		// The old size of a file that is still being written may end within a row.
		if info, err := f.Stat(); err == nil && info.Size() != size {
			return nil, errors.Join(changed(path), f.Close())
		}
		return f, nil
	}}
}

func changed(name string) error {
	return fault.BadInput("%s changed while it was being loaded", name)
}

// unreadable restates an error from the local file system.
func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fault.BadInput("cannot read %s: %w", path, err)
}

// rangeReader reads a file from start to end. A large read becomes several
// requests at once, as one connection to an object store is slow.
type rangeReader struct {
	file   *file
	src    io.ReaderAt
	offset int64
}

func (r *rangeReader) Read(p []byte) (int, error) {
	const requestSize = 4 * mib
	if r.offset == r.file.size {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), r.file.size-r.offset)]
	var requests errgroup.Group
	requests.SetLimit(8)
	for start := requestSize; start < len(p); start += requestSize {
		requests.Go(func() error { return r.readPart(p[start:min(start+requestSize, len(p))], start) })
	}
	err := r.readPart(p[:min(requestSize, len(p))], 0)
	if others := requests.Wait(); err == nil {
		err = others
	}
	if err != nil {
		return 0, err
	}
	r.offset += int64(len(p))
	return len(p), nil
}

func (r *rangeReader) readPart(part []byte, start int) error {
	switch n, err := r.src.ReadAt(part, r.offset+int64(start)); {
	case n == len(part):
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, fs.ErrNotExist):
		return changed(r.file.name)
	default:
		return err
	}
}
