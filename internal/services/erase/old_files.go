package erase

import (
	"context"
	"errors"
	"path"
	"slices"
	"sync"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/bitset"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// purgeOld replaces the old files that hold something to erase, and reports the rest.
func (p *purge) purgeOld(ctx context.Context, lock *purgeLock) error {
	t, partitions, err := p.relist(ctx)
	if err != nil {
		return err
	}
	// The view's position deletes count rows, so it must let go of every file that is old in this listing before one changes.
	if err := p.Table.View().Erase(ctx); err != nil {
		return err
	}
	for _, part := range partitions {
		if !p.suspect[part.path] {
			continue
		}
		if err := t.search(ctx, part); err != nil {
			return err
		}
		r := &rewrite{target: t, lock: lock, purged: &p.Purged, changed: make(map[*file]bool)}
		if err := r.partition(ctx, part); err != nil {
			return err
		}
		for _, f := range part.files {
			p.seen[f.Path] = true
			if f.role == old && f.err == nil && f.dirty() {
				f.err = errHeldBack
			}
			p.noteFile(f)
		}
		p.noteFolder(t, part)
		part.forget()
	}
	return nil
}

var errHeldBack = errors.New("its matching rows tell the next purge which keys to erase from other files that are left; purge again")

// rewrite is the work on one partition's old files.
type rewrite struct {
	*target
	lock *purgeLock

	mu      sync.Mutex
	purged  *Purged
	changed map[*file]bool
}

// partition erases the matching entries last. They are how a purge that is run
// again, after a failure or a crash, finds the other versions of their keys.
func (r *rewrite) partition(ctx context.Context, part *partition) error {
	part.holdBackForHudi(old)
	var names []string
	var chains [][]*file
	for _, chain := range part.chains() {
		chain = slices.DeleteFunc(chain, func(f *file) bool { return f.role != old || !f.dirty() })
		for _, f := range chain {
			names = append(names, f.Path)
		}
		chains = append(chains, chain)
	}
	// A purge that died may have left half a copy.
	if err := r.lock.store.Discard(ctx, names...); err != nil {
		return err
	}
	// The files after a chain's first match may hide it. So they lose their entries in a second pass,
	// which runs only if the first left nothing that keeps the matches from being erased.
	heads := slices.Clone(chains)
	for i, chain := range chains {
		if first := slices.IndexFunc(chain, (*file).hasMatch); first >= 0 {
			heads[i] = chain[:first+1]
		}
	}
	for _, pass := range [][][]*file{heads, chains} {
		if err := r.oldestFirst(ctx, pass, r.dropRelated); err != nil || slices.ContainsFunc(part.files, (*file).awaitsNextPurge) {
			return err
		}
	}
	return r.oldestFirst(ctx, chains, r.dropMatches)
}

// oldestFirst does a step for each chain in order, so that no log is rewritten before the files whose rows it hides.
func (r *rewrite) oldestFirst(ctx context.Context, chains [][]*file, step func(context.Context, *file) error) error {
	return parallel.Each(ctx, r.opts.Parallel, chains, func(ctx context.Context, _ int, chain []*file) error {
		for _, f := range chain {
			if err := f.try(ctx, step); err != nil || f.awaitsNextPurge() {
				return err
			}
		}
		return nil
	})
}

// awaitsNextPurge reports whether a file may keep entries that only the matches in
// other files lead to. A damaged file would fail the next purge too, so nothing waits for it.
func (f *file) awaitsNextPurge() bool {
	if f.role == current || f.role == logged || errors.Is(f.err, errHudiLog) {
		return f.hasRelated()
	}
	return f.role == old && f.err != nil && !f.gone() && !errors.Is(f.err, fault.ErrCorrupt) && !errors.Is(f.err, fault.ErrUnsupported)
}

func (r *rewrite) dropRelated(ctx context.Context, f *file) error {
	if !f.hasRelated() {
		return nil
	}
	return r.replace(ctx, f, f.related)
}

func (r *rewrite) dropMatches(ctx context.Context, f *file) error {
	if !f.hasMatch() {
		return nil
	}
	return r.replace(ctx, f, f.matching)
}

// replace takes some entries out of a file, and renumbers the others.
func (r *rewrite) replace(ctx context.Context, f *file, drop bitset.Set) error {
	removal := filegroup.Removal{Drops: drop.Has}
	if len(f.becomesDelete) > 0 {
		removal.BecomesDelete = func(entry int) bool { return f.becomesDelete.Has(entry) && drop.Has(entry) }
	}
	removal.BeforeStore = func() error {
		if err := r.lock.check(ctx); err != nil {
			return err
		}
		// Hadoop keeps checksums beside a file on disk, and would refuse the new one.
		if folder, name := path.Split(f.Path); !r.lock.store.Remote() {
			if err := r.lock.store.Delete(ctx, folder+"."+name+".crc"); err != nil {
				return err
			}
		}
		return exists(ctx, r.lock.store, f.Path) // a clean that began earlier may have deleted it
	}
	size, err := r.copyWithout(ctx, f, f.File, removal)
	if err != nil {
		return err
	}
	rows, entries := drop.Below(f.rows), drop.Below(f.entries)
	next := file{File: f.File, rows: f.rows - rows, entries: f.entries - entries}
	next.Bytes = size
	for entry, place := 0, 0; entry < f.entries; entry++ {
		if !drop.Has(entry) {
			if f.matching.Has(entry) {
				next.matching.Add(place)
			}
			if f.becomesDelete.Has(entry) {
				next.becomesDelete.Add(place)
			}
			place++
		}
	}
	*f = next

	r.mu.Lock()
	r.purged.Rows += int64(rows)
	r.purged.Tombstones += int64(entries - rows)
	if !r.changed[f] {
		r.changed[f] = true
		r.purged.Files++
	}
	r.mu.Unlock()
	return r.lock.check(ctx)
}

func exists(ctx context.Context, store storage.Store, name string) error {
	file, err := store.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(make([]byte, 1), 0)
	return err
}
