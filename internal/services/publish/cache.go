package publish

import (
	"slices"
	"sync"

	"github.com/bucketlake/bucketlake/internal/base/bitset"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// keyCache keeps the keys and the deleted positions of published files. Changes that are spread over a table fall into every
// row group, and each round would else read the table's key columns. When it is full it admits no more, as
// replacing the oldest would evict just what the next round needs first.
//
// Several goroutines may use it, but only one for each file group.
type keyCache struct {
	limit int64

	mu     sync.Mutex
	used   int64
	rounds int
	groups map[iceberg.GroupID]*cachedGroup
}

// idleRounds is how long a file group is kept without a change.
const idleRounds = 64

type cachedGroup struct {
	lastRound int
	files     map[string]*cachedFile
}

// cachedFile is what is known of one data file.
type cachedFile struct {
	cache *keyCache
	bytes int64
	// groups is nil until the footer is read. greatestOrdering is nil if that has no bound for it.
	groups           []rowGroup
	greatestOrdering []byte
	// positions has those of the file's delete files, by path.
	positions map[string]bitset.Set
}

func (c *keyCache) of(id iceberg.GroupID, path string) *cachedFile {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.groups == nil {
		c.groups = make(map[iceberg.GroupID]*cachedGroup)
	}
	if c.groups[id] == nil {
		c.groups[id] = &cachedGroup{files: make(map[string]*cachedFile)}
	}
	group := c.groups[id]
	group.lastRound = c.rounds
	if group.files[path] == nil {
		group.files[path] = &cachedFile{cache: c, positions: make(map[string]bitset.Set)}
	}
	return group.files[path]
}

// admit reports whether there is room for more of a file, and if so takes it. A writer's first round may be its only one, and keeps nothing.
func (f *cachedFile) admit(bytes int) bool {
	c := f.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rounds == 0 || c.used+int64(bytes) > c.limit {
		return false
	}
	c.used += int64(bytes)
	f.bytes += int64(bytes)
	return true
}

// copyOf returns a copy of a vector to keep, or nil if there is no room.
func (f *cachedFile) copyOf(v *column.Vector) *column.Vector {
	if !f.admit(v.Size()) {
		return nil
	}
	kept := new(column.Vector)
	kept.Reset(v.Shape)
	kept.AppendRows(v, 0, v.Rows())
	return kept
}

func sizeOf(positions bitset.Set) int { return 8 * cap(positions) }

func (f *cachedFile) keepPositions(path string, positions bitset.Set) {
	if f.admit(sizeOf(positions)) {
		f.positions[path] = positions
	}
}

// keep forgets all of a group but the given files.
func (c *keyCache) keep(id iceberg.GroupID, files []iceberg.DataFile) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retain(id, files)
}

func (c *keyCache) retain(id iceberg.GroupID, files []iceberg.DataFile) {
	group := c.groups[id]
	if group == nil {
		return
	}
	for path, cached := range group.files {
		i := slices.IndexFunc(files, func(f iceberg.DataFile) bool { return f.Path == path })
		if i < 0 {
			c.used -= cached.bytes
			delete(group.files, path)
			continue
		}
		for path, positions := range cached.positions {
			if !slices.ContainsFunc(files[i].Deletes, func(f iceberg.File) bool { return f.Path == path }) {
				c.used -= int64(sizeOf(positions))
				cached.bytes -= int64(sizeOf(positions))
				delete(cached.positions, path)
			}
		}
	}
	if len(group.files) == 0 {
		delete(c.groups, id)
	}
}

// endRound forgets the groups that have been idle.
func (c *keyCache) endRound() {
	c.forget(c.rounds - idleRounds)
	c.rounds++
}

// forgetAll is for when the columns' types may have changed.
func (c *keyCache) forgetAll() { c.forget(c.rounds + 1) }

func (c *keyCache) forget(before int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, group := range c.groups {
		if group.lastRound < before {
			c.retain(id, nil)
		}
	}
}
