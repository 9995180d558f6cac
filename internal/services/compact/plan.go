package compact

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// maxPartitions bounds a plan, because every partition of it is watched for new commits while it is made.
const maxPartitions = 1000

func hasLogs(slice filegroup.Slice) bool { return len(slice.Logs) > 0 }

// planOf names the wanted slices of some partitions.
func planOf(
	ctx context.Context, snapshot *filegroup.Snapshot, partitions []string, wanted func(filegroup.Slice) bool,
) (plan timeline.Plan, _ error) {
	current, err := parallel.Collect(ctx, parallel.Requests, partitions, snapshot.Slices)
	for _, slice := range current {
		if !wanted(slice) {
			continue
		}
		planned := timeline.PlannedSlice{
			Partition: slice.Partition, FileID: slice.FileID, BaseInstant: cmp.Or(slice.BaseInstant(), slice.Logs[0].Instant),
		}
		if slice.BasePath() != "" {
			planned.BaseFile = path.Base(slice.BasePath())
		}
		for _, log := range slice.Logs {
			planned.LogFiles = append(planned.LogFiles, path.Base(log.Path))
		}
		plan = append(plan, planned)
	}
	return plan, err
}

func planDue(ctx context.Context, s *commit.Session, partitions []string) error {
	return s.PlanCompaction(ctx, func(snapshot *filegroup.Snapshot, _ *commit.View) (timeline.Plan, error) {
		return planOf(ctx, snapshot, partitions[:min(len(partitions), maxPartitions)], nearlyDue)
	})
}

// planSince plans for the logs in all partitions that were written from a time on.
func planSince(ctx context.Context, s *commit.Session, time string) error {
	found, err := findLogs(ctx, s, func(tl *timeline.Timeline) ([]string, error) { return writtenSince(ctx, tl, time) })
	if err == nil {
		_, err = found.plan(ctx, s)
	}
	return err
}

// loggedPartitions is all the partitions that had logs on a timeline.
type loggedPartitions struct {
	seen       *timeline.Timeline
	partitions []string
}

// findLogs finds the partitions that have logs, under the folders that folders returns. It fails if a log is lost.
func findLogs(
	ctx context.Context, s *commit.Session, folders func(*timeline.Timeline) ([]string, error),
) (found loggedPartitions, err error) {
	for range maxSearches { // a log that seems lost may have been compacted and cleaned meanwhile
		found, err = findLogsOnce(ctx, s, folders)
		if !errors.Is(err, fault.ErrExpired) {
			break
		}
	}
	return found, err
}

const maxSearches = 10

func findLogsOnce(
	ctx context.Context, s *commit.Session, folders func(*timeline.Timeline) ([]string, error),
) (found loggedPartitions, err error) {
	if found.seen, err = timeline.LoadTail(ctx, s.Table()); err != nil {
		return found, err
	}
	snapshot, err := filegroup.After(ctx, nil, s.Table(), found.seen)
	if err != nil {
		return found, err
	}
	tops, err := folders(found.seen)
	if err != nil {
		return found, err
	}
	current, err := parallel.Collect(ctx, parallel.Requests, tops, snapshot.Slices)
	if err != nil {
		return found, err
	}
	current = slices.DeleteFunc(current, func(slice filegroup.Slice) bool { return !hasLogs(slice) })
	for _, slice := range current {
		found.partitions = append(found.partitions, slice.Partition)
	}
	found.partitions = slices.Compact(found.partitions)
	return found, snapshot.CheckPresent(ctx, current)
}

// writtenSince returns the partitions that commits from a time on have written.
func writtenSince(ctx context.Context, tl *timeline.Timeline, time string) ([]string, error) {
	written := make(map[string]bool)
	tl.ReadAhead(ctx, slices.DeleteFunc(tl.Commits(), func(in timeline.Instant) bool { return in.Time < time })...)
	for in, err := range tl.After(ctx, timeline.JustBefore(time)) {
		var m *timeline.Metadata
		if err == nil {
			m, err = tl.Metadata(ctx, in)
		}
		if err != nil {
			return nil, err
		}
		for partition := range m.Written {
			written[partition] = true
		}
	}
	return slices.Sorted(maps.Keys(written)), nil
}

// plan plans a compaction of as many partitions as one plan can have, and returns the others. When it
// plans the last of them, it records that only the logs committed since findLogs are uncompacted.
func (w loggedPartitions) plan(ctx context.Context, s *commit.Session) (rest loggedPartitions, _ error) {
	n := min(len(w.partitions), maxPartitions)
	rest = loggedPartitions{w.seen, w.partitions[n:]}
	return rest, s.PlanCompaction(ctx, func(snapshot *filegroup.Snapshot, v *commit.View) (timeline.Plan, error) {
		if commits := v.Commits(); n == len(w.partitions) {
			v.Head.Uncompacted = ""
			isUnseen := func(in timeline.Instant) bool { return in.Action == timeline.DeltaCommit && !w.seen.Committed(in.Time) }
			if unseen := slices.IndexFunc(commits, isUnseen); unseen >= 0 {
				v.NoteUncompacted(min(commits[unseen].Time, cmp.Or(w.seen.LastFinal(), commits[0].Time))) // others may be archived
			}
		}
		return planOf(ctx, snapshot, w.partitions[:n], hasLogs)
	})
}
