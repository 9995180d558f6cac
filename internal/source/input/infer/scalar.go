package infer

import (
	"bytes"
	"strconv"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
)

// traits is a set of facts about the values seen in one place.
type traits uint32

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
	// notWhole marks a fraction that is not all zeros, and notSerial a number that is
	// no date of these decades to a spreadsheet.
	notWhole
	notSerial
	// dotGroups marks 1.234.567, which is text unless the column has decimal commas.
	dotGroups
	// hasGroups marks 1,234,567, hasRounded 1.23457E+11, and notCompactDate a number unlike 20240115.
	hasGroups
	hasRounded
	notCompactDate
	// hasTwoKeys marks the values of JSON keys such as id and Id, which may be two columns.
	hasTwoKeys

	times   = hasDate | hasTimestamp
	numbers = hasNumber | hasNonFinite
	kinds   = notBigInt - 1
)

const (
	shortDecimal = 18 // the most digits that fit eight bytes
	moneyScale   = 2
)

// summary is all that the choice of a scalar type depends on. Summaries merge
// to the same type in any order.
type summary struct {
	traits          traits
	whole, fraction int // the most digits before and after the point
	facts           literal.Facts
	texts           texts
}

func (s *summary) merge(o summary) {
	s.whole, s.fraction = max(s.whole, o.whole), max(s.fraction, o.fraction)
	s.facts |= o.facts
	s.texts.merge(o.texts)
	s.add(o.traits)
}

// add records traits. A mix of kinds, such as numbers and dates, can only be text.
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
	s.texts.add(text)
	s.add(hasText)
}

// isText reports whether no further value can change the type.
func (s *summary) isText() bool { return s.traits&hasText != 0 }

// isDone reports whether further values would not even change what the user is told.
func (s *summary) isDone() bool { return s.texts.count >= sampledTexts }

// addCell notes the text of a CSV cell that is not null.
func (s *summary) addCell(text []byte, style *literal.Style) {
	if s.isText() {
		s.texts.add(text)
		return
	}
	n, length := literal.CutNumber(text)
	if facts, asCut := style.PlainFacts(n); length > 0 && length == len(text) && asCut {
		s.facts |= facts
		s.addNumber(n, text, length, style.RefuseCodes)
		return
	}
	switch string(text) {
	case "true", "false", "True", "False", "TRUE", "FALSE":
		s.add(hasBoolean)
	case "NaN", "Infinity", "-Infinity", "nan", "inf", "-inf", "Inf", "-Inf":
		s.add(hasNumber | hasNonFinite)
	default:
		if s.traits&times != 0 || !s.addSpelledNumber(text, style) {
			s.addString(text, style)
		}
	}
}

// addSpelledNumber notes text if it is a number. An ambiguous one counts, so that
// reading it fails and asks what is meant.
func (s *summary) addSpelledNumber(text []byte, style *literal.Style) bool {
	var buf [48]byte
	plain, facts, _ := style.Plain(buf[:0], text)
	s.facts |= facts
	if len(plain) == 0 && facts.Has(literal.SawUnsurePoint) {
		s.texts.example = string(text)
		s.add(hasNumber | dotGroups)
		return true
	}
	if !style.RefuseCodes {
		plain = bytes.TrimPrefix(plain, []byte{'+'})
	}
	n, length := literal.CutNumber(plain)
	exponent := plain[length:]
	if length == 0 || (len(exponent) > 0 && (len(exponent) == 1 || exponent[0]|0x20 != 'e')) {
		return false
	}
	if style.RefuseCodes && literal.MayBeCode(text, plain) {
		if s.traits&doubtful == 0 {
			s.texts.example = string(text)
		}
		s.add(doubtful)
	}
	if n.Whole > 3 && bytes.IndexByte(text, ',') >= 0 {
		s.add(hasGroups)
	}
	s.addNumber(n, plain, length, style.RefuseCodes)
	return true
}

// addString notes text that is no number or boolean.
func (s *summary) addString(text []byte, style *literal.Style) {
	switch kind, ok := style.TimeKind(text); {
	case !ok:
		s.addText(text)
	case kind == schema.Date:
		s.facts |= literal.DateFacts(text)
		s.add(hasDate)
	default:
		s.facts |= literal.DateFacts(text)
		s.add(hasTimestamp)
	}
}

// addNumber notes text, whose first length bytes are n and whose rest is an exponent.
func (s *summary) addNumber(n literal.Number, text []byte, length int, codesAreText bool) {
	first := text[0]
	if n.Negative {
		first = text[1]
	}
	whole, fraction, t := n.Whole, n.Fraction, hasNumber
	if first == '0' {
		whole--
		if whole > 0 && codesAreText { // 01067 is a code
			s.addText(text)
			return
		}
	}
	if fraction > 0 {
		t |= hasFraction
	}
	plain := length == len(text)
	if s.traits&notWhole == 0 && (!plain || !n.IsWhole()) {
		t |= notWhole
	}
	if s.traits&notSerial == 0 && !isSerialDate(n, text[:length]) {
		t |= notSerial
	}
	if s.traits&notCompactDate == 0 && !isCompactDate(n, text) {
		t |= notCompactDate
	}
	if !plain && literal.IsRounded(text) {
		t |= hasRounded
	}
	if !plain {
		exponent, err := strconv.ParseInt(string(text[length+1:]), 10, 16)
		if err != nil {
			s.addText(text)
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
	if short := plain && whole+fraction <= literal.FloatDigits; !short && s.traits&notDouble == 0 && !literal.SurvivesFloat(text) {
		t |= notDouble
	}
	s.whole, s.fraction = max(s.whole, whole), max(s.fraction, fraction)
	s.add(t)
}

// isSettled reports, of a form that the summary has had a value of, whether other such values
// would change nothing. exact says that all of them survive a float64.
func (s *summary) isSettled(form literal.Form, exact bool) bool {
	whole, fraction := form.Digits()
	if whole == 0 {
		return true
	}
	// These traits depend on the digits themselves.
	need := notSerial | notCompactDate
	if fraction > 0 {
		need |= notWhole
	} else if whole > shortDecimal {
		need |= notBigInt
	}
	if whole+fraction > literal.FloatDigits && !exact {
		need |= notDouble
	}
	return s.traits&need == need
}

func fitsBigInt(text []byte) bool {
	_, err := strconv.ParseInt(string(text), 10, 64)
	return err == nil
}

func (s *summary) scalarType() schema.Type {
	kind := schema.String
	switch t := s.traits; {
	case s.isText(), t&dotGroups != 0, t&(doubtful|hasFraction) == doubtful:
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
