package decode

import (
	"cmp"
	"errors"
	"io"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input/jsonscan"
)

type jsonDecoder struct {
	jsonscan.Lines
	findings
	rowEnd  byte
	row     *slot
	present *column.Vector
	bitmap  []byte
}

// NewJSON returns a decoder into all of target's columns. An absent key is
// null, and a STRING takes any value, as the text that spells it.
func NewJSON(target *schema.Schema, opts Options) Decoder {
	row := &schema.Node{Field: schema.Field{Type: schema.StructOf(target.Fields()...)}, Children: target.Columns()}
	d := &jsonDecoder{rowEnd: cmp.Or(opts.RowEnd, '\n')}
	d.row = newSlot(column.NewBatch(target), row, &opts, &d.findings)
	d.row.survey = opts.Survey
	if opts.Partial {
		d.present, d.bitmap = &column.Vector{}, make([]byte, (len(row.Children)+7)/8)
	}
	return d
}

func (d *jsonDecoder) Reset(block []byte) {
	d.Lines.Reset(block, d.rowEnd)
	d.row.forgetFields()
	if d.row.survey != nil {
		for _, field := range d.row.children {
			field.key = jsonscan.KnownKey{}
			field.setTally(nil)
		}
	}
}

func (d *jsonDecoder) Batch() *column.Batch    { return d.row.batch }
func (d *jsonDecoder) Present() *column.Vector { return d.present }

func (d *jsonDecoder) Next() error {
	row := d.row.batch.Rows()
	switch err := d.appendRow(); {
	case err == nil:
		d.notePresent(row)
		return nil
	case errors.Is(err, io.EOF):
		return err
	default:
		return reject(d.row.batch, row, err)
	}
}

func (d *jsonDecoder) notePresent(row int) {
	if d.present == nil {
		return
	}
	if row == 0 {
		d.present.Reset(column.Text)
	}
	clear(d.bitmap)
	for i, field := range d.row.children {
		if field.lastObject == d.row.objects {
			d.bitmap[i/8] |= 1 << (i % 8)
		}
	}
	d.present.Append(d.bitmap, 0)
}

func (d *jsonDecoder) appendRow() error {
	if err := d.Lines.Next(); err != nil {
		return err
	}
	if d.row.survey != nil {
		d.row.survey.Rows++
	}
	if err := d.row.appendStruct(&d.Line, 0); err != nil {
		return err
	}
	return d.Line.End()
}
