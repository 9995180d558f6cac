package erase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/index"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
	"github.com/bucketlake/bucketlake/internal/services/compact"
	"github.com/bucketlake/bucketlake/internal/services/manifests"
	"github.com/bucketlake/bucketlake/internal/services/rebucket"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Purged is what a purge did, or would do.
type Purged struct {
	// Instant is the commit that changed current files, if any had to. Deleted
	// counts the live rows that it removed.
	Instant string
	Deleted int64
	// Rows and Tombstones were erased from Files. A row counts in each file that had it.
	Rows, Tombstones, Files int64
	Left                    []Leftover
}

// Leftover is a place that may still hold what was to be erased.
type Leftover struct {
	Kind Kind
	// Path is relative to the table.
	Path, Reason string
}

// Kind is why something is left.
type Kind string

// The kinds of leftover.
const (
	PendingWrite   Kind = "pending"
	Failed         Kind = "failed"
	CommittedSince Kind = "committed"
	FolderName     Kind = "folder"
	MovedAside     Kind = "stray"
	HudiLog        Kind = "hudi-log"
)

// beginningOfTime holds the cleaner back altogether.
const beginningOfTime = "00000000000000000"

// Purge erases every version of each key that matches in any file, and its
// tombstones; but of a key whose live row does not match, only the versions that do.
//
// A commit first takes them out of the current files, and gives a new base file to each group that has them
// in a slice with logs. Old files are then replaced under their own names. A write that never commits
// is pending throughout, so that no clean removes a file that is being replaced, or the only match of a key.
func (j Job) Purge(ctx context.Context) (Purged, error) {
	j.purging = true
	now, tl, err := j.latest(ctx)
	if err != nil {
		return Purged{}, err
	}
	p := &purge{Job: j, seen: make(map[string]bool), suspect: make(map[string]bool)}
	if j.DryRun {
		err := p.preview(ctx, now, tl)
		return p.Purged, now.snapshot.Explain(ctx, err)
	}
	var failure error // kept from Run, which would try again after a conflict
	keepAll := commit.Intent{Action: timeline.Commit, Keep: beginningOfTime}
	_, err = j.Table.Session().Run(ctx, keepAll, func(ctx context.Context, w *commit.Write) (*timeline.Metadata, error) {
		failure = p.run(ctx, now, w)
		return nil, nil
	})
	for _, out := range p.commits { // only now, as no clean could pass the pending write
		j.Table.Session().Follow(ctx, out)
	}
	err = errors.Join(failure, err)
	if err == nil {
		err = manifests.Erase(ctx, j.Table, p.Instant != "" || p.Files > 0)
	}
	if err != nil && (p.Instant != "" || p.Files > 0) {
		// Not wrapped: a conflict or a cancellation would pass for "nothing changed".
		err = fmt.Errorf("the purge stopped partway; run it again to finish: %s", err.Error())
	}
	return p.Purged, err
}

type purge struct {
	Job
	Purged
	// seen has the files that were searched, and suspect the partitions in which
	// something was found or failed.
	seen, suspect map[string]bool
	// found is whether a file has something to erase.
	found bool
	// commits has those that the services have yet to follow.
	commits []commit.Outcome
}

func (p *purge) run(ctx context.Context, now *target, holder *commit.Write) error {
	lock, err := takeLock(ctx, holder)
	if err != nil {
		return err
	}
	out, err := p.commit(ctx, now.scope(), func(ctx context.Context, w *commit.Write) (*timeline.Metadata, error) {
		return p.purgeCurrent(ctx, w, lock)
	})
	if err != nil {
		return err
	}
	p.Instant = out.Instant
	if out.Instant != "" {
		total, _ := out.Metadata.Total()
		p.Deleted = total.Deleted
		for _, written := range out.Metadata.Written {
			for _, f := range written {
				p.seen[f.Path] = true
			}
		}
	}
	if err := p.finishCompactions(ctx, now); err != nil {
		return err
	}
	if p.found { // a follower must learn of the purge even if it stops partway
		if err := p.record(ctx); err != nil {
			return err
		}
	}
	if err := p.purgeOld(ctx, lock); err != nil {
		return err
	}
	if p.Files > 0 {
		if err := p.record(ctx); err != nil {
			return err
		}
	}
	return errors.Join(p.checkNewFiles(ctx), p.noteStrays(ctx), lock.check(ctx))
}

