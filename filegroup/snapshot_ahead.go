package filegroup

import (
	"context"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/manifest"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/timeline"
)

// readAhead reads at once what the newest snapshot would read in turn: the manifest's root, and the commits
// that the root's name shows it to lack. It only fills caches, so a failure is left to the read that needs the object.
func (c *cache) readAhead(ctx context.Context, tl *timeline.Timeline) {
	store := tl.Table().Store()
	if !store.Remote() {
		return
	}
	covered := manifest.InstantOf(tl.Manifest())
	commits := tl.Commits()
	if len(commits) == 0 {
		return
	}
	newest := commits[len(commits)-1]
	commits = slices.DeleteFunc(commits, func(in timeline.Instant) bool {
		return !isReplaceCommit(in) && (in.Time <= covered || in != newest && c.hasCommit(in))
	})
	var root *parallel.Task
	if tl.Manifest() != "" {
		root = parallel.Start(func() error {
			_, err := c.readRoot(ctx, store, tl.Manifest())
			return err
		})
	}
	slices.Reverse(commits) // if not all are read, the newest are the ones that every snapshot needs
	tl.ReadAhead(ctx, commits...)
	_ = root.Wait()
}

func (c *cache) hasCommit(in timeline.Instant) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.commits[in.Time] != nil
}
