package input

import (
	"slices"

	"github.com/bucketlake/bucketlake/internal/input/names"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// ColumnName returns the name that a new table gives to an input's column: the
// same if Avro allows it, and otherwise one that it allows.
func ColumnName(name string) string { return names.Legal(name) }

func fieldNames(fields []schema.Field) []string {
	list := make([]string, len(fields))
	for i, f := range fields {
		list[i] = f.Name
	}
	return list
}

func fieldIndex(fields []schema.Field, name string) int {
	return slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == name })
}

// renamed returns a file's fields under the names of the table's, at any depth.
// Those that are not in set get legal names, and join it.
func renamed(file, table []schema.Field, set *names.Set) ([]schema.Field, error) {
	given := fieldNames(file)
	matched, err := set.Adopt(given...)
	if err == nil {
		err = names.Distinct(given, matched)
	}
	fields := slices.Clone(file)
	for i := 0; err == nil && i < len(fields); i++ {
		f := &fields[i]
		if f.Name = matched[i]; f.Type.Kind.Nested() {
			var inner []schema.Field
			if j := fieldIndex(table, f.Name); j >= 0 {
				inner = table[j].Type.Fields
			}
			f.Type.Fields, err = renamed(f.Type.Fields, inner, names.NewSet(fieldNames(inner)...))
		}
	}
	return fields, err
}

// respelled undoes renamed: it returns the table's fields under the names that
// the file has for them.
func respelled(table, file, renamed []schema.Field) []schema.Field {
	fields := slices.Clone(table)
	for i := range fields {
		if f, j := &fields[i], fieldIndex(renamed, fields[i].Name); j >= 0 {
			f.Name, f.Type.Fields = file[j].Name, respelled(f.Type.Fields, file[j].Type.Fields, renamed[j].Type.Fields)
		}
	}
	return fields
}
