package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/names"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/source/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
)

// header says what the cells of a CSV or TSV file are.
type header struct {
	// names is by cell. A cell with no name is always empty.
	names []string
	// written is the names as the file has them, before unnamed cells with values got names such as column_3.
	written []string
	dialect csvscan.Dialect
	place   string // for messages
	sample  []byte // the first rows after the header
}

// findHeader returns nil for a file with no rows.
func (p *pass) findHeader(s *source) (*header, error) {
	t := s.text
	sample := block{data: t.sample(), line: 1}
	layout, escape, err := p.findDialect(s, sample.data)
	if err != nil {
		return nil, err
	}
	body := sample.after(layout.Start)
	h := &header{dialect: csvscan.Dialect{Delimiter: layout.Delimiter, Escape: escape}}
	var rows csvscan.Scanner
	rows.Reset(body.data, h.dialect)
	cells, err := rows.Next()
	if _, end := rows.Row(); escape == csvscan.EscapeDump {
		h.dialect.KeepsCR = !bytes.HasSuffix(body.data[:end], []byte("\r\n"))
	}
	switch {
	case errors.Is(err, io.EOF) && t.rest == nil:
		return nil, nil
	case errors.Is(err, io.EOF):
		err = fmt.Errorf("the first row is missing, or longer than %d MiB", maxHeaderBytes/mib)
	case err != nil:
	case p.opts.NoHeader:
		h.sample = body.data
		h.names, err = p.givenNames(s, len(cells))
		h.written = h.names
	default:
		h.sample = rows.Rest()
		err = h.readNames(cells, layout.Width)
	}
	if err != nil {
		return nil, body.fail(s.name, rows.RowStart(), err)
	}
	h.place = body.place(s.name, rows.RowStart())
	h.dialect.Columns = len(h.names)
	if title := bytes.Trim(sample.data[:layout.Start], " \r\n"+csvscan.Delimiters); len(title) > 0 {
		p.notes.add("%s is the header; skipped the title %s", h.place, scalar.Quote(title))
	}
	if h.dialect.Padded {
		p.notes.add("spaces around cells are dropped, as the header has one after each delimiter")
	}
	return h, nil
}

// findLayout takes the delimiter that makes the most rows of one width.
func (p *pass) findLayout(s *source, sample []byte, escape csvscan.Escape) (csvscan.Layout, error) {
	given := p.opts.Delimiter
	if given == 0 && escape == csvscan.EscapeDump && (s.format == formatTSV || bytes.IndexByte(sample, '\t') >= 0) {
		given = '\t' // nothing quotes a dump's commas, so they prove nothing
	}
	usual := cmp.Or(given, s.format.delimiter())
	best := csvscan.FindLayout(sample, usual, escape)
	var alternative byte // a delimiter that fits as well as the best one
	if p.startsWithColumns(sample, usual, escape) && !p.hasColumnsBelowTitle(sample, given, escape) {
		return csvscan.Layout{Delimiter: usual, Width: best.Width}, nil
	}
	for _, delimiter := range []byte(csvscan.Delimiters) {
		if delimiter == usual || given != 0 {
			continue
		}
		other := csvscan.FindLayout(sample, delimiter, escape)
		switch order := cmp.Or(other.Rows-best.Rows, other.Width-best.Width); {
		case other.Rows == 0, other.Start > best.Start && best.Rows > 1 && 2*other.Rows < 3*best.Rows:
		case order > 0:
			best, alternative = other, 0
		case order == 0:
			alternative = delimiter
		}
	}
	if alternative != 0 {
		return best, fault.BadInput("%s: the delimiter may be %q or %q: give %s", s.name, best.Delimiter, alternative, option.Delimiter)
	}
	if best.Delimiter != usual {
		p.notes.add("cells are separated by %q", best.Delimiter)
	}
	if p.opts.NoHeader {
		best.Start = 0
	}
	return best, nil
}

// startsWithColumns reports whether each cell of the first row is exactly the name of one of
// the table's columns. It is then the header, whatever the other rows look like.
func (p *pass) startsWithColumns(sample []byte, delimiter byte, escape csvscan.Escape) bool {
	var rows csvscan.Scanner
	rows.Reset(sample, csvscan.Dialect{Delimiter: delimiter, Escape: escape})
	cells, err := rows.Next()
	cells = slices.DeleteFunc(cells, func(c csvscan.Cell) bool { return len(c.Text) == 0 })
	return err == nil && p.table != nil && len(cells) > 0 &&
		!slices.ContainsFunc(cells, func(c csvscan.Cell) bool { return p.table.Column(string(c.Text)) == nil })
}

// hasColumnsBelowTitle reports whether a later row names the table's columns. The first row
// is then a title, even if it is also a column's name.
func (p *pass) hasColumnsBelowTitle(sample []byte, given byte, escape csvscan.Escape) bool {
	delimiters := []byte(csvscan.Delimiters)
	if given != 0 {
		delimiters = []byte{given}
	}
	return slices.ContainsFunc(delimiters, func(delimiter byte) bool {
		layout := csvscan.FindLayout(sample, delimiter, escape)
		return layout.Start > 0 && p.startsWithColumns(sample[layout.Start:], layout.Delimiter, escape)
	})
}

