package literal

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/internal/scalar"
)

// ErrAmbiguous is matched by the error for a value with two readings. It is the
// fault of the whole column, not of the row where it shows.
var ErrAmbiguous = errors.New("is ambiguous")

// Style is how a column spells its values. The zero value reads what scan prints.
type Style struct {
	Mark  Mark
	Order Order
	// Layout, from DateLayout, is tried before the usual spellings of dates.
	Layout string
	// Zone is that of times that name none. Nil is UTC.
	Zone *time.Location
}

// Nulls is the markers that the user gave for null. They replace the usual ones.
type Nulls []string

// Given reports whether a bare cell is null in a column of any type.
func (n Nulls) Given(cell []byte) bool {
	return slices.ContainsFunc(n, func(marker string) bool { return marker == string(cell) })
}

var startsNull = [256]bool{' ': true, '\t': true, 'N': true, 'n': true, '#': true, '<': true, '\\': true}

// MayBeNull is a quick test, which Usual would confirm, of a cell that is not empty.
func MayBeNull(cell []byte) bool { return startsNull[cell[0]] }

// Usual reports whether a bare cell is null in a column that is not text.
func (n Nulls) Usual(cell []byte) bool {
	switch cell = bytes.TrimSpace(cell); string(cell) {
	case "":
		return true
	case "NULL", "null", "Null", "NA", "N/A", "n/a", "#N/A", "<NA>", "None", "NaT", `\N`:
		return len(n) == 0
	}
	return n.Given(cell)
}

// NotUTF8 is the error for a file's text that is not valid UTF-8.
func NotUTF8(text []byte) error {
	return fmt.Errorf("%w: give --encoding, such as windows-1252 or utf-16", scalar.NotUTF8(text))
}
