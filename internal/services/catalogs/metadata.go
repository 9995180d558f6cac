package catalogs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bucketlake/bucketlake/internal/iceberg"
)

// heldMetadata is a REST catalog's metadata of an entry. Unlike the view's, it may have
// its parts in any order, have no snapshot, and have the commits of other engines.
type heldMetadata struct {
	iceberg.Metadata
	Log []struct {
		File string `json:"metadata-file"`
	} `json:"metadata-log"`
}

const noSnapshot = -1

func parseHeld(raw []byte) (*heldMetadata, error) {
	m := &heldMetadata{Metadata: iceberg.Metadata{CurrentID: noSnapshot}}
	if err := json.Unmarshal(raw, m); err != nil {
		return nil, fmt.Errorf("read the catalog's metadata: %w", err)
	}
	return m, nil
}

// sameColumns allows for the two spellings decimal(9,2) and decimal(9, 2).
func sameColumns(a, b iceberg.Schema) bool {
	spell := func(s iceberg.Schema) []byte {
		text, _ := json.Marshal(s.Fields) // they are strings and numbers
		return bytes.ReplaceAll(text, []byte(", "), []byte(","))
	}
	return bytes.Equal(spell(a), spell(b))
}

// hiveType spells a type as Iceberg's own Glue catalog does.
func hiveType(t iceberg.Type) string {
	var parts []string
	for _, f := range t.Parts() {
		if t.Name == "struct" {
			parts = append(parts, f.Name+":"+hiveType(f.Type))
		} else {
			parts = append(parts, hiveType(f.Type))
		}
	}
	switch t.Name {
	case "long":
		return "bigint"
	case "timestamptz":
		return "timestamp"
	case "list":
		return "array<" + parts[0] + ">"
	case "map", "struct":
		return t.Name + "<" + strings.Join(parts, ",") + ">"
	}
	return strings.ReplaceAll(t.Name, " ", "")
}
