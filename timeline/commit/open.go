package commit

import (
	"context"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/manifest"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/timeline"
)

// Open returns the table as it is now. Where requests are slow, a session that is to write uses the same time for all
// that its first commit would otherwise wait for. What fails of that is not reported, as the commit then does it again.
func (s *Session) Open(ctx context.Context, writes bool) (*timeline.Timeline, *filegroup.Snapshot, error) {
	tbl := s.Table()
	prepares := writes && tbl.Store().Remote()
	var tasks []*parallel.Task
	defer func() {
		for _, task := range tasks {
			_ = task.Wait()
		}
	}()
	if prepares {
		tasks = append(tasks,
			parallel.Start(func() error { return s.probe(ctx, tbl) }),
			parallel.Start(func() error { return tbl.ReadFieldIDs(ctx) }))
	}
	tl, err := timeline.LoadTail(ctx, tbl)
	if err != nil {
		return nil, nil, err
	}
	if prepares {
		tasks = append(tasks, parallel.Start(func() error { return s.adopt(ctx, tl) }))
		// The snapshot does not read a newest commit that the manifest covers, and a write needs its checkpoints.
		if commits := tl.Commits(); len(commits) > 0 && commits[len(commits)-1].Time <= manifest.InstantOf(tl.Manifest()) {
			tasks = append(tasks, parallel.Start(func() error {
				tl.ReadAhead(ctx, commits[len(commits)-1])
				return nil
			}))
		}
	}
	snapshot, err := filegroup.After(ctx, nil, tbl, tl)
	if err == nil && prepares {
		s.snapshot.Store(snapshot)
	}
	return tl, snapshot, err
}

// adopt makes a reader's timeline, and its head, what the session knows. It finishes
// the head's decision if that was published, and leaves any other to the first view.
func (s *Session) adopt(ctx context.Context, tl *timeline.Timeline) error {
	h := tl.Head()
	s.timeline.Store(tl)
	s.known.Store(h)
	s.unquiet.Store(!(&View{Timeline: tl, Head: h}).isQuiet())
	if d := h.Decision; d != nil && has(tl, instantOf(d).In(timeline.Completed)) {
		return s.finishPublishing(ctx, d)
	}
	return nil
}
