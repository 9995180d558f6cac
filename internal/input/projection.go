package input

import (
	"fmt"
	"slices"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input/decode"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// projection finds the part of the target that each file has. Files with the
// same columns get the same pointer.
type projection struct {
	target *schema.Schema
	known  map[string]*schema.Schema
}

func newProjection(target *schema.Schema) *projection {
	return &projection{target, map[string]*schema.Schema{fmt.Sprintf("%q", target.Names()): target}}
}

func (p *projection) of(s *source) (*schema.Schema, error) {
	switch s.format {
	case formatJSONL:
		return p.target, nil
	case formatParquet:
		mapping, err := column.NewMapping(s.parquet.Schema(), p.target)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		if unknown := slices.DeleteFunc(mapping.Unused, schema.IsMeta); len(unknown) > 0 {
			return nil, fault.BadInput("%s: %w", s.name, decode.UnknownColumn(unknown[0]))
		}
		return p.ofNames(s.name, s.parquet.Schema().Names())
	default:
		return p.ofNames(s.header.place, s.header.names)
	}
}

func (p *projection) ofNames(place string, names []string) (*schema.Schema, error) {
	has := make(map[string]bool, len(names))
	for _, name := range names {
		if has[name] = !schema.IsMeta(name); has[name] && p.target.Column(name) == nil {
			return nil, fault.BadInput("%s: %w", place, decode.UnknownColumn(name))
		}
	}
	names = slices.DeleteFunc(p.target.Names(), func(name string) bool { return !has[name] })
	if len(names) == 0 {
		return nil, fault.BadInput("%s: there are only Hudi's meta columns", place)
	}
	key := fmt.Sprintf("%q", names)
	if p.known[key] == nil {
		columns, err := p.target.Select(names...)
		if err != nil {
			return nil, err
		}
		p.known[key] = columns
	}
	return p.known[key], nil
}
