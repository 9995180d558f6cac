package filegroup

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// Slices returns the slices in a folder and in the partitions under it, sorted
// by partition and file id. "" is the whole table. A partition takes one listing.
func (s *Snapshot) Slices(ctx context.Context, folder string) ([]Slice, error) {
	found, err := walk(ctx, s.store, folder, s.Pick)
	if err == nil {
		err = s.checkKept(ctx)
	}
	if err != nil {
		return nil, err
	}
	return found, s.checkComplete(folder, found)
}

// Files is [Snapshot.Slices] for every base file, be it current, old or uncommitted.
func (s *Snapshot) Files(ctx context.Context, folder string) ([]Slice, error) {
	return walk(ctx, s.store, folder, func(files []Slice) []Slice { return files })
}

// Pick returns the files that are the snapshot's slices, if none is missing.
func (s *Snapshot) Pick(files []Slice) []Slice {
	newest := make(map[groupID]Slice)
	for _, f := range files {
		id := groupID{f.Partition, f.FileID}
		if f.Instant > newest[id].Instant && f.Instant <= s.instant && !s.replaced[id] && s.timeline.Committed(f.Instant) {
			newest[id] = f
		}
	}
	return slices.SortedFunc(maps.Values(newest), compareSlices)
}

func compareSlices(a, b Slice) int {
	return cmp.Or(strings.Compare(a.Partition, b.Partition), strings.Compare(a.FileID, b.FileID), strings.Compare(a.Instant, b.Instant))
}

// checkComplete keeps an older slice from standing in for a file that is gone.
func (s *Snapshot) checkComplete(folder string, found []Slice) error {
	listed := make(map[string]bool, len(found))
	for _, slice := range found {
		listed[slice.Path] = true
	}
	for _, name := range s.expected {
		if (folder == "" || strings.HasPrefix(name, folder+"/")) && !listed[name] {
			return fault.Corrupt("%s/%s, a file of commit %s, is missing", s.table.URL(), name, s.instant)
		}
	}
	return nil
}

// walk returns what choose leaves of the base files of each folder from top down.
func walk(ctx context.Context, store storage.Store, top string, choose func([]Slice) []Slice) ([]Slice, error) {
	var found []Slice
	for level := []string{top}; len(level) > 0; {
		own, below := make([][]Slice, len(level)), make([][]string, len(level))
		g, ctx := errgroup.WithContext(ctx)
		g.SetLimit(parallelRequests)
		for i, dir := range level {
			g.Go(func() (err error) {
				own[i], below[i], err = list(ctx, store, dir)
				own[i] = choose(own[i])
				return err
			})
		}
		if err := g.Wait(); err != nil {
			return nil, err
		}
		found, level = append(found, slices.Concat(own...)...), slices.Concat(below...)
	}
	slices.SortFunc(found, compareSlices)
	return found, nil
}

// list returns a folder's base files, and its subfolders unless it is a partition.
func list(ctx context.Context, store storage.Store, dir string) (files []Slice, below []string, err error) {
	entries, err := store.List(ctx, dir)
	isPartition := false
	for _, e := range entries {
		isPartition = isPartition || e.Name == partitionMarker
		if e.Dir && e.Name[0] != '.' {
			below = append(below, path.Join(dir, e.Name))
		} else if slice, ok := parseSlice(dir, e.Name, e.Size); ok && !e.Dir {
			files = append(files, slice)
		}
	}
	if isPartition {
		below = nil
	}
	return files, below, err
}
