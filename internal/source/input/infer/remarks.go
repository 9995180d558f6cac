package infer

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
)

// sampledTexts is how many values of a text column a survey looks at.
const sampledTexts = 64

// texts is what the first values of a text column look like. It affects remarks, and never a type.
type texts struct {
	count      int
	resembling int    // those that look like values of another type
	example    string // the first
	digits     bool   // whether any has a digit
}

// measureOrFlag matches a number with a unit, and the words that a BOOLEAN column takes.
var measureOrFlag = regexp.MustCompile(`^([A-Z]{3} )?[-+]?[\d.,]*\d ?\pL{0,3}$|^(?i:yes|no|y|n|t|f|true|false)$`)

func (t *texts) add(text []byte) {
	const longest = 100
	text = text[:min(len(text), longest)]
	if t.count == 0 && t.example == "" {
		t.example = string(text)
	}
	t.count++
	t.digits = t.digits || literal.HasDigit(text)
	if literal.ResemblesNumberOrTime(text) || measureOrFlag.Match(text) {
		t.resembling++
	}
}

func (t *texts) merge(o texts) {
	t.count += o.count
	t.resembling += o.resembling
	t.example = max(t.example, o.example)
	t.digits = t.digits || o.digits
}

// isSerialDate reports whether a spreadsheet would show a number as a day of 2000 to 2049.
func isSerialDate(n literal.Number, text []byte) bool {
	days, ok := n.Float()
	if !ok {
		days, _ = strconv.ParseFloat(string(text), 64)
	}
	return days >= 36526 && days < 54789
}

// isCompactDate reports whether text, which starts with n, spells a day of 1900 to 2099, as 20240115 does.
func isCompactDate(n literal.Number, text []byte) bool {
	number, ok := n.Int()
	year, month, day := int(number/10000), time.Month(number/100%100), int(number%100)
	if !ok || len(text) != len("20240115") || year < 1900 || year >= 2100 || month < time.January || month > time.December {
		return false
	}
	return day >= 1 && (day <= 28 || time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Day() == day)
}

// remark explains the type of a column to a user who might expect another, or returns "".
func (s *summary) remark(f schema.Field) string {
	declare := func(typeName string) fault.Setting { return option.Schema.To(f.Name + " " + typeName) }
	switch kind := f.Type.Kind; {
	case kind == 0:
		return "has no values, so a later load will decide its type; until then it is STRING"
	case kind == schema.String && s.texts.example != "" && (s.traits&(numbers|times|hasBoolean) != 0 || 2*s.texts.resembling >= s.texts.count):
		return "is STRING, because it holds " + scalar.Quote([]byte(s.texts.example))
	case kind == schema.String && s.traits&(numbers|times|hasBoolean) != 0:
		return "is STRING, because no other type holds all its values"
	case kind.Numeric() && s.traits&(notSerial|hasNonFinite) == 0:
		return fmt.Sprintf("is %s; if it holds a spreadsheet's dates, give %s %s", f.Type, declare("TIMESTAMP"), option.Epoch.To("excel"))
	case kind == schema.BigInt && s.traits&notCompactDate == 0:
		return fmt.Sprintf("is BIGINT; if it holds dates, give %s", declare("DATE"))
	case kind.Numeric() && s.traits&(hasGroups|hasFraction) == hasGroups:
		return fmt.Sprintf("is %s, as its digits are taken to be grouped; if it holds lists or codes, give %s", f.Type, declare("STRING"))
	case kind != schema.Double:
	case s.traits&hasRounded != 0:
		return "is DOUBLE, because it has numbers such as 1.23457E+11, which may be long ids that a spreadsheet has rounded"
	case s.traits&hasNonFinite != 0 && (s.fraction == moneyScale || s.traits&notWhole == 0):
		return "is DOUBLE, because it holds NaN or an infinity"
	case s.traits&notWhole == 0:
		return fmt.Sprintf("is DOUBLE, because its whole numbers are written as 1.0 is; for integers give %s", declare("BIGINT"))
	case s.fraction == moneyScale && s.whole+moneyScale <= shortDecimal:
		return fmt.Sprintf("is DOUBLE, because not all its numbers have two fraction digits; for exact amounts give %s", declare("DECIMAL(18,2)"))
	}
	return ""
}