// readNames names the cells of rows that have the given width, if that is known.
func (h *header) readNames(cells []csvscan.Cell, width int) error {
	seen := make(map[string]bool, len(cells))
	padded := len(cells) > 1 && h.dialect.Escape != csvscan.EscapeDump
	for i, cell := range cells {
		name := strings.TrimSpace(string(cell.Text))
		switch {
		case !utf8.ValidString(name):
			return literal.NotUTF8(cell.Text)
		case seen[name] && name != "":
			return fmt.Errorf("the header names %s twice", scalar.Quote([]byte(name)))
		}
		h.names = append(h.names, name)
		seen[name] = true
		padded = padded && (i == 0 || (!cell.Quoted && bytes.HasPrefix(cell.Text, []byte{' '})))
	}
	h.dialect.Padded = padded
	if padded {
		for i, name := range h.names {
			h.names[i] = strings.Trim(name, `"`)
		}
	}
	// Either the header or the rows may end with a delimiter that the other lacks.
	for len(h.names) > width && width > 0 && h.names[len(h.names)-1] == "" {
		h.names = h.names[:len(h.names)-1]
	}
	h.written = slices.Clone(h.names)
	widths := map[int]bool{}
	h.eachRow(func(row []csvscan.Cell) {
		widths[len(row)] = true
		for i, cell := range row[:min(len(row), len(h.names))] {
			if h.names[i] == "" && len(cell.Text) > 0 {
				h.names[i] = numberedName(i)
			}
		}
	})
	if len(h.names)+1 == width && !widths[len(h.names)] {
		h.names = append(h.names, "")
	}
	return nil
}

func numberedName(cell int) string { return fmt.Sprint("column_", cell+1) }

// eachRow visits the rows of the sample that are well formed.
func (h *header) eachRow(visit func([]csvscan.Cell)) {
	var rows csvscan.Scanner
	rows.Reset(h.sample, h.dialect)
	for {
		if cells, err := rows.Next(); err == nil {
			visit(cells)
		} else if errors.Is(err, io.EOF) || csvscan.RowEndUnknown(err) {
			return
		}
	}
}

// givenNames names the cells of a file with no header. As AWS DMS writes them,
// change files have the mark in front and full-load files have none.
func (p *pass) givenNames(s *source, width int) ([]string, error) {
	mark := p.opts.Mark
	columns := slices.DeleteFunc(slices.Clone(p.opts.Columns), func(name string) bool {
		return slices.ContainsFunc(s.folders, func(f folder) bool { return strings.EqualFold(names.Legal(f.name), name) })
	})
	if p.opts.CellNames != nil {
		columns = slices.Clone(p.opts.CellNames)
	}
	switch at := slices.Index(columns, mark); {
	case p.opts.Columns == nil && p.opts.CellNames == nil:
		return p.numberedNames(s, width)
	case p.opts.CellNames == nil && width == len(p.opts.KeyList):
		return p.opts.KeyList, nil
	case width == len(columns)+1 && mark != "" && at < 0:
		columns = slices.Insert(columns, 0, mark)
	case width == len(columns)-1 && at >= 0:
		columns = slices.Delete(columns, at, at+1)
	case width != len(columns):
		return nil, fmt.Errorf("with %s the cells must be (%s), but the row has %d: name its cells with %s",
			option.NoHeader, strings.Join(columns, ", "), width, option.ColumnNames)
	}
	return columns, nil
}

// numberedNames names cells by their place, which must mean the same in all files.
func (p *pass) numberedNames(s *source, width int) ([]string, error) {
	columns := make([]string, width)
	for i := range columns {
		columns[i] = numberedName(i)
	}
	if p.firstWidth == 0 {
		p.firstWidth = width
	}
	switch mark := p.opts.Mark; {
	case width != p.firstWidth:
		return nil, fmt.Errorf("the row has %d cells, but those of earlier files have %d: "+
			"name the columns with %s, and give %s for AWS DMS files", width, p.firstWidth, option.Schema, option.DeleteWhen.To("Op=D"))
	case mark != "" && !slices.Contains(columns, mark) && !isFullLoad(s.name):
		return nil, fmt.Errorf("with %s no cell is known to be %s: name the other columns with %s", option.NoHeader, mark, option.Schema)
	}
	return columns, nil
}

// matchHeader finds the column of each cell, adding to set those that it lacks.
func (p *pass) matchHeader(s *source, set *names.Set) (err error) {
	s.csv = csvscan.Table{
		Dialect: s.header.dialect, Nulls: p.opts.nulls(s.header.dialect.Escape), Header: s.header.written, NoHeader: p.opts.NoHeader,
	}
	if len(p.opts.Nulls) == 0 {
		s.csv.EarlierNulls = p.opts.Earlier.Nulls
	}
	if s.csv.Columns, err = p.adopt("", s.header.names, set); err != nil {
		return fault.BadInput("%s: %w", s.header.place, err)
	}
	delimiter := literal.SawOtherDelimiter
	if s.csv.Dialect.Delimiter == ';' {
		delimiter = literal.SawSemicolons
	}
	p.found.update(func(f *Findings) { f.note(allColumns, delimiter) })
	p.checkEscapes(s)
	return nil
}
