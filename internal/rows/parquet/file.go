// Package parquet reads and writes Parquet pages straight from and to column
// vectors.
//
// It reads what other tools write, turning their types and list forms into
// package schema's. It writes only what every engine reads: version 1 pages,
// plain or dictionary values, three-level lists, and a checksum on each page. A
// seal, which other readers ignore, has checksums of the page headers and the footer.
package parquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
)

const (
	magic      = "PAR1"
	trailerLen = 4 + len(magic)
	// tailLen is read at once on opening: most footers, and small files whole.
	tailLen = 64 << 10
	// trustedFooterLen is the longest footer that is allocated with no check beyond its stated length.
	trustedFooterLen = 4 << 20
)

// File is an open Parquet file. Apart from Prefetch, it is safe for concurrent use.
type File struct {
	// Remote, set before any reader is made, makes readers use more memory and fewer requests.
	Remote bool

	src    io.ReaderAt
	name   string
	size   int64
	footer format.FileMetaData
	schema *schema.Schema
	leaves []storedLeaf // other files may share them, and the footer's schema
	sums   []headerSums // by row group and leaf; nil without a seal
	// tail, prefetched and pages are parts of the file that are already in memory.
	tail, prefetched extent
	pages            []extent
	window           storage.Window // for Prefetch

	// The rest is set only by OpenInput.
	input    bool
	opts     Options
	declared []string
	index    *rangeIndex   // nil unless it is the schema's last column
	textLeft *atomic.Int64 // nil if there is no limit
}

type extent struct {
	offset int64
	data   []byte
}

// open reads and checks the footer.
func (f *File) open() error {
	footer, seal, err := f.readFooter()
	if err != nil {
		return err
	}
	if err := f.decodeFooter(footer, seal != nil); err != nil {
		return err
	}
	var rows int64
	for g := range f.footer.RowGroups {
		if err := f.checkRowGroup(&f.footer.RowGroups[g]); err != nil {
			return err
		}
		rows += f.footer.RowGroups[g].NumRows
	}
	if rows < f.footer.NumRows { // some writers leave the total at zero
		return f.corrupt("its row groups hold %d of its %d rows", rows, f.footer.NumRows)
	}
	if seal == nil {
		return nil
	}
	return f.splitSeal(seal)
}

// decodeFooter sets the footer, the schema and the leaves.
func (f *File) decodeFooter(footer []byte, sealed bool) error {
	if sealed && !f.input && f.decodeOwnFooter(footer) {
		return nil
	}
	if _, err := decodeThrift(footer, &f.footer); err != nil {
		return f.corrupt("footer: %v", err)
	}
	if err := f.readSchema(); errors.Is(err, fault.ErrBadInput) || errors.Is(err, errArrowSchema) {
		return f.corrupt("%v", err) // no caller chose this schema
	} else if err != nil {
		return fault.InFile(nil, f.name, ": %w", err)
	}
	return nil
}

// readFooter returns the footer's bytes, and the seal's list, which is nil if there is no seal.
func (f *File) readFooter() (footer, seal []byte, err error) {
	if f.size < int64(len(magic)+trailerLen) {
		return nil, nil, f.corrupt("it is too short to be a Parquet file")
	}
	if err := f.readTail(tailLen); err != nil {
		return nil, nil, err
	}
	trailer := f.tail.data[len(f.tail.data)-trailerLen:]
	encrypted := string(trailer[4:]) == "PARE"
	if !encrypted && string(trailer[4:]) != magic {
		return nil, nil, f.corrupt("it does not end as a Parquet file does")
	}
	length := int64(binary.LittleEndian.Uint32(trailer)) + int64(trailerLen)
	if length > f.size-int64(len(magic)) {
		return nil, nil, f.corrupt("its footer is longer than the file")
	}
	if length > trustedFooterLen {
		if encrypted {
			return nil, nil, f.refuseEncrypted()
		} else if err := f.checkFooterStart(f.size - length); err != nil {
			return nil, nil, err
		}
	}
	if length+int64(sealEndLen) > int64(len(f.tail.data)) {
		if err := f.readTail(length + tailLen); err != nil {
			return nil, nil, err
		}
	}
	end := f.tail.data[len(f.tail.data)-int(length):]
	if seal, err = f.readSeal(end); err != nil {
		return nil, nil, err
	}
	if encrypted {
		return nil, nil, f.refuseEncrypted()
	}
	return end[:len(end)-trailerLen], seal, nil
}

func (f *File) refuseEncrypted() error {
	return fault.InFile(fault.ErrUnsupported, f.name, ": encrypted Parquet is not supported")
}

// readTail makes tail at least so many of the file's last bytes.
func (f *File) readTail(length int64) error {
	if int64(len(f.tail.data)) >= min(f.size, length) {
		return nil
	}
	tail := make([]byte, min(f.size, length))
	_, err := f.ReadAt(tail, f.size-int64(len(tail)))
	f.tail = extent{f.size - int64(len(tail)), tail}
	return err
}

// checkFooterStart looks for the Thrift fields that every footer begins with: a
// small version number, and a list.
func (f *File) checkFooterStart(offset int64) error {
	const firstInt32, nextList = 0x15, 0x19
	var start [3]byte
	if _, err := f.ReadAt(start[:], offset); err != nil {
		return err
	}
	if start[0] != firstInt32 || start[1] > 0x0F || start[2] != nextList {
		return f.corrupt("its footer does not start where its end says")
	}
	return nil
}

