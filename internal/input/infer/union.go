package infer

import (
	"cmp"
	"slices"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// Column is a column as one file has it.
type Column struct {
	schema.Field
	File int
	// Spoiler, if set, is a quoted value for which numbers or times became text.
	Spoiler string
	// guessed marks a type that a Survey chose. Any text can be read as STRING.
	// Guessed or not, a part of the type with no kind can be read as anything.
	guessed bool
}

// Union returns the schema that holds the columns of all files, matched by name
// and in order of first appearance, without Hudi's meta columns.
func Union(columns []Column, fileName func(file int) string) (*schema.Schema, error) {
	slices.SortStableFunc(columns, func(a, b Column) int { return cmp.Compare(a.File, b.File) })
	var names []string
	byName := map[string][]Column{}
	for _, c := range columns {
		if schema.IsMeta(c.Name) {
			continue
		}
		if byName[c.Name] == nil {
			names = append(names, c.Name)
		}
		byName[c.Name] = append(byName[c.Name], c)
	}
	if len(names) == 0 {
		return nil, fault.BadInput("the input has no columns to make a table from: give --schema")
	}
	if len(names) > csvscan.MaxCells {
		return nil, fault.BadInput("%w", errTooManyColumns)
	}
	fields := make([]schema.Field, len(names))
	for i, name := range names {
		t, err := unite(byName[name], fileName)
		if err != nil {
			return nil, err
		}
		fields[i] = schema.Field{Name: name, Type: settle(t)}
	}
	return schema.New(fields...)
}

func unite(columns []Column, fileName func(file int) string) (schema.Type, error) {
	if i := slices.IndexFunc(columns, func(c Column) bool { return c.guessed }); i >= 0 {
		guess := columns[i] // it yields to declared types, so it goes last
		columns = append(slices.Delete(columns, i, i+1), guess)
	}
	united := columns[0].Type
	for i, c := range columns {
		wider, ok := widen(united, c.Type, c.guessed)
		if !ok {
			clash := columns[max(0, slices.IndexFunc(columns[:i], func(earlier Column) bool {
				_, ok := widen(earlier.Type, c.Type, c.guessed)
				return !ok
			}))]
			return united, fault.BadInput("column %s is %s in %s, but %s in %s: give --schema, or load them apart",
				c.Name, settle(clash.Type), fileName(clash.File), settle(c.Type), fileName(c.File))
		}
		united = wider
	}
	return united, nil
}

// widen returns a type that holds every value of a and of b.
func widen(a, b schema.Type, bGuessed bool) (schema.Type, bool) {
	switch {
	case a.Equal(b), b.Kind == 0:
		return a, true
	case a.Kind == 0:
		return b, true
	case bGuessed && (a.Kind == schema.String || (a.Kind == schema.Timestamp && b.Kind == schema.Date)):
		return a, true
	case a.Kind.Numeric() && b.Kind.Numeric():
		return widenNumbers(a, b)
	case a.Kind != b.Kind:
		return a, false
	}
	fields := slices.Clone(a.Fields)
	for _, f := range b.Fields {
		i := indexOf(fields, f.Name)
		if i < 0 {
			fields = append(fields, f)
			continue
		}
		var ok bool
		if fields[i].Type, ok = widen(fields[i].Type, f.Type, bGuessed); !ok {
			return a, false
		}
	}
	return schema.Type{Kind: a.Kind, Fields: fields}, true
}

func widenNumbers(a, b schema.Type) (schema.Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case b.Kind == schema.BigInt:
		return b, true
	case b.Kind != schema.Decimal:
		return schema.Type{Kind: schema.Double}, a.Kind != schema.BigInt
	case a.Kind == schema.Int:
		a = schema.DecimalOf(10, 0)
	case a.Kind == schema.BigInt:
		a = schema.DecimalOf(19, 0)
	}
	scale := max(a.Scale, b.Scale)
	precision := max(a.Precision-a.Scale, b.Precision-b.Scale) + scale
	return schema.DecimalOf(precision, scale), a.Kind == schema.Decimal && precision <= schema.MaxPrecision
}

// settle makes STRING of the parts of t that held only nulls.
func settle(t schema.Type) schema.Type {
	t.Kind, t.Fields = cmp.Or(t.Kind, schema.String), slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i].Type = settle(f.Type)
	}
	return t
}
