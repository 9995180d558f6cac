package parquet

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sort"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// A page ends with the row that takes it to either of these. Snappy is fastest
// below 64 KiB.
const (
	pageBytes   = 60 << 10
	pageEntries = 32 << 10
)

// Chunk is an encoded column chunk, which can be written any number of times while its vector stays as it is.
type Chunk struct {
	// The chunk is data with the borrowed bytes put in.
	data     []byte
	borrowed []borrowedBytes
	meta     format.ColumnMetaData // with offsets into the chunk
	sums     headerSums
}

// borrowedBytes is values that are stored as the vector has them, at a place in a chunk's data.
type borrowedBytes struct {
	at     int
	values []byte
}

var encoderPool = sync.Pool{New: func() any { return new(encoder) }}

// Encode replaces c with v's entries, whose values are of the given kind. It needs no
// Writer, so that several chunks can be encoded at once.
func (c *Chunk) Encode(codec Codec, kind schema.Kind, v *column.Vector) error {
	e := encoderPool.Get().(*encoder)
	defer encoderPool.Put(e)
	return e.encode(c, codec, kind, 0, v)
}

// encoder turns vectors into chunks. It keeps its buffers between them. The
// zero value is ready to use.
type encoder struct {
	dict               column.Dictionary
	page, runs, packed []byte
	// values is the rest of the page, if the vector has that as it is stored.
	values []byte
	// pack, if it is set, may compress those faster than Snappy's own search.
	pack packer
	// untried counts the next pages of this chunk that are stored as they are.
	untried int
	// plainUpTo is the bytes of values up to which no dictionary is tried.
	plainUpTo int
}

// encode replaces c with v's entries, whose values are of the given kind.
func (e *encoder) encode(c *Chunk, codec Codec, kind schema.Kind, bounds Bounds, v *column.Vector) error {
	indexed := kind != schema.Boolean && len(v.Data) > e.plainUpTo && e.dict.Build(v)
	plainBytes := len(v.Data)
	if indexed && v.Width > 0 {
		plainBytes = e.dict.PlainBytes()
	}
	return e.encodeAs(c, codec, kind, bounds, v, indexed && e.dictionaryPays(plainBytes), plainBytes)
}

// encodeGathered is encode for values that e.dict has gathered. It reports false, and does nothing, if that is better plain.
func (e *encoder) encodeGathered(c *Chunk, codec Codec, kind schema.Kind, bounds Bounds, shape column.Shape) (bool, error) {
	plainBytes := e.dict.PlainBytes()
	if plainBytes <= e.plainUpTo || !e.dictionaryPays(plainBytes) {
		return false, nil
	}
	return true, e.encodeAs(c, codec, kind, bounds, &column.Vector{Shape: shape, Len: len(e.dict.Indexes)}, true, plainBytes)
}

// encodeAs takes the levels from v, and the values from e.dict if they are indexed.
func (e *encoder) encodeAs(c *Chunk, codec Codec, kind schema.Kind, bounds Bounds, v *column.Vector, indexed bool, plainBytes int) error {
	distinct := v
	if indexed {
		distinct = &e.dict.Values
	}
	c.start(codec, kind, bounds, distinct, v.Len, v.Len-countValues(v, 0, v.Len), plainBytes)
	encoding := format.Plain
	indexes := e.dict.Indexes
	e.untried = 0
	e.pack = packerFor(codec, kind, bounds)
	if indexed {
		encoding = format.RLEDictionary
		if err := e.addDictionaryPage(c, distinct); err != nil {
			return err
		}
	}
	for lo, hi := 0, 0; lo < v.Len; lo = hi {
		hi = pageEnd(v, lo, indexed)
		if err := e.startPage(v, lo, hi); err != nil {
			return err
		}
		n := countValues(v, lo, hi)
		if indexed {
			runs := rle.Encoding{BitWidth: e.indexWidth()}
			var err error
			if e.runs, err = runs.EncodeInt32(e.runs, indexes[:n]); err != nil {
				return err
			}
			e.page = append(append(e.page, byte(runs.BitWidth)), e.runs...)
			indexes = indexes[n:]
		} else if e.values = plainValues(kind, v, lo, hi); e.values == nil && v.Width > 0 {
			e.page = appendValues(e.page, kind, v, lo, hi)
		}
		if err := e.addDataPage(c, encoding, hi-lo, hi-lo-n, countRows(v, lo, hi)); err != nil {
			return err
		}
	}
	return nil
}

// dictionaryPays reports whether e.dict saves a quarter of the values' bytes.
func (e *encoder) dictionaryPays(plainBytes int) bool {
	return len(e.dict.Values.Data)+len(e.dict.Indexes)*e.indexWidth()/8 < plainBytes*3/4
}

func (e *encoder) indexWidth() int { return max(1, bits.Len(uint(e.dict.Values.Len-1))) }

