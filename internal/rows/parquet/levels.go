package parquet

import (
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// checkLevels fails unless the leaves of each column of a batch from f agree.
func (f *File) checkLevels(b *column.Batch) error {
	for _, c := range b.Schema().Columns() {
		if !levelsAgree(b, c, nil) {
			return f.corrupt("column %s: its parts disagree on its nulls or lengths", c.Name)
		}
	}
	return nil
}

// levelsAgree reports whether the leaves under n agree on the structure of each row.
// Each leaf repeats its ancestors' nulls and lengths, and whatever walks a batch
// relies on that. entryDefs has, for each list or map around n, the definition
// level of its entries.
func levelsAgree(b *column.Batch, n *schema.Node, entryDefs []uint8) bool {
	if !n.Type.Kind.Nested() {
		return repeatsOnlyEntries(b.Leaf(n), entryDefs)
	}
	def := n.Def
	if n.Type.Kind != schema.Struct {
		def++
		entryDefs = append(entryDefs, def)
	}
	for i, child := range n.Children {
		if (i > 0 && !sameShape(b.Leaf(n), b.Leaf(child), def, child.Rep)) || !levelsAgree(b, child, entryDefs) {
			return false
		}
	}
	return true
}

// repeatsOnlyEntries reports whether every list that goes on has entries on both sides.
func repeatsOnlyEntries(v *column.Vector, entryDefs []uint8) bool {
	if len(v.Def) == 0 {
		return true
	}
	for e, rep := range v.Rep {
		if rep > 0 && min(v.Def[e-1], v.Def[e]) < entryDefs[rep-1] { // a vector starts with a row
			return false
		}
	}
	return true
}

// sameShape compares two leaves down to the given levels.
func sameShape(a, b *column.Vector, def, rep uint8) bool {
	if a.MaxRep == b.MaxRep && a.Len == b.Len && len(a.Def)+len(b.Def) == 0 && string(a.Rep) == string(b.Rep) {
		return true
	}
	for i, j := 0, 0; ; i, j = i+1, j+1 {
		for i < a.Len && a.RepAt(i) > rep {
			i++
		}
		for j < b.Len && b.RepAt(j) > rep {
			j++
		}
		if i == a.Len || j == b.Len {
			return i == a.Len && j == b.Len
		}
		if a.RepAt(i) != b.RepAt(j) || min(a.DefAt(i), def) != min(b.DefAt(j), def) {
			return false
		}
	}
}
