package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	oracle "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/testutil/columntest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
)

func dataPage(entries int, encoding format.Encoding, size int, stored []byte) page {
	return page{format.PageHeader{
		Type: format.DataPage, UncompressedPageSize: int32(size), CRC: int32(crc32.ChecksumIEEE(stored)),
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: int32(entries), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		}),
	}, stored}
}

// plainPage is the uncompressed body of a page with entries lo to hi of b's one leaf.
func plainPage(t testing.TB, b *column.Batch, lo, hi int) []byte {
	t.Helper()
	var e encoder
	must(t, e.startPage(&b.Vectors()[0], lo, hi))
	kind, v := b.Schema().Leaves()[0].Type.Kind, &b.Vectors()[0]
	if values := plainValues(kind, v, lo, hi); values != nil {
		return append(e.page, values...)
	}
	return appendValues(e.page, kind, v, lo, hi)
}

func TestRowsMaySpanPages(t *testing.T) {
	b := columntest.Random(seeded(3), parseSchema(t, "v ARRAY<ARRAY<STRING>>"), 200)
	for _, size := range []int{1, 2, 5} {
		var pages []page
		for lo, entries := 0, b.Vectors()[0].Len; lo < entries; lo += size {
			hi := min(lo+size, entries)
			body := plainPage(t, b, lo, hi)
			pages = append(pages, dataPage(hi-lo, format.Plain, len(body), body))
		}
		f := open(t, fileOfPages(t, b, format.Uncompressed, pages...))
		wantBatches(t, f, 0, b) // a row at a time
		wantBatches(t, f, ampleMemory, b)
	}
}

func TestColumnsAreMatchedByName(t *testing.T) {
	f := open(t, write(t, Snappy, columnOf(t, "INT", "7", "null")))
	wantLines(t, f, parseSchema(t, "added ARRAY<INT>, v BIGINT"), ampleMemory, "added=null v=7", "added=null v=null")
}

func TestValueThatDoesNotFitIsBlamedOnItsRow(t *testing.T) {
	texts := append(slices.Repeat([]string{"1"}, 100), "5000000000")
	_, err := readLines(open(t, write(t, Snappy, columnOf(t, "BIGINT", texts...))), parseSchema(t, "v INT"), ampleMemory)
	if bad, ok := errors.AsType[*fault.RowError](err); !ok || bad.Row != 100 || bad.Column != "v" {
		t.Errorf("got %v, want an error for row 100 of v", err)
	}
}

// source counts reads, and fails them when told to.
type source struct {
	io.ReaderAt
	reads int
	err   error
}

func (s *source) ReadAt(p []byte, offset int64) (int, error) {
	if s.reads++; s.err != nil {
		return 0, s.err
	}
	return s.ReaderAt.ReadAt(p, offset)
}

func TestPrefetchedRowGroupTakesOneRead(t *testing.T) {
	b := columntest.Random(seeded(1), columntest.AllTypes(), 2000)
	data := write(t, Snappy, b)
	src := &source{ReaderAt: bytes.NewReader(data)}
	f, err := Open(src, int64(len(data)), "test.parquet")
	must(t, err)
	must(t, errors.Join(f.Prefetch(0), f.Prefetch(0)))
	if wantBatches(t, f, ampleMemory, b); src.reads != 2 {
		t.Errorf("%d reads, want one for the footer and one for the rows", src.reads)
	}
}

// longText returns about size bytes of strings that compress, with some nulls.
func longText(t *testing.T, size int) *column.Batch {
	t.Helper()
	rng, b := seeded(size), columnOf(t, "STRING")
	for v := &b.Vectors()[0]; len(v.Data) < size; {
		if rng.IntN(10) == 0 {
			v.AppendNull(0, 0)
		}
		v.Append(bytes.Repeat(fmt.Appendf(nil, "%x ", rng.Uint64()), rng.IntN(30)), 0)
	}
	return b
}

// onePageFile stores all of b's one leaf as a single page.
func onePageFile(t *testing.T, b *column.Batch, codec format.CompressionCodec) []byte {
	t.Helper()
	body := plainPage(t, b, 0, b.Vectors()[0].Len)
	stored, err := oracle.LookupCompressionCodec(codec).Encode(nil, body)
	must(t, err)
	if codec == format.Snappy { // in blocks of 64 KiB, as the reference encoder works
		stored = binary.AppendUvarint(nil, uint64(len(body)))
		for part := range slices.Chunk(body, snappyHistory) {
			block := s2.EncodeSnappy(nil, part)
			_, n := binary.Uvarint(block)
			stored = append(stored, block[n:]...)
		}
	}
	return fileOfPages(t, b, codec, dataPage(b.Vectors()[0].Len, format.Plain, len(body), stored))
}

func TestLargePagesAreStreamedWithinSmallMemory(t *testing.T) {
	const pageSize, memory = 2 << 20, 128 << 10
	b := longText(t, pageSize)
	for _, c := range oracleCodecs {
		t.Run(c.String(), func(t *testing.T) {
			f := open(t, onePageFile(t, b, c.CompressionCodec()))
			wantBatches(t, f, memory, b)

			var r chunkReader
			var v column.Vector
			r.open(f, 0, 0, memory, nil)
			for left := b.Rows(); left > 0; left -= v.Len {
				must(t, r.read(&v, min(left, 100)))
			}
			held := cap(r.pages.page) + cap(r.pages.stored.buf) + cap(r.pages.body.buf)
			if streams := c != &oracle.Lz4Raw; streams && held > memory {
				t.Errorf("the reader holds %d bytes", held)
			}
		})
	}
}

