package filegroup

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/manifest"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/counts"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/convert"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
)

// endOfTime is after every instant.
const endOfTime = "99999999999999999"

// NewSnapshot returns the table as of the newest commit in tl. It reads which files there are only when asked.
func NewSnapshot(ctx context.Context, tbl *hoodie.Table, tl *timeline.Timeline) (*Snapshot, error) {
	return At(ctx, tbl, tl, endOfTime)
}

// Latest returns the table as it is now.
func Latest(ctx context.Context, tbl *hoodie.Table) (*Snapshot, error) {
	tl, err := timeline.LoadTail(ctx, tbl)
	if err != nil {
		return nil, err
	}
	return NewSnapshot(ctx, tbl, tl)
}

// AsOf returns the table as of the newest commit at or before an instant's time.
// If that was cleaned and is no savepoint, the error is [table.ErrExpired].
func AsOf(ctx context.Context, tbl *hoodie.Table, tl *timeline.Timeline, time string) (*Snapshot, error) {
	tl, err := tl.Reach(ctx, time)
	if err != nil {
		return nil, err
	}
	retained, err := tl.Retained(ctx)
	if err != nil {
		return nil, err
	}
	s, err := At(ctx, tbl, tl, time)
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(tl.Savepoints(), s.Instant()):
		s.pinned = true
		s.saved, err = tl.SavedFiles(ctx, s.Instant())
		return s, err
	case time < retained:
		return nil, expiredError(s.table, retained)
	case s.Instant() == "" && time >= tl.First() && tl.Committed(time):
		return s, checkWasEmpty(ctx, s, time)
	default:
		return s, s.checkNextCommit(ctx, time)
	}
}

// At is [AsOf] without the check that the time is still kept. It is for the cleaner.
func At(ctx context.Context, tbl *hoodie.Table, tl *timeline.Timeline, time string) (*Snapshot, error) {
	s, err := loadWithoutCounts(ctx, tbl, tl, time, newCache())
	if err != nil {
		return nil, err
	}
	s.counts, err = loadCounts(ctx, s.table, s.view)
	return s, err
}

// loadCounts returns the bucket counts that are in force in a view.
func loadCounts(ctx context.Context, tbl *hoodie.Table, view visibility) (counts.Counts, error) {
	layout := tbl.Layout()
	// The properties may have been read after the listing, and have the counts of a first rescale that it lacks.
	rescaled := view.timeline.MayHaveCounts() || layout.Counts().Since != ""
	if layout.Index != table.BucketIndex || !rescaled {
		return layout.Counts(), nil
	}
	return counts.InForce(ctx, tbl.Store(), layout.Counts(), view.sees)
}

// listedTable returns tbl, unless the listing has found that Hudi upgraded it.
func listedTable(tbl *hoodie.Table, tl *timeline.Timeline) *hoodie.Table {
	if listed := tl.Table(); listed.Layout().Version != tbl.Layout().Version {
		return listed
	}
	return tbl
}

func loadWithoutCounts(ctx context.Context, tbl *hoodie.Table, tl *timeline.Timeline, time string, c *cache) (*Snapshot, error) {
	tbl = listedTable(tbl, tl)
	tl, err := tl.Reach(ctx, time)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{
		table: tbl, view: visibility{timeline: tl, version: tbl.Layout().Version},
		files: &lazyFileSet{listed: make(map[string][]File)}, cache: c, listing: listing{tbl, tl}, newest: time == endOfTime, replaced: make(groupSet),
	}
	if err := loadReplaceCommits(ctx, s, time); err != nil {
		return nil, err
	}
	// The schema is that of the newest commit that has one.
	for in, err := range tl.Back(ctx, time) {
		if err != nil {
			return nil, err
		}
		s.view.instant = cmp.Or(s.view.instant, in.Time)
		if s.schemaText, err = schemaTextAt(ctx, s, in); err != nil {
			return nil, err
		}
		if s.schemaText == "" {
			continue
		}
		s.units.millis = schema.MillisOf(s.schemaText)
		s.schema, err = schema.ParseAvro(s.schemaText)
		if errors.Is(err, fault.ErrBadInput) {
			return nil, damagedCommit(tbl, tl, in, err)
		}
		return s, err
	}
	first, err := tbl.FirstSchema()
	s.schema = first
	return s, err
}

// schemaTextAt returns a commit's schema, or "". It prefers a manifest that ends with the commit, as a large commit is slow to read.
func schemaTextAt(ctx context.Context, s *Snapshot, in timeline.Instant) (string, error) {
	tl := s.view.timeline
	if manifest.InstantOf(tl.Manifest()) == in.Time {
		root, err := s.cache.readRoot(ctx, s.table.Store(), tl.Manifest())
		if err == nil && root.Final == in.Time {
			return root.Schema, nil
		} else if _, unusable := errors.AsType[*manifest.UnusableError](err); err != nil && !unusable {
			return "", err
		}
	}
	m, err := tl.Metadata(ctx, in)
	if err != nil {
		return "", err
	}
	return schemaText(m), nil
}

// loadReplaceCommits notes what the replacecommits up to a time did. The archive is not
// needed, as such a commit stays active while a file that it replaced exists. Those before
// the start of a partial timeline are left to [Snapshot.replacedBeforeTail].
func loadReplaceCommits(ctx context.Context, s *Snapshot, time string) error {
	tl := s.view.timeline
	commits, read, err := readReplaceCommits(ctx, tl, time)
	if err != nil {
		return err
	}
	s.replacedEarlier = new(lazyGroups)
	for i, in := range commits {
		m := read[i]
		if text := m.Extra[convert.Entry]; text != "" {
			rules, err := convert.Decode(text)
			if err != nil {
				return damagedCommit(s.table, tl, in, err)
			}
			s.typeChanges = append(s.typeChanges, convert.Commit{Instant: in.Time, Rules: rules})
		}
		if s.table.Layout().Adopted() {
			if err := s.units.noteBefore(ctx, tl, in); err != nil {
				return err
			}
		}
		s.replaced.addReplaced(m)
	}
	return nil
}

func damagedCommit(tbl *hoodie.Table, tl *timeline.Timeline, in timeline.Instant, cause error) error {
	return fault.Damaged(tbl.URL()+"/"+tl.Path(in), "%s", cause.Error())
}

// SchemaOf returns a commit's schema, or nil if it has none.
func SchemaOf(m *timeline.Metadata) (*schema.Schema, error) {
	if text := schemaText(m); text != "" {
		return schema.ParseAvro(text)
	}
	return nil, nil
}

func schemaText(m *timeline.Metadata) string {
	if text := m.Extra["schema"]; text != `"null"` {
		return text
	}
	return ""
}
