package literal

import (
	"cmp"

	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Form sorts the values in the commonest spellings into those that differ only in their
// digits, as 1.25 and 3.50 do. Values of one form show the same Facts, so after the first they
// need only be converted. The zero Form is any other text.
type Form uint16

// The form of a number has its digits before the point, those after it, and whether it starts with 0.
// It has at least one digit before the point, which leaves the small values for the other forms.
const (
	booleanForm Form = iota + 1
	dateForm
	localForm
	zonedForm
	// These are dates whose year is last: 15/01/2024, 01/15/2024, 01/02/2024 and 01/01/2024.
	dayFirstForm
	monthFirstForm
	unsureDateForm
	eitherOrderForm

	countBits  = 5
	wholeShift = countBits + 1
	// formDigits is the most digits of a number that has a form.
	formDigits = 1<<countBits - 1
)

func numberForm(n Number, text []byte) Form {
	if n.Whole+n.Fraction > formDigits {
		return 0
	}
	if n.Negative {
		text = text[1:]
	}
	f := Form(n.Whole<<wholeShift | n.Fraction<<1)
	if text[0] == '0' {
		f++
	}
	return f
}

// Digits returns how many digits stand before and after the point. It has none before if f is not of numbers.
func (f Form) Digits() (whole, fraction int) { return int(f >> wholeShift), int(f >> 1 & formDigits) }

// FormSet is a set of forms.
type FormSet [1 << countBits]uint64

func (s *FormSet) has(f Form) bool { return s[f>>wholeShift&formDigits]>>(f%64)&1 != 0 }

// Add adds f, unless it is 0.
func (s *FormSet) Add(f Form) {
	if f != 0 {
		s[f>>wholeShift] |= 1 << (f % 64)
	}
}

// AppendRoutine is Parse for a value of a routine form. It reports false, and does nothing, for other text.
func (p *Parser) AppendRoutine(dst *[]byte, text []byte) bool {
	switch p.typ.Kind {
	case schema.Boolean:
		isTrue := string(text) == "true"
		if (isTrue || string(text) == "false") && p.Routine.has(booleanForm) {
			*dst = scalar.AppendBool(*dst, isTrue)
			return true
		}
	case schema.Date:
		if days, form := p.commonDate(text); p.Routine.has(form) {
			*dst = scalar.AppendInt32(*dst, days)
			return true
		}
	case schema.Timestamp:
		if micros, form := dateOrTimestamp(text); p.Routine.has(form) {
			*dst = scalar.AppendInt64(*dst, micros)
			return true
		}
	default:
		return p.CutRoutineNumber(dst, text, false) > 0
	}
	return false
}

// commonDate reads a date that has a form.
func (p *Parser) commonDate(text []byte) (days int32, _ Form) {
	if days, ok := date(text); ok {
		return days, dateForm
	}
	d, rest, ok := cutNumericDate(text)
	if !ok || len(rest) > 0 || !d.yearIsLast() || p.style.Layout != "" {
		return 0, 0
	}
	day, month, form := d.values[0], d.values[1], unsureDateForm
	switch {
	case day > 12:
		form = dayFirstForm
	case month > 12:
		form = monthFirstForm
	case day == month:
		form = eitherOrderForm
	case p.style.Order == UnknownOrder:
		return 0, 0
	}
	if cmp.Or(d.provenOrder(), p.style.Order) == MonthFirst {
		day, month = month, day
	}
	if days, ok = daysSince1970(d.values[2], month, day); !ok {
		return 0, 0
	}
	return days, form
}

// CutRoutineNumber is AppendRoutine for numbers, and returns the length of the number or 0.
// With goesOn, other text may follow it, as in JSON.
func (p *Parser) CutRoutineNumber(dst *[]byte, text []byte, goesOn bool) int {
	n, length := CutNumber(text)
	if length == 0 || !p.Routine.has(numberForm(n, text)) {
		return 0
	}
	if length < len(text) && (!goesOn || text[length] == '.' || text[length]|0x20 == 'e') {
		return 0
	}
	signed := n.digits
	if n.Negative {
		signed = -signed
	}
	// The form decides whether a number fits, except for an INT and a long DOUBLE.
	switch kind := p.typ.Kind; {
	case kind == schema.BigInt:
		*dst = scalar.AppendInt64(*dst, signed)
	case kind == schema.Decimal:
		*dst = appendDecimal(*dst, signed*powersOfTen[p.typ.Scale-n.Fraction], p.width)
	case kind == schema.Double && n.Whole+n.Fraction <= FloatDigits:
		f, _ := n.Float()
		*dst = scalar.AppendFloat64(*dst, f)
	default:
		out, ok := p.appendNumber(*dst, n, text[:length])
		if !ok {
			return 0
		}
		*dst = out
	}
	return length
}
