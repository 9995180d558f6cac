package infer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/source/input/jsonscan"
)

// maxFields is the most keys that objects may have among them and be a struct.
const maxFields = 200

// maxKeys bounds the memory of a survey.
const maxKeys = 200_000

// maxLeaves bounds the columns and nested fields that inference gives a table.
const maxLeaves = csvscan.MaxCells

var errTooManyColumns = fmt.Errorf("the input has more than %d columns", csvscan.MaxCells)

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
	// first is the earliest object that had keys. It alone decides between a struct and a
	// map, so that the rows of later loads cannot decide otherwise.
	first firstObject
}

type firstObject struct {
	seen, isMap bool
	at          Position
}

type field struct {
	node
	name  string
	key   jsonscan.KnownKey
	since Position
	index int // in the parent's fields
}

// child returns the node for a key's values, and the key's index among the
// fields. One key too many for a struct turns the objects into maps.
func (n *node) child(name []byte, at Position) (*node, int) {
	f := n.byName[string(name)]
	switch {
	case n.element != nil:
		return n.element, 0
	case f == nil && !n.isRow && len(n.fields) == maxFields:
		n.becomeMap()
		return n.element, 0
	case f == nil:
		f = &field{name: string(name), key: jsonscan.NewKnownKey(string(name)), since: at, index: len(n.fields)}
		if n.byName == nil {
			n.byName = map[string]*field{}
		}
		n.fields = append(n.fields, f)
		n.byName[f.name] = f
	case at.compare(f.since) < 0:
		f.since = at
	}
	return &f.node, f.index
}

// hasFieldNames reports whether the keys so far could name a struct's fields as they are.
func (n *node) hasFieldNames() bool {
	fields := make([]schema.Field, len(n.fields))
	for i, f := range n.fields {
		fields[i] = schema.Field{Name: f.name, Type: schema.Type{Kind: schema.String}}
	}
	s, err := schema.New(fields...)
	return err == nil && s.CheckNames() == nil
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
	n.summary.merge(o.summary)
	if n.isText() {
		return
	}
	if o.first.seen && (!n.first.seen || o.first.at.compare(n.first.at) < 0) {
		n.first = o.first
	}
	if o.element != nil {
		n.becomeMap() // of arrays, which have no fields, this only makes the element
		n.element.merge(o.element)
	}
	for _, f := range o.fields {
		child, _ := n.child([]byte(f.name), f.since)
		child.merge(&f.node)
	}
}

func (n *node) clone() node {
	c := *n
	if n.element != nil {
		c.element = new(n.element.clone())
	}
	c.fields = slices.Clone(n.fields)
	c.byName = maps.Clone(n.byName)
	for i, f := range n.fields {
		c.fields[i] = new(*f)
		c.fields[i].node = f.clone()
		c.byName[f.name] = c.fields[i]
	}
	return c
}

func (n *node) sortedFields() []*field {
	return slices.SortedFunc(slices.Values(n.fields), func(a, b *field) int { return a.since.compare(b.since) })
}

// noteFirstObject records the object that was just read as the first, if it had any keys.
func (n *node) noteFirstObject(at Position) {
	if len(n.fields) > 0 || n.element != nil {
		n.first = firstObject{seen: true, isMap: !n.hasFieldNames(), at: at}
	}
}
