package pipeline

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/index"
	"github.com/bucketlake/bucketlake/internal/commit"
	"github.com/bucketlake/bucketlake/timeline"
)

// parallelRequests bounds the small requests that run at once.
const parallelRequests = 16

// task is the merge of one file group.
type task struct {
	group
	number int32 // the sorter's
	slice  filegroup.Slice
	// first is whether the partition had no file, and so may have no marker.
	first   bool
	written *timeline.WriteStat
}

// plan finds the slice of each group that has staged rows, listing only their
// partitions. It notes in m the groups that op retires.
func (s *Stage) plan(ctx context.Context, w *commit.Write, op Operation, m *timeline.Metadata) ([]*task, error) {
	var tasks []*task
	for _, number := range s.sorter.Groups() {
		tasks = append(tasks, &task{group: s.groups[number], number: number})
	}
	slices.SortFunc(tasks, func(a, b *task) int {
		return cmp.Or(strings.Compare(a.partition, b.partition), cmp.Compare(a.bucket, b.bucket))
	})
	var partitions []string
	for _, t := range tasks {
		partitions = append(partitions, t.partition)
	}
	partitions = slices.Compact(partitions)
	listed := partitions
	if op == OverwriteTable {
		listed = []string{""}
	}
	stored, err := listSlices(ctx, w.Snapshot, listed)
	if err != nil {
		return nil, err
	}
	if op.Replaces() {
		m.Replaced = make(map[string][]string)
		for _, partition := range partitions {
			m.Replaced[partition] = []string{}
		}
		for partition, retired := range stored {
			for _, slice := range retired {
				m.Replaced[partition] = append(m.Replaced[partition], slice.FileID)
			}
		}
		stored = nil
	}
	var groups map[int]filegroup.Slice
	for i, t := range tasks {
		if i == 0 || t.partition != tasks[i-1].partition {
			if groups, err = index.Groups(s.layout.Buckets, stored[t.partition]); err != nil {
				return nil, err
			}
		}
		var found bool
		if t.slice, found = groups[t.bucket]; !found {
			t.slice, t.first = filegroup.NewSlice(t.partition, t.bucket), len(groups) == 0
		}
	}
	return tasks, nil
}

// listSlices returns the slices under the given folders, by partition.
func listSlices(ctx context.Context, snapshot *filegroup.Snapshot, folders []string) (map[string][]filegroup.Slice, error) {
	found := make([][]filegroup.Slice, len(folders))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(parallelRequests)
	for i, folder := range folders {
		g.Go(func() (err error) {
			found[i], err = snapshot.Slices(ctx, folder)
			return err
		})
	}
	err := g.Wait()
	byPartition := make(map[string][]filegroup.Slice)
	for _, slice := range slices.Concat(found...) {
		byPartition[slice.Partition] = append(byPartition[slice.Partition], slice)
	}
	return byPartition, err
}
