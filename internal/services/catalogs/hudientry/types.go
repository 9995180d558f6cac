package hudientry

import (
	"encoding/json"

	"github.com/bucketlake/bucketlake/internal/rows/hivesql"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// sparkStruct is the JSON of Spark's StructType.
type sparkStruct struct {
	Type   string       `json:"type"`
	Fields []sparkField `json:"fields"`
}

type sparkField struct {
	Name     string          `json:"name"`
	Type     json.RawMessage `json:"type"`
	Nullable bool            `json:"nullable"`
	Metadata json.RawMessage `json:"metadata"` // where Spark keeps a comment
}

// sparkSchema spells fields for Spark. They keep the metadata that they have in
// old, which is an earlier result or anything else.
func sparkSchema(fields []schema.Field, old string) string {
	var before sparkStruct
	_ = json.Unmarshal([]byte(old), &before) // what Spark could not read is not worth keeping
	metadata := make(map[string]json.RawMessage)
	for _, f := range before.Fields {
		metadata[f.Name] = f.Metadata
	}
	s := sparkStruct{Type: "struct"}
	for _, f := range fields {
		field := sparkField{f.Name, json.RawMessage(sparkType(f.Type)), true, metadata[f.Name]}
		if field.Metadata == nil {
			field.Metadata = json.RawMessage("{}")
		}
		s.Fields = append(s.Fields, field)
	}
	text, _ := json.Marshal(s) // its raw parts are valid
	return string(text)
}

func sparkType(t schema.Type) string {
	switch t.Kind {
	case schema.Int:
		return `"integer"`
	case schema.BigInt:
		return `"long"`
	case schema.List:
		return `{"type":"array","elementType":` + sparkType(t.Fields[0].Type) + `,"containsNull":true}`
	case schema.Map:
		return `{"type":"map","keyType":"string","valueType":` + sparkType(t.Fields[1].Type) + `,"valueContainsNull":true}`
	case schema.Struct:
		return sparkSchema(t.Fields, "")
	default:
		return `"` + hivesql.Spelling{}.Of(t) + `"`
	}
}
