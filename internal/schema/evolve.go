package schema

import (
	"slices"

	"github.com/bucketlake/bucketlake/internal/fault"
)

// Union returns a schema that holds the rows of both: s's columns and fields in
// their order, then those that only other has. Where one's type is a widening of
// the other's it takes the wider, and any other difference is an error.
func (s *Schema) Union(other *Schema) (*Schema, error) {
	if s.Equal(other) {
		return s, nil
	}
	return s.combine(other, true)
}

// Widen returns s with the widenings that other's types ask for. It adds no
// column, and leaves other differences to be held against each value.
func (s *Schema) Widen(other *Schema) (*Schema, error) { return s.combine(other, false) }

func (s *Schema) combine(other *Schema, union bool) (*Schema, error) {
	root, err := combine(StructOf(s.Fields()...), StructOf(other.Fields()...), "", union)
	if err != nil {
		return nil, err
	}
	return New(root.Fields...)
}

func combine(have, other Type, path string, union bool) (Type, error) {
	if !have.Kind.Nested() || have.Kind != other.Kind {
		if wide, ok := wider(have, other); ok {
			return wide, nil
		} else if union {
			return have, fault.BadInput("column %s is %s, but the table has %s", path[1:], other, have)
		}
		return have, nil
	}
	have.Fields = slices.Clone(have.Fields)
	for _, f := range other.Fields {
		i := slices.IndexFunc(have.Fields, func(own Field) bool { return own.Name == f.Name })
		if i >= 0 {
			var err error
			if have.Fields[i].Type, err = combine(have.Fields[i].Type, f.Type, path+"."+f.Name, union); err != nil {
				return have, err
			}
		} else if union {
			have.Fields = append(have.Fields, f)
		}
	}
	return have, nil
}

// wider returns the type that holds both, if Hudi's readers can read files of
// the narrower one as it.
func wider(a, b Type) (Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Equal(b), a.Kind == Int && b.Kind == BigInt, a.Kind == Float && b.Kind == Double:
		return b, true
	case a.Kind == Decimal && b.Kind == Decimal && a.Scale == b.Scale:
		return DecimalOf(max(a.Precision, b.Precision), a.Scale), true
	default:
		return a, false
	}
}

// Changes says, a phrase for each, how s differs from old, which it evolved from.
func (s *Schema) Changes(old *Schema) []string { return changes(old.columns, s.columns) }

func changes(old, now []*Node) (phrases []string) {
	for _, n := range now {
		switch i := slices.IndexFunc(old, func(o *Node) bool { return o.Name == n.Name }); {
		case i < 0:
			phrases = append(phrases, "added "+n.Path+" "+n.Type.String())
		case n.Type.Kind.Nested():
			phrases = append(phrases, changes(old[i].Children, n.Children)...)
		case !n.Type.Equal(old[i].Type):
			phrases = append(phrases, "widened "+n.Path+" from "+old[i].Type.String()+" to "+n.Type.String())
		}
	}
	return phrases
}
