package iceberg

import (
	"context"
	"time"

	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
)

// Status is how a table's view stands to its timeline.
type Status struct {
	// Location is where the view is or would be.
	Location string
	// Version and Root are nil if there is no view, or Damage is set.
	Version *Version
	Root    *Root
	Damage  error
	// Moved is set if the view's paths are those of another folder.
	Moved bool

	// Timeline was listed after the view was read, and Gap has what the view lacks of it.
	Timeline *timeline.Timeline
	Gap      Gap
	// Lag is the age of the oldest commit that it lacks, or 0.
	Lag time.Duration
}

// Inspect reads the version that engines find by the hint, and the timeline.
func Inspect(ctx context.Context, tbl *hoodie.Table) (s Status, _ error) {
	url, err := storage.Resolve(tbl.URL())
	if err != nil {
		return s, err
	}
	s.Location = url + "/" + Folder
	if err := s.read(ctx, tbl.Store()); err != nil {
		return s, err
	}
	var published Coverage
	if s.Root != nil {
		published = s.Root.Coverage
		s.Moved = s.Version.Metadata.Location != s.Location
	}
	if s.Timeline, err = timeline.LoadTail(ctx, tbl); err != nil {
		return s, err
	}
	if s.Gap, err = published.GapTo(ctx, s.Timeline); err != nil || s.Gap.Empty() {
		return s, err
	}
	var since time.Time
	if len(s.Gap.Commits) > 0 {
		oldest := s.Gap.Commits[0]
		if since = s.Timeline.Changed(oldest); since.IsZero() { // it is archived
			since, _ = timeline.ParseTime(oldest.Time)
		}
	} else { // a commit was undone, at some time after it was published
		since = time.UnixMilli(s.Version.Metadata.Current().Millis)
	}
	s.Lag = max(time.Since(since), 1)
	return s, nil
}

// read takes a file for damaged or lost only if its version is still the current one afterwards.
func (s *Status) read(ctx context.Context, store storage.Store) error {
	for failed := int64(0); ; {
		v, hint, err := Hinted(ctx, store)
		if v != nil && err == nil {
			s.Root, err = v.Metadata.Current().ReadRoot(ctx, store)
		}
		switch {
		case err == nil:
			s.Version = v
			return nil
		case !Broken(err):
			return err
		case hint.Number == failed:
			s.Damage = err
			return nil
		}
		failed = hint.Number
	}
}