func (f *File) checkRowGroup(g *format.RowGroup) error {
	if len(g.Columns) != len(f.leaves) || g.NumRows < 0 {
		return f.corrupt("a row group has %d rows in %d columns, and the schema %d columns", g.NumRows, len(g.Columns), len(f.leaves))
	}
	for i := range g.Columns {
		m := &g.Columns[i].MetaData
		start := chunkStart(m)
		// A row has one entry, or in a list one or more.
		counted := m.NumValues == g.NumRows || (f.schema.Leaves()[i].Rep > 0 && g.NumRows > 0 && m.NumValues > g.NumRows)
		if !counted || start < 0 || m.TotalCompressedSize < 0 || m.TotalCompressedSize > f.size-start || m.Type != f.leaves[i].physical {
			return f.corrupt("the footer's entry for column %s is wrong", f.schema.Leaves()[i].Path)
		}
	}
	return nil
}

func chunkStart(m *format.ColumnMetaData) int64 {
	if m.DictionaryPageOffset > 0 && (m.DictionaryPageOffset < m.DataPageOffset || m.DataPageOffset == 0) {
		return m.DictionaryPageOffset
	}
	return m.DataPageOffset
}

func (f *File) corrupt(format string, args ...any) error {
	return fault.Damaged(f.name, "%s", fmt.Sprintf(format, args...))
}

// ReadAt reads raw bytes of the file, all that are asked for or none.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if held := f.held(offset, int64(len(p))); held != nil {
		return copy(p, held), nil
	}
	if n, err := f.src.ReadAt(p, offset); n < len(p) {
		return 0, f.readFailure(err)
	}
	return len(p), nil
}

// held returns a range of the file if that is in memory.
func (f *File) held(offset, size int64) []byte {
	for _, extents := range [...][]extent{{f.tail, f.prefetched}, f.pages} {
		for _, e := range extents {
			if at := offset - e.offset; at >= 0 && size >= 0 && at+size <= int64(len(e.data)) {
				return e.data[at : at+size : at+size]
			}
		}
	}
	return nil
}

func (f *File) readFailure(err error) error {
	if errors.Is(err, io.EOF) {
		return f.corrupt("it ends before its %d bytes", f.size)
	}
	return fmt.Errorf("reading %s: %w", f.name, err)
}

// Prefetch reads a row group with one request, in place of the one before. Readers use
// its pages where they lie, so none that has begun to read that one may go on.
func (f *File) Prefetch(group int) error { return f.PrefetchInto(&f.window, group, false) }

// PrefetchInto is Prefetch into a window that can serve one file after another. For bypass, see [storage.Window.Read].
func (f *File) PrefetchInto(window *storage.Window, group int, bypass bool) error {
	start, end := f.size, int64(0)
	for leaf := range f.leaves {
		m := f.chunk(group, leaf)
		start = min(start, chunkStart(m))
		end = max(end, chunkStart(m)+m.TotalCompressedSize)
	}
	size := max(end-start, 0)
	if size == 0 || f.held(start, size) != nil {
		return nil
	}
	f.prefetched = extent{}
	data, err := window.Read(f.src, start, int(size), bypass)
	if int64(len(data)) < size {
		return f.readFailure(err)
	}
	f.prefetched = extent{start, data}
	return nil
}

func (f *File) chunk(group, leaf int) *format.ColumnMetaData {
	return &f.footer.RowGroups[group].Columns[leaf].MetaData
}

// Name returns the name that errors give the file.
func (f *File) Name() string { return f.name }

// Size returns the file's length.
func (f *File) Size() int64 { return f.size }

// Schema returns the file's columns.
func (f *File) Schema() *schema.Schema { return f.schema }

// Metadata returns a value from the footer, or "".
func (f *File) Metadata(key string) string {
	for _, kv := range f.footer.KeyValueMetadata {
		if kv.Key == key {
			return kv.Value
		}
	}
	return ""
}

// RowGroups returns the number of row groups.
func (f *File) RowGroups() int { return len(f.footer.RowGroups) }

// Rows returns the number of rows in a row group.
func (f *File) Rows(group int) int { return int(f.footer.RowGroups[group].NumRows) }

// TotalRows returns the number of rows in the file.
func (f *File) TotalRows() int64 { return f.footer.NumRows }

// StoredSize returns the bytes that a row group takes in the file.
func (f *File) StoredSize(group int) (size int64) {
	for leaf := range f.leaves {
		size += f.chunk(group, leaf).TotalCompressedSize
	}
	return size
}

// DecodedSize estimates the bytes that a row group takes as vectors.
func (f *File) DecodedSize(group int) (size int64) {
	for leaf := range f.leaves {
		size += f.DecodedLeafSize(group, leaf)
	}
	return size
}

// DecodedLeafSize is DecodedSize for one leaf.
func (f *File) DecodedLeafSize(group, leaf int) int64 {
	m := f.chunk(group, leaf)
	if width := f.schema.Leaves()[leaf].Type.Width(); width > 0 {
		return m.NumValues * int64(width)
	}
	return m.NumValues*2*column.PrefixLen + cmp.Or(m.SizeStatistics.UnencodedByteArrayDataBytes, m.TotalUncompressedSize)
}

// Codec returns how a chunk is compressed.
func (f *File) Codec(group, leaf int) Codec { return Codec(f.chunk(group, leaf).Codec) }
