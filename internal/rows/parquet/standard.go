package parquet

import (
	"reflect"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Standard reports whether the file stores its schema as a Writer would, apart from which fields are
// required. Other readers then find the same values as this package does, with no conversion.
func (f *File) Standard() bool {
	if f.Native() {
		return true
	}
	if slices.ContainsFunc(f.leaves, func(l storedLeaf) bool { return l.convert != nil || l.unsupported != "" }) {
		return false
	}
	for _, group := range f.footer.RowGroups {
		for _, chunk := range group.Columns {
			if !slices.Contains([]Codec{Snappy, Zstd, Gzip, Codec(format.Uncompressed)}, Codec(chunk.MetaData.Codec)) {
				return false
			}
		}
	}
	return slices.EqualFunc(f.footer.Schema[1:], flatten(f.schema).elements[1:], func(a, b format.SchemaElement) bool {
		stored, usual := element{SchemaElement: &a}, element{SchemaElement: &b}
		sameShape := a.Name == b.Name && a.NumChildren.V == b.NumChildren.V && stored.is(format.Repeated) == usual.is(format.Repeated)
		return sameShape && (a.NumChildren.V > 0 || a.Type == b.Type && reflect.DeepEqual(annotation(stored), annotation(usual)))
	})
}

// FieldIDs returns the id of each node of a [File.Standard] file's schema, which is 0 if it has none.
func (f *File) FieldIDs() map[*schema.Node]int32 {
	ids := make(map[*schema.Node]int32)
	for i, n := range flatten(f.schema).nodes {
		if n != nil {
			ids[n] = f.footer.Schema[i].FieldID
		}
	}
	return ids
}
