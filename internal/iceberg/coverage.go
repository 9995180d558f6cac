package iceberg

import (
	"context"
	"maps"
	"slices"

	"github.com/bucketlake/bucketlake/timeline"
)

// Coverage says which commits a snapshot has. They do not always complete in the order of their instants.
type Coverage struct {
	// Recent has its newest commits, oldest first. By them a later timeline shows that
	// Hudi has undone one, or has put one among them.
	Recent []string `json:"recent"`
	// Pending has the writes before the newest that had not completed, oldest first.
	Pending []string `json:"pending,omitzero"`
}

const recentCommits = 8

// CoverageOf describes a snapshot of all the commits in a timeline.
func CoverageOf(tl *timeline.Timeline) (c Coverage) {
	commits := tl.Commits()
	for _, in := range commits[max(len(commits)-recentCommits, 0):] {
		c.Recent = append(c.Recent, in.Time)
	}
	writes := slices.Collect(maps.Keys(tl.Head().Pending))
	for _, in := range tl.Instants() {
		if in.Writes() && in.State != timeline.Completed {
			writes = append(writes, in.Time)
		}
	}
	slices.Sort(writes)
	c.Pending = slices.DeleteFunc(slices.Compact(writes), func(write string) bool { return write > c.Commit() || tl.Committed(write) })
	return c
}

// Commit returns the newest commit, or "" if there is none.
func (c Coverage) Commit() string {
	if len(c.Recent) == 0 {
		return ""
	}
	return c.Recent[len(c.Recent)-1]
}

// Gap is what lies between a snapshot and a later timeline.
type Gap struct {
	// Commits has those that the snapshot lacks, oldest first.
	Commits []timeline.Instant
	// Unknown is set if they do not tell all: there are more, or one that the snapshot has was undone.
	Unknown bool
	// after is the snapshot's newest commit.
	after string
}

// Empty reports whether the snapshot is up to date.
func (g Gap) Empty() bool { return len(g.Commits) == 0 && !g.Unknown }

// longestGap keeps a view that is far behind from reading the whole archive.
const longestGap = 200

// GapTo compares the coverage with a timeline that was listed after the snapshot was published.
func (c Coverage) GapTo(ctx context.Context, tl *timeline.Timeline) (gap Gap, _ error) {
	gap.after = c.Commit()
	gap.Unknown = slices.ContainsFunc(c.Recent, func(commit string) bool { return !tl.Committed(commit) })
	// Every commit after known is either in Recent or lacking. The archive is not read just to check Recent.
	known := c.Commit()
	if len(c.Recent) > 0 {
		known = min(known, max(c.Recent[0], tl.Start()))
	}
	since := known
	if i := slices.IndexFunc(c.Pending, tl.Committed); i >= 0 {
		since = min(since, timeline.JustBefore(c.Pending[i]))
	}
	for in, err := range tl.After(ctx, since) {
		if err != nil {
			return gap, err
		}
		if len(gap.Commits) == longestGap {
			gap.Unknown = true
			break
		}
		if in.Time > known && !slices.Contains(c.Recent, in.Time) || slices.Contains(c.Pending, in.Time) {
			gap.Commits = append(gap.Commits, in)
		}
	}
	return gap, nil
}

// Changes is what a gap's commits say of the file groups.
type Changes struct {
	// Named has those that they wrote or replaced. It is nil if the gap is unknown.
	Named map[GroupID]bool
	// Complete is set if no other group can have changed. The first release, and Hudi, do not always name all.
	Complete bool
}

// MayName reports whether a commit in the gap may have named a group.
func (c Changes) MayName(id GroupID) bool { return c.Named == nil || c.Named[id] }

// Changes reads the gap's commits.
func (g Gap) Changes(ctx context.Context, tl *timeline.Timeline) (Changes, error) {
	if g.Unknown {
		return Changes{}, nil
	}
	c := Changes{Named: make(map[GroupID]bool), Complete: true}
	tl.ReadAhead(ctx, g.Commits...)
	for _, in := range g.Commits {
		m, err := tl.Metadata(ctx, in)
		if err != nil {
			return c, err
		}
		parent := m.Extra[timeline.ParentEntry]
		if parent > g.after && !slices.ContainsFunc(g.Commits, func(in timeline.Instant) bool { return in.Time == parent }) {
			return Changes{}, nil // Hudi has dropped it from its archive
		}
		c.Complete = c.Complete && (parent != "" || m.Operation == timeline.CompactOperation)
		for partition, written := range m.Written {
			for _, f := range written {
				c.Named[GroupID{partition, f.FileID}] = true
			}
		}
		for partition, replaced := range m.Replaced {
			for _, id := range replaced {
				c.Named[GroupID{partition, id}] = true
			}
		}
	}
	return c, nil
}
