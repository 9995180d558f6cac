package literal

import "time"

const secondsPerDay = 24 * 60 * 60

// daysBefore is by month, counted from 0, in a year that is not a leap year.
var daysBefore = [13]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// date reads 2024-01-15 as days since 1970.
func date(text []byte) (days int32, ok bool) {
	if len(text) != len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	century, yearOfCentury, month, day := pair(text), pair(text[2:]), pair(text[5:]), pair(text[8:])
	if century < 0 || yearOfCentury < 0 {
		return 0, false
	}
	return daysSince1970(century*100+yearOfCentury, month, day)
}

func daysSince1970(year, month, day int) (days int32, ok bool) {
	if year == 0 || month < 1 || month > 12 {
		return 0, false
	}
	first, next := daysBefore[month-1], daysBefore[month]
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) && month >= 2 {
		next++
		if month > 2 {
			first++
		}
	}
	const daysBefore1970 = 719_162
	past := year - 1
	return int32(past*365 + past/4 - past/100 + past/400 + first + day - 1 - daysBefore1970), day >= 1 && day <= next-first
}

// timestamp reads 2024-01-15T10:30:00.25+02:00 as microseconds since 1970. A
// space may stand for the T; the fraction and the zone are optional.
func timestamp(text []byte) (micros int64, zoned, ok bool) {
	if len(text) < len(time.DateTime) || (text[10] != 'T' && text[10] != ' ') || text[13] != ':' || text[16] != ':' {
		return 0, false, false
	}
	days, ok := date(text[:10])
	hour, minute, second := pair(text[11:]), pair(text[14:]), pair(text[17:])
	if !ok || hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59 {
		return 0, false, false
	}
	rest := text[len(time.DateTime):]
	if len(rest) > 1 && rest[0] == '.' && rest[1]-'0' <= 9 {
		rest = rest[1:]
		for unit := int64(100_000); unit > 0 && len(rest) > 0 && rest[0]-'0' <= 9; unit /= 10 {
			micros += unit * int64(rest[0]-'0')
			rest = rest[1:]
		}
	}
	offset, ok := zoneSeconds(rest)
	return (int64(days)*secondsPerDay+int64(hour*3600+minute*60+second-offset))*1e6 + micros, len(rest) > 0, ok
}

// dateOrTimestamp reads either as microseconds since 1970. The form is 0 for other text.
func dateOrTimestamp(text []byte) (micros int64, _ Form) {
	switch micros, zoned, ok := timestamp(text); {
	case ok && zoned:
		return micros, zonedForm
	case ok:
		return micros, localForm
	}
	if days, ok := date(text); ok {
		return int64(days) * secondsPerDay * 1e6, dateForm
	}
	return 0, 0
}

func zoneSeconds(zone []byte) (int, bool) {
	minutes := 0
	switch {
	case len(zone) == 0, string(zone) == "Z":
		return 0, true
	case len(zone) == len("+02:00") && zone[3] == ':':
		minutes = pair(zone[4:])
	case len(zone) == len("+0200"):
		minutes = pair(zone[3:])
	case len(zone) != len("+02"):
		return 0, false
	}
	hours := pair(zone[1:])
	seconds, ok := hours*3600+minutes*60, hours >= 0 && hours <= 23 && minutes >= 0 && minutes <= 59
	if zone[0] == '-' {
		return -seconds, ok
	}
	return seconds, ok && zone[0] == '+'
}

// pair reads two digits, or gives -1.
func pair(text []byte) int {
	tens, units := text[0]-'0', text[1]-'0'
	if tens > 9 || units > 9 {
		return -1
	}
	return int(tens)*10 + int(units)
}
