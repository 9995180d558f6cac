package decode

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/source/input/infer"
	"github.com/bucketlake/bucketlake/internal/source/input/jsonscan"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
)

type csvDecoder struct {
	csvscan.Table
	findings
	rows   csvscan.Scanner
	nested jsonscan.Scanner
	batch  *column.Batch
	slots  []*slot // by cell; nil for a cell that is ignored
	absent []*schema.Node
	survey *infer.Survey
	// validText says that the whole block is UTF-8, which is cheaper to find
	// out than cell by cell.
	validText bool
}

// NewCSV returns a decoder into columns; those that table lacks are null. So is
// a bare empty cell, and a quoted one unless the column is STRING or BINARY.
// Nested columns are JSON text.
func NewCSV(columns *schema.Schema, table csvscan.Table, opts Options) Decoder {
	d := &csvDecoder{Table: table, survey: opts.Survey, batch: column.NewBatch(columns), slots: make([]*slot, len(table.Columns))}
	for i, name := range table.Columns {
		if n := columns.Column(name); n != nil {
			d.slots[i] = newSlot(d.batch, n, &opts, &d.findings)
		}
	}
	for _, n := range columns.Columns() {
		if !slices.Contains(table.Columns, n.Name) {
			d.absent = append(d.absent, n)
		}
	}
	return d
}

func (d *csvDecoder) Batch() *column.Batch    { return d.batch }
func (d *csvDecoder) Row() (start, end int)   { return d.rows.Row() }
func (d *csvDecoder) Present() *column.Vector { return nil }

func (d *csvDecoder) Reset(block []byte) {
	d.rows.Reset(block, d.Dialect)
	d.validText = utf8.Valid(block)
	for i, s := range d.slots {
		if s == nil {
			continue
		}
		s.forgetFields()
		// A nested column is one cell of text to a survey, and appendJSON must not tell it more.
		if d.survey != nil && !s.kind.Nested() {
			s.setTally(&d.survey.Cells()[i])
		}
	}
}

func (d *csvDecoder) Next() error {
	row := d.batch.Rows()
	err := d.appendRow()
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return reject(d.batch, row, err)
}

func (d *csvDecoder) appendRow() error {
	cells, err := d.rows.Next()
	if err != nil {
		return err
	}
	if err := d.CheckRow(cells); err != nil {
		return err
	}
	if err := d.checkMarkers(cells); err != nil {
		return err
	}
	if d.survey != nil {
		d.survey.Rows++
	}
	mayBeRoutine, hasMarkers := d.validText, len(d.Nulls) > 0
	for i, s := range d.slots {
		text := cells[i].Text
		if s != nil && mayBeRoutine && (!hasMarkers || !d.Nulls.Given(text)) && s.appendRoutineCell(text) {
			continue
		}
		if err := d.appendCell(i, &cells[i]); err != nil {
			return err
		}
	}
	for _, n := range d.absent {
		d.batch.AppendNull(n, 0)
	}
	return nil
}

func (d *csvDecoder) appendCell(i int, cell *csvscan.Cell) error {
	if d.survey != nil {
		d.survey.Cells()[i].AddCell(cell)
	}
	switch s := d.slots[i]; {
	case s == nil:
		if d.Columns[i] == "" && len(cell.Text) > 0 {
			return fmt.Errorf("cell %d holds %s, but has no name in the header", i+1, scalar.Quote(cell.Text))
		}
	case len(cell.Text) == 0 && (!cell.Quoted || !s.isText()),
		(!cell.Quoted || len(cell.Text) == 0) && d.Nulls.Given(cell.Text):
		d.batch.AppendNull(s.node, 0)
	case s.kind == schema.String && !d.validText && !utf8.Valid(cell.Text):
		return columnError(s.node, literal.NotUTF8(cell.Text))
	case s.kind == schema.String:
		s.appendText(cell.Text, 0)
		if s.checked || len(cell.Text) == 0 || literal.MayBeNull(cell.Text) {
			return d.checkText(s, cell)
		}
	case !s.isText() && literal.MayBeNull(cell.Text) && !cell.Quoted && d.Nulls.Usual(cell.Text):
		d.batch.AppendNull(s.node, 0)
	case s.kind.Nested():
		return d.appendNested(s, cell.Text)
	default:
		return s.appendParsed(&s.parser, cell.Text, 0)
	}
	return nil
}

// checkMarkers refuses a cell that earlier loads took for null, and that this one would store.
// A dump's \N is left to the checks of escapes.
func (d *csvDecoder) checkMarkers(cells []csvscan.Cell) error {
	if len(d.EarlierNulls) == 0 {
		return nil
	}
	for i, s := range d.slots {
		cell := &cells[i]
		if s == nil || cell.Quoted != (len(cell.Text) == 0) || !d.EarlierNulls.Given(cell.Text) || string(cell.Text) == csvscan.DumpNull {
			continue
		}
		if s.isText() || !d.Nulls.Usual(cell.Text) {
			return columnError(s.node, fmt.Errorf(`%s %w, as earlier loads took it for null: give %s '%s' again, or %[3]s '\N' if it is a value`,
				scalar.Quote(cell.Text), literal.ErrAmbiguous, option.Nulls, cell.Text))
		}
	}
	return nil
}

// checkText judges a cell of a STRING column that may not be plain text.
func (d *csvDecoder) checkText(s *slot, cell *csvscan.Cell) error {
	isMarker := !cell.Quoted && d.Nulls.Usual(cell.Text)
	switch {
	case isMarker && string(cell.Text) == csvscan.DumpNull && d.Dialect.Escape == csvscan.EscapeUnknown:
		return columnError(s.node, fmt.Errorf(`\N %w: give %s if Postgres or MySQL wrote the file, `+
			`%s '\N' if it is null and other backslashes are text, or %s if it is text too`,
			literal.ErrAmbiguous, option.Escape.To("dump"), option.Nulls, option.Escape.To("none")))
	case !cell.Quoted && string(cell.Text) == "NULL":
		s.parser.Seen |= literal.SawNullWord
	case len(cell.Text) == 0 && d.Dialect.Escape != csvscan.EscapeDump:
		s.parser.Seen |= literal.SawQuotedEmpty
	}
	if isMarker || len(cell.Text) == 0 { // in a column of another type it would be null
		return nil
	}
	return s.check(cell.Text)
}

func (d *csvDecoder) appendNested(s *slot, text []byte) (err error) {
	if s.kind == schema.List && text[0] == '{' {
		if text, err = postgresArrayAsJSON(text); err != nil {
			return columnError(s.node, err)
		}
	}
	d.nested.Reset(text)
	if err := s.appendJSON(&d.nested, 0); err != nil {
		return err
	}
	if err := d.nested.End(); err != nil {
		return columnError(s.node, err)
	}
	return nil
}
