package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// stepEntries is how many entries are decoded at a time, to stay in cache.
const stepEntries = 8192

var (
	errLevel = errors.New("a page has a level that its column cannot have")
	errRows  = errors.New("it has fewer rows than its row group")
	// booleans is the dictionary that run-length booleans index.
	booleans = column.Vector{Shape: column.Shape{Width: 1}, Len: 2, Data: []byte{0, 1}}
)

// chunkReader decodes one column chunk into physical values with our levels.
type chunkReader struct {
	leaf   *storedLeaf
	shape  column.Shape
	pages  pageReader
	unread int64 // entries in the pages to come
	left   int   // entries left in this page
	dict   column.Vector
	// source is the dictionary that this page indexes, or nil if it is plain.
	source        *column.Vector
	defs, indexes hybrid
	reps          []uint8 // of the entries left in this page
	// coded lets values be left as their indexes. dictionaries counts the chunk's so far.
	coded        bool
	dictionaries int
	// textLeft is the file's. If it is set, longest is the size of dict's longest value.
	textLeft *atomic.Int64
	longest  int64

	repBuf           []uint8
	defBuf, plainBuf []byte
	scratch          []int32
}

func (c *chunkReader) open(f *File, group, leaf, memory int, limit *allowance) {
	m := f.chunk(group, leaf)
	c.leaf = &f.leaves[leaf]
	c.shape = column.ShapeOf(f.schema.Leaves()[leaf])
	c.shape.Width = c.leaf.width
	c.shape.MaxDef = c.leaf.defs[len(c.leaf.defs)-1]
	c.pages.holdings = holdings{from: limit}
	c.unread = m.NumValues
	c.left = 0
	c.coded = false
	c.dictionaries = 0
	c.textLeft = f.textLeft
	c.longest = 0
	c.dict.Reset(c.shape)
	c.pages.open(f, group, leaf, memory)
}

// read replaces v's entries with the next rows.
func (c *chunkReader) read(v *column.Vector, rows int) error {
	v.Reset(c.shape)
	for {
		// A row of a list is only known to be whole when the next one starts.
		full := v.Rows() == rows
		if full && c.shape.MaxRep == 0 {
			break
		}
		if c.left == 0 {
			if c.unread <= 0 && full {
				break
			}
			if err := c.nextPage(); err != nil {
				return err
			}
			continue
		}
		n := min(c.left, rows-v.Len, stepEntries)
		if c.shape.MaxRep > 0 {
			if v.Len == 0 && c.reps[0] != 0 {
				return errLevel
			}
			n = c.takeReps(v, rows)
			if n == 0 {
				break
			}
		}
		if err := c.appendEntries(v, n, rows); err != nil {
			return err
		}
	}
	if c.left == 0 {
		return c.pages.endStream()
	}
	return nil
}

// checkSpent checks after the last row that the chunk has no more, so that a wrong row count drops none in silence.
func (c *chunkReader) checkSpent() error {
	if c.left > 0 || c.unread > 0 {
		return errors.New("it has more rows than its row group")
	}
	return nil
}

// takeReps moves repetition levels to v, stopping before a row too many.
func (c *chunkReader) takeReps(v *column.Vector, rows int) int {
	n := 0
	for ; n < min(c.left, stepEntries); n++ {
		if c.reps[n] == 0 {
			if len(v.Starts) == rows {
				break
			}
			v.Starts = append(v.Starts, uint32(v.Len+n))
		}
	}
	v.Rep = append(v.Rep, c.reps[:n]...)
	c.reps = c.reps[n:]
	return n
}