// encodeConstant replaces c with rows of one string, in a top-level column.
func (e *encoder) encodeConstant(c *Chunk, codec Codec, bounds Bounds, value string, rows int, required bool) error {
	one := &e.dict.Values
	e.untried = 0
	one.Reset(column.Text)
	one.Append([]byte(value), 0)
	if rows*len(one.Data) <= e.plainUpTo && !required {
		for range rows - 1 {
			one.Append([]byte(value), 0)
		}
		return e.encode(c, codec, schema.String, bounds, one)
	}
	c.start(codec, schema.String, bounds, one, rows, 0, rows*len(one.Data))
	if err := e.addDictionaryPage(c, one); err != nil {
		return err
	}
	e.page = e.page[:0]
	if !required {
		e.page = appendSameLevels(e.page, rows, 1)
	}
	e.page = appendRun(append(e.page, 1), rows, 0)
	return e.addDataPage(c, format.RLEDictionary, rows, 0, rows)
}

func (c *Chunk) start(codec Codec, kind schema.Kind, bounds Bounds, distinct *column.Vector, entries, nulls, plainBytes int) {
	c.data, c.sums = c.data[:0], c.sums[:0]
	clear(c.borrowed)
	c.borrowed = c.borrowed[:0]
	c.meta = format.ColumnMetaData{
		Type: physicalOf[kind], Codec: format.CompressionCodec(codec), NumValues: int64(entries),
		Encoding: []format.Encoding{format.Plain, format.RLE},
	}
	c.meta.Statistics.NullCount = int64(nulls)
	c.meta.Statistics.MinValue, c.meta.Statistics.MaxValue = bounds.find(kind, distinct)
	if distinct.Width == 0 {
		c.meta.SizeStatistics.UnencodedByteArrayDataBytes = int64(plainBytes - (entries-nulls)*column.PrefixLen)
	}
}

func countValues(v *column.Vector, lo, hi int) int {
	if len(v.Def) == 0 {
		return hi - lo
	}
	n := 0
	for _, def := range v.Def[lo:hi] {
		if def == v.MaxDef {
			n++
		}
	}
	return n
}

func countRows(v *column.Vector, lo, hi int) int {
	if v.MaxRep == 0 {
		return hi - lo
	}
	return bytes.Count(v.Rep[lo:hi], []byte{0})
}

func pageEnd(v *column.Vector, lo int, indexed bool) int {
	n := min(v.Len-lo, pageEntries)
	switch {
	case indexed:
	case v.Width > 0:
		n = min(n, pageBytes/v.Width)
	default:
		n = 1 + sort.Search(n-1, func(i int) bool { return v.Offsets[lo+i+1]-v.Offsets[lo] >= pageBytes })
	}
	hi := lo + n
	for hi < v.Len && v.RepAt(hi) > 0 {
		hi++
	}
	return hi
}

// startPage begins e.page with the levels of entries lo to hi.
func (e *encoder) startPage(v *column.Vector, lo, hi int) error {
	e.page = e.page[:0]
	if v.MaxRep > 0 {
		if err := e.appendLevels(v.Rep[lo:hi], v.MaxRep); err != nil {
			return err
		}
	}
	if len(v.Def) > 0 {
		return e.appendLevels(v.Def[lo:hi], v.MaxDef)
	}
	if v.MaxDef > 0 {
		e.page = appendSameLevels(e.page, hi-lo, v.MaxDef)
	}
	return nil
}

func (e *encoder) appendLevels(levels []uint8, greatest uint8) (err error) {
	runs := rle.Encoding{BitWidth: bits.Len8(greatest)}
	e.runs, err = runs.EncodeLevels(e.runs, levels)
	e.page = append(binary.LittleEndian.AppendUint32(e.page, uint32(len(e.runs))), e.runs...)
	return err
}

func appendSameLevels(dst []byte, n int, level uint8) []byte {
	var buf [binary.MaxVarintLen64 + 1]byte
	run := appendRun(buf[:0], n, level)
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(run))), run...)
}

func appendRun(dst []byte, n int, value uint8) []byte {
	return append(binary.AppendUvarint(dst, uint64(n)<<1), value)
}

// plainValues returns the plain encoding of entries lo to hi if v has it, and otherwise nil.
func plainValues(kind schema.Kind, v *column.Vector, lo, hi int) []byte {
	switch {
	case v.Width == 0:
		return v.Data[v.Offsets[lo]:v.Offsets[hi]]
	case kind == schema.Boolean, len(v.Def) > 0:
		return nil
	default:
		return v.Data[lo*v.Width : hi*v.Width]
	}
}

// appendValues appends the plain encoding of entries of one width.
func appendValues(dst []byte, kind schema.Kind, v *column.Vector, lo, hi int) []byte {
	if kind != schema.Boolean {
		for e := lo; e < hi; e++ {
			if !v.IsNull(e) {
				dst = append(dst, v.Value(e)...)
			}
		}
		return dst
	}
	for ; len(v.Def) == 0 && lo+8 <= hi; lo += 8 { // the product has the low bit of each byte in its top byte
		dst = append(dst, byte(binary.LittleEndian.Uint64(v.Data[lo:])*0x0102040810204080>>56))
	}
	n := 0
	for e := lo; e < hi; e++ {
		if !v.IsNull(e) {
			if n%8 == 0 {
				dst = append(dst, 0)
			}
			dst[len(dst)-1] |= v.Data[e] << (n % 8)
			n++
		}
	}
	return dst
}
