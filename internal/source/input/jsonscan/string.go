package jsonscan

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
)

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

var unescapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// plainEnd finds the next quote, backslash, control character or byte outside
// ASCII, eight bytes at a time.
func plainEnd(data []byte, pos int) int {
	for ; pos+8 <= len(data); pos += 8 {
		word := binary.LittleEndian.Uint64(data[pos : pos+8])
		quotes, slashes := word^(ones*'"'), word^(ones*'\\')
		if found := (word | (word - ones*' ') | (quotes - ones) | (slashes - ones)) & highs; found != 0 {
			return pos + bits.TrailingZeros64(found)/8
		}
	}
	for pos < len(data) && data[pos] >= ' ' && data[pos] < utf8.RuneSelf && data[pos] != '"' && data[pos] != '\\' {
		pos++
	}
	return pos
}

// CutPlainString returns the content of the string that data starts with, if that is ASCII with no escapes.
func CutPlainString(data []byte) (text []byte, ok bool) {
	end := plainEnd(data, 1)
	return data[1:end], end < len(data) && data[end] == '"'
}

func (s *Scanner) readString() ([]byte, error) {
	start := s.pos + 1
	s.pos = plainEnd(s.data, start)
	if s.acceptByte('"') {
		return s.data[start : s.pos-1], nil
	}
	return s.finishString(start)
}

// finishString reads on from the first byte that is not plain ASCII.
func (s *Scanner) finishString(start int) ([]byte, error) {
	s.unescaped = s.unescaped[:0]
	for ; ; s.pos = plainEnd(s.data, s.pos) {
		for s.pos < len(s.data) && s.data[s.pos] >= utf8.RuneSelf {
			s.pos++
		}
		switch {
		case s.pos == len(s.data):
			return nil, s.expected("a closing quote")
		case s.data[s.pos] < ' ':
			return nil, s.expected("an escape for the control character")
		case s.data[s.pos] == '\\':
			s.unescaped = append(s.unescaped, s.data[start:s.pos]...)
			if err := s.unescape(); err != nil {
				return nil, err
			}
			start = s.pos
		case s.data[s.pos] == '"':
			text := s.data[start:s.pos]
			s.pos++
			if len(s.unescaped) > 0 {
				s.unescaped = append(s.unescaped, text...)
				text = s.unescaped
			}
			if !utf8.Valid(text) {
				return nil, fault.Errorf(ErrNotUTF8, "%w", scalar.NotUTF8(text))
			}
			return text, nil
		}
	}
}

func (s *Scanner) unescape() error {
	if s.pos+1 < len(s.data) && unescapes[s.data[s.pos+1]] != 0 {
		s.unescaped = append(s.unescaped, unescapes[s.data[s.pos+1]])
		s.pos += 2
		return nil
	}
	r, ok := s.readCodeUnit()
	if !ok {
		return s.expected("a valid escape")
	}
	if first := r; utf16.IsSurrogate(first) {
		second, _ := s.readCodeUnit()
		r = utf16.DecodeRune(first, second)
		if r == utf8.RuneError {
			return fmt.Errorf(`\u%04x is half of a surrogate pair, not a character`, first)
		}
	}
	s.unescaped = utf8.AppendRune(s.unescaped, r)
	return nil
}

func (s *Scanner) readCodeUnit() (rune, bool) {
	const length = len(`\u0000`)
	rest := s.data[s.pos:]
	if len(rest) < length || string(rest[:2]) != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(rest[2:length]), 16, 16)
	if err != nil {
		return 0, false
	}
	s.pos += length
	return rune(unit), true
}
