package filegroup

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/bucketlake/bucketlake/filegroup/manifest"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/timeline"
)

// commitFiles is what one commit did to the table's files. It is immutable.
type commitFiles struct {
	time     string
	written  manifest.Files
	replaced map[string][]string
	// rows has the row count of each base file that bucketlake wrote, by path.
	rows map[string]int64
	// newGroups counts the file groups that the commit began.
	newGroups int
	// own is set if bucketlake made the commit. It is not known who made a compaction.
	own, compaction, restore bool
	// parent is the newest commit when this one began, if that is recorded. concurrent has the writes that were pending then.
	parent     string
	concurrent []string
	// The first release found files by listing, so its overwrites could not name a group whose files were
	// all lost. emptiesTable and emptiesPartitions say that such a commit ends all that came before it there.
	emptiesTable, emptiesPartitions bool
}

// unknownBytes is the size of a file for which its commit gives none. A size of 0 marks a log that only a listing has shown.
const unknownBytes = 1

func readCommitFiles(ctx context.Context, tl *timeline.Timeline, in timeline.Instant) (*commitFiles, error) {
	m, err := tl.Metadata(ctx, in)
	if err != nil {
		return nil, err
	}
	c := &commitFiles{
		time: in.Time, written: make(manifest.Files, len(m.Written)), replaced: m.Replaced, rows: make(map[string]int64),
		own: m.Extra[timeline.CheckpointsEntry] != "", compaction: m.Operation == timeline.CompactOperation, restore: m.Extra[timeline.RestoreEntry] != "",
		parent: m.Extra[timeline.ParentEntry], concurrent: strings.Fields(m.Extra[timeline.ConcurrentEntry]),
	}
	if c.own && c.parent == "" {
		c.emptiesTable = m.Operation == "INSERT_OVERWRITE_TABLE"
		c.emptiesPartitions = m.Operation == "INSERT_OVERWRITE"
	}
	for _, stats := range m.Written {
		for _, stat := range stats {
			if stat.Path == "" {
				continue
			}
			f, ok := ParseFile(stat.Path, stat.Size)
			if !ok {
				return nil, fault.Unsupported("commit %s of %s wrote %s, which is not named as a Parquet base file or a log is",
					in.Time, tl.Table().URL(), stat.Path)
			}
			if c.own && !f.Foreign() && f.Instant != in.Time {
				return nil, damagedCommit(tl.Table(), tl, in, errors.New("it has the content of commit "+f.Instant))
			}
			c.written[f.Partition] = append(c.written[f.Partition], manifest.Entry{Name: path.Base(f.Path), Bytes: max(f.Bytes, unknownBytes)})
			if c.own && !f.IsLog() {
				c.rows[f.Path] = stat.Rows
			}
			if stat.Previous == "null" {
				c.newGroups++
			}
		}
	}
	return c, nil
}