func (c *chunkReader) appendEntries(v *column.Vector, n, rows int) error {
	coded := c.keepsCodes(v, rows)
	if !coded {
		v.Expand()
	}
	const entryOverhead = 6 // two levels and an offset
	first := v.Len
	room := c.pages.batchRoom() - int64(v.Size()+n*(v.Width+entryOverhead))
	if room < 0 {
		return errBatchSize
	}
	values, err := c.appendDefs(v, n)
	if err != nil {
		return err
	}
	c.left -= n
	if coded {
		return c.appendCodes(v, first, values, room)
	}
	if c.source == nil {
		err = appendPlain(v, &c.pages.body, values, room)
	} else {
		c.scratch = column.Resize(c.scratch, values)
		err = c.indexes.read(c.scratch)
		if err == nil {
			err = appendIndexed(v, c.source, c.scratch, room)
		}
	}
	if err == nil && values < n {
		spread(v, first, values)
	}
	return err
}

// appendDefs adds n entries to v, and returns how many of them have values.
func (c *chunkReader) appendDefs(v *column.Vector, n int) (values int, err error) {
	ours := c.leaf.defs
	if len(ours) == 1 || c.defs.skip(int32(len(ours)-1), n) {
		v.Len += n
		if len(v.Def) > 0 {
			v.SpellOutDef()
		}
		return n, nil
	}
	c.scratch = column.Resize(c.scratch, n)
	if err := c.defs.read(c.scratch); err != nil {
		return 0, err
	}
	v.SpellOutDef()
	v.Def = extend(v.Def, n)
	defs := v.Def[v.Len:]
	for i, level := range c.scratch {
		if int(level) >= len(ours) {
			return 0, errLevel
		}
		defs[i] = ours[level]
		if defs[i] == v.MaxDef {
			values++
		}
	}
	v.Len += n
	return values, nil
}

func (c *chunkReader) nextPage() error {
	if c.unread <= 0 {
		return errRows
	}
	if err := c.pages.nextHeader(); err != nil {
		return err
	}
	switch h := &c.pages.header; {
	case h.Type == format.DictionaryPage && h.DictionaryPageHeader.Valid:
		if err := c.pages.readBody(0); err != nil {
			return err
		}
		c.dictionaries++
		c.dict.Reset(c.shape)
		c.dict.Len = int(h.DictionaryPageHeader.V.NumValues)
		size := int64(len(c.pages.body.data))
		if c.leaf.physical == format.Boolean {
			size *= 8
		}
		if err := c.pages.hold(forDictionary, size); err != nil {
			return err
		}
		if c.leaf.physical == format.Boolean {
			c.plainBuf = unpackBooleans(c.plainBuf, c.pages.body.data, max(c.dict.Len, 0))
			c.pages.body.setBytes(c.plainBuf)
		}
		err := appendPlain(&c.dict, &c.pages.body, c.dict.Len, size)
		c.dict.Data = slices.Grow(c.dict.Data, column.ShortValue) // so that any value can be moved as a short one
		if c.textLeft != nil {
			c.longest = longestValue(&c.dict)
		}
		return err
	case h.Type == format.DataPage && h.DataPageHeader.Valid:
		return c.startPageV1(&h.DataPageHeader.V)
	case h.Type == format.DataPageV2 && h.DataPageHeaderV2.Valid:
		return c.startPageV2(&h.DataPageHeaderV2.V)
	default:
		_, err := c.pages.stored.take(int(h.CompressedPageSize))
		return err
	}
}

func (c *chunkReader) startPageV1(h *format.DataPageHeader) (err error) {
	if h.Encoding == format.Plain && c.leaf.physical != format.Boolean && c.pages.shouldStream() {
		err = c.pages.streamBody()
	} else {
		err = c.pages.readBody(0)
	}
	if err != nil {
		return err
	}
	n := int(h.NumValues)
	reps, err := c.takeLevels(h.RepetitionLevelEncoding, n, bits.Len8(c.shape.MaxRep))
	if err != nil {
		return err
	}
	if err := c.startEntries(n, reps); err != nil {
		return err
	}
	defs, err := c.takeLevels(h.DefinitionLevelEncoding, n, bits.Len(uint(len(c.leaf.defs)-1)))
	if err != nil {
		return err
	}
	return c.startValues(defs, h.Encoding)
}

