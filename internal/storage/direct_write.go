package storage

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/bucketlake/bucketlake/internal/base/hugepage"
)

// The bounds of one direct write. A smaller one leaves the disk slow, and a larger makes it no faster.
const leastBuffer, mostBuffer = 256 << 10, 2 << 20

// Buffers lets some uploads to a local disk bypass the page cache, and write while their callers go on.
// Filling that cache can cost more than making the bytes, and pushes out what other programs need.
// It is safe for concurrent use. A nil *Buffers lends nothing.
type Buffers struct {
	free func() chan []byte
}

// NewBuffers divides some bytes between the uploads that are written at once. It returns nil if they are too few.
func NewBuffers(bytes int64, uploads int) *Buffers {
	size := min(int(bytes)/(2*uploads+2)/leastBuffer*leastBuffer, mostBuffer)
	if size == 0 {
		return nil
	}
	count := int(bytes) / size
	return &Buffers{sync.OnceValue(func() chan []byte {
		free := make(chan []byte, count)
		for buffer := range slices.Chunk(hugepage.ForDisk(count*size), size) {
			free <- buffer[:0]
		}
		return free
	})}
}

// Lend has a new upload use the buffers, if it is to a local file system that has direct I/O. The upload holds
// a buffer from a Write until it ends, so its caller must not wait for another that uses them meanwhile.
func (b *Buffers) Lend(upload Upload) {
	if u, ok := upload.(*diskUpload); ok && b != nil && setDirect(u.temp, true) == nil {
		u.behind = &writeBehind{upload: u, free: b.free(), direct: true}
	}
}

// Buffered reports whether w is an upload that was lent buffers, and so gains nothing from another.
func Buffered(w io.Writer) bool {
	u, ok := w.(*diskUpload)
	return ok && u.behind != nil
}

// writeBehind collects an upload's bytes into buffers, which a goroutine writes in order.
type writeBehind struct {
	upload  *diskUpload
	free    chan []byte
	filling []byte
	// full is nil until the goroutine runs. That closes done when it ends, and until then it alone uses direct.
	full   chan []byte
	done   chan struct{}
	direct bool

	mu  sync.Mutex
	err error
}

func (w *writeBehind) write(p []byte) error {
	for len(p) > 0 {
		if w.filling == nil {
			select {
			case w.filling = <-w.free:
			case <-w.upload.ctx.Done():
				return w.upload.ctx.Err()
			}
		}
		n := min(len(p), cap(w.filling)-len(w.filling))
		w.filling = append(w.filling, p[:n]...)
		p = p[n:]
		if len(w.filling) == cap(w.filling) {
			w.submit()
		}
	}
	return w.failure()
}

func (w *writeBehind) submit() {
	if w.full == nil {
		w.full = make(chan []byte, cap(w.free))
		w.done = make(chan struct{})
		go w.drain()
	}
	w.full <- w.filling
	w.filling = nil
	runtime.Gosched() // while all cores compute, the goroutine would otherwise leave the disk idle for a time slice
}

func (w *writeBehind) drain() {
	defer close(w.done)
	for buffer := range w.full {
		if w.failure() == nil {
			w.fail(w.store(buffer))
		}
		w.free <- buffer[:0]
	}
}

// store appends a buffer to the file. What direct I/O cannot take goes through the page cache: the
// end of the last buffer, and everything if the file system wants larger blocks.
func (w *writeBehind) store(buffer []byte) error {
	if w.direct {
		n, err := w.upload.append(buffer[:len(buffer)-len(buffer)%hugepage.Align])
		if n == len(buffer) || err != nil && !errors.Is(err, syscall.EINVAL) {
			return err
		}
		buffer = buffer[n:]
		w.direct = false
		if err := setDirect(w.upload.temp, false); err != nil {
			return err
		}
	}
	_, err := w.upload.append(buffer)
	return err
}

func (w *writeBehind) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = err
	}
}

func (w *writeBehind) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// finish writes the rest, unless the upload has failed, and gives all buffers back.
func (w *writeBehind) finish() error {
	if w.filling != nil {
		w.submit()
	}
	if w.full != nil {
		close(w.full)
		<-w.done
	}
	return w.failure()
}
