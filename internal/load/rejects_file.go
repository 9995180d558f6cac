package load

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/input"
	"github.com/bucketlake/bucketlake/internal/output"
	"github.com/bucketlake/bucketlake/record"
)

type rejectedRow struct {
	File                 string
	Line                 int64
	Column, Reason, Text string
}

// WriteRejects writes CSV that is safe in a spreadsheet if the file's name ends in .csv,
// and otherwise JSON Lines.
func WriteRejects(out io.Writer, name string, rejected []input.Rejected) error {
	rows := make([]rejectedRow, len(rejected))
	for i, r := range rejected {
		rows[i] = rejectedRow{strings.ToValidUTF8(r.File, "\uFFFD"), int64(r.Line), r.Column, r.Reason, r.Text}
	}
	columns, err := record.SchemaOf[rejectedRow]()
	if err != nil {
		return err
	}
	batch, err := record.NewBatch(columns, rows)
	if err != nil {
		return err
	}
	b, format := (*column.Batch)(batch), "jsonl"
	if strings.EqualFold(filepath.Ext(name), ".csv") {
		format = "csv"
	}
	w, err := output.New(out, b.Schema(), format, output.Options{Spreadsheet: format == "csv"})
	if err != nil {
		return err
	}
	if err := w.Write(b); err != nil {
		return err
	}
	return w.Close()
}
