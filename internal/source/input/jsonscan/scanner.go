// Package jsonscan reads JSON token by token, without copying or allocating.
//
// It takes RFC 8259, and the NaN, Infinity and -Infinity that Python writes. It
// refuses strings that are not Unicode text: invalid UTF-8 and lone surrogates.
// Numbers are given as their literal text.
package jsonscan

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Kind is the kind of a value.
type Kind uint8

// The kinds. Invalid stands for text that starts no value.
const (
	Invalid Kind = iota
	Null
	Boolean
	Number
	String
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"no value", "null", "a boolean", "a number", "a string", "an array", "an object"}[k]
}

var kindByFirstByte = [256]Kind{
	'n': Null, 't': Boolean, 'f': Boolean, '"': String, '[': Array, '{': Object, '-': Number,
	'N': Number, 'I': Number,
	'0': Number, '1': Number, '2': Number, '3': Number, '4': Number,
	'5': Number, '6': Number, '7': Number, '8': Number, '9': Number,
}

// ErrTooDeep reports values nested past schema.MaxDepth.
var ErrTooDeep = fmt.Errorf("the JSON nests more than %d deep", schema.MaxDepth)

// ErrNotUTF8 is matched by the error for a string that is not valid UTF-8.
var ErrNotUTF8 = errors.New("not valid UTF-8")

// Scanner reads one JSON text. Text that it returns is valid until its next call.
type Scanner struct {
	data      []byte
	pos       int
	unescaped []byte
}

// Reset starts on a text, which the scanner does not change.
func (s *Scanner) Reset(text []byte) { s.data, s.pos = text, 0 }

// Peek returns the kind of the next value.
func (s *Scanner) Peek() Kind { return kindByFirstByte[s.peekByte()] }

// peekByte passes white space and returns the byte after it, or 0 at the end.
func (s *Scanner) peekByte() byte {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c > ' ' || (c != ' ' && c != '\t' && c != '\r' && c != '\n') {
			return c
		}
	}
	return 0
}

// End checks that only white space is left.
func (s *Scanner) End() error {
	s.peekByte()
	if s.pos < len(s.data) {
		return s.expected("nothing more")
	}
	return nil
}

// Text reads the value for which Peek gave kind. It returns a string's content,
// and any other value as it is written.
func (s *Scanner) Text(kind Kind) ([]byte, error) {
	switch kind {
	case String:
		return s.readString()
	case Number:
		return s.readNumber()
	case Null:
		return s.readWord("null")
	case Boolean:
		if s.data[s.pos] == 't' {
			return s.readWord("true")
		}
		return s.readWord("false")
	case Array, Object:
		start := s.pos
		err := s.skipNested(kind, 1)
		return s.data[start:s.pos], err
	default:
		return nil, s.expected("a value")
	}
}

// Enter passes the start of the array or object for which Peek gave kind, and
// reports whether it has an entry. If not, it passes the end too.
func (s *Scanner) Enter(kind Kind) bool {
	s.pos++
	if s.peekByte() == closer(kind) {
		s.pos++
		return false
	}
	return true
}

// More reports, after an entry, whether another follows. If not, it passes the
// end of the array or object.
func (s *Scanner) More(kind Kind) (bool, error) {
	c := s.peekByte()
	if c != ',' && c != closer(kind) {
		return false, s.expected("a comma or " + string(closer(kind)))
	}
	s.pos++
	return c == ',', nil
}

func closer(kind Kind) byte {
	if kind == Array {
		return ']'
	}
	return '}'
}

// Key reads an object's key and the colon after it.
func (s *Scanner) Key() ([]byte, error) {
	if s.peekByte() != '"' {
		return nil, s.expected("a quoted key")
	}
	key, err := s.readString()
	if err != nil {
		return nil, err
	}
	if s.peekByte() != ':' {
		return nil, s.expected("a colon")
	}
	s.pos++
	return key, nil
}

// KnownKey is a key spelled ahead of time. Rows tend to repeat their keys in
// one order, and comparing with a guess is cheaper than reading a string.
type KnownKey struct {
	// words has the key with its quotes and colon, eight bytes at a time. last has the one to
	// eight bytes that remain, which lastMask covers.
	words          []uint64
	last, lastMask uint64
	length         int
}

