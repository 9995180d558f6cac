package index

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// lookupIndex is the simple index. A partition's rows are staged as one group, and each
// attempt splits them by the file that has their key.
type lookupIndex struct {
	layout hoodie.Layout
	// filtered is whether the files' footers have key ranges and bloom filters.
	filtered bool
}

func (lookupIndex) Route(dst []int32, _ int, _ Keys) { clear(dst) }

func (lookupIndex) BucketOf(filegroup.Slice) int { return 0 }

// Scope has whole partitions, as a lookup reads every file of one.
func (lookupIndex) Scope(groups []change.Group) head.Scope {
	scope := head.Scope{Partitions: make(map[string][]int)}
	for _, g := range groups {
		scope.Partitions[g.Partition] = nil
	}
	return scope
}

func (lookupIndex) Place(_ context.Context, w *Write) (Placement, error) {
	return Placement{Rows: w.Rows}, nil
}

func (lookupIndex) NewSummary(_, _ int) change.KeySummary { return nil }

func (x lookupIndex) Locate(ctx context.Context, w *Write, groups []int32, stored map[string][]filegroup.Slice) ([]Location, error) {
	partitionsAtOnce := max(min(w.Parallel, len(groups)), 1)
	filesAtOnce := w.filesAtOnce(partitionsAtOnce)
	search := memory.ForKeySearch(memory.Each(w.Memory, partitionsAtOnce), filesAtOnce)
	filterBytes := memory.ForMerge(memory.Each(w.WorkingMemory, w.Parallel)).Filter
	return parallel.Collect(ctx, partitionsAtOnce, groups, func(ctx context.Context, number int32) (locations []Location, _ error) {
		partition := w.Rows.Group(number).Partition
		l := &lookup{
			snapshot: w.Snapshot, format: w.Format, filtered: x.filtered, firstGroups: x.layout.Buckets,
			partition: partition, stored: stored[partition], rows: w.Rows.Sorter.Count(number),
			filesAtOnce: filesAtOnce, fileMemory: search.File, filterBytes: int(filterBytes),
		}
		var keys column.Vector
		parts, err := w.Rows.Sorter.Split(ctx, number, search.Staged, func(rows *merge.Cursor) ([]int32, error) {
			if err := nextKeys(&keys, rows, w.Rows.Format, int(search.Keys)); err != nil {
				return nil, err
			}
			return l.assign(ctx, &keys)
		})
		for _, part := range slices.Sorted(maps.Keys(parts)) {
			location := l.location(part)
			location.Rows = parts[part]
			location.Group = number
			locations = append(locations, location)
		}
		return locations, err
	})
}

// filesAtOnce returns how many files each of some workers should search at a time.
func (w *Write) filesAtOnce(workers int) int {
	files := (w.Parallel + workers - 1) / workers
	if w.Remote {
		return max(files, parallel.Requests)
	}
	return files
}

// nextKeys moves rows past as many as can be looked up in memory bytes, and puts their record keys in keys.
func nextKeys(keys *column.Vector, rows *merge.Cursor, format *change.Format, memory int) error {
	const mapEntryBytes = 64
	keys.Reset(column.Text)
	rows.Prefetch(format.SortKey)
	var key []byte
	for rows.Valid() && 2*len(keys.Data)+keys.Len*mapEntryBytes < memory {
		key = format.AppendRecordKey(key[:0], rows, rows.Ref())
		keys.Append(key, 0)
		if err := rows.Advance(); err != nil {
			return err
		}
		if rows.Held() > 0 {
			rows.Release()
		}
	}
	return nil
}

// lookup finds the keys of one partition, for one attempt.
type lookup struct {
	snapshot *filegroup.Snapshot
	format   *change.Format
	filtered bool
	// firstGroups is how many file groups a new partition starts with.
	firstGroups int
	// The partition has the slices stored, and the write has so many rows for it.
	partition string
	stored    []filegroup.Slice
	rows      int

	filesAtOnce int
	fileMemory  int64
	// filterBytes bounds a new bloom filter, of which writing a footer takes several copies.
	filterBytes int

	filler *filler
	// withTombstones has the file groups in which a key was found as a tombstone.
	withTombstones []int32
}

const notFound = -1

// assign returns the file group of each row, given the record keys of the next rows in key order.
// The stored file groups have the numbers of their slices, and new ones follow.
func (l *lookup) assign(ctx context.Context, recordKeys *column.Vector) ([]int32, error) {
	s := &search{lookup: l, keys: recordKeys, groups: slices.Repeat([]int32{notFound}, recordKeys.Len)}
	s.firstRows = sync.OnceValue(s.indexKeys)
	if err := parallel.Each(ctx, l.filesAtOnce, l.stored, func(ctx context.Context, group int, slice filegroup.Slice) error {
		if slice.Base == nil {
			return fault.Corrupt("the file group of %s has no base file in which to look keys up", slice.Name())
		}
		return filegroup.NewReader(l.snapshot).WithKeys(ctx, *slice.Base, l.format, l.fileMemory, func(file change.StoredKeys) error {
			return s.searchFile(ctx, int32(group), file)
		})
	}); err != nil {
		return nil, err
	}
	if l.filler == nil {
		l.filler = newFiller(l, s.storedRows)
	}
	l.filler.place(recordKeys, s.groups)
	return s.groups, nil
}

// location describes a file group that assign has named. Hudi searches only the rows of base
// files, so a key that is new, or is there only as a tombstone, cannot go in a log.
func (l *lookup) location(number int32) Location {
	g := l.filler.groups[number]
	location := Location{
		Slice: g.slice, NewPartition: len(l.stored) == 0,
		KeysInBase: true, GainsKeys: g.added > 0 || slices.Contains(l.withTombstones, number),
	}
	if l.filtered {
		location.Summary = NewSummary(g.added, l.filterBytes)
	}
	return location
}

// search looks for some keys in all the partition's files.
type search struct {
	*lookup
	keys *column.Vector
	// firstRows maps each key to its first row. It is only made if a file may hold any.
	firstRows func() map[string]int32

	mu         sync.Mutex
	groups     []int32 // set only at the first row of each key
	storedRows int64
}

func (s *search) indexKeys() map[string]int32 {
	rows, all := make(map[string]int32, s.keys.Len), string(s.keys.Data)
	for row := s.keys.Len - 1; row >= 0; row-- {
		rows[all[s.keys.Offsets[row]+column.PrefixLen:s.keys.Offsets[row+1]]] = int32(row)
	}
	return rows
}

func (s *search) searchFile(ctx context.Context, group int32, file change.StoredKeys) error {
	s.mu.Lock()
	s.storedRows += file.TotalRows()
	s.mu.Unlock()
	if s.filtered {
		if candidate, err := hasCandidate(file, s.keys); err != nil || !candidate {
			return err
		}
	}
	var found []int32
	return file.Each(ctx, func(stored *column.Vector, live bool) {
		firstRows := s.firstRows()
		found = found[:0]
		for i := range stored.Len {
			if row, ok := firstRows[string(stored.ValueOrNil(i))]; ok {
				found = append(found, row)
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if !live && len(found) > 0 && !slices.Contains(s.withTombstones, group) {
			s.withTombstones = append(s.withTombstones, group)
		}
		for _, row := range found {
			// Hudi sees no tombstones, so it may have put the key in another group since.
			if live || s.groups[row] == notFound {
				s.groups[row] = group
			}
		}
	})
}
