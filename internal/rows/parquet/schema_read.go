package parquet

import (
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// maxElementDepth allows for the groups that lists and maps put between the levels of a schema.
const maxElementDepth = 3 * schema.MaxDepth

// storedLeaf says how a file stores one leaf of its schema.
type storedLeaf struct {
	physical format.Type
	width    int // of a physical value; 0 if it varies
	// defs turns the file's definition levels into ours, which count every
	// node as nullable and every list as three levels.
	defs []uint8
	// convert is nil if a physical value already has package scalar's form.
	convert converter
	// integerDecimal is set if convert makes decimals of integers.
	integerDecimal bool
	// nanos is set for timestamps in nanoseconds, and reads them exactly.
	nanos  instantReader
	micros bool // is labelled as microseconds from 1970 in UTC
	key    bool // of a map, and so never null
	// unsupported names what keeps the values from being read, if anything does.
	unsupported string
}

// element is a node of the file's schema tree.
type element struct {
	*format.SchemaElement
	children []element
}

func (e element) is(r format.FieldRepetitionType) bool { return e.RepetitionType.V == r }

func (e element) converted(types ...deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && slices.Contains(types, e.ConvertedType.V)
}

func logical[T format.LogicalTypeValue](e element) (T, bool) {
	t, ok := e.LogicalType.Value.(T)
	return t, ok
}

func buildTree(flat []format.SchemaElement, depth int) (e element, rest []format.SchemaElement, err error) {
	if len(flat) == 0 || depth > maxElementDepth {
		return e, nil, fault.Corrupt("the schema in the footer is damaged")
	}
	e = element{SchemaElement: &flat[0]}
	rest = flat[1:]
	for range e.NumChildren.V {
		var child element
		if child, rest, err = buildTree(rest, depth+1); err != nil {
			return e, nil, err
		}
		e.children = append(e.children, child)
	}
	return e, rest, nil
}

func (e element) countLeaves() (n int) {
	for _, child := range e.children {
		n += child.countLeaves()
	}
	return max(n, 1)
}

// readSchema sets the file's schema and leaves from its footer.
func (f *File) readSchema() error {
	root, _, err := buildTree(f.footer.Schema, 0)
	if err != nil {
		return err
	}
	var arrowColumns map[string][]arrowType
	if f.input {
		if arrowColumns, err = parseArrowSchema(f.Metadata(arrowSchemaKey)); err != nil {
			return err
		}
	}
	r := schemaReader{clock: f.legacyClock(), truncate: f.opts.TruncateNanos}
	columns := make([]schema.Field, len(root.children))
	for i, e := range root.children {
		r.hex = slices.Contains(f.opts.AsHex, e.Name) || slices.Contains(f.opts.AsHex, f.opts.column(e.Name))
		r.arrow = arrowColumns[e.Name]
		if len(r.arrow) != e.countLeaves() { // another tool changed the column, and kept the entry
			r.arrow = nil
		}
		columns[i].Name = e.Name
		if columns[i].Type, err = r.field(e, levelMap{0}); err != nil {
			return err
		}
	}
	f.leaves = r.leaves
	f.schema, err = schema.New(columns...)
	return err
}

// levelMap holds our definition level for each of the file's, down to some node.
type levelMap []uint8

// descend adds one of our definition levels. If the file has no level of its own there, as
// for a required field, its deepest level so far maps to the new one.
func (m levelMap) descend(inFile bool) levelMap {
	last := len(m) - 1
	if inFile {
		return append(slices.Clone(m), m[last]+1)
	}
	return append(slices.Clone(m[:last]), m[last]+1)
}

type schemaReader struct {
	leaves   []storedLeaf
	clock    legacyClock
	truncate bool
	// hex and arrow are of the current column. arrow has its leaves that are still to come.
	hex   bool
	arrow []arrowType
}

func (r *schemaReader) fields(elements []element, m levelMap) ([]schema.Field, error) {
	fields := make([]schema.Field, len(elements))
	for i, e := range elements {
		t, err := r.field(e, m)
		if err != nil {
			return nil, err
		}
		fields[i] = schema.Field{Name: e.Name, Type: t}
	}
	return fields, nil
}

func (r *schemaReader) field(e element, m levelMap) (schema.Type, error) {
	if e.is(format.Repeated) { // a list with no group around it
		return r.twoLevelList(e, m.descend(false))
	}
	return r.value(e, m.descend(e.is(format.Optional)))
}

func (r *schemaReader) twoLevelList(repeated element, m levelMap) (schema.Type, error) {
	t, err := r.value(repeated, m.descend(true).descend(false))
	return schema.ListOf(t), err
}

// value reads e's type, with m already at the level where e is not null.
func (r *schemaReader) value(e element, m levelMap) (schema.Type, error) {
	if len(e.children) == 0 {
		t, leaf, err := r.leafType(e)
		leaf.defs = m
		r.leaves = append(r.leaves, leaf)
		return t, err
	}
	if entry := e.children[0]; len(e.children) == 1 && entry.is(format.Repeated) {
		if _, ok := logical[*format.ListType](e); ok || e.converted(deprecated.List) {
			return r.list(e, entry, m)
		}
		if _, ok := logical[*format.MapType](e); ok || e.converted(deprecated.Map, deprecated.MapKeyValue) {
			return r.mapOf(entry, m)
		}
	}
	fields, err := r.fields(e.children, m)
	return schema.StructOf(fields...), err
}

// list follows the Parquet format's rules for telling the old forms apart.
func (r *schemaReader) list(e, entry element, m levelMap) (schema.Type, error) {
	if len(entry.children) != 1 || entry.children[0].is(format.Repeated) || entry.Name == "array" || entry.Name == e.Name+"_tuple" {
		return r.twoLevelList(entry, m)
	}
	t, err := r.field(entry.children[0], m.descend(true))
	return schema.ListOf(t), err
}

// mapOf gives a map text keys, as Hudi has no others. One without values is a
// list of its keys, and one with nested keys a list of its entries.
func (r *schemaReader) mapOf(entry element, m levelMap) (schema.Type, error) {
	if len(entry.children) == 1 {
		t, err := r.field(entry.children[0], m.descend(true))
		return schema.ListOf(t), err
	}
	if len(entry.children) != 2 || len(entry.children[0].children) > 0 || entry.children[0].is(format.Repeated) {
		return r.twoLevelList(entry, m)
	}
	m = m.descend(true)
	key := entry.children[0]
	levels := m
	if key.is(format.Optional) {
		levels = m.descend(true) // one more than ours, which converting the key takes away
	}
	keyType, err := r.value(key, levels)
	if err != nil {
		return keyType, err
	}
	leaf := &r.leaves[len(r.leaves)-1]
	leaf.key = true
	if leaf.nanos != nil {
		leaf.convert = instantToText(leaf.nanos)
	} else if keyType.Kind != schema.String || key.is(format.Optional) {
		leaf.convert = keyToText(keyType, leaf.convert)
	}
	t, err := r.field(entry.children[1], m)
	return schema.MapOf(t), err
}
