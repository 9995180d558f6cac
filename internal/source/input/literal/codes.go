package literal

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
	"unicode"
)

// IsCode reports whether a number, given as Plain spells it, loses something when it
// is read as one: 01067 and +5.
func IsCode(plain []byte) bool {
	digits := plain
	if len(plain) > 0 && plain[0] == '-' {
		digits = plain[1:]
	}
	return len(digits) > 1 && (digits[0] == '+' || (digits[0] == '0' && digits[1]-'0' <= 9))
}

// MayBeCode reports whether text is like 12E3, 555 123 456, (212) or 12-, which are as likely codes unless
// their column has fractions. plain is text as Plain spells it.
func MayBeCode(text, plain []byte) bool {
	n, length := CutNumber(plain)
	if length == 0 || n.Fraction > 0 {
		return false
	}
	exponent := plain[length:]
	unsigned := len(exponent) > 1 && exponent[0]|0x20 == 'e' && exponent[1]-'0' <= 9
	return unsigned || bytes.ContainsAny(text, " (") || text[len(text)-1] == '-'
}

var numberOrTime = regexp.MustCompile(`(?i)^[\s(+\-\p{Sc}]*\p{Nd}[\p{Nd}\s.,:/'()+\-etz%\p{Sc}]*$|\d:\d\d|` +
	`\d[\s\-/]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\s\-/,]*\d+$|` +
	`^(\pL+,? )?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d`)

// ResemblesNumberOrTime reports whether a person would take text for a number or a
// time, even in a spelling that no Parser reads.
func ResemblesNumberOrTime(text []byte) bool {
	const longest = 64
	return len(text) <= longest && numberOrTime.Match(text)
}

// HasDigit reports whether text may have a number in it, as v9 and 0/9FFFFFF do. Its
// order as text is then in doubt.
func HasDigit(text []byte) bool { return bytes.ContainsFunc(text, unicode.IsDigit) }

// FloatDigits is how long a decimal may be and be sure to survive a float64.
const FloatDigits = 15

// SurvivesFloat reports whether the nearest float64 prints with the digits of text,
// which is a plain number with or without an exponent.
func SurvivesFloat(text []byte) bool {
	n, length := CutNumber(text)
	if _, exact := n.Float(); exact && n.Fraction == 0 && length == len(text) {
		return true
	}
	f, err := strconv.ParseFloat(string(text), 64)
	return err == nil && printsAs(f, text[:length])
}

// printsAs reports whether the shortest spelling of f has the digits of a number.
func printsAs(f float64, number []byte) bool {
	var buf [32]byte
	printed := strconv.AppendFloat(buf[:0], math.Abs(f), 'e', -1, 64)
	return sameDigits(significant(printed[:bytes.IndexByte(printed, 'e')]), significant(number))
}

// significant trims a number to the span from its first to its last digit that is not 0.
func significant(number []byte) []byte {
	for len(number) > 0 && number[0] <= '0' {
		number = number[1:]
	}
	for len(number) > 0 && number[len(number)-1] <= '0' {
		number = number[:len(number)-1]
	}
	return number
}

// sameDigits compares two results of significant, wherever their points are.
func sameDigits(a, b []byte) bool {
	for ; len(a) > 0 && len(b) > 0; a, b = a[1:], b[1:] {
		if a[0] == '.' {
			a = a[1:]
		}
		if b[0] == '.' {
			b = b[1:]
		}
		if a[0] != b[0] {
			return false
		}
	}
	return len(a) == len(b)
}
