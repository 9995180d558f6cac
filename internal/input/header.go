package input

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/input/names"
	"github.com/bucketlake/bucketlake/internal/scalar"
)

// header is the first row of a CSV or TSV file.
type header struct {
	names   []string
	dialect csvscan.Dialect
	place   string // for messages
}

// equal reports whether two files' rows are laid out alike. Nil is no header.
func (h *header) equal(o *header) bool {
	return h == o || (h != nil && o != nil && h.dialect == o.dialect && slices.Equal(h.names, o.names))
}

// cutHeader parts a file's first block into the header and the rows after it.
func cutHeader(name string, first block, dialect csvscan.Dialect) (*header, block, error) {
	var rows csvscan.Scanner
	rows.Reset(first.data, dialect)
	cells, err := rows.Next()
	if err != nil {
		return nil, first, first.fail(name, rows.RowStart(), err)
	}
	h := &header{dialect: dialect, place: first.place(name, rows.RowStart())}
	if h.names, err = headerNames(cells); err != nil {
		return nil, first, first.fail(name, rows.RowStart(), err)
	}
	h.dialect.Columns = len(cells)
	return h, first.after(len(first.data) - len(rows.Rest())), nil
}

func headerNames(cells []csvscan.Cell) ([]string, error) {
	names, seen := make([]string, len(cells)), make(map[string]bool, len(cells))
	for i, cell := range cells {
		name := string(cell.Text)
		switch {
		case !utf8.Valid(cell.Text):
			return nil, scalar.NotUTF8(cell.Text)
		case bytes.IndexByte(cell.Text, '\r') >= 0 && !cell.Quoted:
			return nil, errors.New("lines must end with LF or CRLF, not with CR alone")
		case name == "":
			return nil, fmt.Errorf("column %d has no name in the header", i+1)
		case seen[name]:
			return nil, fmt.Errorf("the header names %s twice", scalar.Quote(cell.Text))
		}
		names[i], seen[name] = name, true
	}
	return names, nil
}

// matchHeader finds the column of each cell, adding to set those that it lacks.
func (s *source) matchHeader(set *names.Set) (err error) {
	if s.matched, err = set.Adopt(s.header.names...); err == nil {
		err = names.Distinct(s.header.names, s.matched)
	}
	if err != nil {
		return fault.BadInput("%s: %w", s.header.place, err)
	}
	return nil
}
