package parquet

import (
	"bufio"
	"bytes"
	"errors"
	"hash"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

var (
	errChecksum = errors.New("a page fails its checksum")
	errShort    = errors.New("a page is cut short")
)

// ioError marks a failure of the storage, as against one of the content.
type ioError struct{ error }

func (e ioError) Unwrap() error { return e.error }

// window is a buffered view of a stream that hands out its own bytes.
type window struct {
	src       io.Reader // nil if data is all there is
	left      int64     // bytes that src still has
	readAhead int
	data      []byte // read and not yet taken
	buf       []byte
}

func (w *window) setBytes(data []byte) {
	w.src = nil
	w.left = 0
	w.data = data
}

func (w *window) setStream(src io.Reader, size int64, readAhead int) {
	w.src = src
	w.left = size
	w.readAhead = readAhead
	w.data = nil
}

// need makes data at least n bytes long.
func (w *window) need(n int) error {
	if n <= len(w.data) {
		return nil
	}
	if int64(n-len(w.data)) > w.left {
		return errShort
	}
	size := int(min(int64(max(n, w.readAhead)), int64(len(w.data))+w.left))
	buf := column.Resize(w.buf, size)
	kept := copy(buf, w.data)
	w.buf = buf
	w.data = buf
	w.left -= int64(size - kept)
	_, err := io.ReadFull(w.src, buf[kept:])
	return err
}

// take returns the next n bytes, which are valid until the next call.
func (w *window) take(n int) ([]byte, error) {
	if n < 0 {
		return nil, errShort
	}
	if err := w.need(n); err != nil {
		return nil, err
	}
	taken := w.data[:n]
	w.data = w.data[n:]
	return taken, nil
}

// fileRange reads part of a file, marking failures as the storage's.
type fileRange struct {
	file        *File
	offset, end int64
}

func (r *fileRange) Read(p []byte) (int, error) {
	if r.offset == r.end {
		return 0, io.EOF
	}
	n, err := r.file.ReadAt(p[:min(int64(len(p)), r.end-r.offset)], r.offset)
	if err != nil {
		return 0, ioError{err}
	}
	r.offset += int64(n)
	return n, nil
}

// pageReader steps through the pages of one column chunk.
type pageReader struct {
	codec  format.CompressionCodec
	chunk  fileRange
	stored window
	// memory bounds the pages that are decompressed whole.
	memory int
	header format.PageHeader
	sealed bool
	sums   headerSums // of the pages to come
	// With a seal, nextRow is the first row of the next page, and sparse keeps it from being read ahead.
	nextRow int
	sparse  bool
	// summed is whether header.CRC counts. Without a seal, zero stands for none.
	summed bool
	body   window // the current page, decompressed
	page   []byte
	stream *pageStream
	holdings
}

func (p *pageReader) open(f *File, group, leaf, memory int) {
	m := f.chunk(group, leaf)
	start := chunkStart(m)
	p.sealed = f.Native()
	if p.sealed {
		p.sums = f.sums[group*len(f.leaves)+leaf]
	}
	p.codec = m.Codec
	p.memory = memory
	p.chunk = fileRange{f, start, start + m.TotalCompressedSize}
	p.nextRow = 0
	p.sparse = false
	p.stored.setStream(&p.chunk, m.TotalCompressedSize, p.readAhead())
	if held := f.held(start, m.TotalCompressedSize); held != nil {
		p.stored.setBytes(held)
		p.chunk.offset = p.chunk.end
	}
}

func (p *pageReader) readAhead() int { return int(memory.ForLeaf(int64(p.memory)).ReadAhead) }

// nextHeader moves to the next page. One of its readBody or streamBody must follow.
func (p *pageReader) nextHeader() error {
	if err := p.endStream(); err != nil {
		return err
	}
	if err := p.readHeader(); err != nil {
		return err
	}
	if p.header.UncompressedPageSize < 0 || p.header.CompressedPageSize < 0 {
		return errPageSize
	}
	p.summed = p.sealed || p.header.CRC != 0
	return nil
}

func (p *pageReader) readHeader() error {
	if p.sealed {
		if len(p.sums) > 0 {
			p.nextRow += p.sums.first().rows
			if p.sparse {
				p.stored.readAhead = min(p.sums.first().bytes, p.readAhead())
			}
		}
		header, err := p.sums.takeHeader(&p.stored)
		p.header = (format.PageHeader{})
		if err == nil {
			_, err = decodeThrift(header, &p.header)
		}
		return err
	}
	for want := 1; ; want = 2 * len(p.stored.data) {
		if err := p.stored.need(min(want, len(p.stored.data)+int(p.stored.left))); err != nil {
			return err
		}
		p.header = format.PageHeader{}
		switch n, err := decodeThrift(p.stored.data, &p.header); {
		case err == nil:
			p.stored.data = p.stored.data[n:]
			return nil
		case p.stored.left == 0 || len(p.stored.data) > 16<<20:
			return errors.New("a page header is missing or unreadable")
		}
	}
}

// readBody puts the whole page in body. Its first raw bytes are not compressed.
func (p *pageReader) readBody(raw int) error {
	stored, err := p.stored.take(int(p.header.CompressedPageSize))
	if err != nil {
		return err
	}
	if p.summed && uint32(p.header.CRC) != crc32.ChecksumIEEE(stored) {
		return errChecksum
	}
	if p.codec == format.Uncompressed || raw == len(stored) {
		p.body.setBytes(stored)
		return nil
	}
	size := int(p.header.UncompressedPageSize)
	if raw < 0 || raw > min(len(stored), size) {
		return errPageSize
	}
	if page := snappyLiteral(stored, size); page != nil && p.codec == format.Snappy && raw == 0 {
		p.body.setBytes(page)
		return nil
	}
	if err := p.hold(forPage, int64(size)); err != nil {
		return err
	}
	if !plausibleSize(p.codec, size-raw, len(stored)-raw) {
		if err := proveSize(p.codec, size-raw, bytes.NewReader(stored[raw:])); err != nil {
			return err
		}
	}
	p.page = column.Resize(p.page, size)
	copy(p.page, stored[:raw])
	p.body.setBytes(p.page)
	return decompress(p.codec, p.page[raw:], stored[raw:])
}

// shouldStream reports whether the page is too large to hold, stored and decompressed.
func (p *pageReader) shouldStream() bool {
	size := int(p.header.UncompressedPageSize)
	return size > 4*snappyHistory && size+int(p.header.CompressedPageSize) > p.memory && !isLZ4(p.codec)
}

// streamBody makes body decompress the page as it is read.
func (p *pageReader) streamBody() error {
	if err := p.stored.need(min(zstd.HeaderMaxSize, int(p.header.CompressedPageSize))); err != nil {
		return err
	}
	if err := p.hold(forWindow, windowSize(p.codec, int(p.header.UncompressedPageSize), p.stored.data)); err != nil {
		return err
	}
	start := p.chunk.offset - int64(len(p.stored.data))
	end := start + int64(p.header.CompressedPageSize)
	if end > p.chunk.end {
		return errShort
	}
	if p.sealed { // such a page has a huge row, which is rare enough to be read twice
		if err := checkRange(fileRange{p.chunk.file, start, end}, p.header.CRC); err != nil {
			return err
		}
	}
	if size := int(p.header.UncompressedPageSize); !plausibleSize(p.codec, size, int(end-start)) {
		if err := proveSize(p.codec, size, bufio.NewReaderSize(&fileRange{p.chunk.file, start, end}, snappyHistory)); err != nil {
			return err
		}
	}
	s := &pageStream{pages: p, whole: fileRange{p.chunk.file, start, end}, sum: crc32.NewIEEE()}
	s.rest = s.whole
	stored := io.TeeReader(&s.rest, s.sum)
	if p.chunk.file.Remote { // a decoder asks for 64 KiB at a time, or less
		stored = bufio.NewReaderSize(stored, int(min(memory.ForLeaf(int64(p.memory)).Stream, end-start)))
	}
	var err error
	if s.decoder, err = decompressStream(p.codec, stored); err != nil {
		return err
	}
	p.stream = s
	p.chunk.offset = end
	p.stored.setStream(&p.chunk, p.chunk.end-end, p.stored.readAhead)
	p.body.setStream(s, int64(p.header.UncompressedPageSize), snappyHistory)
	return nil
}

// endStream checks a streamed page, which can only be done after its use.
func (p *pageReader) endStream() error {
	s := p.stream
	if s == nil {
		return nil
	}
	p.stream = nil
	if err := s.decoder.Close(); err != nil || !p.summed {
		return err
	}
	if _, err := io.Copy(s.sum, &s.rest); err != nil {
		return err
	}
	if s.sum.Sum32() != uint32(p.header.CRC) {
		return errChecksum
	}
	return nil
}

// pageStream is a page that is being decompressed piece by piece.
type pageStream struct {
	pages       *pageReader
	whole, rest fileRange
	sum         hash.Hash32
	decoder     io.ReadCloser
	given       int
	unread      []byte // set once the page had to be decompressed whole after all
}

func (s *pageStream) Read(p []byte) (int, error) {
	if s.unread == nil {
		n, err := s.decoder.Read(p)
		s.given += n
		if !errors.Is(err, errFarCopy) {
			return n, err
		}
		stored := make([]byte, s.whole.end-s.whole.offset)
		page := make([]byte, s.pages.header.UncompressedPageSize)
		if _, err := io.ReadFull(&s.whole, stored); err != nil {
			return 0, err
		}
		if err := decompress(s.pages.codec, page, stored); err != nil {
			return 0, err
		}
		s.unread = page[s.given:]
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}
