package literal

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
)

// Order is what is known of dates such as 01/02/2024.
type Order uint8

// The orders. UnknownOrder reads only the dates that have one reading.
const (
	UnknownOrder Order = iota
	DayFirst
	MonthFirst
)

var (
	clock = regexp.MustCompile(`(?i)^(?:T|,? +(?:at )?)(\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)?` +
		`[ \x{202f}]*(?:([AP])\.?M\.?)? *(Z|UTC|GMT)?([+-]\d\d(?::?\d\d)?)?(?: UTC)?$`)

	namedMonths = []string{
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "2/Jan/2006", "02Jan2006",
		"Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "January 2 2006",
		"2006-Jan-2", "Mon, 2 Jan 2006", "Mon Jan 2 2006", "Mon, Jan 2, 2006", "Monday, January 2, 2006", "Monday, 2 January 2006",
	}
)

// ISO respells a date or a time as ISO 8601, and reports whether it names a
// zone. Text that it does not know is returned as it is.
func (s Style) ISO(text []byte) (iso []byte, zoned bool, err error) {
	if s.Layout != "" {
		if t, err := time.Parse(s.Layout, string(text)); err == nil {
			return formatByLayout(t, s.Layout), strings.Contains(s.Layout, "Z07"), nil
		}
	}
	day, parts := cutClock(text)
	iso, err = s.isoDate(day)
	if iso == nil || err != nil {
		return text, true, err
	}
	if parts == nil {
		return iso, false, nil
	}
	hour, _ := strconv.Atoi(parts[1])
	if half := strings.ToUpper(parts[5]); half != "" && hour > 12 {
		return text, true, nil
	} else if half != "" {
		hour = hour%12 + 12*strings.Count(half, "P")
	}
	return fmt.Appendf(iso, "T%02d:%s:%s%s%s", hour, parts[2], cmp.Or(parts[3], "00"), parts[4], parts[7]), parts[6]+parts[7] != "", nil
}

func formatByLayout(t time.Time, layout string) []byte {
	if hasHour := strings.Contains(layout, "15") || strings.Contains(layout, "3"); hasHour {
		return t.AppendFormat(nil, time.RFC3339Nano)
	}
	return t.AppendFormat(nil, time.DateOnly)
}

// cutClock separates a date from the time after it, which it returns as the groups
// of clock.
func cutClock(text []byte) (day []byte, parts []string) {
	colon := bytes.IndexByte(text, ':')
	if colon < 0 {
		return text, nil
	}
	day = bytes.TrimSuffix(bytes.TrimRight(text[:colon], "0123456789"), []byte(" at "))
	day = bytes.TrimRight(bytes.TrimSuffix(day, []byte("T")), ", ")
	parts = clock.FindStringSubmatch(string(text[len(day):]))
	if parts == nil {
		return text, nil
	}
	return day, parts
}

// isoDate returns nil for text that is no date.
func (s Style) isoDate(text []byte) ([]byte, error) {
	if s.Layout != "" {
		if t, err := time.Parse(s.Layout, string(text)); err == nil {
			return t.AppendFormat(nil, time.DateOnly), nil
		}
	}
	if parts, rest, ok := cutNumericDate(text); ok && len(rest) == 0 {
		return s.orderDate(parts, text)
	}
	if len(text) == len("20240115") && countDigits(text) == len(text) {
		return fmt.Appendf(nil, "%s-%s-%s", text[:4], text[4:6], text[6:]), nil
	}
	for _, layout := range namedMonths {
		if t, err := time.Parse(layout, string(text)); err == nil {
			return t.AppendFormat(nil, time.DateOnly), nil
		}
	}
	return nil, nil
}

// numericDate is three numbers with one separator between them.
type numericDate struct {
	values, widths [3]int
	separator      byte
}

