// Package filegroup finds a table's data files, and reads and rewrites them.
//
// A file group is the rows of one bucket of one partition. Each commit that
// changes it writes a new slice: a Parquet base file, sorted by key. A snapshot
// is the newest committed slice of each group that was not replaced.
package filegroup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
)

const (
	partitionMarker = ".hoodie_partition_metadata"
	// parallelRequests bounds the listings and small reads that run at once.
	parallelRequests = 16
)

// Snapshot is a table as of one listing of its timeline. Later commits do not
// change it. It is safe for concurrent use.
type Snapshot struct {
	table    *table.Table
	store    storage.Store
	timeline *timeline.Timeline
	instant  string
	schema   *schema.Schema
	replaced map[groupID]bool
	// newest has the files of the newest commit, which no listing may lack.
	newest []timeline.WriteStat
}

type groupID struct{ partition, fileID string }

// NewSnapshot returns the table as of the newest commit in tl. It lists no partition.
func NewSnapshot(ctx context.Context, tbl *table.Table, tl *timeline.Timeline) (*Snapshot, error) {
	s := &Snapshot{table: tbl, store: storage.Of(tbl), timeline: tl, replaced: make(map[groupID]bool)}
	for _, in := range slices.Backward(tl.Commits()) {
		s.instant = max(s.instant, in.Time)
		if s.schema != nil && in.Action != timeline.ReplaceCommit {
			continue
		}
		m, err := tl.Metadata(ctx, in)
		if err != nil {
			return nil, err
		}
		if in.Time == s.instant {
			s.newest = slices.Concat(slices.Collect(maps.Values(m.Written))...)
		}
		for partition, ids := range m.Replaced {
			for _, id := range ids {
				s.replaced[groupID{partition, id}] = true
			}
		}
		if text := m.Extra["schema"]; s.schema == nil && text != "" && text != `"null"` {
			if s.schema, err = schema.ParseAvro(text); errors.Is(err, fault.ErrBadInput) {
				return nil, fault.Corrupt("%s/%s is damaged: %s", tbl.URL(), in.Path(), err.Error())
			} else if err != nil {
				return nil, err
			}
		}
	}
	if s.schema != nil {
		return s, nil
	}
	first, err := tbl.FirstSchema()
	s.schema = (*schema.Schema)(first)
	return s, err
}

// Latest returns the table as it is now.
func Latest(ctx context.Context, tbl *table.Table) (*Snapshot, error) {
	tl, err := timeline.Load(ctx, tbl)
	if err != nil {
		return nil, err
	}
	return NewSnapshot(ctx, tbl, tl)
}

// Instant returns the time of the newest commit, or "" if there is none.
func (s *Snapshot) Instant() string { return s.instant }

// Schema returns the table's columns, without Hudi's meta columns.
func (s *Snapshot) Schema() *record.Schema { return (*record.Schema)(s.schema) }

// Slices returns the slices in a folder and in the partitions under it, sorted
// by partition and file id. "" is the whole table. A partition takes one listing.
func (s *Snapshot) Slices(ctx context.Context, folder string) ([]Slice, error) {
	var found []Slice
	for level := []string{folder}; len(level) > 0; {
		own, below := make([][]Slice, len(level)), make([][]string, len(level))
		g, ctx := errgroup.WithContext(ctx)
		g.SetLimit(parallelRequests)
		for i, dir := range level {
			g.Go(func() (err error) {
				own[i], below[i], err = s.list(ctx, dir)
				return err
			})
		}
		if err := g.Wait(); err != nil {
			return nil, err
		}
		found, level = append(found, slices.Concat(own...)...), slices.Concat(below...)
	}
	slices.SortFunc(found, func(a, b Slice) int {
		if a.Partition != b.Partition {
			return strings.Compare(a.Partition, b.Partition)
		}
		return strings.Compare(a.FileID, b.FileID)
	})
	return found, s.checkComplete(folder, found)
}

// checkComplete keeps an older slice from standing in for a file that is gone.
func (s *Snapshot) checkComplete(folder string, found []Slice) error {
	listed := make(map[string]bool, len(found))
	for _, slice := range found {
		listed[slice.Path] = true
	}
	for _, f := range s.newest {
		if (folder == "" || strings.HasPrefix(f.Path, folder+"/")) && f.Path != "" && !listed[f.Path] && !s.replaced[groupID{f.Partition, f.FileID}] {
			return fault.Corrupt("%s/%s, which commit %s wrote, is missing", s.table.URL(), f.Path, s.instant)
		}
	}
	return nil
}

// list returns a folder's slices, and its subfolders unless it is a partition.
func (s *Snapshot) list(ctx context.Context, dir string) ([]Slice, []string, error) {
	entries, err := s.store.List(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	newest := make(map[string]Slice)
	var below []string
	isPartition := false
	for _, e := range entries {
		isPartition = isPartition || e.Name == partitionMarker
		if e.Dir {
			if e.Name[0] != '.' {
				below = append(below, path.Join(dir, e.Name))
			}
			continue
		}
		slice, ok := parseSlice(dir, e.Name, e.Size)
		if ok && slice.Instant > newest[slice.FileID].Instant && s.timeline.Committed(slice.Instant) && !s.replaced[groupID{dir, slice.FileID}] {
			newest[slice.FileID] = slice
		}
	}
	if isPartition {
		below = nil
	}
	return slices.Collect(maps.Values(newest)), below, nil
}

// StartPartition writes the marker by which Hudi finds a partition, unless it is
// there. It must be durable before the partition's first commit.
func (s *Snapshot) StartPartition(ctx context.Context, partition, instant string) error {
	depth := len(s.table.Layout().Partition)
	marker := fmt.Appendf(nil, "commitTime=%s\npartitionDepth=%d\n", instant, depth)
	err := s.store.Put(ctx, path.Join(partition, partitionMarker), marker, storage.Condition{Absent: true})
	if errors.Is(err, storage.ErrPrecondition) {
		return nil
	}
	return err
}
