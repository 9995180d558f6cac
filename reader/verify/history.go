package verify

import (
	"context"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/timeline"
)

const endOfTime = "99999999999999999"

type groupID struct{ partition, fileID string }

// history is what the commits, active and archived, say of a table's files. It
// grows with the file groups and the listed files, not with the commits.
type history struct {
	// newest has each group's last base file, and logs those that came after it, by path.
	newest map[groupID]filegroup.File
	logs   map[string]filegroup.File
	// retired has the commit that replaced each group.
	retired map[groupID]string
	// emptied has the partitions that were overwritten, and allEmptied is whether the table was.
	emptied    map[string]bool
	allEmptied bool
	// named has the path of each listed file, and whether a commit wrote it.
	named map[string]bool
	// commits has the instant of each listed file, and whether a commit has that instant.
	commits map[string]bool
	// awaited has the parents that were not met, of the commits since the last restore. The archive
	// may have gaps if mixed is set, as another tool has then committed.
	awaited         map[string]bool
	restored, mixed bool
	// since is the time from which all commits are known. It is "" if that is all time.
	since string
}

func readHistory(ctx context.Context, tl *timeline.Timeline, folders []filegroup.Folder) (*history, error) {
	h := &history{
		newest: make(map[groupID]filegroup.File), logs: make(map[string]filegroup.File), retired: make(map[groupID]string),
		emptied: make(map[string]bool), named: make(map[string]bool), commits: make(map[string]bool), awaited: make(map[string]bool),
	}
	for _, folder := range folders {
		for _, file := range folder.Files {
			h.named[file.Path] = false
			h.commits[file.Instant] = false
		}
	}
	for in, err := range tl.Back(ctx, endOfTime) {
		var m *timeline.Metadata
		if err == nil {
			m, err = tl.Metadata(ctx, in)
		}
		if err != nil {
			return nil, err
		}
		h.add(in.Time, m)
		h.since = in.Time
		if in.Time <= tl.First() {
			h.since = ""
		}
	}
	return h, nil
}

// add takes one commit. They must come newest first.
func (h *history) add(time string, m *timeline.Metadata) {
	delete(h.awaited, time)
	h.restored = h.restored || m.Extra[timeline.RestoreEntry] != ""
	h.mixed = h.mixed || m.Extra[timeline.CheckpointsEntry] == "" && m.Operation != timeline.CompactOperation
	if parent := m.Extra[timeline.ParentEntry]; parent != "" && !h.restored {
		h.awaited[parent] = true
	}
	if _, listed := h.commits[time]; listed {
		h.commits[time] = true
	}
	for partition, ids := range m.Replaced {
		for _, id := range ids {
			h.retired[groupID{partition, id}] = time
		}
	}
	for partition, written := range m.Written {
		for _, f := range written {
			if _, listed := h.named[f.Path]; listed {
				h.named[f.Path] = true
			}
			id := groupID{partition, f.FileID}
			file, ok := filegroup.ParseFile(f.Path, f.Size)
			switch superseded := h.retired[id] != "" || h.emptied[partition] || h.allEmptied || h.newest[id].Path != ""; {
			case !ok || superseded:
			case !file.IsLog():
				h.newest[id] = file
			case h.logs[f.Path].Path == "": // Hudi may have appended to it
				file.Instant = time
				h.logs[f.Path] = file
			}
		}
	}
	// An overwrite cannot name a group whose files were all lost, and still supersedes it.
	h.allEmptied = h.allEmptied || m.Operation == "INSERT_OVERWRITE_TABLE"
	if m.Operation == "INSERT_OVERWRITE" {
		for partition := range m.Replaced {
			h.emptied[partition] = true
		}
	}
}
