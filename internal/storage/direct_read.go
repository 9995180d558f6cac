package storage

import (
	"io"
	"os"

	"github.com/bucketlake/bucketlake/internal/base/hugepage"
)

// Window is memory for large reads of bytes that are needed only once. The zero value is ready to use.
type Window struct {
	memory []byte
}

// WindowSlack is the memory that a Window needs beyond the bytes that it reads.
const WindowSlack = 2 * hugepage.Align

// WindowIn returns a window that uses memory for as long as that is large enough. It must start
// at a multiple of [hugepage.Align].
func WindowIn(memory []byte) Window { return Window{memory} }

// Read returns a range of a file, which is valid until the next call. Its error is that of ReadAt. With
// bypass, a local file's bytes that are not in the page cache come from the disk without passing through it.
func (w *Window) Read(file io.ReaderAt, offset int64, size int, bypass bool) ([]byte, error) {
	if need := size + WindowSlack; need > len(w.memory) {
		w.memory = hugepage.ForDisk(need + need/8)
	}
	if local, ok := file.(diskFile); ok && bypass {
		lead := int(offset % hugepage.Align)
		blocks := (lead + size + hugepage.Align - 1) / hugepage.Align
		if local.readDirect(w.memory[:blocks*hugepage.Align], offset-int64(lead)) >= lead+size {
			return w.memory[lead : lead+size], nil
		}
	}
	n, err := file.ReadAt(w.memory[:size], offset)
	return w.memory[:n], err
}

// readDirect returns how many bytes it read. It reports no failure, as the caller then reads in the usual way.
func (f diskFile) readDirect(p []byte, offset int64) int {
	if f.ctx.Err() != nil || mostlyCached(f.file, offset, len(p)) {
		return 0
	}
	// The mode belongs to the open file, which others may be reading meanwhile.
	own, err := os.Open(f.file.Name())
	if err != nil {
		return 0
	}
	defer own.Close()
	opened, openedErr := f.file.Stat()
	named, namedErr := own.Stat()
	if openedErr != nil || namedErr != nil || !os.SameFile(opened, named) || setDirect(own, true) != nil {
		return 0
	}
	f.disk.count(f.ctx, getRequest)
	n, _ := own.ReadAt(p, offset)
	return n
}
