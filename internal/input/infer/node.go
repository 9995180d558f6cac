package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/input/jsonscan"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// maxFields is the most keys that objects may have among them and be a struct.
const maxFields = 200

// maxKeys bounds the memory of a survey.
const maxKeys = 200_000

var (
	errTooManyColumns = fmt.Errorf("the input has more than %d columns", csvscan.MaxCells)
	errTooManyKeys    = fmt.Errorf("the objects have more than %d nested keys: give --schema", maxKeys)
)

// Position is a place in the input.
type Position struct {
	File   int
	Offset int64
	// Index orders what follows one offset.
	Index int
}

func (p Position) compare(o Position) int {
	return cmp.Or(cmp.Compare(p.File, o.File), cmp.Compare(p.Offset, o.Offset), cmp.Compare(p.Index, o.Index))
}

// node sums up the values seen in one place: a column, a field or an element.
type node struct {
	summary
	// element is for the elements of arrays or, once objects have turned out
	// to be maps, for their values. Until then objects have fields.
	element *node
	fields  []*field
	byName  map[string]*field
	isRow   bool
}

type field struct {
	node
	name  string
	key   jsonscan.KnownKey
	first Position
	index int // in the parent's fields
}

// child returns the node for a key's values, and the key's index among the
// fields. A key that no struct could have turns the objects into maps.
func (n *node) child(name []byte, at Position) (*node, int) {
	f := n.byName[string(name)]
	switch {
	case n.element != nil:
		return n.element, 0
	case f == nil && !n.isRow && !n.admits(string(name)):
		n.becomeMap()
		return n.element, 0
	case f == nil:
		f = &field{name: string(name), key: jsonscan.NewKnownKey(string(name)), first: at, index: len(n.fields)}
		if n.byName == nil {
			n.byName = map[string]*field{}
		}
		n.fields, n.byName[f.name] = append(n.fields, f), f
	case at.compare(f.first) < 0:
		f.first = at
	}
	return &f.node, f.index
}

func (n *node) admits(name string) bool {
	alone, err := schema.New(schema.Field{Name: name, Type: schema.Type{Kind: schema.String}})
	return err == nil && alone.CheckNames() == nil && len(n.fields) < maxFields &&
		!slices.ContainsFunc(n.fields, func(f *field) bool { return strings.EqualFold(f.name, name) })
}

func (n *node) becomeMap() {
	if n.element == nil {
		n.element = &node{}
	}
	for _, f := range n.fields {
		n.element.merge(&f.node)
	}
	n.fields, n.byName = nil, nil
}

func (n *node) merge(o *node) {
	if n.summary.merge(o.summary); n.isText() {
		return
	}
	if o.element != nil {
		n.becomeMap() // of arrays, which have no fields, this only makes the element
		n.element.merge(o.element)
	}
	for _, f := range o.fields {
		child, _ := n.child([]byte(f.name), f.first)
		child.merge(&f.node)
	}
}

func (n *node) sortedFields() []*field {
	return slices.SortedFunc(slices.Values(n.fields), func(a, b *field) int { return a.first.compare(b.first) })
}

// dataType returns the type. It has no kind where only nulls were seen.
func (n *node) dataType() schema.Type {
	switch {
	case n == nil || n.traits == 0:
		return schema.Type{}
	case n.isText() || n.traits&(hasArray|hasObject) == 0:
		return n.scalarType()
	case n.traits&hasArray != 0:
		return schema.ListOf(n.element.dataType())
	case len(n.fields) == 0:
		return schema.MapOf(n.element.dataType())
	}
	var fields []schema.Field
	for _, f := range n.sortedFields() {
		fields = append(fields, schema.Field{Name: f.name, Type: f.dataType()})
	}
	return schema.StructOf(fields...)
}
