package spill

import (
	"context"
	"io"
	"sync"

	"github.com/bucketlake/bucketlake/internal/base/hugepage"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// leastReadAhead is the least that is worth a read of its own from the disk.
const leastReadAhead = 256 << 10

// readAhead is a window into one run, which takes large reads that bypass the page cache.
type readAhead struct {
	window storage.Window
	// size is the most that one read takes. data is the last one, from offset.
	size   int
	offset int64
	data   []byte
	shared *readAheadMemory
}

// readAheadMemory is one buffer that the runs of a cursor divide, and how many of them still use it.
type readAheadMemory struct {
	buffer []byte
	users  int
}

var readAheadPool = sync.Pool{New: func() any { return new(readAheadMemory) }}

// newReadAheads divides memory between some runs. They are all nil if it is too little.
func newReadAheads(runs, memory int) []*readAhead {
	all := make([]*readAhead, runs)
	each := memory / runs / hugepage.Align * hugepage.Align
	if each < leastReadAhead {
		return all
	}
	shared := readAheadPool.Get().(*readAheadMemory)
	if len(shared.buffer) < memory {
		shared.buffer = hugepage.ForDisk(memory)
	}
	shared.users = runs
	for i := range all {
		all[i] = &readAhead{window: storage.WindowIn(shared.buffer[i*each:][:each]), size: each - storage.WindowSlack, shared: shared}
	}
	return all
}

// release follows the run's last read.
func (a *readAhead) release() {
	if a == nil {
		return
	}
	a.shared.users--
	if a.shared.users == 0 {
		readAheadPool.Put(a.shared)
	}
	*a = readAhead{}
}

// spillFile reads a spill up to an end. It opens the file for each read from the disk.
type spillFile struct {
	ctx   context.Context
	dir   *Dir
	name  string
	end   int64
	ahead *readAhead
}

func (f *spillFile) ReadAt(p []byte, offset int64) (n int, err error) {
	a := f.ahead
	if a == nil {
		err = f.withFile(func(file storage.File) error {
			n, err = file.ReadAt(p, offset)
			return err
		})
		return n, err
	}
	for n < len(p) {
		at := offset + int64(n) - a.offset
		if at >= 0 && at < int64(len(a.data)) {
			n += copy(p[n:], a.data[at:])
			continue
		}
		a.offset += at
		if a.offset >= f.end {
			return n, io.EOF
		}
		if err := f.withFile(f.fill); err != nil {
			return n, err
		}
	}
	return n, nil
}

func (f *spillFile) fill(file storage.File) (err error) {
	a := f.ahead
	a.data, err = a.window.Read(file, a.offset, int(min(int64(a.size), f.end-a.offset)), true)
	return err
}

func (f *spillFile) withFile(use func(storage.File) error) error {
	file, err := f.dir.Open(f.ctx, f.name)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}
