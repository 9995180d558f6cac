package parquet

import (
	"hash/crc32"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/rows/column"
)

func (e *encoder) addDictionaryPage(c *Chunk, values *column.Vector) error {
	e.page = append(e.page[:0], values.Data...)
	err := e.addPage(c, 0, format.PageHeader{
		Type:                 format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(values.Len), Encoding: format.Plain}),
	})
	c.meta.DataPageOffset = c.meta.TotalCompressedSize
	c.meta.Encoding = append(c.meta.Encoding, format.RLEDictionary)
	return err
}

func (e *encoder) addDataPage(c *Chunk, encoding format.Encoding, entries, nulls, rows int) error {
	return e.addPage(c, rows, format.PageHeader{
		Type: format.DataPage,
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: int32(entries), Encoding: encoding,
			DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
			Statistics: format.Statistics{NullCount: int64(nulls)},
		}),
	})
}

// Snappy is chosen for speed, so a page that it shrinks by less than an eighth is
// taken as a sign that the next few are not worth its time, nor their readers'.
const (
	worthwhileSaving = 8
	pagesUntried     = 15
)

// addPage adds the page that e.page and e.values make.
func (e *encoder) addPage(c *Chunk, rows int, header format.PageHeader) error {
	size := len(e.page) + len(e.values)
	asIs, err := e.compress(Codec(c.meta.Codec), header.Type == format.DataPage)
	if err != nil {
		return err
	}
	header.UncompressedPageSize = int32(size)
	header.CompressedPageSize = int32(len(e.packed) + len(asIs))
	header.CRC = int32(crc32.Update(crc32.ChecksumIEEE(e.packed), crc32.IEEETable, asIs))
	encoded, err := encodeThrift(&header)
	c.data = append(append(c.data, encoded...), e.packed...)
	if len(asIs) > 0 {
		c.borrowed = append(c.borrowed, borrowedBytes{len(c.data), asIs})
	}
	stored := len(encoded) + int(header.CompressedPageSize)
	c.sums = c.sums.add(encoded, pageSize{stored, int(header.DataPageHeader.V.NumValues), rows})
	c.meta.TotalUncompressedSize += int64(len(encoded) + size)
	c.meta.TotalCompressedSize += int64(stored)
	return err
}

// compress puts the start of the stored page in e.packed, and returns the rest, which is the vector's own memory.
func (e *encoder) compress(codec Codec, isData bool) (asIs []byte, err error) {
	values := e.values
	e.values = nil
	size := len(e.page) + len(values)
	if e.untried > 0 && size > 0 {
		e.untried--
		e.packed = append(appendSnappyLiteralHeader(e.packed[:0], size), e.page...)
		return values, nil
	}
	if e.pack != nil && len(values) >= leastPacked {
		var ok bool
		if e.packed, ok = e.pack(startSnappy(e.packed, e.page, size), values); ok {
			return nil, nil
		}
		e.pack = nil
	}
	e.page = append(e.page, values...)
	e.packed, err = codec.compress(e.packed, e.page)
	if codec == Snappy && isData && len(e.packed) > size-size/worthwhileSaving {
		e.untried = pagesUntried
	}
	return nil, err
}
