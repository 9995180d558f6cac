// Package infer chooses, for the values in text files, types that hold them all
// exactly, and unites them with the types of other files.
//
// Each worker keeps a Survey of the blocks that it reads. Surveys merge to the
// same result however the blocks were shared out.
package infer

import (
	"errors"
	"fmt"
	"io"

	"github.com/bucketlake/bucketlake/internal/rows/names"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/source/input/jsonscan"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
)

// Survey sums up rows of text. It must be given blocks in input order.
type Survey struct {
	Rows int64
	// Bytes is the size of the values as text, with a byte between them.
	Bytes int64
	// SkipBadRows passes over the rows that are malformed, but whose end is known.
	SkipBadRows bool
	// Shaping applies to the keys of JSON. Applied is its rules that did, once Columns has run.
	Shaping *names.Shaping
	Applied []string
	// Unread names the JSON keys whose values do not matter. It may be nil.
	Unread func(key string) bool
	// TooManyKeysAdvice ends the error for objects with too many keys. It may name the caller's options.
	TooManyKeysAdvice string
	// Missed says that a Tally could not take a value, for which AddJSON would give an error.
	Missed bool

	style literal.Style
	// row has the keys of JSON as they are written, and cells the columns of CSV.
	row, cells node
	keys       int // that ever had a node
	at         Position
	tallies    []Tally // by cell
	csv        csvscan.Scanner
	lines      jsonscan.Lines
}

// NewSurvey returns a survey of no rows. The style applies to JSON.
func NewSurvey(style literal.Style) *Survey {
	return &Survey{
		TooManyKeysAdvice: "give their column the type STRING, or leave it out",
		row:               node{isRow: true}, cells: node{isRow: true}, style: style,
	}
}

// AddValue notes a value that is in no row, but counts for a column. It is null if empty.
func (s *Survey) AddValue(at Position, column string, text []byte, style literal.Style) {
	if n, _ := s.cells.child([]byte(column), at); len(text) > 0 {
		n.addCell(text, &style)
	}
}

// AddCSV notes a block's rows, whose cells have the given styles. With an error it returns the bad row's offset.
func (s *Survey) AddCSV(file int, table csvscan.Table, styles []literal.Style, block []byte) (int, error) {
	s.StartCSV(file, table, styles, block)
	s.csv.Reset(block, table.Dialect)
	for {
		cells, err := s.csv.Next()
		if err == nil {
			err = table.CheckRow(cells)
		}
		switch {
		case errors.Is(err, io.EOF):
			return 0, nil
		case err != nil && s.SkipBadRows && !csvscan.RowEndUnknown(err):
			continue
		case err != nil:
			return s.csv.RowStart(), err
		}
		s.Rows++
		for i := range s.tallies {
			if t := &s.tallies[i]; !t.IsDone() {
				t.AddCell(&cells[i])
			}
		}
	}
}

// AddColumns notes the columns of a header, which may have no rows.
func (s *Survey) AddColumns(file int, columns []string) { s.cellNodes(file, columns) }

func (s *Survey) cellNodes(file int, columns []string) []*node {
	nodes := make([]*node, len(columns))
	for i, name := range columns {
		nodes[i] = &node{}
		if name != "" && name != csvscan.Excluded {
			nodes[i], _ = s.cells.child([]byte(name), Position{File: file, Index: i})
		}
	}
	return nodes
}

// AddJSON notes the rows of a block that starts at the given place. With an
// error it returns the bad row's offset.
func (s *Survey) AddJSON(start Position, block []byte, rowEnd byte) (int, error) {
	s.StartJSON(start)
	s.lines.Reset(block, rowEnd)
	for {
		if err := s.addLine(); errors.Is(err, io.EOF) {
			return 0, nil
		} else if err != nil {
			return s.lines.RowStart(), err
		}
	}
}

