package literal

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// parseRespelled reads what is not in the commonest spelling, by way of the one
// that package scalar reads.
func (p *Parser) parseRespelled(dst, text []byte) ([]byte, error) {
	trimmed := bytes.TrimSpace(text)
	switch kind := p.typ.Kind; {
	case kind.Numeric():
		var err error
		if p.plain, err = p.style.Mark.Plain(p.plain[:0], trimmed); err != nil {
			return dst, err
		}
		if isWhole := kind == schema.BigInt || (kind == schema.Decimal && p.typ.Scale == 0); isWhole && isRounded(p.plain) {
			return dst, fmt.Errorf("%s is a long number as a spreadsheet rounds it: format the column as text or as a number, and export it again", scalar.Quote(text))
		}
		return scalar.Parse(dst, p.typ, p.plain)
	case kind == schema.Boolean:
		return p.parseBoolean(dst, trimmed)
	case kind == schema.Date, kind == schema.Timestamp:
		return p.parseTime(dst, trimmed)
	}
	return scalar.Parse(dst, p.typ, text)
}

// isRounded knows 1.23457E+11, which is what Excel saves of a number with twelve
// digits or more. Read as it is, it would make one id of many.
func isRounded(plain []byte) bool {
	n, length := CutNumber(plain)
	rest, ok := bytes.CutPrefix(plain[length:], []byte("E+"))
	number, _ := CutNumber(rest)
	exponent, _ := number.Int()
	return ok && exponent >= 11 && n.Fraction > 0 && int64(n.Fraction) < exponent
}

func (p *Parser) parseBoolean(dst, text []byte) ([]byte, error) {
	for i, word := range [...]string{"false", "true", "no", "yes", "n", "y", "off", "on"} {
		if strings.EqualFold(string(text), word) {
			return scalar.AppendBool(dst, i%2 == 1), nil
		}
	}
	return scalar.Parse(dst, p.typ, text)
}

func (p *Parser) parseTime(dst, text []byte) ([]byte, error) {
	local := p.style.Zone != nil && p.typ.Kind == schema.Timestamp
	if p.style.Layout == "" && !local {
		if out, err := scalar.Parse(dst, p.typ, text); err == nil {
			return out, nil
		}
	}
	iso, zoned, err := p.style.ISO(text)
	if err != nil {
		return dst, err
	}
	out, err := scalar.Parse(dst, p.typ, iso)
	switch {
	case err != nil && !bytes.Equal(iso, text):
		return dst, fmt.Errorf("reading %s: %w", scalar.Quote(text), err)
	case err != nil:
		return dst, fmt.Errorf("%w; --date-format gives other spellings", err)
	case local && !zoned:
		micros, err := inZone(scalar.Int(out[len(dst):]), p.style.Zone, text)
		return scalar.AppendInt64(dst, micros), err
	}
	return out, nil
}

// TimeKind returns DATE or TIMESTAMP if text spells one, even ambiguously.
func (s Style) TimeKind(text []byte) (schema.Kind, bool) {
	if _, ok := date(text); ok {
		return schema.Date, true
	}
	if _, ok := timestamp(text); ok {
		return schema.Timestamp, true
	}
	if s.Layout == "" && countDigits(text) == len(text) { // 20240115 is as likely an id
		return 0, false
	}
	kind := schema.Date
	iso, _, err := s.ISO(text)
	if bytes.IndexByte(iso, ':') >= 0 {
		kind = schema.Timestamp
	}
	if err != nil {
		return kind, true
	}
	// A date must fit TIMESTAMP too, which its column is if another value has a time.
	_, err = scalar.Parse(nil, schema.Type{Kind: schema.Timestamp}, iso)
	return kind, err == nil
}