// NewKnownKey prepares name. A name that needs escapes is never accepted.
func NewKnownKey(name string) (key KnownKey) {
	if plainEnd([]byte(name), 0) < len(name) {
		return key
	}
	spelled := []byte(`"` + name + `":`)
	key.length = len(spelled)
	for ; len(spelled) > 8; spelled = spelled[8:] {
		key.words = append(key.words, binary.LittleEndian.Uint64(spelled))
	}
	for i, c := range spelled {
		key.last |= uint64(c) << (8 * i)
		key.lastMask |= 0xff << (8 * i)
	}
	return key
}

// End returns where the key and its colon end if they are at pos, or else 0. It may miss
// a key that is within eight bytes of the end of data.
func (k *KnownKey) End(data []byte, pos int) int {
	if k.length == 0 || pos+8*len(k.words)+8 > len(data) {
		return 0
	}
	end := pos + k.length
	for _, word := range k.words {
		if binary.LittleEndian.Uint64(data[pos:pos+8]) != word {
			return 0
		}
		pos += 8
	}
	if binary.LittleEndian.Uint64(data[pos:pos+8])&k.lastMask != k.last {
		return 0
	}
	return end
}

// Accept passes a key and its colon, if End finds that they come next.
func (s *Scanner) Accept(key *KnownKey) bool {
	s.peekByte()
	end := key.End(s.data, s.pos)
	s.pos = max(s.pos, end)
	return end > 0
}

func (s *Scanner) skipNested(kind Kind, depth int) (err error) {
	if depth > schema.MaxDepth {
		return ErrTooDeep
	}
	for more := s.Enter(kind); more; more, err = s.More(kind) {
		if kind == Object {
			if _, err := s.Key(); err != nil {
				return err
			}
		}
		if inner := s.Peek(); inner == Array || inner == Object {
			err = s.skipNested(inner, depth+1)
		} else {
			_, err = s.Text(inner)
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (s *Scanner) readWord(word string) ([]byte, error) {
	end := s.pos + len(word)
	if end > len(s.data) || string(s.data[s.pos:end]) != word {
		return nil, s.expected("a value")
	}
	s.pos = end
	return s.data[end-len(word) : end], nil
}

func (s *Scanner) readNumber() ([]byte, error) {
	start := s.pos
	s.acceptByte('-')
	ok := s.acceptByte('0') || s.acceptDigits()
	if ok && s.acceptByte('.') {
		ok = s.acceptDigits()
	}
	if ok && (s.acceptByte('e') || s.acceptByte('E')) {
		if !s.acceptByte('-') {
			s.acceptByte('+')
		}
		ok = s.acceptDigits()
	}
	if !ok || s.acceptDigits() {
		s.pos = start
		return s.readNonFinite()
	}
	return s.data[start:s.pos], nil
}

func (s *Scanner) readNonFinite() ([]byte, error) {
	switch rest := s.data[s.pos:]; {
	case rest[0] == 'N':
		return s.readWord("NaN")
	case rest[0] == 'I':
		return s.readWord("Infinity")
	case bytes.HasPrefix(rest, []byte("-I")):
		return s.readWord("-Infinity")
	}
	return nil, s.expected("a number")
}

func (s *Scanner) acceptByte(c byte) bool {
	if s.pos < len(s.data) && s.data[s.pos] == c {
		s.pos++
		return true
	}
	return false
}

func (s *Scanner) acceptDigits() bool {
	data, pos := s.data, s.pos
	for pos < len(data) && data[pos]-'0' <= 9 {
		pos++
	}
	found := pos > s.pos
	s.pos = pos
	return found
}

func (s *Scanner) expected(want string) error {
	const shown = 24
	found := "the end"
	if s.pos < len(s.data) {
		found = scalar.Quote(s.data[s.pos:min(s.pos+shown, len(s.data))])
	}
	return fmt.Errorf("invalid JSON: expected %s, found %s", want, found)
}
