package filegroup

import (
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/internal/storage"
)

// Folder is all that a partition's folder holds, whether or not it is data.
type Folder struct {
	Partition string
	// Marked is whether it has the marker by which Hudi finds a partition.
	Marked bool
	// Files has the base files, in any state.
	Files []Slice
	// Unknown has the paths of what is neither a base file nor hidden from Hadoop.
	Unknown []string
}

// Folders lists the folders that have a partition's marker or a base file,
// sorted. It is for checking a table: readers need only [Snapshot.Slices].
func (s *Snapshot) Folders(ctx context.Context) ([]Folder, error) {
	var found []Folder
	for level := []string{""}; len(level) > 0; {
		own, below := make([]Folder, len(level)), make([][]string, len(level))
		g, ctx := errgroup.WithContext(ctx)
		g.SetLimit(parallelRequests)
		for i, dir := range level {
			g.Go(func() error {
				entries, err := s.store.List(ctx, dir)
				own[i], below[i] = sortEntries(dir, entries)
				return err
			})
		}
		if err := g.Wait(); err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(own, func(f Folder) bool { return !f.Marked && len(f.Files) == 0 })...)
		level = slices.Concat(below...)
	}
	slices.SortFunc(found, func(a, b Folder) int { return strings.Compare(a.Partition, b.Partition) })
	return found, nil
}

// sortEntries also returns the subfolders in which readers look for partitions.
func sortEntries(dir string, entries []storage.Entry) (f Folder, below []string) {
	f.Partition = dir
	f.Marked = slices.ContainsFunc(entries, func(e storage.Entry) bool { return strings.HasPrefix(e.Name, partitionMarker) })
	for _, e := range entries {
		slice, isBase := parseSlice(dir, e.Name, e.Size)
		switch {
		case strings.HasPrefix(e.Name, "."):
		case e.Dir && !f.Marked:
			below = append(below, path.Join(dir, e.Name))
		case isBase && !e.Dir:
			f.Files = append(f.Files, slice)
		case !strings.HasPrefix(e.Name, "_") && !strings.HasSuffix(e.Name, "_$folder$"):
			f.Unknown = append(f.Unknown, path.Join(dir, e.Name))
		}
	}
	return f, below
}