// takeLevels returns a version 1 page's next n levels, in the hybrid encoding.
func (c *chunkReader) takeLevels(encoding format.Encoding, n, width int) ([]byte, error) {
	if width == 0 {
		return nil, nil
	}
	size := (n*width + 7) / 8
	switch encoding {
	case format.BitPacked:
	case format.RLE:
		prefix, err := c.pages.body.take(4)
		if err != nil {
			return nil, err
		}
		size = int(binary.LittleEndian.Uint32(prefix))
	default:
		return nil, fmt.Errorf("levels cannot have the encoding %s", encoding)
	}
	if err := c.pages.hold(forLevels, 2*int64(size)); err != nil { // startValues copies them
		return nil, err
	}
	data, err := c.pages.body.take(size)
	if err != nil || encoding == format.RLE {
		return data, err
	}
	return bitPackedToHybrid(data, n, width), nil
}

func (c *chunkReader) startPageV2(h *format.DataPageHeaderV2) error {
	raw := int(h.RepetitionLevelsByteLength) + int(h.DefinitionLevelsByteLength)
	if h.IsCompressed.Valid && !h.IsCompressed.V {
		raw = int(c.pages.header.CompressedPageSize)
	}
	if err := c.pages.readBody(raw); err != nil {
		return err
	}
	reps, repErr := c.pages.body.take(int(h.RepetitionLevelsByteLength))
	defs, defErr := c.pages.body.take(int(h.DefinitionLevelsByteLength))
	if err := errors.Join(repErr, defErr, c.startEntries(int(h.NumValues), reps)); err != nil {
		return err
	}
	return c.startValues(defs, h.Encoding)
}

// startEntries begins a page of n entries, and decodes its repetition levels.
func (c *chunkReader) startEntries(n int, reps []byte) error {
	if n < 0 || int64(n) > c.unread {
		return errors.New("its pages hold more values than the footer says")
	}
	if c.shape.MaxRep > 0 {
		if err := c.pages.hold(forReps, int64(n)); err != nil {
			return err
		}
	}
	c.left = n
	c.unread -= int64(n)
	var levels hybrid
	levels.reset(reps, bits.Len8(c.shape.MaxRep))
	for c.repBuf = c.repBuf[:0]; c.shape.MaxRep > 0 && len(c.repBuf) < n; {
		c.scratch = column.Resize(c.scratch, min(n-len(c.repBuf), stepEntries))
		if err := levels.read(c.scratch); err != nil {
			return err
		}
		for _, level := range c.scratch {
			if level > int32(c.shape.MaxRep) {
				return errLevel
			}
			c.repBuf = append(c.repBuf, uint8(level))
		}
	}
	c.reps = c.repBuf
	return nil
}

func (c *chunkReader) startValues(defs []byte, encoding format.Encoding) (err error) {
	c.defBuf = append(c.defBuf[:0], defs...) // a streamed page reuses its buffer
	c.defs.reset(c.defBuf, bits.Len(uint(len(c.leaf.defs)-1)))
	c.source = nil
	data := c.pages.body.data
	boolean := c.leaf.physical == format.Boolean
	switch {
	case encoding == format.Plain && !boolean:
	case len(data) == 0: // only nulls
	case encoding == format.RLEDictionary || encoding == format.PlainDictionary: //nolint:staticcheck // old files have it
		c.source = &c.dict
		c.indexes.reset(data[1:], int(data[0]))
		err = c.checkIndexedText()
	case encoding == format.RLE && boolean:
		c.source = &booleans
		c.indexes.reset(data[min(4, len(data)):], 1)
	default:
		c.plainBuf, err = toPlain(c.plainBuf, c.leaf, encoding, data, c.left, &c.pages.holdings)
		c.pages.body.setBytes(c.plainBuf)
	}
	return err
}
