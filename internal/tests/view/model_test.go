package view_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// row is what the tests write. The column extra is added by the first row that has the field.
type row struct {
	ID      int64
	Part    *string
	V       int32
	Note    *string
	Deleted bool `bucketlake:"_hoodie_is_deleted"`
}

type widerRow struct {
	ID    int64
	Part  *string
	V     int32
	Note  *string
	Extra *string
}

var columnNames = []string{"id", "part", "v", "note", "extra"}

const null = "NULL"

func text(value *string) string {
	if value == nil {
		return null
	}
	return *value
}

func (r widerRow) String() string {
	return strings.Join([]string{fmt.Sprint(r.ID), text(r.Part), fmt.Sprint(r.V), text(r.Note), text(r.Extra)}, "|")
}

type key struct {
	folder string
	id     int64
}

// version is a key's row, or the ordering value of its delete.
type version struct {
	widerRow
	live bool
}

// model is the table after one commit, by the rules in the manual.
type model struct {
	global   bool
	versions map[key]version
}

func (m model) clone() model { return model{m.global, maps.Clone(m.versions)} }

func (m model) keyOf(id int64, part *string) key {
	if m.global || part == nil { // null and "" share a folder
		return key{id: id}
	}
	return key{*part, id}
}

// put applies a change. keepsExtra is whether it lacks that column, which then keeps its value.
func (m model) put(next version, keepsExtra bool) {
	k := m.keyOf(next.ID, next.Part)
	stored, known := m.versions[k]
	if known && next.V < stored.V {
		return
	}
	if keepsExtra && stored.live {
		next.Extra = stored.Extra
	}
	m.versions[k] = next
}

func (m model) rows() (texts []string) {
	for _, v := range m.versions {
		if v.live {
			texts = append(texts, v.String())
		}
	}
	slices.Sort(texts)
	return texts
}

// history has the model after each commit that was reported.
type history map[string]model

// at also serves the commits that change no row, such as compactions.
func (h history) at(instant string) model {
	newest := ""
	for commit := range h {
		if commit <= instant {
			newest = max(newest, commit)
		}
	}
	return h[newest]
}