type countedReads struct {
	io.ReaderAt
	reads int
}

func (c *countedReads) ReadAt(p []byte, offset int64) (int, error) {
	c.reads++
	return c.ReaderAt.ReadAt(p, offset)
}

func TestARemoteFileStreamsAPageInFewRequests(t *testing.T) {
	const pageSize, memory = 2 << 20, 2 << 20
	b := longText(t, pageSize)
	for _, c := range oracleCodecs {
		data := onePageFile(t, b, c.CompressionCodec())
		src := &countedReads{ReaderAt: bytes.NewReader(data)}
		f, err := Open(src, int64(len(data)), "test.parquet")
		must(t, err)
		f.Remote = true
		if wantBatches(t, f, memory, b); src.reads > 8 {
			t.Errorf("%s: %d requests", c, src.reads)
		}
	}
}

func TestSnappyPageWithFarCopiesIsReadWholeAfterAll(t *testing.T) {
	rng, b := seeded(1), columnOf(t, "BIGINT")
	var values []int64
	for range 3 * snappyHistory / 8 {
		values = append(values, rng.Int64())
	}
	for _, n := range slices.Repeat(values, 2) {
		b.Vectors()[0].Append(scalar.AppendInt64(nil, n), 0)
	}
	body := plainPage(t, b, 0, b.Rows())
	stored := s2.EncodeSnappyBest(nil, body)
	if _, err := streamSnappy(bytes.NewReader(stored)); !errors.Is(err, errFarCopy) {
		t.Fatalf("the page streams with %v, want a far copy", err)
	}
	wantBatches(t, open(t, fileOfPages(t, b, format.Snappy, dataPage(b.Rows(), format.Plain, len(body), stored))), 64<<10, b)
}

func TestDamageToAStreamedPageIsFound(t *testing.T) {
	b := longText(t, 5*snappyHistory)
	for _, c := range oracleCodecs {
		data := onePageFile(t, b, c.CompressionCodec())
		for _, at := range []int{100, footerStart(data) / 2, footerStart(data) - 1} {
			data[at] ^= 1
			f := open(t, data)
			for _, f.Remote = range []bool{false, true} {
				if _, err := readLines(f, b.Schema(), 64<<10); !errors.Is(err, fault.ErrCorrupt) {
					t.Errorf("%s, byte %d: got %v", c, at, err)
				}
			}
			data[at] ^= 1
		}
	}
}

func TestFailedStorageIsNotCalledDamage(t *testing.T) {
	b := longText(t, 5*snappyHistory)
	for _, c := range oracleCodecs {
		data := onePageFile(t, b, c.CompressionCodec())
		for _, cause := range []error{errors.New("connection reset"), io.ErrUnexpectedEOF} {
			src := &source{ReaderAt: bytes.NewReader(data)}
			f, err := Open(src, int64(len(data)), "test.parquet")
			must(t, err)
			f.tail = extent{} // so that every page must be read
			err = eachBatch(f, b.Schema(), 64<<10, func(*column.Batch) bool {
				src.err = cause
				return true
			})
			// A page may have been read whole before the storage failed.
			if err != nil && (!errors.Is(err, cause) || errors.Is(err, fault.ErrCorrupt)) {
				t.Errorf("%s: %v is reported as %v", c, cause, err)
			}
			if _, err := readLines(f, b.Schema(), ampleMemory); !errors.Is(err, cause) || errors.Is(err, fault.ErrCorrupt) {
				t.Errorf("%s: %v is reported as %v", c, cause, err)
			}
		}
	}
}

// failsOnce fails one of its reads, which are numbered from 1.
type failsOnce struct {
	io.ReaderAt
	reads, at int
}

var errOnce = errors.New("connection reset")

func (f *failsOnce) ReadAt(p []byte, offset int64) (int, error) {
	if f.reads++; f.reads == f.at {
		return 0, errOnce
	}
	return f.ReaderAt.ReadAt(p, offset)
}

func TestNoDecompressorHidesAFailedRead(t *testing.T) {
	b := longText(t, 5*snappyHistory)
	for _, c := range oracleCodecs {
		data := onePageFile(t, b, c.CompressionCodec())
		for at := 1; ; at += testenv.Pick(t, 3, 1) {
			src := &failsOnce{ReaderAt: bytes.NewReader(data), at: at}
			f, err := Open(src, int64(len(data)), "test.parquet")
			if err == nil {
				err = eachBatch(f, b.Schema(), 64<<10, func(*column.Batch) bool { return true })
			}
			if src.reads < at {
				must(t, err)
				break
			}
			if !errors.Is(err, errOnce) || errors.Is(err, fault.ErrCorrupt) {
				t.Errorf("%s: the failure of read %d is reported as %v", c, at, err)
			}
		}
	}
}
