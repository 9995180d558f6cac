// Package timeline reads a table's history.
//
// Everything that changes a table's files is an instant, named by the time at which it
// began. A write is requested, then inflight, then completed. Completing is atomic, and is
// the commit: a data file counts only if the instant in its name has completed. Old
// instants move from the active timeline to an archive, which takes longer to read.
package timeline

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/hoodie"
	"github.com/bucketlake/bucketlake/internal/parallel"
	"github.com/bucketlake/bucketlake/internal/timeline"
	"github.com/bucketlake/bucketlake/reader"
)

// FormatTime spells t as an instant's time: yyyyMMddHHmmssSSS, in UTC.
func FormatTime(t time.Time) string { return timeline.FormatTime(t) }

// ParseTime reads an instant's time as UTC. Hudi's own writers may have meant their local zone.
func ParseTime(instant string) (time.Time, error) {
	t, err := timeline.ParseTime(instant)
	if err != nil {
		return t, fault.BadInput("%q is not an instant's time, such as 20240115083000123", instant)
	}
	return t, nil
}

// Timeline is a table's instants at one moment. It is safe for concurrent use.
type Timeline struct{ listed *timeline.Timeline }

// Load lists the table's active instants.
func Load(ctx context.Context, r *reader.Reader) (*Timeline, error) {
	listed, err := timeline.Load(ctx, (*hoodie.Table)(r))
	if err != nil {
		return nil, err
	}
	return &Timeline{listed}, nil
}

// Savepoints returns the times of the commits that are pinned, oldest first.
func (t *Timeline) Savepoints() []string { return t.listed.Savepoints() }

// ArchivedBefore returns the oldest active commit if earlier ones are known to be archived, and else "".
func (t *Timeline) ArchivedBefore() string {
	if commits, first := t.listed.Commits(), t.listed.First(); first != "" && len(commits) > 0 && commits[0].Time > first {
		return commits[0].Time
	}
	return ""
}

// Active returns the instants that are not archived, oldest first.
func (t *Timeline) Active(ctx context.Context) ([]Instant, error) { return t.activeAfter(ctx, "") }

// Since returns the instants after a time, as in [reader.Query.AsOf], or with "" all of
// them, oldest first. Of the archived ones it has only the commits.
func (t *Timeline) Since(ctx context.Context, since string) (_ []Instant, err error) {
	if since != "" {
		if since, err = timeline.ParseMoment(since); err != nil {
			return nil, err
		}
	}
	active, err := t.activeAfter(ctx, since)
	if err != nil {
		return nil, err
	}
	archived, err := t.archivedAfter(ctx, since)
	if err != nil {
		return nil, err
	}
	all := slices.Insert(active, 0, archived...)
	slices.SortStableFunc(all, func(a, b Instant) int { return strings.Compare(a.Time, b.Time) })
	return all, nil
}

func (t *Timeline) activeAfter(ctx context.Context, since string) ([]Instant, error) {
	listed := slices.DeleteFunc(t.listed.Instants(), func(in timeline.Instant) bool { return in.Time <= since })
	instants := make([]Instant, len(listed))
	return instants, parallel.Each(ctx, parallel.Requests, listed, func(ctx context.Context, i int, in timeline.Instant) (err error) {
		instants[i], err = read(ctx, t.listed, in)
		return err
	})
}

// archivedAfter reads one commit at a time, as the timeline holds one archive file.
func (t *Timeline) archivedAfter(ctx context.Context, since string) (archived []Instant, _ error) {
	active := t.listed.Commits()
	for in, err := range t.listed.After(ctx, since) {
		if err != nil {
			return nil, err
		}
		if in.Time >= t.listed.Start() {
			break
		} else if slices.Contains(active, in) {
			continue
		}
		commit, err := read(ctx, t.listed, in)
		if commit.Archived = true; err == nil && t.listed.HasCompletions() {
			commit.Completed, err = t.listed.Completion(ctx, in.Time)
		}
		if err != nil {
			return nil, err
		}
		archived = append(archived, commit)
	}
	return archived, nil
}
