package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The types of Thrift's compact protocol.
const (
	thriftTrue   = 1
	thriftFalse  = 2
	thriftInt16  = 4
	thriftInt32  = 5
	thriftInt64  = 6
	thriftBinary = 8
	thriftList   = 9
	thriftStruct = 12
)

// ownThrift decodes page headers and footers that have only the fields that a Writer writes, in their
// order. It needs no reflection, which takes longer than a small file's values do. At anything
// else it fails, and returns zeros from then on. The general decoder then judges the message.
type ownThrift struct {
	data   []byte // what is left
	failed bool
}

// fields is the place within one struct.
type fields struct {
	r    *ownThrift
	last byte
}

func (r *ownThrift) fail() {
	r.failed = true
	r.data = nil
}

// skipByte passes the next byte if it is the given one.
func (r *ownThrift) skipByte(b byte) bool {
	if len(r.data) == 0 || r.data[0] != b {
		return false
	}
	r.data = r.data[1:]
	return true
}

func (r *ownThrift) unsigned(most uint64) uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 || n > most {
		r.fail()
		return 0
	}
	r.data = r.data[size:]
	return n
}

func (r *ownThrift) signed(most uint64) int64 {
	n := r.unsigned(most)
	return int64(n>>1) ^ -int64(n&1)
}

func (r *ownThrift) int32() int32 { return int32(r.signed(math.MaxUint32)) }
func (r *ownThrift) int64() int64 { return r.signed(math.MaxUint64) }

// count reads the number of things that follow, each of which takes a byte or more.
func (r *ownThrift) count() int {
	n := r.unsigned(math.MaxInt32)
	if n > uint64(len(r.data)) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *ownThrift) bytes() []byte {
	n := r.count()
	taken := r.data[:n:n]
	r.data = r.data[n:]
	return taken
}

func (r *ownThrift) string() string { return unsafecast.String(r.bytes()) }

// list returns the length of a list of the given type.
func (r *ownThrift) list(of byte) int {
	const longForm = 15
	if len(r.data) == 0 || r.data[0]&0x0F != of {
		r.fail()
		return 0
	}
	n := int(r.data[0] >> 4)
	r.data = r.data[1:]
	if n == longForm {
		return r.count()
	}
	return n
}

// has reports whether a field comes next, and if so moves to its value.
func (f *fields) has(id, kind byte) bool {
	if step := id - f.last; step > 15 || !f.r.skipByte(step<<4|kind) {
		return false
	}
	f.last = id
	return true
}

// need moves to the value of a field that must come next.
func (f *fields) need(id, kind byte) *ownThrift {
	if !f.has(id, kind) {
		f.r.fail()
	}
	return f.r
}

func (f *fields) optionalInt64(id byte) int64 {
	if !f.has(id, thriftInt64) {
		return 0
	}
	return f.r.int64()
}

func (f *fields) optionalBytes(id byte) []byte {
	if !f.has(id, thriftBinary) {
		return nil
	}
	return f.r.bytes()
}

func (f *fields) bool(id byte) bool {
	if f.has(id, thriftTrue) {
		return true
	}
	f.need(id, thriftFalse)
	return false
}

func (f *fields) end() {
	if !f.r.skipByte(0) {
		f.r.fail()
	}
}

func (r *ownThrift) pageHeader(h *format.PageHeader) {
	f := fields{r: r}
	h.Type = format.PageType(f.need(1, thriftInt32).int32())
	h.UncompressedPageSize = f.need(2, thriftInt32).int32()
	h.CompressedPageSize = f.need(3, thriftInt32).int32()
	if f.has(4, thriftInt32) {
		h.CRC = r.int32()
	}
	if f.has(5, thriftStruct) {
		h.DataPageHeader.Valid = true
		r.dataPageHeader(&h.DataPageHeader.V)
	} else if f.has(7, thriftStruct) {
		h.DictionaryPageHeader.Valid = true
		r.dictionaryPageHeader(&h.DictionaryPageHeader.V)
	}
	f.end()
}

func (r *ownThrift) dataPageHeader(h *format.DataPageHeader) {
	f := fields{r: r}
	h.NumValues = f.need(1, thriftInt32).int32()
	h.Encoding = format.Encoding(f.need(2, thriftInt32).int32())
	h.DefinitionLevelEncoding = format.Encoding(f.need(3, thriftInt32).int32())
	h.RepetitionLevelEncoding = format.Encoding(f.need(4, thriftInt32).int32())
	if f.has(5, thriftStruct) {
		r.statistics(&h.Statistics)
	}
	f.end()
}

func (r *ownThrift) dictionaryPageHeader(h *format.DictionaryPageHeader) {
	f := fields{r: r}
	h.NumValues = f.need(1, thriftInt32).int32()
	h.Encoding = format.Encoding(f.need(2, thriftInt32).int32())
	f.end()
}

