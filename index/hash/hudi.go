package hash

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// ListHash is how Hudi hashes a key: as Java hashes a list of strings, with null as "".
type ListHash int32

// EmptyList is the hash of no value.
const EmptyList ListHash = 1

// With returns the hash of the list with one more value.
func (h ListHash) With(text []byte) ListHash { return 31*h + ListHash(stringHash(text)) }

// WithInteger is With for an integer's decimal text, which it does not need to spell.
func (h ListHash) WithInteger(n int64) ListHash {
	rest := uint64(n)
	if n < 0 {
		rest = -rest
	}
	text, weight := uint32(0), uint32(1)
	for ; rest >= 100; rest /= 100 {
		pair := uint32(rest % 100)
		text += weight * (('0'+pair/10)*31 + '0' + pair%10)
		weight *= 31 * 31
	}
	if rest >= 10 {
		text += weight * uint32('0'+rest%10)
		weight *= 31
		rest /= 10
	}
	text += weight * uint32('0'+rest)
	if n < 0 {
		text += weight * 31 * '-'
	}
	return 31*h + ListHash(text)
}

// Bucket returns the key's, of n.
func (h ListHash) Bucket(n int) int { return int(uint32(h&0x7FFFFFFF) % uint32(n)) }

// stringHash is Java's String.hashCode, which runs over UTF-16 code units.
func stringHash(text []byte) int32 {
	var h uint32
	// Eight ASCII characters at a time: pairs, then fours, are folded side by side.
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		if word&0x8080808080808080 != 0 {
			break
		}
		const p2, p4, p8 = 31 * 31, 31 * 31 * 31 * 31, 31 * 31 * 31 * 31 * 31 * 31 * 31 * 31 & 0xFFFFFFFF
		pairs := (word&0x00FF00FF00FF00FF)*31 + word>>8&0x00FF00FF00FF00FF
		fours := (pairs&0x0000FFFF0000FFFF)*p2 + pairs>>16&0x0000FFFF0000FFFF
		h = h*p8 + uint32(fours)*p4 + uint32(fours>>32)
	}
	for ; len(text) > 0 && text[0] < utf8.RuneSelf; text = text[1:] {
		h = 31*h + uint32(text[0])
	}
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if text = text[size:]; r > 0xFFFF {
			var high rune
			high, r = utf16.EncodeRune(r)
			h = 31*h + uint32(high)
		}
		h = 31*h + uint32(r)
	}
	return int32(h)
}
