package catalogs

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/restapi"
)

// errDiverged reports an entry that no commit can bring to a version.
var errDiverged = errors.New("the entry has diverged from the view")

// changes is the commit that gives a catalog's metadata the schemas, layouts and snapshots of the view's.
type changes struct {
	have, want *iceberg.Metadata
	// schemaIDs has the catalog's id for each of the view's schemas.
	schemaIDs map[int]int
	updates   []restapi.Update
}

// changesTo returns the updates that are due, but for properties, or errDiverged.
func changesTo(have, want *iceberg.Metadata) ([]restapi.Update, error) {
	c := &changes{have: have, want: want, schemaIDs: make(map[int]int)}
	c.schemas()
	if !c.specs() || !c.sortOrders() || !c.snapshots() {
		return nil, errDiverged
	}
	return c.updates, nil
}

// unchanged is the condition of a commit: no other has changed what a reader sees.
func unchanged(have *iceberg.Metadata) []restapi.Requirement {
	main := json.RawMessage("null")
	if have.CurrentID != noSnapshot {
		main = strconv.AppendInt(nil, have.CurrentID, 10)
	}
	return []restapi.Requirement{
		{Type: "assert-table-uuid", UUID: have.UUID},
		{Type: "assert-ref-snapshot-id", Ref: "main", Snapshot: main},
		{Type: "assert-current-schema-id", Schema: &have.CurrentSchemaID},
		{Type: "assert-default-spec-id", Spec: &have.DefaultSpecID},
	}
}

func (c *changes) add(u restapi.Update) { c.updates = append(c.updates, u) }

// schemas adds those that are new. A catalog numbers them itself: an equal schema keeps its id, and another gets the next.
func (c *changes) schemas() {
	known := slices.Clone(c.have.Schemas)
	next := 0
	for _, s := range known {
		next = max(next, s.ID+1)
	}
	// Of equal schemas the current one is found first, so that it stays the current one.
	if i := slices.IndexFunc(known, func(s iceberg.Schema) bool { return s.ID == c.have.CurrentSchemaID }); i > 0 {
		known[0], known[i] = known[i], known[0]
	}
	for _, s := range c.want.Schemas {
		if i := slices.IndexFunc(known, func(other iceberg.Schema) bool { return sameColumns(s, other) }); i >= 0 {
			c.schemaIDs[s.ID] = known[i].ID
			continue
		}
		c.schemaIDs[s.ID] = next
		s.ID = next
		next++
		known = append(known, s)
		c.add(restapi.Update{Action: "add-schema", Schema: &s, LastColumnID: max(c.have.LastColumnID, c.want.LastColumnID)})
	}
	if current := c.schemaIDs[c.want.CurrentSchemaID]; current != c.have.CurrentSchemaID {
		c.add(restapi.Update{Action: "set-current-schema", SchemaID: &current})
	}
	// The view drops a schema from before a change of type, as engines differ in what they make of it.
	for _, s := range c.have.Schemas {
		if !iceberg.Agree(s.Fields, c.want.Schema().Fields) && !slices.Contains(slices.Collect(maps.Values(c.schemaIDs)), s.ID) {
			c.add(restapi.Update{Action: "remove-schemas", SchemaIDs: []int{s.ID}})
		}
	}
}

func (c *changes) specs() bool {
	added, ok := newLayouts(c.have.Specs, c.want.Specs, func(s iceberg.Spec) (int, []iceberg.PartitionField) { return s.ID, s.Fields })
	for _, spec := range added {
		c.add(restapi.Update{Action: "add-spec", Spec: &spec})
	}
	if c.have.DefaultSpecID != c.want.DefaultSpecID {
		c.add(restapi.Update{Action: "set-default-spec", SpecID: &c.want.DefaultSpecID})
	}
	return ok
}

func (c *changes) sortOrders() bool {
	added, ok := newLayouts(c.have.SortOrders, c.want.SortOrders, func(s iceberg.SortOrder) (int, []iceberg.SortField) { return s.ID, s.Fields })
	for _, order := range added {
		c.add(restapi.Update{Action: "add-sort-order", SortOrder: &order})
	}
	if c.have.DefaultSortOrder != c.want.DefaultSortOrder {
		c.add(restapi.Update{Action: "set-default-sort-order", SortOrderID: &c.want.DefaultSortOrder})
	}
	return ok
}

// newLayouts returns the partition specs or the sort orders to add. Manifests name them by id, and a catalog
// numbers them as it does schemas. So ok is false if one would not get the id that it has in the view.
func newLayouts[Layout any, Field comparable](have, want []Layout, parts func(Layout) (int, []Field)) (added []Layout, ok bool) {
	idOf := func(l Layout) int {
		id, _ := parts(l)
		return id
	}
	known := make(map[int][]Field)
	next := 0
	for _, l := range have {
		id, fields := parts(l)
		known[id] = fields
		next = max(next, id+1)
	}
	for _, l := range slices.SortedFunc(slices.Values(want), func(a, b Layout) int { return cmp.Compare(idOf(a), idOf(b)) }) {
		id, fields := parts(l)
		held, taken := known[id]
		if taken && slices.Equal(held, fields) {
			continue
		}
		unsorted := id == 0 && len(fields) == 0 // which has this id wherever it is added
		if taken || (id != next && !unsorted) {
			return nil, false
		}
		for _, other := range known {
			if slices.Equal(other, fields) {
				return nil, false
			}
		}
		added = append(added, l)
		known[id] = fields
		next = max(next, id+1)
	}
	return added, true
}

// snapshots adds those that are new, and removes those that the view has expired or never had. It
// reports false if another engine has committed, and so taken the current snapshot's sequence number.
func (c *changes) snapshots() bool {
	extra := make(map[int64]bool)
	for _, s := range c.have.Snapshots {
		extra[s.ID] = true
	}
	for _, s := range c.want.Snapshots {
		switch {
		case extra[s.ID]:
			delete(extra, s.ID)
		case s.Sequence > c.have.LastSequence:
			s.SchemaID = c.schemaIDs[s.SchemaID]
			c.add(restapi.Update{Action: "add-snapshot", Snapshot: &s})
		case s.ID == c.want.CurrentID:
			return false
		}
	}
	if c.want.CurrentID != c.have.CurrentID {
		c.add(restapi.Update{Action: "set-snapshot-ref", Ref: "main", RefType: "branch", SnapshotID: &c.want.CurrentID})
	}
	for _, s := range c.have.Snapshots {
		if extra[s.ID] { // one to an update, as older servers take no more
			c.add(restapi.Update{Action: "remove-snapshots", SnapshotIDs: []int64{s.ID}})
		}
	}
	return true
}
