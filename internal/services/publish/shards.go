package publish

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/iceberg"
)

const (
	// A shard of more than mostGroups is divided into shards of half as many.
	mostGroups = 256
	// shardsAtOnce bounds the groups that are held, each with bounds for up to a hundred columns.
	shardsAtOnce = 4
	// shardsRemembered is how many of those that a round wrote the next need not read.
	shardsRemembered = 8
)

// task is one file group of a shard that is looked at.
type task struct {
	id iceberg.GroupID
	// before is nil for a group that is new, and slice for one that is gone or is known not to have changed.
	before *iceberg.Group
	slice  *filegroup.Slice
	gone   bool
}

// shardWork is an earlier shard, if there is any, with the slices that fall into it.
type shardWork struct {
	earlier *iceberg.Shard
	slices  []filegroup.Slice
	// touched is set if any of its groups may have changed.
	touched bool
}

// divide finds the slices that may have changed, and gives each to its shard.
func (b *build) divide(ctx context.Context) ([]shardWork, error) {
	work := make([]shardWork, max(len(b.earlier), 1))
	for i := range work {
		work[i].touched = b.changed == nil
		if i < len(b.earlier) {
			work[i].earlier = &b.earlier[i]
		}
	}
	shardOf := func(id iceberg.GroupID) *shardWork {
		i, isFirst := slices.BinarySearchFunc(b.earlier, id, func(s iceberg.Shard, id iceberg.GroupID) int { return s.First.Compare(id) })
		if !isFirst {
			i = max(i-1, 0)
		}
		return &work[i]
	}
	partitions := make(map[string]bool)
	for id := range b.changed {
		partitions[id.Partition] = true
		shardOf(id).touched = true
	}
	found, err := b.snapshot.SlicesIn(ctx, "", func(partition string) bool { return b.changed == nil || partitions[partition] })
	for _, slice := range found {
		if b.mayDiffer(iceberg.IDOf(slice)) {
			shard := shardOf(iceberg.IDOf(slice))
			shard.slices = append(shard.slices, slice)
		}
	}
	return work, err
}

func (b *build) mayDiffer(id iceberg.GroupID) bool { return b.changed == nil || b.changed[id] }

// tasksOf pairs a shard's groups with its slices, in order.
func (b *build) tasksOf(ctx context.Context, work shardWork) ([]task, error) {
	tasks := make(map[iceberg.GroupID]task)
	if work.earlier != nil {
		groups, remembered := b.round.shards[work.earlier.Groups.Path]
		if !remembered {
			var err error
			if groups, err = work.earlier.ReadGroups(ctx, b.store); err != nil {
				return nil, ownFile(err)
			}
		}
		for i, g := range groups {
			tasks[g.GroupID] = task{id: g.GroupID, before: &groups[i], gone: b.mayDiffer(g.GroupID)}
		}
	}
	for i, slice := range work.slices {
		t := task{id: iceberg.IDOf(slice), before: tasks[iceberg.IDOf(slice)].before}
		if t.before == nil || !b.isPublished(*t.before, slice) {
			t.slice = &work.slices[i]
		}
		tasks[t.id] = t
	}
	return slices.SortedFunc(maps.Values(tasks), func(a, b task) int { return a.id.Compare(b.id) }), nil
}

func (t task) differs() bool { return t.gone || t.slice != nil }

// anyGroupDiffers compares the view with the table's files.
func (b *build) anyGroupDiffers(ctx context.Context) (bool, error) {
	work, err := b.divide(ctx)
	if err != nil {
		return false, err
	}
	var differs atomic.Bool
	err = parallel.Each(ctx, shardsAtOnce, work, func(ctx context.Context, _ int, work shardWork) error {
		tasks, err := b.tasksOf(ctx, work)
		if slices.ContainsFunc(tasks, task.differs) {
			differs.Store(true)
		}
		return err
	})
	return differs.Load(), err
}

