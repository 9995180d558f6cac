package publish

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// sweep asks for the view's own files to be deleted that no query needs.
type sweep struct {
	// version is one that the hint has reached. Its snapshots are kept.
	version *iceberg.Version
	// So is each snapshot that was the current one within grace of now, by the store's clock. If now is
	// zero, the time of the newest version stands for it.
	now   time.Time
	grace time.Duration
	// always looks for files even if no version is to go.
	always bool
}

// sweep finds the oldest snapshot that is kept. By the invariants of package
// iceberg, it needs to read no other to tell which older files are in use.
func (p *Publisher) sweep(ctx context.Context, s sweep) error {
	store := p.table.Session().Table().Store()
	entries, err := store.List(ctx, iceberg.MetadataFolder)
	if err != nil {
		return err
	}
	oldest, ok, err := s.oldestKept(ctx, store, entries)
	if !ok || err != nil {
		return err
	}
	var versions []string
	for _, e := range entries {
		if number := iceberg.VersionOf(e.Name); 0 < number && number < oldest.Sequence || iceberg.MetadataFolder+"/"+e.Name == firstFile {
			versions = append(versions, iceberg.MetadataFolder+"/"+e.Name)
		}
	}
	if len(versions) == 0 && !s.always {
		return nil
	}
	used, failure := filesOf(ctx, store, oldest)
	if failure != nil && !iceberg.Broken(failure) {
		return failure
	}
	unused, err := numbered(ctx, store, func(path string, version int64) bool { return version <= oldest.Sequence && !used[path] })
	if err != nil {
		return err
	}
	now, _, err := iceberg.Hinted(ctx, store)
	switch {
	case now == nil && !iceberg.Broken(err):
		return err
	case now == nil || now.Metadata.UUID != s.version.Metadata.UUID: // the listing may be of another view's files
		return nil
	case failure != nil && now.Lists(oldest):
		return ownFile(failure)
	case failure != nil: // another sweep has passed the snapshot, or a later one will
		return nil
	}
	// The versions go last, as they tell the next sweep that there is work left.
	if err := store.Delete(ctx, unused...); err != nil {
		return err
	}
	return store.Delete(ctx, versions...)
}

// numbered returns those of the view's data files and manifests that a test takes, given the version that each was written for.
func numbered(ctx context.Context, store storage.Store, takes func(path string, version int64) bool) ([]string, error) {
	folders := []string{iceberg.ManifestFolder, iceberg.DataFolder}
	return parallel.Collect(ctx, len(folders), folders, func(ctx context.Context, folder string) (paths []string, _ error) {
		entries, err := store.List(ctx, folder)
		for _, e := range entries {
			if path, version := folder+"/"+e.Name, versionIn(e.Name); version > 0 && takes(path, version) {
				paths = append(paths, path)
			}
		}
		return paths, err
	})
}

// discardUnused is for a publisher that finds later versions than its own. If it had stalled, it
// may have taken the name of a deleted version, and its files may hold what a purge has erased since.
func discardUnused(ctx context.Context, store storage.Store, number int64, written []string) error {
	now, _, err := iceberg.Hinted(ctx, store)
	if len(written) == 0 || now == nil || now.Metadata.Snapshots[0].Sequence <= number {
		return unlessBroken(err)
	}
	used, err := filesOf(ctx, store, now.Metadata.Snapshots[0])
	if err != nil {
		return unlessBroken(err)
	}
	return store.Delete(ctx, append(slices.DeleteFunc(written, func(path string) bool { return used[path] }), iceberg.VersionFile(number))...)
}

// unlessBroken is for damage that the next round or sweep will meet too.
func unlessBroken(err error) error {
	if iceberg.Broken(err) {
		return nil
	}
	return err
}

// oldestKept reports false if the view is younger than the grace, so that all its snapshots are.
func (s sweep) oldestKept(ctx context.Context, store storage.Store, entries []storage.Entry) (iceberg.Snapshot, bool, error) {
	now := s.now
	for _, e := range entries {
		if iceberg.VersionOf(e.Name) > 0 && e.Modified.After(now) {
			now = e.Modified
		}
	}
	var then int64 // the version that was current when the grace began
	for _, e := range entries {
		if !e.Modified.After(now.Add(-s.grace)) {
			then = max(then, iceberg.VersionOf(e.Name))
		}
	}
	listed := s.version.Metadata.Snapshots[0]
	if then >= listed.Sequence {
		return listed, true, nil
	} else if then == 0 {
		return listed, false, nil
	}
	v, err := iceberg.ReadVersion(ctx, store, then)
	if iceberg.Broken(err) {
		return listed, false, nil
	} else if err != nil {
		return listed, false, err
	}
	return v.Metadata.Current(), true, nil
}

// filesOf returns the paths of a snapshot's files that are in the view's folder.
func filesOf(ctx context.Context, store storage.Store, s iceberg.Snapshot) (map[string]bool, error) {
	root, err := s.ReadRoot(ctx, store)
	if err != nil {
		return nil, err
	}
	used := map[string]bool{s.List(): true}
	var mu sync.Mutex
	err = parallel.Each(ctx, shardsAtOnce, root.Shards, func(ctx context.Context, _ int, shard iceberg.Shard) error {
		groups, err := shard.ReadGroups(ctx, store)
		mu.Lock()
		defer mu.Unlock()
		used[shard.Groups.Path] = true
		for _, m := range shard.Manifests {
			used[m.Path] = true
		}
		for _, g := range groups {
			for _, f := range slices.DeleteFunc(g.AllFiles(), func(f iceberg.File) bool { return !f.Owned() }) {
				used[f.Path] = true
			}
		}
		return err
	})
	return used, err
}

func deleteIn(ctx context.Context, store storage.Store, folder string) error {
	entries, err := store.List(ctx, folder)
	var names []string
	for _, e := range entries {
		if !e.Dir {
			names = append(names, folder+"/"+e.Name)
		}
	}
	if err != nil || len(names) == 0 {
		return err
	}
	return store.Delete(ctx, names...)
}

// remove deletes the whole view. The manifests go first, so that what a failure leaves gives no reader old rows.
func (p *Publisher) remove(ctx context.Context, store storage.Store) error {
	entries, err := store.List(ctx, iceberg.Folder)
	if err != nil || len(entries) == 0 {
		return err
	}
	folders := []string{iceberg.ManifestFolder}
	for _, e := range entries {
		if folder := iceberg.Folder + "/" + e.Name; e.Dir && folder != iceberg.ManifestFolder {
			folders = append(folders, folder)
		}
	}
	for _, folder := range folders {
		if err := deleteIn(ctx, store, folder); err != nil {
			return err
		}
		if err := store.DiscardIn(ctx, folder); err != nil {
			p.warn("unfinished uploads of the Iceberg view may be left", err)
		}
	}
	return nil
}
