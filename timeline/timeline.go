// Package timeline reads a table's history: the instants in its .hoodie folder
// and their metadata.
//
// A write is requested, then inflight, then completed, and leaves a file for
// each state. The completed file appears atomically and is the commit: a data
// file counts only if the instant in its name is committed.
package timeline

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/table"
)

// Timeline is the instants that one listing found. It is immutable.
type Timeline struct {
	store    storage.Store
	instants []Instant
	commits  []Instant
	// writes holds the state of each instant that writes data, by time.
	writes map[string]State
	newest atomic.Pointer[[]byte]
}

// Load lists the table's active instants.
func Load(ctx context.Context, tbl *table.Table) (*Timeline, error) {
	t := &Timeline{store: storage.Of(tbl), writes: make(map[string]State)}
	entries, err := t.store.List(ctx, folder)
	if err != nil {
		return nil, err
	}
	furthest := make(map[Instant]Instant)
	for _, e := range entries {
		if in, ok := parseInstant(e.Name); ok && !e.Dir && in.State >= furthest[in.In(Requested)].State {
			furthest[in.In(Requested)] = in
		}
	}
	t.instants = slices.SortedFunc(maps.Values(furthest), func(a, b Instant) int {
		return strings.Compare(a.Time+"."+string(a.Action), b.Time+"."+string(b.Action))
	})
	for _, in := range t.instants {
		if in.Writes() {
			if t.writes[in.Time] = in.State; in.State == Completed {
				t.commits = append(t.commits, in)
			}
		}
	}
	return t, nil
}

// Instants returns every instant in its furthest state, oldest first.
func (t *Timeline) Instants() []Instant { return slices.Clone(t.instants) }

// Commits returns the completed writes, oldest first.
func (t *Timeline) Commits() []Instant { return slices.Clone(t.commits) }

// Committed reports whether files that were written at the given time are data.
// Like Hudi, it takes a time before the first commit for an archived one, unless
// that instant is still pending.
func (t *Timeline) Committed(time string) bool {
	if state, ok := t.writes[time]; ok {
		return state == Completed
	}
	return len(t.commits) > 0 && time < t.commits[0].Time
}