func cutNumericDate(text []byte) (d numericDate, rest []byte, ok bool) {
	for i := range d.values {
		n := countDigits(text)
		if n == 0 || n > 4 {
			return d, nil, false
		}
		for _, digit := range text[:n] {
			d.values[i] = d.values[i]*10 + int(digit-'0')
		}
		d.widths[i] = n
		text = text[n:]
		if i == 2 {
			break
		}
		if len(text) == 0 || (text[0] != '-' && text[0] != '/' && text[0] != '.') || (i == 1 && text[0] != d.separator) {
			return d, nil, false
		}
		d.separator = text[0]
		text = text[1:]
	}
	return d, text, d.widths[1] <= 2
}

func (d numericDate) yearIsLast() bool {
	a, b := d.values[0], d.values[1]
	return d.widths[0] <= 2 && d.widths[2] == 4 && min(a, b) >= 1 && min(a, b) <= 12 && max(a, b) <= 31
}

func (d numericDate) provenOrder() Order {
	switch {
	case d.values[0] > 12:
		return DayFirst
	case d.values[1] > 12:
		return MonthFirst
	}
	return UnknownOrder
}

// DateFacts returns what a date, with or without a time, shows of its column's order.
func DateFacts(text []byte) Facts {
	if len(text) > 2 && text[1]-'0' <= 9 && text[2]-'0' <= 9 { // the year is first, as in most
		return 0
	}
	d, _, ok := cutNumericDate(text)
	switch {
	case !ok || !d.yearIsLast() || d.values[0] == d.values[1]:
		return 0
	case d.provenOrder() == DayFirst:
		return SawDayFirst
	case d.provenOrder() == MonthFirst:
		return SawMonthFirst
	}
	return SawUnsureDate
}

func (s Style) orderDate(d numericDate, text []byte) ([]byte, error) {
	const layout = "%04d-%02d-%02d"
	a, b, c := d.values[0], d.values[1], d.values[2]
	// 2024.1.5 and 1.2.24 are as likely versions, and 12-34-56 a code.
	shortYear := d.separator == '/' && d.widths[0] <= 2 && d.widths[2] == 2
	switch order := cmp.Or(d.provenOrder(), s.Order); {
	case d.widths[0] == 4 && d.widths[2] <= 2 && (d.separator != '.' || len(text) == len(time.DateOnly)):
		return fmt.Appendf(nil, layout, a, b, c), nil
	case !d.yearIsLast() && !shortYear:
		return nil, nil
	case s.LayoutGiven:
		return nil, fmt.Errorf("%s does not match %s", scalar.Quote(text), option.DateFormat)
	case shortYear:
		return nil, fmt.Errorf("%s %w: give %s, such as DD/MM/YY or MM/DD/YY", scalar.Quote(text), ErrAmbiguous, option.DateFormat)
	case order == DayFirst, a == b:
		return fmt.Appendf(nil, layout, c, b, a), nil
	case order == MonthFirst:
		return fmt.Appendf(nil, layout, c, a, b), nil
	}
	return nil, fmt.Errorf("%s %w: give %s DD%[4]cMM%[4]cYYYY or MM%[4]cDD%[4]cYYYY",
		scalar.Quote(text), ErrAmbiguous, option.DateFormat, d.separator)
}

// inZone returns the instant at which a zone's clocks show wall. Both are in
// microseconds.
func inZone(wall int64, zone *time.Location, text []byte) (int64, error) {
	const day = secondsPerDay * 1e6
	offsetAt := func(micros int64) int64 {
		_, seconds := time.UnixMicro(micros).In(zone).Zone()
		return int64(seconds) * 1e6
	}
	before, after := offsetAt(wall-day), offsetAt(wall+day)
	switch isBefore, isAfter := offsetAt(wall-before) == before, offsetAt(wall-after) == after; {
	case isBefore && isAfter && before != after:
		return 0, fmt.Errorf("%s happens twice in %s, as clocks go back: write it with its offset",
			scalar.Quote(text), option.Timezone.To(zone.String()))
	case isBefore:
		return wall - before, nil
	case isAfter:
		return wall - after, nil
	}
	return 0, fmt.Errorf("%s never happens in %s, as clocks go forward", scalar.Quote(text), option.Timezone.To(zone.String()))
}
