package infer

import (
	"bytes"
	"math"
	"strconv"

	"github.com/bucketlake/bucketlake/internal/input/literal"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// traits is a set of facts about the values seen in one place.
type traits uint16

const (
	hasBoolean traits = 1 << iota
	hasDate
	hasTimestamp
	hasText
	hasNumber
	hasNonFinite // NaN or an infinity
	hasArray
	hasObject

	// Each of these rules out a type for the numbers.
	notBigInt
	notInteger
	notMoney
	notDouble
	// doubtful marks 12E3, 123 456 789 and (212), which are as likely codes unless
	// some value of the column has a fraction.
	doubtful
	hasFraction

	times   = hasDate | hasTimestamp
	numbers = hasNumber | hasNonFinite
	kinds   = notBigInt - 1
)

const (
	floatDigits  = 15 // a decimal this long survives a float64
	shortDecimal = 18 // the most digits that fit eight bytes
	moneyScale   = 2
)

// summary is all that the choice of a scalar type depends on. Summaries merge
// to the same result in any order.
type summary struct {
	traits          traits
	whole, fraction int // the most digits before and after the point
	// spoiler is a value that made text of numbers or times, to tell the user of.
	spoiler string
}

func (s *summary) merge(o summary) {
	s.whole, s.fraction = max(s.whole, o.whole), max(s.fraction, o.fraction)
	s.spoiler = max(s.spoiler, o.spoiler)
	s.add(o.traits)
}

// add notes traits. Values of two families can only be text.
func (s *summary) add(t traits) {
	if s.traits&t == t {
		return
	}
	s.traits |= t
	switch seen := s.traits & kinds; {
	case seen&^times == 0, seen&^numbers == 0, seen == hasBoolean, seen == hasArray, seen == hasObject:
	default:
		s.traits |= hasText
	}
}

func (s *summary) addText(text []byte) {
	if s.traits&(numbers|times) != 0 {
		s.spoiler = scalar.Quote(text)
	}
	s.add(hasText)
}

// isText reports whether no further value can change the type.
func (s *summary) isText() bool { return s.traits&hasText != 0 }

// addCell notes the text of a CSV cell that is not null.
func (s *summary) addCell(text []byte, style *literal.Style) {
	n, length := literal.CutNumber(text)
	if length > 0 && length == len(text) && (n.Fraction == 0 || style.Mark.TakesPoint()) {
		s.addNumber(n, text, length)
		return
	}
	switch string(text) {
	case "true", "false", "True", "False", "TRUE", "FALSE":
		s.add(hasBoolean)
	case "NaN", "Infinity", "-Infinity", "nan", "inf", "-inf", "Inf", "-Inf":
		s.add(hasNonFinite)
	default:
		if s.traits&times != 0 || !s.addSpelledNumber(text, style.Mark) {
			s.addString(text, style)
		}
	}
}

// addSpelledNumber notes text if it is a number. An ambiguous one counts, so that
// reading it fails and asks what is meant.
func (s *summary) addSpelledNumber(text []byte, mark literal.Mark) bool {
	var buf [48]byte
	plain, _ := mark.Plain(buf[:0], text)
	n, length := literal.CutNumber(plain)
	exponent := plain[length:]
	if length == 0 || (len(exponent) > 0 && (len(exponent) == 1 || exponent[0]|0x20 != 'e')) {
		return false
	}
	unsigned := len(exponent) > 0 && exponent[1] != '+' && exponent[1] != '-'
	if n.Fraction == 0 && (unsigned || bytes.ContainsAny(text, " (") || text[len(text)-1] == '-') {
		if s.traits&doubtful == 0 {
			s.spoiler = scalar.Quote(text)
		}
		s.add(doubtful)
	}
	s.addNumber(n, plain, length)
	return true
}

// addString notes text that is no number or boolean.
func (s *summary) addString(text []byte, style *literal.Style) {
	switch kind, ok := style.TimeKind(text); {
	case !ok:
		s.addText(text)
	case kind == schema.Date:
		s.add(hasDate)
	default:
		s.add(hasTimestamp)
	}
}

// addNumber notes text, whose first length bytes are n and whose rest is an exponent.
func (s *summary) addNumber(n literal.Number, text []byte, length int) {
	first := text[0]
	if n.Negative {
		first = text[1]
	}
	whole, fraction, t := n.Whole, n.Fraction, hasNumber
	if first == '0' {
		if whole--; whole > 0 { // 01067 is a code
			s.addText(text)
			return
		}
	}
	if fraction > 0 {
		t |= hasFraction
	}
	plain := length == len(text)
	if !plain {
		exponent, err := strconv.ParseInt(string(text[length+1:]), 10, 16)
		if err != nil {
			s.add(hasText)
			return
		}
		whole, fraction = whole+int(exponent), fraction-int(exponent)
	}
	if !plain || fraction != moneyScale {
		t |= notMoney
	}
	if !plain || fraction > 0 {
		t |= notInteger | notBigInt
	} else if whole > shortDecimal && s.traits&notBigInt == 0 && !fitsBigInt(text) {
		t |= notBigInt
	}
	if short := plain && whole+fraction <= floatDigits; !short && s.traits&notDouble == 0 && !survivesFloat(n, text, length) {
		t |= notDouble
	}
	s.whole, s.fraction = max(s.whole, whole), max(s.fraction, fraction)
	s.add(t)
}

func fitsBigInt(text []byte) bool {
	_, err := strconv.ParseInt(string(text), 10, 64)
	return err == nil
}

// survivesFloat reports whether the nearest float64 prints with text's digits.
func survivesFloat(n literal.Number, text []byte, length int) bool {
	if _, exact := n.Float(); exact && n.Fraction == 0 && length == len(text) {
		return true
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return false
	}
	var buf [32]byte
	printed := strconv.AppendFloat(buf[:0], math.Abs(f), 'e', -1, 64)
	return sameDigits(significant(printed[:bytes.IndexByte(printed, 'e')]), significant(text[:length]))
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

func (s *summary) scalarType() schema.Type {
	kind := schema.String
	switch t := s.traits; {
	case s.isText(), t&(doubtful|hasFraction) == doubtful:
	case t&hasNumber != 0:
		return s.numberType()
	case t&hasBoolean != 0:
		kind = schema.Boolean
	case t&hasTimestamp != 0:
		kind = schema.Timestamp
	case t&hasDate != 0:
		kind = schema.Date
	}
	return schema.Type{Kind: kind}
}

func (s *summary) numberType() schema.Type {
	t, digits := s.traits, s.whole+s.fraction
	finite := t&hasNonFinite == 0
	wantsDecimal := finite && (t&notMoney == 0 || t&notInteger == 0)
	switch {
	case finite && t&notBigInt == 0:
		return schema.Type{Kind: schema.BigInt}
	case !wantsDecimal && t&notDouble == 0:
		return schema.Type{Kind: schema.Double}
	case !finite || digits > schema.MaxPrecision:
		return schema.Type{Kind: schema.String}
	case digits > shortDecimal:
		return schema.DecimalOf(schema.MaxPrecision, s.fraction)
	default:
		return schema.DecimalOf(shortDecimal, s.fraction)
	}
}