func (s *Survey) addLine() error {
	err := s.lines.Next()
	if s.SkipBadRows && !errors.Is(err, io.EOF) && (err != nil || !wellFormed(s.lines.Line)) {
		return nil
	} else if err != nil {
		return err
	}
	s.Rows++
	if err := s.addObject(&s.row, 0); err != nil {
		return err
	}
	return s.lines.Line.End()
}

// wellFormed reads a copy of a row ahead, since what a survey has noted of a bad
// row cannot be taken back.
func wellFormed(row jsonscan.Scanner) bool {
	_, err := row.Text(jsonscan.Object)
	return err == nil && row.End() == nil
}

func (s *Survey) addValue(n *node, depth int) error {
	in := &s.lines.Line
	kind := in.Peek()
	switch kind {
	case jsonscan.Object:
		n.add(hasObject)
		if !n.isText() {
			s.Bytes++
			return s.addObject(n, depth)
		}
	case jsonscan.Array:
		n.add(hasArray)
		if !n.isText() {
			s.Bytes++
			return s.addArray(n, depth)
		}
	}
	text, err := in.Text(kind)
	if err == nil {
		s.addScalar(n, kind, text)
	}
	return err
}

// addScalar also takes the arrays and objects of a column of text.
func (s *Survey) addScalar(n *node, kind jsonscan.Kind, text []byte) {
	s.Bytes += int64(len(text)) + 1
	switch {
	case n.isDone() || kind == jsonscan.Null:
	case n.isText():
		n.texts.add(text)
	case kind == jsonscan.Number:
		if number, length := literal.CutNumber(text); length > 0 {
			n.addNumber(number, text, length, false)
		} else {
			n.add(hasNumber | hasNonFinite)
		}
	case kind == jsonscan.String:
		n.addString(text, &s.style)
	case kind == jsonscan.Boolean:
		n.add(hasBoolean)
	}
}

func (s *Survey) addArray(n *node, depth int) (err error) {
	if depth >= schema.MaxDepth {
		return jsonscan.ErrTooDeep
	}
	if n.element == nil {
		n.element = &node{}
	}
	in := &s.lines.Line
	for more := in.Enter(jsonscan.Array); more; more, err = in.More(jsonscan.Array) {
		if err := s.addValue(n.element, depth+1); err != nil {
			return err
		}
	}
	return err
}

func (s *Survey) addObject(n *node, depth int) (err error) {
	if depth >= schema.MaxDepth {
		return jsonscan.ErrTooDeep
	}
	in, next := &s.lines.Line, 0
	if !n.first.seen && !n.isRow {
		defer n.noteFirstObject(s.at)
	}
	for more := in.Enter(jsonscan.Object); more; more, err = in.More(jsonscan.Object) {
		var child *node
		if next < len(n.fields) && in.Accept(&n.fields[next].key) {
			child = &n.fields[next].node
		} else {
			key, err := in.Key()
			if err != nil {
				return err
			}
			if child, next, err = s.field(n, key); err != nil {
				return err
			}
		}
		if err := s.addValue(child, depth+1); err != nil {
			return err
		}
		next++
	}
	return err
}

// field is n.child, within the limits on keys.
func (s *Survey) field(n *node, key []byte) (child *node, index int, _ error) {
	s.at.Index++
	known := len(n.fields)
	child, index = n.child(key, s.at)
	s.keys += max(0, len(n.fields)-known)
	switch {
	case len(n.fields) > csvscan.MaxCells:
		return nil, 0, errTooManyColumns
	case s.keys > maxKeys:
		return nil, 0, fmt.Errorf("the objects have more than %d nested keys: %s", maxKeys, s.TooManyKeysAdvice)
	case n.isRow && len(n.fields) > known && s.Unread != nil && s.Unread(string(key)):
		child.add(hasText)
	}
	return child, index, nil
}

// Merge adds what another survey saw.
func (s *Survey) Merge(o *Survey) {
	s.Rows += o.Rows
	s.Bytes += o.Bytes
	s.row.merge(&o.row)
	s.cells.merge(&o.cells)
}
