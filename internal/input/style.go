package input

import (
	"bytes"
	"slices"

	"github.com/bucketlake/bucketlake/internal/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/input/literal"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// style returns the style that the options give.
func (o *Options) style() literal.Style {
	marks := map[byte]literal.Mark{'.': literal.Point, ',': literal.Comma}
	return literal.Style{Mark: marks[o.DecimalMark], Layout: o.DateLayout, Zone: o.Zone}
}

// findStyles settles how each column of a CSV file spells its values, by what
// its first rows prove. The rest of the file is then held to that.
func (p *pass) findStyles(s *source) {
	evidence := p.gatherEvidence(s)
	proves := func(mark literal.Mark) bool {
		return slices.ContainsFunc(evidence, func(e literal.Evidence) bool { return e.Mark() == mark })
	}
	points, commas := proves(literal.Point), proves(literal.Comma)
	s.csv.Nulls, s.csv.Styles = p.opts.Nulls, make([]literal.Style, len(evidence))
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
		case commas, s.csv.Dialect.Delimiter == ';': // semicolons hint at decimal commas
			style.Mark = literal.EitherMark
		}
		s.csv.Styles[i] = style
	}
}

func (p *pass) gatherEvidence(s *source) []literal.Evidence {
	evidence, nulls := make([]literal.Evidence, len(s.csv.Columns)), literal.Nulls(p.opts.Nulls)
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