func (r *ownThrift) statistics(s *format.Statistics) {
	f := fields{r: r}
	s.NullCount = f.optionalInt64(3)
	s.MaxValue = f.optionalBytes(5)
	s.MinValue = f.optionalBytes(6)
	f.end()
}

// footerAfterSchema decodes the fields of a footer that follow its schema, which has so many leaves.
func (r *ownThrift) footerAfterSchema(m *format.FileMetaData, leaves int) {
	f := fields{r: r, last: 2}
	m.NumRows = f.need(3, thriftInt64).int64()
	m.RowGroups = listOf(f.need(4, thriftList), func(g *format.RowGroup) { r.rowGroup(g, leaves) })
	if f.has(5, thriftList) {
		m.KeyValueMetadata = listOf(r, r.keyValue)
	}
	m.CreatedBy = f.need(6, thriftBinary).string()
	if f.need(7, thriftList).list(thriftStruct) != leaves {
		r.fail()
	}
	m.ColumnOrders = make([]format.ColumnOrder, leaves)
	for i := range m.ColumnOrders {
		r.columnOrder(&m.ColumnOrders[i])
	}
	f.end()
}

// listOf decodes a list of structs. It grows as they are found, so that a wrong length takes no memory.
func listOf[T any](r *ownThrift, decode func(*T)) thrift.Slice[T] {
	n := r.list(thriftStruct)
	all := make([]T, 0, min(n, 4))
	for len(all) < n && !r.failed {
		all = append(all, *new(T))
		decode(&all[len(all)-1])
	}
	return all
}

func (r *ownThrift) keyValue(kv *format.KeyValue) {
	f := fields{r: r}
	kv.Key = f.need(1, thriftBinary).string()
	kv.Value = f.need(2, thriftBinary).string()
	f.end()
}

func (r *ownThrift) columnOrder(order *format.ColumnOrder) {
	union := fields{r: r}
	empty := fields{r: union.need(1, thriftStruct)}
	empty.end()
	union.end()
	order.Value = &format.TypeDefinedOrder{}
}

func (r *ownThrift) rowGroup(g *format.RowGroup, leaves int) {
	f := fields{r: r}
	if f.need(1, thriftList).list(thriftStruct) != leaves {
		r.fail()
		return
	}
	g.Columns = make([]format.ColumnChunk, leaves)
	lists := chunkLists{make([]format.Encoding, 0, 3*leaves), make([]string, 0, leaves)}
	for i := range g.Columns {
		chunk := fields{r: r}
		g.Columns[i].FileOffset = chunk.need(2, thriftInt64).int64()
		chunk.need(3, thriftStruct).columnMetaData(&g.Columns[i].MetaData, &lists)
		chunk.end()
	}
	g.TotalByteSize = f.need(2, thriftInt64).int64()
	g.NumRows = f.need(3, thriftInt64).int64()
	if f.has(4, thriftList) {
		g.SortingColumns = listOf(r, r.sortingColumn)
	}
	g.FileOffset = f.optionalInt64(5)
	g.TotalCompressedSize = f.optionalInt64(6)
	g.Ordinal = int16(f.need(7, thriftInt16).signed(math.MaxUint16))
	f.end()
}

func (r *ownThrift) sortingColumn(c *format.SortingColumn) {
	f := fields{r: r}
	c.ColumnIdx = f.need(1, thriftInt32).int32()
	c.Descending = f.bool(2)
	c.NullsFirst = f.bool(3)
	f.end()
}

// chunkLists holds the short lists of all the chunks of a row group, end to end.
type chunkLists struct {
	encodings []format.Encoding
	names     []string
}

func (r *ownThrift) columnMetaData(m *format.ColumnMetaData, lists *chunkLists) {
	f := fields{r: r}
	m.Type = format.Type(f.need(1, thriftInt32).int32())
	first := len(lists.encodings)
	for range f.need(2, thriftList).list(thriftInt32) {
		lists.encodings = append(lists.encodings, format.Encoding(r.int32()))
	}
	m.Encoding = slices.Clip(lists.encodings[first:])
	first = len(lists.names)
	for range f.need(3, thriftList).list(thriftBinary) {
		lists.names = append(lists.names, r.string())
	}
	m.PathInSchema = slices.Clip(lists.names[first:])
	m.Codec = format.CompressionCodec(f.need(4, thriftInt32).int32())
	m.NumValues = f.need(5, thriftInt64).int64()
	m.TotalUncompressedSize = f.need(6, thriftInt64).int64()
	m.TotalCompressedSize = f.need(7, thriftInt64).int64()
	m.DataPageOffset = f.need(9, thriftInt64).int64()
	m.DictionaryPageOffset = f.optionalInt64(11)
	f.need(12, thriftStruct).statistics(&m.Statistics)
	if f.has(16, thriftStruct) {
		sizes := fields{r: r}
		m.SizeStatistics.UnencodedByteArrayDataBytes = sizes.optionalInt64(1)
		sizes.end()
	}
	f.end()
}
