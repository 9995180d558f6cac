package parquet

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/bucketlake/bucketlake/internal/column"
)

// snappyHistory is how far back the reference encoder's copies reach.
const snappyHistory = 64 << 10

var (
	errSnappy = errors.New("a page is not valid Snappy")
	// errFarCopy means that the block may be valid, but only decodes whole.
	errFarCopy = errors.New("a Snappy copy reaches past the history that is kept")
)

// snappyStream decodes one raw Snappy block in constant memory. Libraries only
// decode a block whole, and some writers make a page of a whole column chunk.
type snappyStream struct {
	src     io.Reader
	inBuf   [32 << 10]byte
	in      []byte // read and not yet decoded
	srcDone bool
	out     [2*snappyHistory + 128]byte
	// out[:end] is decoded, and out[given:end] is not yet handed out.
	given, end int
	literal    int // bytes left of a literal that has begun
	slid       bool
}

func newSnappyStream(src io.Reader) (io.ReadCloser, error) {
	s := &snappyStream{src: src}
	if err := s.refill(); err != nil {
		return nil, err
	}
	_, n := binary.Uvarint(s.in)
	if n <= 0 {
		return nil, errSnappy
	}
	s.in = s.in[n:]
	return io.NopCloser(s), nil
}

func (s *snappyStream) refill() error {
	kept := copy(s.inBuf[:], s.in)
	n, err := io.ReadFull(s.src, s.inBuf[kept:])
	s.in = s.inBuf[:kept+n]
	// A download that breaks off wraps the same errors as the end of the page.
	if _, failed := errors.AsType[ioError](err); !failed && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		s.srcDone = true
		return nil
	}
	return err
}

func (s *snappyStream) Read(p []byte) (int, error) {
	for s.given == s.end {
		if s.end >= 2*snappyHistory {
			s.end = copy(s.out[:], s.out[s.end-snappyHistory:s.end])
			s.given, s.slid = s.end, true
		}
		if !s.srcDone && len(s.in) < maxSnappyTag {
			if err := s.refill(); err != nil {
				return 0, err
			}
		}
		if len(s.in) == 0 {
			return 0, io.EOF
		}
		if err := s.decode(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.out[s.given:s.end])
	s.given += n
	return n, nil
}

const maxSnappyTag = 5

// decode runs until the input is nearly spent or the output is full.
func (s *snappyStream) decode() error {
	in, end := s.in, s.end
	for len(in) > 0 && end < 2*snappyHistory {
		if s.literal > 0 {
			n := copy(s.out[end:], in[:min(s.literal, len(in))])
			in, end, s.literal = in[n:], end+n, s.literal-n
			continue
		}
		if in, end = s.decodeShort(in, end); end >= 2*snappyHistory {
			break
		}
		var tag [maxSnappyTag]byte
		if len(in) >= maxSnappyTag {
			tag = [maxSnappyTag]byte(in)
		} else if copy(tag[:], in); !s.srcDone {
			break
		}
		size, length, offset := 1, int(tag[0]>>2)+1, 0
		operand := int(binary.LittleEndian.Uint32(tag[1:]))
		switch tag[0] & 3 {
		case 0:
			if extra := length - 60; extra > 0 {
				size, length = 1+extra, operand&(1<<(8*extra)-1)+1
			}
			s.literal = length
		case 1:
			size, length, offset = 2, int(tag[0]>>2&7)+4, int(tag[0]>>5)<<8|int(tag[1])
		case 2:
			size, offset = 3, operand&0xFFFF
		case 3:
			size, offset = 5, operand
		}
		if size > len(in) {
			return errSnappy
		}
		if in = in[size:]; s.literal > 0 {
			continue
		}
		switch {
		case offset > end && s.slid:
			return errFarCopy
		case offset > end || offset == 0:
			return errSnappy
		}
		for from, stop := end-offset, end+length; end < stop; {
			end += copy(s.out[end:stop], s.out[from:end])
		}
	}
	s.in, s.end = in, end
	return nil
}

// decodeShort decodes short literals and copies, which are nearly all, until it
// meets another. Moving a fixed number of bytes, too many, saves a call for each.
func (s *snappyStream) decodeShort(in []byte, end int) ([]byte, int) {
	out := &s.out
	for len(in) > 128 && uint(end) < 2*snappyHistory {
		next := (*[128]byte)(in)
		tag := int(next[0])
		if tag&3 == 0 {
			length := tag>>2 + 1
			if length > 60 {
				break
			}
			column.MoveShort((*[column.ShortValue]byte)(out[end:]), (*[column.ShortValue]byte)(next[1:]))
			*(*[16]byte)(out[end+column.ShortValue:]) = *(*[16]byte)(next[1+column.ShortValue:])
			in, end = in[1+length:], end+length
			continue
		}
		size, length, offset := 3, tag>>2+1, int(next[1])|int(next[2])<<8
		if tag&3 == 1 {
			size, length, offset = 2, tag>>2&7+4, tag>>5<<8|int(next[1])
		}
		if tag&3 == 3 || length > 16 || offset < length || offset > end {
			break
		}
		moved := [16]byte(out[end-offset:])
		*(*[16]byte)(out[end:]) = moved
		in, end = in[size:], end+length
	}
	return in, end
}
