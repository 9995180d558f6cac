package literal

import (
	"math"
	"strconv"

	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// Parser reads values of one scalar type.
type Parser struct {
	typ   schema.Type
	width int
	style Style
	plain []byte
}

// NewParser returns the parser of t.
func NewParser(t schema.Type, style Style) Parser {
	return Parser{typ: t, width: t.Width(), style: style}
}

// Parse is scalar.Parse for the parser's type, but takes the spellings of its style too.
func (p *Parser) Parse(dst, text []byte) ([]byte, error) {
	switch kind := p.typ.Kind; {
	case kind.Numeric():
		if n, length := CutNumber(text); length > 0 && length == len(text) && (n.Fraction == 0 || p.style.Mark.TakesPoint()) {
			if out, ok := p.appendNumber(dst, n, text); ok {
				return out, nil
			}
		}
	case kind == schema.Boolean:
		if isTrue := string(text) == "true"; isTrue || string(text) == "false" {
			return scalar.AppendBool(dst, isTrue), nil
		}
	case p.style.Layout != "":
	case kind == schema.Date:
		if days, ok := date(text); ok {
			return scalar.AppendInt32(dst, days), nil
		}
	case kind == schema.Timestamp && p.style.Zone == nil:
		if micros, ok := timestamp(text); ok {
			return scalar.AppendInt64(dst, micros), nil
		}
		if days, ok := date(text); ok {
			return scalar.AppendInt64(dst, int64(days)*secondsPerDay*1e6), nil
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
		if !ok && n.Fraction > 0 {
			var err error
			f, err = strconv.ParseFloat(string(text), 64)
			ok = err == nil && f != 0
		}
		return scalar.AppendFloat64(dst, f), ok
	case schema.Decimal:
		unscaled, ok := n.Unscaled(p.typ.Precision, p.typ.Scale)
		for shift := 8 * (p.width - 1); shift >= 0; shift -= 8 {
			dst = append(dst, byte(unscaled>>shift))
		}
		return dst, ok
	default:
		return dst, false
	}
}
