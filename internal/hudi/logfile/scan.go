package logfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
)

// ErrTorn marks a block that the file's end cuts short, as a writer that died
// leaves it. Such an error is also fault.ErrCorrupt.
var ErrTorn = errors.New("the file ends within it")

const (
	leadLen    = int64(len(magic)) + 8 // the magic and the size, which counts the rest
	trailerLen = 8
	// readAhead lets one read bring a block's end, and the next one's header with its schema.
	readAhead = 16 << 10
	// These bound a header or a footer.
	maxEntries    = 256
	maxEntryBytes = 64 << 20
)

// Extent is a block without its content, which lies at Offset.
type Extent struct {
	Type           Type
	Header         map[Key]string
	Offset, Length int64
}

// Scan yields a file's blocks, and reads only their framing. It ends with an
// error at the first damaged one, where Hudi would search for the next. With
// ErrTorn comes the block's type and header, if the file holds those whole.
func Scan(file io.ReaderAt, size int64) iter.Seq2[Extent, error] {
	return scan(scanner{file: file, size: size})
}

// ScanBytes is Scan for a file in memory.
func ScanBytes(data []byte) iter.Seq2[Extent, error] {
	return scan(scanner{file: bytes.NewReader(data), size: int64(len(data)), window: data})
}

func scan(start scanner) iter.Seq2[Extent, error] {
	return func(yield func(Extent, error) bool) {
		for s := start; s.at < s.size; {
			e, err := s.block()
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// scanner reads fields at a position. After a failure it returns zeros.
type scanner struct {
	file     io.ReaderAt
	size, at int64
	window   []byte
	windowAt int64
	// One of these is set by a failure.
	readErr          error
	ended, malformed bool
}

func (s *scanner) ok() bool { return s.readErr == nil && !s.ended && !s.malformed }

func (s *scanner) require(condition bool) {
	if s.ok() && !condition {
		s.malformed = true
	}
}

func (s *scanner) take(n int64) []byte {
	if s.ok() && n > s.size-s.at {
		s.ended = true
	}
	if !s.ok() {
		return nil
	}
	if s.at < s.windowAt || s.at+n > s.windowAt+int64(len(s.window)) {
		s.window = make([]byte, min(n+readAhead, s.size-s.at))
		s.windowAt = s.at
		if got, err := s.file.ReadAt(s.window, s.at); got < len(s.window) {
			s.readErr = err
			if errors.Is(err, io.EOF) {
				s.readErr = fault.Corrupt("it is shorter than the %d bytes that were listed", s.size)
			}
			return nil
		}
	}
	s.at += n
	return s.window[s.at-n-s.windowAt : s.at-s.windowAt]
}

func (s *scanner) uint32() uint32 {
	if b := s.take(4); s.ok() {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (s *scanner) length() int64 {
	if b := s.take(8); s.ok() {
		n := binary.BigEndian.Uint64(b)
		s.require(n < 1<<60)
		if s.ok() {
			return int64(n)
		}
	}
	return 0
}

// entries reads a header or a footer that lies before end.
func (s *scanner) entries(end int64) map[Key]string {
	end = min(end, s.at+maxEntryBytes)
	entries := make(map[Key]string)
	n := s.uint32()
	s.require(n <= maxEntries)
	for ; n > 0 && s.ok(); n-- {
		key := Key(s.uint32())
		length := int64(s.uint32())
		s.require(length <= end-s.at)
		entries[key] = string(s.take(length))
	}
	if !s.ok() {
		return nil
	}
	return entries
}

func (s *scanner) block() (Extent, error) {
	start := s.at
	s.require(strings.HasPrefix(magic, string(s.take(min(int64(len(magic)), s.size-start)))))
	end := start + leadLen + s.length()
	s.require(s.uint32() == formatVersion)
	e := Extent{Type: Type(s.uint32())}
	e.Header = s.entries(end)
	length := s.length()
	offset := s.at
	s.require(length < end-offset)
	s.at += length
	s.entries(end)
	s.require(s.length() == end-trailerLen-start && s.at == end)
	switch {
	case s.ok():
		e.Offset, e.Length = offset, length
		return e, nil
	case s.ended && (end > s.size || s.size-start < leadLen) && !s.endsInBlockAfter(start) && s.readErr == nil:
		return e, fault.Corrupt("the log block at byte %d is cut short: %w", start, ErrTorn)
	case s.readErr != nil:
		return Extent{}, s.readErr
	default:
		return Extent{}, fault.Corrupt("the log block at byte %d is malformed", start)
	}
}

// endsInBlockAfter reports whether a whole block was appended to a torn one.
// Calling the file torn would then lose that block.
func (s *scanner) endsInBlockAfter(torn int64) bool {
	if s.size-torn < leadLen+trailerLen {
		return false
	}
	s.ended = false
	s.at = s.size - trailerLen
	start := s.size - trailerLen - s.length()
	if start <= torn {
		return false
	}
	s.at = start
	return string(s.take(int64(len(magic)))) == magic && s.length() == s.size-start-leadLen
}
