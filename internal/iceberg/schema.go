package iceberg

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bucketlake/bucketlake/internal/hudi/fieldid"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Schema is Iceberg's description of the columns.
type Schema struct {
	Type   string  `json:"type"`
	ID     int     `json:"schema-id"`
	Fields []Field `json:"fields"`
}

// Field is a column, or a field of a struct.
type Field struct {
	ID       int32  `json:"id"`
	Name     string `json:"name"`
	Required bool   `json:"required"`
	Type     Type   `json:"type"`
}

// Type is the name of a primitive type, or else "struct", "list" or "map" with the parts of that.
type Type struct {
	Name string `json:"type"`

	Fields []Field `json:"fields,omitzero"`

	ElementID       int32 `json:"element-id,omitzero"`
	Element         *Type `json:"element,omitzero"`
	ElementRequired *bool `json:"element-required,omitzero"`

	KeyID         int32 `json:"key-id,omitzero"`
	Key           *Type `json:"key,omitzero"`
	ValueID       int32 `json:"value-id,omitzero"`
	Value         *Type `json:"value,omitzero"`
	ValueRequired *bool `json:"value-required,omitzero"`
}

// nestedType has Type's fields without its methods.
type nestedType Type

// Parts returns the fields of a struct, the element of a list, or the key and the value of a map.
func (t Type) Parts() []Field {
	switch {
	case t.Element != nil:
		return []Field{{ID: t.ElementID, Name: "element", Type: *t.Element}}
	case t.Key != nil && t.Value != nil:
		return []Field{{ID: t.KeyID, Name: "key", Type: *t.Key}, {ID: t.ValueID, Name: "value", Type: *t.Value}}
	default:
		return t.Fields
	}
}

// MarshalJSON spells a primitive type as its name alone.
func (t Type) MarshalJSON() ([]byte, error) {
	if len(t.Parts()) == 0 {
		return json.Marshal(t.Name)
	}
	return json.Marshal(nestedType(t))
}

// UnmarshalJSON undoes MarshalJSON.
func (t *Type) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &t.Name)
	}
	return json.Unmarshal(data, (*nestedType)(t))
}

var primitives = map[schema.Kind]string{
	schema.Boolean: "boolean", schema.Int: "int", schema.BigInt: "long", schema.Float: "float", schema.Double: "double",
	schema.String: "string", schema.Bytes: "binary", schema.Date: "date", schema.Timestamp: "timestamptz",
}

// SchemaOf describes a table's columns. Its ID is left to the caller.
func SchemaOf(columns *schema.Schema, ids fieldid.IDs) Schema {
	return Schema{Type: "struct", Fields: fieldsOf(columns.Columns(), ids)}
}

func fieldsOf(nodes []*schema.Node, ids fieldid.IDs) []Field {
	fields := make([]Field, len(nodes))
	for i, n := range nodes {
		fields[i] = Field{ID: ids[n], Name: n.Name, Type: typeOf(n, ids)}
	}
	return fields
}

func typeOf(n *schema.Node, ids fieldid.IDs) Type {
	parts := fieldsOf(n.Children, ids)
	switch n.Type.Kind {
	case schema.Struct:
		return Type{Name: "struct", Fields: parts}
	case schema.List:
		return Type{Name: "list", ElementID: parts[0].ID, Element: &parts[0].Type, ElementRequired: new(false)}
	case schema.Map:
		return Type{Name: "map", KeyID: parts[0].ID, Key: &parts[0].Type, ValueID: parts[1].ID, Value: &parts[1].Type, ValueRequired: new(false)}
	case schema.Decimal:
		return Type{Name: fmt.Sprintf("decimal(%d, %d)", n.Type.Precision, n.Type.Scale)}
	default:
		return Type{Name: primitives[n.Type.Kind]}
	}
}

// Agree reports whether every field that two lists both have, at any depth, has the same id and type in each.
func Agree(a, b []Field) bool {
	byName := make(map[string]Field, len(b))
	for _, f := range b {
		byName[f.Name] = f
	}
	return !slices.ContainsFunc(a, func(f Field) bool {
		other, shared := byName[f.Name]
		return shared && (f.ID != other.ID || f.Type.Name != other.Type.Name || !Agree(f.Type.Parts(), other.Type.Parts()))
	})
}

// NameMapping gives ids to the fields of Parquet files that have none.
type NameMapping []MappedField

// MappedField has one name.
type MappedField struct {
	ID     int32       `json:"field-id"`
	Names  []string    `json:"names"`
	Fields NameMapping `json:"fields,omitzero"`
}

// With returns a mapping that also has the given fields. It keeps those that a table
// no longer has, as old files do, and DuckDB reads a file with an unknown column as all null.
func (m NameMapping) With(fields []Field) NameMapping {
	m = slices.Clone(m)
	places := make(map[int32]int, len(m))
	for i, known := range m {
		places[known.ID] = i
	}
	for _, f := range fields {
		i, known := places[f.ID]
		if !known {
			i = len(m)
			m = append(m, MappedField{ID: f.ID, Names: []string{f.Name}})
		}
		m[i].Fields = m[i].Fields.With(f.Type.Parts())
	}
	return m
}

// LastID returns the greatest id at any depth.
func (m NameMapping) LastID() (last int32) {
	for _, f := range m {
		last = max(last, f.ID, f.Fields.LastID())
	}
	return last
}
