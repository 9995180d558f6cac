package decode

import (
	"errors"
	"io"
	"unicode/utf8"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/input/jsonscan"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

type csvDecoder struct {
	dialect csvscan.Dialect
	rows    csvscan.Scanner
	nested  jsonscan.Scanner
	batch   *column.Batch
	slots   []*slot // by cell; nil for a cell that is ignored
	// validText says that the whole block is UTF-8, which is cheaper to find
	// out than cell by cell.
	validText bool
}

// NewCSV returns a decoder into columns, which must all be in header. A bare
// empty cell is null, and so is a quoted one unless the column is STRING or
// BINARY. Nested columns are JSON text.
func NewCSV(columns *schema.Schema, header []string, dialect csvscan.Dialect) Decoder {
	d := &csvDecoder{dialect: dialect, batch: column.NewBatch(columns), slots: make([]*slot, len(header))}
	for i, name := range header {
		if n := columns.Column(name); n != nil {
			d.slots[i] = newSlot(d.batch, n, func(_, _ string) {})
		}
	}
	return d
}

func (d *csvDecoder) Batch() *column.Batch    { return d.batch }
func (d *csvDecoder) Row() (start, end int)   { return d.rows.Row() }
func (d *csvDecoder) Present() *column.Vector { return nil }

func (d *csvDecoder) Reset(block []byte) {
	d.rows.Reset(block, d.dialect)
	d.validText = utf8.Valid(block)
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
	for i, s := range d.slots {
		switch cell := &cells[i]; {
		case s == nil:
		case len(cell.Text) == 0 && (!cell.Quoted || (s.kind != schema.String && s.kind != schema.Bytes)):
			d.batch.AppendNull(s.node, 0)
		case s.kind == schema.String && !d.validText && !utf8.Valid(cell.Text):
			err = columnError(s.node, scalar.NotUTF8(cell.Text))
		case s.kind == schema.String:
			s.vector.Append(cell.Text, 0)
		case s.kind.Nested():
			err = d.appendNested(s, cell.Text)
		default:
			err = s.appendParsed(cell.Text, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *csvDecoder) appendNested(s *slot, text []byte) error {
	d.nested.Reset(text)
	if err := s.appendJSON(&d.nested, 0); err != nil {
		return err
	}
	if err := d.nested.End(); err != nil {
		return columnError(s.node, err)
	}
	return nil
}
