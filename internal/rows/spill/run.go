package spill

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// A spill is one object of blocks. A block is its length and checksum, then for
// each vector its Len, the sizes of its parts and the parts. Each number is 8 bytes
// and each part is padded to 8, so that vectors can refer to a block as it was read.
const blockHeaderLen = 16

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// extent is one group's sorted blocks within a spill.
type extent struct {
	name        string
	offset, end int64
	largest     int // the footprint of its largest block
	// held is set for an imported one, which is no object of the Dir.
	held io.ReaderAt
}

type runWriter struct {
	name   string
	upload storage.Upload
	offset int64 // of the end of buf
	buf    []byte
	block  merge.Block
}

func newRunWriter(ctx context.Context, dir *Dir, direct *storage.Buffers) (*runWriter, error) {
	name := dir.NewName()
	upload, err := dir.Create(ctx, name)
	direct.Lend(upload)
	return &runWriter{name: name, upload: upload}, err
}

func (w *runWriter) write(run merge.Run) (extent, error) {
	start := w.offset
	largest := 0
	for {
		if ok, err := run(&w.block); !ok || err != nil {
			return extent{name: w.name, offset: start, end: w.offset, largest: largest}, err
		}
		largest = max(largest, w.block.Footprint())
		before := len(w.buf)
		w.buf = appendBlock(w.buf, &w.block)
		w.offset += int64(len(w.buf) - before)
		if len(w.buf) >= 128<<10 {
			if err := w.flush(); err != nil {
				return extent{}, err
			}
		}
	}
}

func (w *runWriter) flush() error {
	_, err := w.upload.Write(w.buf)
	w.buf = w.buf[:0]
	return err
}

func (w *runWriter) commit() error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.upload.Commit()
}

func appendBlock(dst []byte, b *merge.Block) []byte {
	le := binary.LittleEndian
	start := len(dst)
	dst = append(dst, make([]byte, blockHeaderLen)...)
	for i := range b.Vectors {
		v := &b.Vectors[i]
		dst = le.AppendUint64(dst, uint64(v.Len))
		own := partsOf(v)
		for _, part := range own {
			dst = le.AppendUint64(dst, uint64(len(part)))
		}
		for _, part := range own {
			dst = append(append(dst, part...), make([]byte, padded(len(part))-len(part))...)
		}
	}
	body := dst[start+blockHeaderLen:]
	le.PutUint64(dst[start:], uint64(len(body)))
	le.PutUint64(dst[start+8:], uint64(crc32.Checksum(body, castagnoli)))
	return dst
}

// pointInto makes b's vectors refer to body, which has passed its checksum.
func pointInto(b *merge.Block, f *merge.Format, body []byte) {
	number := func() int {
		n := binary.LittleEndian.Uint64(body)
		body = body[8:]
		return int(n)
	}
	b.Borrow(f)
	for i, shape := range f.Shapes {
		entries := number()
		var sizes [parts]int
		for part := range sizes {
			sizes[part] = number()
		}
		b.Vectors[i], body = lay(shape, entries, sizes, body)
	}
}

// read returns the extent's rows. It keeps no file open between blocks. ahead may be nil.
func (e extent) read(ctx context.Context, dir *Dir, f *merge.Format, ahead *readAhead) merge.Run {
	file := e.held
	if file == nil {
		file = &spillFile{ctx: ctx, dir: dir, name: e.name, end: e.end, ahead: ahead}
	}
	return func(dst *merge.Block) (bool, error) {
		if e.offset == e.end {
			return false, nil
		}
		if err := e.readBlock(file, dst); err != nil {
			return false, fmt.Errorf("reading spilled rows from %s/%s: %w", dir.URL(), e.name, err)
		}
		if e.offset == e.end {
			ahead.release()
		}
		pointInto(dst, f, dst.Buffer)
		return true, nil
	}
}

func (e *extent) readBlock(file io.ReaderAt, dst *merge.Block) error {
	var header [blockHeaderLen]byte
	if err := readWhole(file, header[:], e.offset); err != nil {
		return err
	}
	e.offset += blockHeaderLen
	size := binary.LittleEndian.Uint64(header[:])
	// A run of zeros would look like an empty block with a valid checksum.
	if size == 0 || size > uint64(min(e.end-e.offset, int64(e.largest))) {
		return fault.Corrupt("a block has a wrong length")
	}
	dst.Buffer = column.Resize(dst.Buffer, int(size))
	if err := readWhole(file, dst.Buffer, e.offset); err != nil {
		return err
	}
	e.offset += int64(size)
	if uint64(crc32.Checksum(dst.Buffer, castagnoli)) != binary.LittleEndian.Uint64(header[8:]) {
		return fault.Corrupt("a block fails its checksum")
	}
	return nil
}

func readWhole(file io.ReaderAt, p []byte, offset int64) error {
	switch n, err := file.ReadAt(p, offset); {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return fault.Corrupt("it is cut short")
	default:
		return err
	}
}

// AppendBatch appends a batch as a block, for an object that [ReadBatches] reads.
func AppendBatch(dst []byte, b *column.Batch) []byte {
	return appendBlock(dst, &merge.Block{Vectors: b.Vectors()})
}

// ReadBatches visits the batches of an object, which have the given columns. Each is valid until the next.
func ReadBatches(ctx context.Context, file io.ReaderAt, size int64, columns *schema.Schema, visit func(*column.Batch) error) error {
	format := &merge.Format{Shapes: column.Shapes(columns)}
	batch := column.NewBatch(columns)
	var block merge.Block
	for e := (extent{end: size, largest: int(size)}); e.offset < size; {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := e.readBlock(file, &block); err != nil {
			return err
		}
		pointInto(&block, format, block.Buffer)
		copy(batch.Vectors(), block.Vectors)
		if err := visit(batch); err != nil {
			return err
		}
	}
	return nil
}
