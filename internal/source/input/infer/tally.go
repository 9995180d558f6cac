package infer

import (
	"bytes"

	"github.com/bucketlake/bucketlake/internal/source/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/source/input/jsonscan"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
)

// Tally takes the values of one column of a block for a survey. Through tallies, a decoder
// that is reading the block anyway leaves the survey as AddCSV or AddJSON would.
type Tally struct {
	survey *Survey
	node   *node
	style  *literal.Style
	nulls  literal.Nulls
}

// StartCSV starts on a block whose cells have the given styles.
func (s *Survey) StartCSV(file int, table csvscan.Table, styles []literal.Style, block []byte) {
	s.Bytes += int64(len(block))
	s.tallies = s.tallies[:0]
	for i, n := range s.cellNodes(file, table.Columns) {
		s.tallies = append(s.tallies, Tally{survey: s, node: n, style: &styles[i], nulls: table.Nulls})
	}
}

// Cells returns the tally of each cell of the block of CSV.
func (s *Survey) Cells() []Tally { return s.tallies }

// IsSettled reports, of the value that p has just parsed and the tally has been given, whether
// others of its form could tell the survey nothing more. That lasts until the column IsText.
func (t *Tally) IsSettled(p *literal.Parser) bool { return t.node.isSettled(p.Form, p.Exact()) }

// IsText reports whether no value could change the column's type, which is STRING.
func (t *Tally) IsText() bool { return t.node.isText() }

// IsDone reports whether no value could tell the survey anything more.
func (t *Tally) IsDone() bool { return t.node.isDone() }

// AddCell notes a cell of CSV.
func (t *Tally) AddCell(cell *csvscan.Cell) {
	switch text := cell.Text; {
	case t.node.isDone(), len(text) == 0:
	case cell.Quoted, len(t.nulls) == 0 && !literal.MayBeNull(text) && text[len(text)-1] > ' ':
		t.node.addCell(text, t.style)
	case !t.nulls.Given(text) && !t.nulls.Usual(text):
		t.node.addCell(bytes.TrimSpace(text), t.style)
	}
}

// StartJSON starts on a block that begins at the given place.
func (s *Survey) StartJSON(start Position) { s.at = start }

// Key returns the tally for a key of the rows of JSON.
func (s *Survey) Key(key []byte) Tally {
	n, _, err := s.field(&s.row, key)
	if err != nil {
		s.Missed = true
		n = &node{}
	}
	return Tally{survey: s, node: n}
}

// AddJSON notes a value, given as [jsonscan.Scanner.Text] returns it.
func (t *Tally) AddJSON(kind jsonscan.Kind, text []byte) {
	if kind != jsonscan.Array && kind != jsonscan.Object {
		t.survey.addScalar(t.node, kind, text)
		return
	}
	t.survey.lines.Line.Reset(text)
	if t.survey.addValue(t.node, 1) != nil {
		t.survey.Missed = true
	}
}

// Save returns a function that takes the survey back to its present state, between two blocks.
func (s *Survey) Save() (restore func()) {
	saved := *s
	saved.row = s.row.clone()
	saved.cells = s.cells.clone()
	return func() { *s = saved }
}
