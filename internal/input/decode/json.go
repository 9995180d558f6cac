package decode

import (
	"errors"
	"io"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/input/jsonscan"
	"github.com/bucketlake/bucketlake/internal/schema"
)

type jsonDecoder struct {
	jsonscan.Lines
	row *slot
}

// NewJSONLines returns a decoder into all of target's columns. An absent key is
// null, and a STRING takes any value, as the text that spells it.
func NewJSONLines(target *schema.Schema) Decoder {
	row := &schema.Node{Field: schema.Field{Type: schema.StructOf(target.Fields()...)}, Children: target.Columns()}
	return &jsonDecoder{row: newSlot(column.NewBatch(target), row)}
}

func (d *jsonDecoder) Batch() *column.Batch { return d.row.batch }

func (d *jsonDecoder) Next() error {
	row := d.row.batch.Rows()
	err := d.appendRow()
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return reject(d.row.batch, row, err)
}

func (d *jsonDecoder) appendRow() error {
	if err := d.Lines.Next(); err != nil {
		return err
	}
	if err := d.row.appendStruct(&d.Line, 0); err != nil {
		return err
	}
	return d.Line.End()
}
