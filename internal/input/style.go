package input

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/input/literal"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// style returns the style that the options give.
func (o *Options) style() literal.Style {
	marks := map[byte]literal.Mark{'.': literal.Point, ',': literal.Comma}
	return literal.Style{Mark: marks[o.DecimalMark], Layout: o.DateLayout, Zone: o.Zone}
}

// nulls returns the markers that hold in every column.
func (o *Options) nulls() literal.Nulls {
	if o.Escape == csvscan.EscapeDump {
		return append(slices.Clip(o.Nulls), csvscan.DumpNull)
	}
	return o.Nulls
}

// findStyles settles how each column of a CSV file spells its values, by what
// its first rows prove. The rest of the file is then held to that.
func (p *pass) findStyles(s *source) error {
	evidence := p.gatherEvidence(s)
	proves := func(mark literal.Mark) bool {
		return slices.ContainsFunc(evidence, func(e literal.Evidence) bool { return e.Mark() == mark })
	}
	points, commas := proves(literal.Point), proves(literal.Comma)
	commasElsewhere := p.marks.commas[s.csv.Dialect.Delimiter] != "" || s.piece != nil && slices.Contains(s.piece.Commas, s.csv.Dialect.Delimiter)
	s.csv.Nulls, s.csv.Styles = p.opts.nulls(), make([]literal.Style, len(evidence))
	for i, e := range evidence {
		style := p.opts.style()
		if style.Layout == "" {
			style.Order = e.Order()
		}
		switch {
		case p.opts.DecimalMark != 0:
		case e.Mark() != literal.EitherMark:
			style.Mark = e.Mark()
		case points && !commas:
			style.Mark = literal.Point
		case commas && !points && e.HasComma && !e.HasPoint:
			style.Mark = literal.Comma
		case commas, commasElsewhere, s.csv.Dialect.Delimiter == ';': // semicolons hint at decimal commas
			style.Mark = literal.EitherMark
		}
		s.csv.Styles[i] = style
	}
	if p.opts.DecimalMark != 0 {
		return nil
	}
	return p.marks.add(s, evidence)
}

// fileMarks is what the files of an input have shown of their decimal marks. Those
// with one delimiter are likely from one program, so decimal commas in any of them
// make 1.234 ambiguous in the others.
type fileMarks struct {
	// commas is a file that proves decimal commas, and assumed a column whose
	// points nothing proves.
	commas, assumed [256]string
}

// add fails if it turns out that an earlier file may have been misread.
func (m *fileMarks) add(s *source, evidence []literal.Evidence) error {
	delimiter := s.csv.Dialect.Delimiter
	for i, e := range evidence {
		switch mark := s.csv.Styles[i].Mark; {
		case mark == literal.Comma:
			m.commas[delimiter] = s.name
		case mark == literal.LikelyPoint && e.IsNumbers() && e.HasPoint && m.assumed[delimiter] == "":
			m.assumed[delimiter] = fmt.Sprintf("%s, column %s", s.name, s.csv.Columns[i])
		}
	}
	if m.commas[delimiter] == "" || m.assumed[delimiter] == "" {
		return nil
	}
	return fault.BadInput("%s: numbers such as 1.234 are ambiguous, as %s has decimal commas: give --decimal-mark , if their points group digits, or load the files apart",
		m.assumed[delimiter], m.commas[delimiter])
}

func (p *pass) gatherEvidence(s *source) []literal.Evidence {
	evidence, nulls := make([]literal.Evidence, len(s.csv.Columns)), p.opts.nulls()
	var typed []int // what a column of text holds proves nothing
	for i, name := range s.csv.Columns {
		if p.table == nil || p.table.Column(name) == nil || isSpelled(p.table.Column(name).Type.Kind) {
			typed = append(typed, i)
		}
	}
	s.header.eachRow(func(cells []csvscan.Cell) {
		for _, i := range typed {
			if text := cells[i].Text; !nulls.Given(text) && !nulls.Usual(text) {
				evidence[i].Add(bytes.TrimSpace(text))
			}
		}
	})
	return evidence
}

func isSpelled(kind schema.Kind) bool {
	return kind.Numeric() || kind == schema.Date || kind == schema.Timestamp
}

// noteStyles tells of the styles that were found rather than given.
func (p *pass) noteStyles(s *source) {
	for i, style := range s.csv.Styles {
		switch name := s.csv.Columns[i]; {
		case style.Order == literal.DayFirst:
			p.notes.add("column %s has the day before the month", name)
		case style.Order == literal.MonthFirst:
			p.notes.add("column %s has the month before the day", name)
		case style.Mark == literal.Comma && p.opts.DecimalMark == 0:
			p.notes.add("column %s has decimal commas", name)
		}
	}
}

// noteNullsKeptAsText tells of the markers of database dumps that a STRING column
// keeps as they are.
func (p *pass) noteNullsKeptAsText(s *source) {
	for _, marker := range []string{`\N`, "NULL"} {
		if len(s.csv.Nulls) > 0 || !bytes.Contains(s.header.sample, []byte(marker)) {
			continue
		}
		noted := make([]bool, len(s.csv.Columns))
		s.header.eachRow(func(cells []csvscan.Cell) {
			for i, cell := range cells {
				if noted[i] || cell.Quoted || string(cell.Text) != marker {
					continue
				}
				noted[i] = true
				if c := p.table.Column(s.csv.Columns[i]); c != nil && c.Type.Kind == schema.String {
					p.notes.add("column %s keeps %s as text; if it means null, give --null '%[2]s'", s.csv.Columns[i], marker)
				}
			}
		})
	}
}
