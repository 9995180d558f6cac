package schema

import (
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/fault"
)

// Union returns a schema that holds the rows of both: s's columns and fields in
// their order, then those that only other has. A type of s stays if it holds
// other's, and else is widened if it can be. Any other difference is an error.
func (s *Schema) Union(other *Schema) (*Schema, error) {
	if s.Equal(other) {
		return s, nil
	}
	return s.combine(other, true)
}

// Widen returns s with the widenings that other's types ask for. It adds no
// column, and leaves other differences to be checked for each value.
func (s *Schema) Widen(other *Schema) (*Schema, error) { return s.combine(other, false) }

func (s *Schema) combine(other *Schema, union bool) (*Schema, error) {
	root, err := combine(StructOf(s.Fields()...), StructOf(other.Fields()...), "", 0, union)
	if err != nil {
		return nil, err
	}
	return New(root.Fields...)
}

func combine(have, other Type, path string, depth int, union bool) (Type, error) {
	if !have.Kind.Nested() || have.Kind != other.Kind {
		switch {
		case depth == 1 && widens(have, other):
			return other, nil
		case union && !Holds(have, other):
			return have, fault.BadInput("column %s is %s, but the table has %s", path[1:], other, have)
		default:
			return have, nil
		}
	}
	have.Fields = slices.Clone(have.Fields)
	for _, f := range other.Fields {
		i := slices.IndexFunc(have.Fields, func(own Field) bool { return own.Name == f.Name })
		if i >= 0 {
			var err error
			if have.Fields[i].Type, err = combine(have.Fields[i].Type, f.Type, path+"."+f.Name, depth+1, union); err != nil {
				return have, err
			}
		} else if union {
			have.Fields = append(have.Fields, f)
		}
	}
	return have, nil
}

// Holds reports whether every value of narrow is one of wide.
func Holds(wide, narrow Type) bool {
	return wide.Equal(narrow) || (wide.Kind == BigInt && narrow.Kind == Int) || (wide.Kind == Double && narrow.Kind == Float) ||
		(wide.Kind == Decimal && narrow.Kind == Decimal && wide.Scale == narrow.Scale && wide.Precision > narrow.Precision)
}

// widens reports whether Hudi on Spark reads a top-level column's old files as
// the new type. It fails on any change within a nested type, and on filters if
// a decimal's width changes. It makes a DOUBLE from a FLOAT's text, not its value.
func widens(from, to Type) bool {
	return (from.Kind == Int && to.Kind == BigInt) || (from.Kind == Decimal && Holds(to, from) && from.Width() == to.Width())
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

// Lacks returns the paths of the columns and fields that other has and s has not.
func (s *Schema) Lacks(other *Schema) []string { return appendLacking(nil, s.columns, other.columns) }

func appendLacking(paths []string, have, other []*Node) []string {
	for _, n := range other {
		i := slices.IndexFunc(have, func(own *Node) bool { return own.Name == n.Name })
		if i < 0 {
			paths = append(paths, n.Path)
		} else {
			paths = appendLacking(paths, have[i].Children, n.Children)
		}
	}
	return paths
}
