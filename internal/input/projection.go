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
	target *schema.Schema
	set    *names.Set
	known  map[string]*schema.Schema
	notes  *notes
}

func newProjection(target *schema.Schema, notes *notes) *projection {
	return &projection{target, names.NewSet(target.Names()...), map[string]*schema.Schema{fmt.Sprintf("%q", target.Names()): target}, notes}
}

func (p *projection) begin(s *source) error {
	switch s.format {
	case formatJSONL:
		s.columns = p.target
		return nil
	case formatParquet:
		return p.beginParquet(s)
	default:
		return p.beginCSV(s)
	}
}

func (p *projection) beginParquet(s *source) error {
	own := s.parquet.Schema().Fields()
	fields, err := renamed(own, p.target.Fields(), p.set)
	if err != nil {
		return fault.BadInput("%s: %w", s.name, err)
	}
	declared, err := schema.New(fields...)
	if err != nil {
		return err
	}
	mapping, err := column.NewMapping(declared, p.target)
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
	s.spelled, err = schema.New(respelled(s.columns.Fields(), own, fields)...)
	return err
}

func (p *projection) beginCSV(s *source) (err error) {
	if err := s.matchHeader(p.set); err != nil {
		return err
	}
	for i, name := range s.matched {
		if name != "" && !schema.IsMeta(name) && p.target.Column(name) == nil {
			return fault.BadInput("%s: %w", s.header.place, decode.UnknownColumn(s.header.names[i]))
		}
		p.notes.mapped(s.header.names[i], name)
	}
	return p.choose(s, s.header.place, s.matched)
}

// choose sets the columns of a source's batches.
func (p *projection) choose(s *source, place string, own []string) (err error) {
	has := make(map[string]bool, len(own))
	for _, name := range own {
		has[name] = true
	}
	chosen := slices.DeleteFunc(p.target.Names(), func(name string) bool { return !has[name] })
	if len(chosen) == 0 {
		return fault.BadInput("%s: there are only Hudi's meta columns", place)
	}
	key := fmt.Sprintf("%q", chosen)
	if p.known[key] == nil {
		p.known[key], err = p.target.Select(chosen...)
	}
	s.columns = p.known[key]
	return err
}
