package timeline

import (
	"regexp"
	"time"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

var (
	instantText = regexp.MustCompile(`^\d{14}(\d{3})?$`)
	noSeconds   = regexp.MustCompile(`^(\d{4}-\d\d-\d\d[T ]\d\d:\d\d)($|[Z+-])`)
)

// ParseMoment returns the instant time that text stands for. text is an instant,
// or a date with or without a time of day, such as 2024-01-15, 2024-01-15 08:30
// or 2024-01-15T08:30:00+01:00. It is in UTC unless it has a zone.
func ParseMoment(text string) (string, error) {
	var t time.Time
	var err error
	if instantText.MatchString(text) {
		t, err = ParseTime(text)
	} else {
		var value []byte
		if value, err = scalar.Parse(nil, schema.Type{Kind: schema.Timestamp}, []byte(noSeconds.ReplaceAllString(text, "$1:00$2"))); err == nil {
			t = scalar.Time(value)
		}
	}
	if err != nil || t.Year() < 0 || t.Year() > 9999 {
		return "", fault.BadInput("%s is neither an instant such as 20240115083000123 nor a time such as 2024-01-15 or 2024-01-15T08:30:00Z", scalar.Quote([]byte(text)))
	}
	return FormatTime(t), nil
}