func (p *purge) commit(ctx context.Context, scope commit.Scope, attempt commit.Attempt) (commit.Outcome, error) {
	intent := commit.Intent{Action: timeline.Commit, Scope: scope, Keep: beginningOfTime, FollowLater: true}
	out, err := p.Table.Session().Run(ctx, intent, attempt)
	if err == nil {
		p.commits = append(p.commits, out)
	}
	return out, err
}

// finishCompactions runs those that were planned before the purge's commit. They may copy rows that are to be
// erased, and their files can then be purged with the other old ones. Later plans start from the purge's commit.
func (p *purge) finishCompactions(ctx context.Context, t *target) error {
	if t.layout.Type != table.MergeOnRead || !slices.Contains(slices.Collect(maps.Values(p.suspect)), true) {
		return nil
	}
	opts := p.Table.Options()
	opts.Memory = opts.WorkingMemory()
	return compact.Finish(ctx, p.Table.Session(), opts, new(compact.Result))
}

// record commits a note that tells followers that old files change. The note also conflicts with a restore
// that is under way, which starts over, as it may have read a file before that was replaced.
func (p *purge) record(ctx context.Context) error {
	_, err := p.commit(ctx, commit.Scope{}, func(_ context.Context, w *commit.Write) (*timeline.Metadata, error) {
		w.Move(commit.PurgeSource, w.Instant.Time)
		return &timeline.Metadata{Operation: change.Delete.HudiName()}, nil
	})
	return err
}

// purgeCurrent writes the next slice of each group that holds something to erase.
// It leaves no tombstone, which would hold the key.
func (p *purge) purgeCurrent(ctx context.Context, w *commit.Write, lock *purgeLock) (*timeline.Metadata, error) {
	t, err := p.bind(w.Snapshot)
	if err != nil {
		return nil, err
	}
	w.SetScope(t.scope()) // a rescale may have moved the bucket
	partitions, err := t.partitions(ctx, w.Timeline)
	if err != nil {
		return nil, err
	}
	var dirty []*file
	var next []filegroup.File
	for _, part := range partitions {
		if err := t.search(ctx, part); err != nil {
			return nil, err
		}
		spells := t.spelledBy(part)
		for _, f := range part.files {
			p.seen[f.Path] = true
			p.found = p.found || f.role != pending && f.dirty()
			p.suspect[part.path] = p.suspect[part.path] || spells || f.dirty() || f.err != nil
			if f.role == current && f.dirty() || f.compactionOf != nil && f.compactionOf.mustGo() {
				dirty = append(dirty, f)
				next = append(next, f.At(w.Instant.Time))
			}
		}
		part.forget()
	}
	if len(dirty) == 0 {
		return nil, nil
	}
	if err := w.Mark(ctx, next); err != nil {
		return nil, err
	}
	mayStore := func() error { return errors.Join(w.CheckAlive(ctx), lock.check(ctx)) }
	if err := t.each(ctx, dirty, func(ctx context.Context, f *file) (err error) {
		f.Bytes, err = t.copyWithout(ctx, f, f.At(w.Instant.Time), filegroup.Removal{Drops: f.drops, BeforeStore: mayStore})
		return err
	}); err != nil {
		return nil, err
	}
	m := &timeline.Metadata{Operation: change.Delete.HudiName(), Written: make(map[string][]timeline.WriteStat)}
	for _, f := range dirty {
		deleted, _ := f.dropped()
		m.Written[f.Partition] = append(m.Written[f.Partition], timeline.WriteStat{
			Partition: f.Partition, FileID: f.FileID, Path: f.At(w.Instant.Time).Path, Previous: f.Instant,
			Rows: int64(f.rows - deleted), Deleted: int64(deleted), Size: f.Bytes, BytesWritten: f.Bytes,
		})
	}
	return m, nil
}

// summarizesKeys reports whether the table's index keeps something of a file's keys in its footer.
func (t *target) summarizesKeys() bool { return index.For(t.layout).NewSummary(0, 0) != nil }

