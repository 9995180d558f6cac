// Package parquet reads and writes Parquet pages straight from and to column
// vectors.
//
// It reads what other tools write, turning their types and list forms into
// package schema's. It writes only what every engine reads: version 1 pages,
// plain or dictionary values, three-level lists, and a checksum on each page.
package parquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/schema"
)

const (
	magic      = "PAR1"
	trailerLen = 4 + len(magic)
	// tailLen is read at once on opening: most footers, and small files whole.
	tailLen = 64 << 10
)

// File is an open Parquet file. Apart from Prefetch, it is safe for concurrent use.
type File struct {
	src    io.ReaderAt
	name   string
	size   int64
	footer format.FileMetaData
	schema *schema.Schema
	leaves []storedLeaf
	// tail and prefetched are parts of the file that are already in memory.
	tail, prefetched extent
}

type extent struct {
	offset int64
	data   []byte
}

// Open reads the footer of a file. Errors start with name.
func Open(src io.ReaderAt, size int64, name string) (*File, error) {
	f := &File{src: src, name: name, size: size}
	if err := f.readFooter(); err != nil {
		return nil, err
	}
	var err error
	if f.schema, f.leaves, err = readSchema(f.footer.Schema); errors.Is(err, fault.ErrBadInput) {
		return nil, f.corrupt("%v", err) // no caller chose this schema
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var rows int64
	for g := range f.footer.RowGroups {
		if err := f.checkRowGroup(&f.footer.RowGroups[g]); err != nil {
			return nil, err
		}
		rows += f.footer.RowGroups[g].NumRows
	}
	if rows < f.footer.NumRows { // some writers leave the total at zero
		return nil, f.corrupt("its row groups hold %d of its %d rows", rows, f.footer.NumRows)
	}
	return f, nil
}

func (f *File) readFooter() error {
	if f.size < int64(len(magic)+trailerLen) {
		return f.corrupt("it is too short to be a Parquet file")
	}
	tail := make([]byte, min(f.size, tailLen))
	if _, err := f.ReadAt(tail, f.size-int64(len(tail))); err != nil {
		return err
	}
	f.tail = extent{f.size - int64(len(tail)), tail}
	trailer := tail[len(tail)-trailerLen:]
	switch string(trailer[4:]) {
	case magic:
	case "PARE":
		return fault.Unsupported("%s: encrypted Parquet is not supported", f.name)
	default:
		return f.corrupt("it does not end as a Parquet file does")
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	if length > f.size-int64(len(magic)+trailerLen) {
		return f.corrupt("its footer is longer than the file")
	}
	footer := make([]byte, length)
	if _, err := f.ReadAt(footer, f.size-int64(trailerLen)-length); err != nil {
		return err
	}
	if _, err := decodeThrift(footer, &f.footer); err != nil {
		return f.corrupt("footer: %v", err)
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
	return fault.Corrupt("%s is damaged: %s", f.name, fmt.Sprintf(format, args...))
}

// ReadAt reads raw bytes of the file, all that are asked for or none.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	for _, e := range [...]extent{f.tail, f.prefetched} {
		if at := offset - e.offset; at >= 0 && at+int64(len(p)) <= int64(len(e.data)) {
			return copy(p, e.data[at:]), nil
		}
	}
	switch n, err := f.src.ReadAt(p, offset); {
	case n == len(p):
		return n, nil
	case errors.Is(err, io.EOF):
		return 0, f.corrupt("it ends before its %d bytes", f.size)
	default:
		return 0, fmt.Errorf("reading %s: %w", f.name, err)
	}
}

// Prefetch reads a row group with one request, in place of the one before.
func (f *File) Prefetch(group int) error {
	start, end := f.size, int64(0)
	for leaf := range f.leaves {
		m := f.chunk(group, leaf)
		start, end = min(start, chunkStart(m)), max(end, chunkStart(m)+m.TotalCompressedSize)
	}
	if f.prefetched.offset == start {
		return nil
	}
	data := column.Resize(f.prefetched.data, int(max(end-start, 0)))
	f.prefetched = extent{}
	if _, err := f.ReadAt(data, start); err != nil {
		return err
	}
	f.prefetched = extent{start, data}
	return nil
}

func (f *File) chunk(group, leaf int) *format.ColumnMetaData {
	return &f.footer.RowGroups[group].Columns[leaf].MetaData
}

// Name returns the name that errors give the file.
func (f *File) Name() string { return f.name }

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

// Native reports whether a Writer wrote the file.
func (f *File) Native() bool { return strings.HasPrefix(f.footer.CreatedBy, "bucketlake ") }
