package cli

import (
	"io"
	"os"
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

// writeRejects writes CSV that is safe in a spreadsheet to a .csv file, and JSON
// Lines to any other. With no rows it still replaces the file of an earlier run.
func writeRejects(name string, rejected []input.Rejected) error {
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
	return writeFile(name, func(out io.Writer) error {
		w, err := output.New(out, b.Schema(), format, output.Options{Spreadsheet: format == "csv"})
		if err != nil {
			return err
		}
		if err := w.Write(b); err != nil {
			return err
		}
		return w.Close()
	})
}

// checkRejectsFile refuses a file that is, or would next time be, part of the input.
func checkRejectsFile(name string, inputs []string) error {
	file, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	own, _ := os.Stat(file)
	for _, in := range inputs {
		path, _ := filepath.Abs(in)
		other, _ := os.Stat(path)
		matches, _ := filepath.Match(path, file)
		inFolder := strings.HasPrefix(file, path+string(filepath.Separator)) && !strings.ContainsAny(filepath.Base(file)[:1], "._")
		if matches || inFolder || os.SameFile(own, other) {
			return usagef("--rejects %s is within the input %s; put it elsewhere", name, in)
		}
	}
	return nil
}
