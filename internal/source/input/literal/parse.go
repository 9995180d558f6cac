package literal

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Parser reads values of one scalar type.
type Parser struct {
	// Seen is what the values have shown so far.
	Seen Facts
	// Form is that of the value that Parse last took.
	Form Form
	// Routine has the forms that AppendRoutine takes. The caller adds those that Parse has given.
	Routine FormSet

	typ   schema.Type
	width int
	style Style
	// isoFirst says that no layout could read an ISO date in another way.
	isoFirst bool
	plain    []byte
}

// NewParser returns the parser of t.
func NewParser(t schema.Type, style Style) Parser {
	if isWhole(t) && style.Mark == LikelyPoint && style.RefuseCodes { // here 1.000 is no likelier 1 than 1000
		style.Mark = EitherMark
	}
	return Parser{typ: t, width: t.Width(), style: style, isoFirst: !strings.HasPrefix(style.Layout, "2006")}
}

func isWhole(t schema.Type) bool {
	return t.Kind == schema.Int || t.Kind == schema.BigInt || (t.Kind == schema.Decimal && t.Scale == 0)
}

// Parse is scalar.Parse for the parser's type, but takes the spellings of its style too.
func (p *Parser) Parse(dst, text []byte) ([]byte, error) {
	p.Form = 0
	switch kind := p.typ.Kind; {
	case kind.Numeric():
		n, length := CutNumber(text)
		facts, asCut := p.style.PlainFacts(n)
		if length == 0 || length < len(text) || !asCut || IsCode(text) {
			break
		}
		if out, ok := p.appendNumber(dst, n, text); ok {
			p.Seen |= facts
			p.Form = numberForm(n, text)
			return out, nil
		}
	case kind == schema.Boolean:
		if isTrue := string(text) == "true"; isTrue || string(text) == "false" {
			p.Form = booleanForm
			return scalar.AppendBool(dst, isTrue), nil
		}
	case !p.isoFirst:
	case kind == schema.Date:
		if days, form := p.commonDate(text); form != 0 {
			p.Seen |= DateFacts(text)
			p.Form = form
			return scalar.AppendInt32(dst, days), nil
		}
	case kind == schema.Timestamp:
		switch micros, form := dateOrTimestamp(text); {
		case form == zonedForm:
			p.Form = form
			return scalar.AppendInt64(dst, micros), nil
		case form != 0:
			if p.style.Zone == nil && !p.style.ZoneUnsure {
				p.Form = form
			}
			return p.appendLocal(dst, micros, text)
		}
	}
	return p.parseRespelled(dst, text)
}

func (p *Parser) appendNumber(dst []byte, n Number, text []byte) ([]byte, bool) {
	switch p.typ.Kind {
	case schema.Int:
		i, ok := n.Int()
		return scalar.AppendInt32(dst, int32(i)), ok && i >= math.MinInt32 && i <= math.MaxInt32
	case schema.BigInt:
		i, ok := n.Int()
		return scalar.AppendInt64(dst, i), ok
	case schema.Double:
		f, ok := n.Float()
		if n.Whole+n.Fraction > FloatDigits {
			f, ok = p.longFloat(n, text)
		}
		return scalar.AppendFloat64(dst, f), ok
	case schema.Decimal:
		unscaled, ok := n.Unscaled(p.typ.Precision, p.typ.Scale)
		return appendDecimal(dst, unscaled, p.width), ok
	default:
		return dst, false
	}
}

// Exact reports whether every number that has a form survives a float64.
func (p *Parser) Exact() bool { return p.style.Guessed && p.typ.Kind == schema.Double }

// longFloat reads a number that has more than FloatDigits digits.
func (p *Parser) longFloat(n Number, text []byte) (float64, bool) {
	f, ok := n.Float()
	if n.Fraction == 0 {
		return f, ok
	}
	if !ok {
		var err error
		f, err = strconv.ParseFloat(string(text), 64)
		ok = err == nil && f != 0
	}
	return f, ok && (!p.style.Guessed || printsAs(f, text))
}

func appendDecimal(dst []byte, unscaled int64, width int) []byte {
	for ; width%8 != 0; width-- {
		dst = append(dst, byte(unscaled>>(8*(width-1))))
	}
	for ; width > 0; width -= 8 {
		dst = binary.BigEndian.AppendUint64(dst, uint64(unscaled>>(8*(width-8))))
	}
	return dst
}
