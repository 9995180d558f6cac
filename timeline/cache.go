package timeline

import (
	"sync"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/avrometa"
)

// fileCache remembers completed files and plans, which never change.
type fileCache struct {
	mu     sync.Mutex
	active map[Instant][]byte
	// archive is the archive file that was read last. Changing it takes readingArchive as well as mu.
	readingArchive parallel.Lock
	archive        []avrometa.Archived
	archiveNumber  int
	// newestArchived has the time of the last commit in each archive file that was searched, by the file's number.
	newestArchived sync.Map
}

func (c *fileCache) get(in Instant) ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if data, ok := c.active[in]; ok {
		return data, true
	}
	entry, ok := findArchived(c.archive, in)
	return entry.Content, ok
}

func (c *fileCache) isActive(in Instant) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ok := c.active[in]
	return ok
}

func findArchived(entries []avrometa.Archived, in Instant) (avrometa.Archived, bool) {
	for _, entry := range entries {
		if archivedInstant(entry) == in {
			return entry, true
		}
	}
	return avrometa.Archived{}, false
}

func (c *fileCache) archivedAt(in Instant) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, _ := findArchived(c.archive, in)
	return entry.Completed
}

func (c *fileCache) put(in Instant, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.active == nil {
		c.active = make(map[Instant][]byte)
	}
	c.active[in] = data
}

// inherit copies from an earlier cache the files that the next commits will read again.
func (c *fileCache) inherit(earlier *fileCache, commits []Instant, compactions []string) {
	const recent = 40
	earlier.mu.Lock()
	defer earlier.mu.Unlock()
	for _, time := range compactions {
		in := Instant{time, Compaction, Requested}
		if data, ok := earlier.active[in]; ok {
			c.put(in, data)
		}
	}
	for i, in := range commits {
		if data, ok := earlier.active[in]; ok && (in.Action == ReplaceCommit || i >= len(commits)-recent) {
			c.put(in, data)
		}
	}
}
