package input

import (
	"fmt"
	"slices"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input/decode"
	"github.com/bucketlake/bucketlake/internal/input/names"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// projection finds the part of the target that each file has. Files with the
// same columns get the same pointer.
type projection struct {
	*pass
	set   *names.Set
	known map[string]*schema.Schema
}

func newProjection(p *pass) *projection {
	return &projection{p, names.NewSet(p.table.Names()...), map[string]*schema.Schema{fmt.Sprintf("%q", p.table.Names()): p.table}}
}

func (p *projection) begin(s *source) error {
	switch {
	case s.format.isJSON():
		return p.choose(s, s.name, p.table.Names())
	case s.format == formatParquet:
		return p.beginParquet(s)
	default:
		return p.beginCSV(s)
	}
}

func (p *projection) beginParquet(s *source) error {
	own := ownFields(s.parquet)
	fields, err := renamed(own, p.table.Fields(), p.set)
	if err != nil {
		return fault.BadInput("%s: %w", s.name, err)
	}
	typed := typedLike(fields, p.table.Fields())
	declared, err := schema.New(typed...)
	if err != nil {
		return err
	}
	mapping, err := column.NewMapping(declared, p.table)
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	if unknown := slices.DeleteFunc(mapping.Unused, schema.IsMeta); len(unknown) > 0 {
		return fault.BadInput("%s: %w", s.name, decode.UnknownColumn(unknown[0]))
	}
	p.notes.mappedFields("", own, fields)
	if err := p.choose(s, s.name, declared.Names()); err != nil {
		return err
	}
	if slices.Contains(s.parquet.NullLeaves(), true) {
		readable, err := schema.New(readableAs(own, typed)...)
		if err != nil {
			return err
		}
		s.parquet.RetypeNulls(readable)
	}
	s.spelled, err = schema.New(respelled(s.columns.Fields(), own, fields)...)
	return err
}

func (p *projection) beginCSV(s *source) error {
	if err := s.matchHeader(p.set); err != nil {
		return err
	}
	for i, name := range s.csv.Columns {
		if name != "" && !schema.IsMeta(name) && p.table.Column(name) == nil {
			return fault.BadInput("%s: %w", s.header.place, decode.UnknownColumn(s.header.names[i]))
		}
		p.notes.mapped(s.header.names[i], name)
	}
	if err := p.findStyles(s); err != nil {
		return err
	}
	p.noteStyles(s)
	p.noteNullsKeptAsText(s)
	return p.choose(s, s.header.place, s.csv.Columns)
}

// choose sets the columns of a source's batches: its own and its folders'.
func (p *projection) choose(s *source, place string, own []string) error {
	folders, err := s.matchFolders(p.set)
	if err != nil {
		return err
	}
	has := make(map[string]bool, len(own))
	for _, name := range own {
		has[name] = true
	}
	for _, f := range folders {
		if has[f.name] = true; p.table.Column(f.name) == nil {
			return fault.BadInput("%s: %w, which a folder names", s.name, decode.UnknownColumn(f.name))
		}
	}
	chosen := slices.DeleteFunc(p.table.Names(), func(name string) bool { return !has[name] })
	if len(chosen) == 0 {
		return fault.BadInput("%s: there are only Hudi's meta columns", place)
	}
	key := fmt.Sprintf("%q", chosen)
	if p.known[key] == nil {
		if p.known[key], err = p.table.Select(chosen...); err != nil {
			return err
		}
	}
	s.columns = p.known[key]
	return s.setConstants(folders, p.opts.style())
}
