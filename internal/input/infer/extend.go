package infer

import (
	"slices"

	"github.com/bucketlake/bucketlake/internal/input/names"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// Extend returns table with the columns and struct fields that it lacks. What
// it has keeps its type, whatever the files make of it.
func Extend(table *schema.Schema, columns []Column, fileName func(file int) string) (*schema.Schema, error) {
	var lacking []Column
	for _, c := range columns {
		isNew := !schema.IsMeta(c.Name)
		if known := table.Column(c.Name); known != nil {
			c.Type, isNew = newParts(known.Type, c.Type)
		}
		if isNew {
			lacking = append(lacking, c)
		}
	}
	if len(lacking) == 0 {
		return table, nil
	}
	added, err := Union(lacking, fileName)
	if err != nil {
		return nil, err
	}
	return schema.New(graft(table.Fields(), added.Fields())...)
}

// newParts cuts found down to the fields that known lacks and the way to them.
func newParts(known, found schema.Type) (schema.Type, bool) {
	if known.Kind != found.Kind || !known.Kind.Nested() {
		return found, false
	}
	matched, err := names.NewSet(namesOf(known.Fields)...).Adopt(namesOf(found.Fields)...)
	if err != nil { // reading reports it, with its place
		return found, false
	}
	parts := schema.Type{Kind: found.Kind}
	for i, f := range found.Fields {
		isNew := true
		if j := indexOf(known.Fields, matched[i]); j >= 0 {
			f.Type, isNew = newParts(known.Fields[j].Type, f.Type)
		}
		if isNew {
			parts.Fields = append(parts.Fields, schema.Field{Name: matched[i], Type: f.Type})
		}
	}
	if found.Kind == schema.Map && len(parts.Fields) > 0 {
		return schema.MapOf(parts.Fields[0].Type), true
	}
	return parts, len(parts.Fields) > 0
}

func graft(known, added []schema.Field) []schema.Field {
	fields := slices.Clone(known)
	for _, f := range added {
		if i := indexOf(known, f.Name); i >= 0 {
			fields[i].Type.Fields = graft(known[i].Type.Fields, f.Type.Fields)
		} else {
			fields = append(fields, f)
		}
	}
	return fields
}

func namesOf(fields []schema.Field) []string {
	list := make([]string, len(fields))
	for i, f := range fields {
		list[i] = f.Name
	}
	return list
}

func indexOf(fields []schema.Field, name string) int {
	return slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == name })
}