// writeShards returns the new snapshot's shards. Their manifests are stored once the build's files are flushed.
func (b *build) writeShards(ctx context.Context) ([]iceberg.Shard, error) {
	work, err := b.divide(ctx)
	if err != nil {
		return nil, err
	}
	// The manifests are stored under ctx, as the loop's context ends before they are.
	return parallel.Collect(ctx, shardsAtOnce, work, func(loop context.Context, work shardWork) (shards []iceberg.Shard, _ error) {
		var tasks []task
		if work.touched {
			var err error
			if tasks, err = b.tasksOf(loop, work); err != nil {
				return nil, err
			}
		}
		if !slices.ContainsFunc(tasks, task.differs) {
			return carryOver(work.earlier), nil
		}
		size := mostGroups
		if len(tasks) > mostGroups {
			size = mostGroups / 2
		}
		for tasks := range slices.Chunk(tasks, size) {
			groups, err := b.updateGroups(loop, tasks)
			if err != nil {
				return nil, err
			}
			shard, err := b.writeShard(ctx, tasks, groups)
			if err != nil {
				return nil, err
			}
			shards = append(shards, shard)
		}
		return shards, nil
	})
}

// carryOver returns a shard that has not changed, without the manifests that only told of removed files.
// If that leaves nothing to read, it returns none.
func carryOver(earlier *iceberg.Shard) []iceberg.Shard {
	if earlier == nil {
		return nil
	}
	shard := *earlier
	shard.Manifests = slices.DeleteFunc(slices.Clone(shard.Manifests), func(m iceberg.Manifest) bool { return m.Added.Files+m.Existing.Files == 0 })
	if len(shard.Manifests) == 0 {
		return nil
	}
	return []iceberg.Shard{shard}
}

// updateGroups returns what the view is to have for the tasks' groups.
func (b *build) updateGroups(ctx context.Context, tasks []task) ([]iceberg.Group, error) {
	return parallel.Collect(ctx, parallel.Requests, tasks, func(ctx context.Context, t task) ([]iceberg.Group, error) {
		switch {
		case t.gone:
			b.round.keys.keep(t.id, nil)
			return nil, nil
		case t.slice == nil:
			return []iceberg.Group{*t.before}, nil
		default:
			g, err := b.updateGroup(ctx, t.before, *t.slice)
			b.round.keys.keep(t.id, g.Files)
			return []iceberg.Group{g}, err
		}
	})
}

// writeShard writes a manifest for each content and spec that the groups have or had.
func (b *build) writeShard(ctx context.Context, tasks []task, groups []iceberg.Group) (iceberg.Shard, error) {
	data, err := iceberg.EncodeGroups(groups)
	if err != nil {
		return iceberg.Shard{}, err
	}
	shard := iceberg.Shard{First: tasks[0].id, Groups: iceberg.ObjectOf(b.files.next(iceberg.ManifestFolder, "groups.gz"), data)}
	b.files.put(ctx, shard.Groups.Path, data)
	b.remember(shard.Groups.Path, groups)
	all := b.entriesOf(tasks, groups)
	for _, content := range []iceberg.Content{iceberg.Data, iceberg.Deletes} {
		for mixed, spec := range []iceberg.Partitioning{b.design.usual, b.design.mixed} {
			entries := slices.DeleteFunc(slices.Clone(all), func(e iceberg.Entry) bool { return e.Content() != content || e.Of.Mixed != (mixed == 1) })
			if len(entries) == 0 {
				continue
			}
			data, manifest, err := b.draft.EncodeManifest(b.files.next(iceberg.ManifestFolder, "manifest.avro"), spec, content, entries)
			if err != nil {
				return shard, err
			}
			b.files.put(ctx, manifest.Path, data)
			shard.Manifests = append(shard.Manifests, manifest)
		}
	}
	return shard, nil
}

func (b *build) remember(path string, groups []iceberg.Group) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.shards) < shardsRemembered {
		b.shards[path] = groups
	}
}

// entriesOf lists the files of the groups, and then those that the tasks' groups no longer have.
func (b *build) entriesOf(tasks []task, groups []iceberg.Group) (entries []iceberg.Entry) {
	listed := make(map[string]bool)
	add := func(g *iceberg.Group, status func(iceberg.File) iceberg.EntryStatus) {
		for i, data := range g.Files {
			for _, f := range append([]iceberg.File{data.File}, data.Deletes...) {
				if !listed[f.Path] {
					entries = append(entries, iceberg.Entry{Status: status(f), File: f, Of: &g.Files[i]})
				}
				listed[f.Path] = true
			}
		}
	}
	for i := range groups {
		add(&groups[i], func(f iceberg.File) iceberg.EntryStatus {
			if f.Snapshot == b.draft.ID {
				return iceberg.Added
			}
			return iceberg.Existing
		})
	}
	for _, t := range tasks {
		if t.before != nil {
			add(t.before, func(iceberg.File) iceberg.EntryStatus { return iceberg.Removed })
		}
	}
	return entries
}
