package decode

import (
	"fmt"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/names"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/source/input/infer"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
)

// Options are the settings of a decoder. The zero value reads what package output writes.
type Options struct {
	// Column returns how the scalar at a path is read.
	Column func(path string) Column
	// Shaping applies to the keys of JSON objects. Named, if set, is told of each key that is
	// not spelled as its column, which is "" if it is left out, and of the rule that applied.
	Shaping *names.Shaping
	Named   func(key, column, rule string)

	// Survey, if set, is told of each row, and must have been started on the block. It is
	// of no use after a bad row, of which it has been told a part.
	Survey *infer.Survey

	// RowEnd is jsonscan.RecordEnd or, by default, a line feed. Partial asks for Present.
	// Both are for JSON.
	RowEnd  byte
	Partial bool
}

// Column is how one scalar is read.
type Column struct {
	Style literal.Style
	// Untyped marks a STRING placeholder. A value for it gives ErrUnknownColumn, as its
	// type must be found first.
	Untyped bool
	// OrdersAsText marks an ordering column that inference made STRING.
	OrdersAsText bool
}

// Check refuses a value for a STRING column that is Untyped, or whose order as text is in doubt.
func (c *Column) Check(path string, text []byte) error {
	switch {
	case c.Untyped:
		return fault.Errorf(ErrUnknownColumn, "column %s has no type yet", path)
	case c.OrdersAsText && literal.HasDigit(text):
		return fmt.Errorf("%s %w in an ordering column of text, where 9 comes after 10: give %s if it is to be ordered as text",
			scalar.Quote(text), literal.ErrAmbiguous, option.Schema.To(path+" STRING"))
	}
	return nil
}

// findings is what all the slots of a decoder have met.
type findings struct {
	scalars   []*slot
	undecided bool
}

func (f *findings) Undecided() bool { return f.undecided }

func (f *findings) Facts(note func(path string, facts literal.Facts)) {
	for _, s := range f.scalars {
		if s.parser.Seen != 0 {
			note(s.node.Path, s.parser.Seen)
		}
	}
}
