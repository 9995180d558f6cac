// Package fieldid gives each of a table's columns, and each part of one, the id that it has in Parquet files.
//
// The ids are in a register beside the timeline, and not in the commits' schemas. Hudi would drop
// them from there, and a compaction or a purge could not take back a file whose ids lost a conflict.
//
//  1. An id is in the stored register before any file has it.
//  2. The register only grows, and is replaced only if it is unchanged since it was read. So all
//     writers agree, what one has read stays true, and no id is given out twice.
//  3. A new field's id follows from its path, unless that id is taken. So a register that is
//     lost is made again with the same ids, but for fields that had to step aside.
//
// An entry names its parent by id, so renaming a struct would leave its fields' entries as they are.
// To rename a field, or to drop one and free its name, would take one more entry: the name's id from
// a certain commit on, in force only if that commit completes. What a process has read must then be
// read again after such a commit.
package fieldid

import (
	"hash/crc32"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Hudi's meta columns have the ids from 1 on, in their order. All others start from firstID, clear of
// those that Iceberg gives to partition fields, and hash below endOfIDs, which leaves half its range free.
const (
	firstID  = 1 << 16
	endOfIDs = 1 << 30
)

// OfMeta returns the id of the meta column that is the given leaf.
func OfMeta(leaf int) int32 { return int32(1 + leaf) }

// IDs has the id of each node of one schema.
type IDs map[*schema.Node]int32

// field is a column, or a part of one.
type field struct {
	// Parent is the id of the struct, list or map that has the field, and 0 for a column.
	Parent int32  `json:"parent,omitempty"`
	Name   string `json:"name"`
}

type entry struct {
	ID int32 `json:"id"`
	field
}

// entries is a version of the register. It does not change once it is shared.
type entries struct {
	// list is in the order of entry.
	list  []entry
	ids   map[field]int32
	taken map[int32]bool
}

func newEntries(list []entry) *entries {
	e := &entries{ids: make(map[field]int32, len(list)), taken: make(map[int32]bool, len(list))}
	for _, next := range list {
		e.append(next)
	}
	return e
}

func (e *entries) append(next entry) {
	e.list = append(e.list, next)
	e.ids[next.field] = next.ID
	e.taken[next.ID] = true
}

// find returns the ids of a schema, or nil if a field has none yet.
func (e *entries) find(columns *schema.Schema) IDs {
	return identify(columns, func(f field, _ string) int32 { return e.ids[f] })
}

// extend gives an id to each field that has none, and returns those of the schema.
func (e *entries) extend(columns *schema.Schema) IDs {
	return identify(columns, func(f field, path string) int32 {
		if e.ids[f] == 0 {
			id := int32(firstID + crc32.ChecksumIEEE([]byte(path))%(endOfIDs-firstID))
			for e.taken[id] {
				id++
			}
			e.append(entry{id, f})
		}
		return e.ids[f]
	})
}

// identify asks idOf for each field but the meta columns, parents first. It returns nil if any answer is 0.
func identify(columns *schema.Schema, idOf func(f field, path string) int32) IDs {
	ids := make(IDs, len(columns.Leaves()))
	var visit func(parent int32, nodes []*schema.Node) bool
	visit = func(parent int32, nodes []*schema.Node) bool {
		for _, n := range nodes {
			if parent == 0 && schema.IsMeta(n.Name) {
				ids[n] = OfMeta(schema.MetaLeaf(n.Name))
			} else {
				ids[n] = idOf(field{parent, n.Name}, n.Path)
			}
			if ids[n] == 0 || !visit(ids[n], n.Children) {
				return false
			}
		}
		return true
	}
	if !visit(0, columns.Columns()) {
		return nil
	}
	return ids
}