// copyWithout writes a copy of a file, given what goes from it and the check before it is stored. A slice with
// logs is compacted anew, so that only the temporary files that are being copied are on disk.
func (t *target) copyWithout(ctx context.Context, f *file, to filegroup.File, removal filegroup.Removal) (size int64, err error) {
	removal.Format = t.format
	removal.Entries = f.entries
	removal.Memory = t.fileMemory()
	removal.Scratch = spill.NewDir(t.opts.SpillDir)
	defer func() { _ = removal.Scratch.Remove() }()
	if !to.IsLog() {
		removal.Summary = index.For(t.layout).NewSummary(f.entries, int(memory.ForPurgedFile(removal.Memory).Filter))
	}
	if f.compactionOf != nil {
		if err := f.compactionOf.open(ctx, t, removal.Scratch); err != nil {
			return 0, err
		}
		defer f.compactionOf.close()
	}
	err = t.with(ctx, f, func(c filegroup.Contents) (err error) {
		size, err = c.CopyWithout(ctx, to, removal)
		return err
	})
	return size, err
}

func (p *purge) preview(ctx context.Context, t *target, tl *timeline.Timeline) error {
	partitions, err := t.partitions(ctx, tl)
	if err != nil {
		return err
	}
	for _, part := range partitions {
		if err := t.search(ctx, part); err != nil {
			return err
		}
		part.holdBackForHudi(old, logged)
		for _, f := range part.files {
			if f.role == current {
				deleted, _ := f.dropped()
				p.Deleted += int64(deleted)
			}
			if f.role != pending && f.compactionOf == nil && f.err == nil && f.dirty() {
				rows, tombstones := f.dropped()
				p.Rows += int64(rows)
				p.Tombstones += int64(tombstones)
				p.Files++
			} else {
				p.noteFile(f)
			}
		}
		p.noteFolder(t, part)
		part.forget()
	}
	return p.noteStrays(ctx)
}

// noteStrays reports what repairs have moved aside. It is no part of the table,
// and may be anything, so it is not searched.
func (p *purge) noteStrays(ctx context.Context) error {
	entries, err := p.Table.Session().Table().Store().List(ctx, rebucket.StrayFolder)
	for _, e := range entries {
		p.leave(MovedAside, path.Join(rebucket.StrayFolder, e.Name), "a repair moved files here, which were not searched; delete them")
	}
	return err
}

// relist binds the purge to the table as it is now, and lists its files.
func (p *purge) relist(ctx context.Context) (*target, []*partition, error) {
	t, tl, err := p.latest(ctx)
	if err != nil {
		return nil, nil, err
	}
	partitions, err := t.partitions(ctx, tl)
	return t, partitions, err
}

// checkNewFiles searches the files that have appeared since the purge began.
func (p *purge) checkNewFiles(ctx context.Context) error {
	t, partitions, err := p.relist(ctx)
	if err != nil {
		return err
	}
	for _, part := range partitions {
		fresh := slices.DeleteFunc(part.files, func(f *file) bool { return p.seen[f.Path] })
		if err := t.each(ctx, fresh, t.findMatches); err != nil {
			return err
		}
		for _, f := range fresh {
			p.noteFile(f)
		}
	}
	return nil
}

// noteFile reports a file that the purge will not change, if it should.
func (p *purge) noteFile(f *file) {
	switch {
	case f.gone(), f.compactionOf != nil:
	case errors.Is(f.err, errHudiLog):
		p.leave(HudiLog, f.Path, f.err.Error())
	case f.err != nil:
		p.leave(Failed, f.Path, f.err.Error())
	case !f.dirty():
	case f.role == pending:
		p.leave(PendingWrite, f.Path, "write "+f.Instant+" is still pending; purge again once it has ended")
	default:
		p.leave(CommittedSince, f.Path, "it was written, or found to hold such rows, after the purge's commit; purge again")
	}
}

// noteFolder reports a partition whose name is all that is left of a value. If other
// rows live in it, its condition only narrowed the search, and it is not reported.
func (p *purge) noteFolder(t *target, part *partition) {
	if part.joined != nil {
		for _, folder := range part.folders() {
			p.noteFolder(t, folder)
		}
		return
	}
	spells, _ := t.folderMatches(part.path)
	inUse := slices.ContainsFunc(part.files, func(f *file) bool { return f.role == current && f.matching.Below(f.rows) < f.rows }) ||
		slices.ContainsFunc(part.loggedSlices, func(s *loggedSlice) bool {
			return s.compacted == nil && slices.ContainsFunc(s.files, func(f *file) bool { return f.rows > 0 })
		})
	if spells && !part.elsewhere && !inUse {
		p.leave(FolderName, part.path, "the value is in the partition's name, and so in the commits that wrote to it")
	}
}

func (p *purge) leave(kind Kind, name, reason string) {
	p.Left = append(p.Left, Leftover{kind, name, reason})
}
