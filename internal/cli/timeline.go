package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/internal/avrometa"
	"github.com/bucketlake/bucketlake/internal/commit"
	"github.com/bucketlake/bucketlake/internal/output"
	"github.com/bucketlake/bucketlake/internal/restore"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
)

func timelineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "timeline TABLE",
		Short:   "List a table's instants, oldest first",
		Example: "  bucketlake timeline orders\n  bucketlake timeline orders --since 2024-01-15",
		Args:    needs("TABLE"),
	}
	var since pointInTime
	cmd.Flags().Var(&since, "since", "list what came after this instant, or date and time, archived commits included")
	all := cmd.Flags().Bool("all", false, "list all archived commits too")
	return reporting(cmd, func(cmd *cobra.Command, args []string) (*history, error) {
		tbl, err := table.Open(cmd.Context(), args[0], nil)
		if err != nil {
			return nil, err
		}
		tl, err := timeline.Load(cmd.Context(), tbl)
		if err != nil {
			return nil, err
		}
		h, err := readHistory(cmd.Context(), tl, string(since))
		if err != nil {
			return nil, err
		}
		if *all || since != "" {
			return h, h.addArchived(cmd.Context(), tl, string(since))
		}
		if commits := tl.Commits(); tl.First() != "" && len(commits) > 0 && commits[0].Time > tl.First() {
			notify(cmd, "note: the commits before %s are archived; --since and --all list them", commits[0].Time)
		}
		return h, nil
	})
}

type history struct {
	Type     table.Type      `json:"type"`
	Version  int             `json:"table_version"`
	Instants []instantReport `json:"instants"`
}

type instantReport struct {
	Instant      string `json:"instant"`
	Action       string `json:"action"`
	State        string `json:"state"`
	Completed    string `json:"completed,omitzero"`
	Operation    string `json:"operation"`
	Inserted     int64  `json:"inserted"`
	Updated      int64  `json:"updated"`
	Deleted      int64  `json:"deleted"`
	FileGroups   int64  `json:"file_groups"`
	BytesWritten int64  `json:"bytes_written"`
	Archived     bool   `json:"archived,omitzero"`
	RestoredTo   string `json:"restored_to,omitzero"`
	RolledBack   string `json:"rolled_back,omitzero"`
	KeptFrom     string `json:"kept_from,omitzero"`
	FilesDeleted int    `json:"files_deleted,omitzero"`
	Damaged      bool   `json:"damaged,omitzero"`
}

func newInstantReport(in timeline.Instant) instantReport {
	return instantReport{Instant: in.Time, Action: string(in.Action), State: in.State.String()}
}

// readHistory reads the active instants after since.
func readHistory(ctx context.Context, tl *timeline.Timeline, since string) (*history, error) {
	instants := slices.DeleteFunc(tl.Instants(), func(in timeline.Instant) bool { return in.Time <= since })
	h := &history{tl.Table().Layout().Type, tl.Table().Layout().Version, make([]instantReport, len(instants))}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(16)
	for i, in := range instants {
		r := &h.Instants[i]
		*r = newInstantReport(in)
		switch r.Completed = tl.CompletedAt(in); {
		case in.State != timeline.Completed:
		case in.Writes():
			g.Go(func() error { return r.readCommit(ctx, tl, in) })
		case in.Action == timeline.Clean, in.Action == timeline.Rollback:
			g.Go(func() error { return r.readUpkeep(ctx, tl, in) })
		}
	}
	return h, g.Wait()
}

// addArchived reads one commit at a time, as the timeline holds one archive file.
func (h *history) addArchived(ctx context.Context, tl *timeline.Timeline, since string) error {
	var archived []instantReport
	active := tl.Commits()
	for in, err := range tl.After(ctx, since) {
		if err != nil {
			return err
		}
		if in.Time >= tl.Start() {
			break
		} else if slices.Contains(active, in) {
			continue
		}
		r := newInstantReport(in)
		if err := r.readCommit(ctx, tl, in); err != nil {
			return err
		}
		if r.Archived = true; tl.HasCompletions() {
			if r.Completed, err = tl.Completion(ctx, in.Time); err != nil {
				return err
			}
		}
		archived = append(archived, r)
	}
	h.Instants = orEmpty(append(archived, h.Instants...))
	slices.SortStableFunc(h.Instants, func(a, b instantReport) int { return strings.Compare(a.Instant, b.Instant) })
	return nil
}

func (r *instantReport) readCommit(ctx context.Context, tl *timeline.Timeline, in timeline.Instant) error {
	m, err := tl.Metadata(ctx, in)
	if err != nil {
		return err
	}
	total, files := m.Total()
	r.Operation, r.FileGroups, r.BytesWritten = strings.ToLower(m.Operation), int64(files), total.BytesWritten
	r.Inserted, r.Updated, r.Deleted = total.Inserted, total.Updated, total.Deleted
	if r.RestoredTo = m.Extra[restore.Entry]; r.RestoredTo != "" {
		r.Operation = "restore"
	} else if m.Extra[commit.CountsEntry] != "" {
		r.Operation, r.Inserted = "rescale", 0
	}
	return nil
}

// readUpkeep does not fail on a damaged record, as no row depends on one.
func (r *instantReport) readUpkeep(ctx context.Context, tl *timeline.Timeline, in timeline.Instant) error {
	data, _, err := storage.Of(tl.Table()).Get(ctx, tl.Path(in))
	if r.Archived = errors.Is(err, fs.ErrNotExist); r.Archived {
		return nil
	} else if err != nil || len(data) == 0 {
		return err
	}
	var files map[string][]string
	if in.Action == timeline.Clean {
		var clean avrometa.Clean
		clean, err = avrometa.DecodeClean(data)
		r.KeptFrom, files = clean.Retained, clean.Files
	} else {
		var rollback avrometa.Rollback
		rollback, err = avrometa.DecodeRollback(data)
		r.RolledBack, files = rollback.OfTime, rollback.Files
	}
	r.Damaged = err != nil
	for _, names := range files {
		r.FilesDeleted += len(names)
	}
	return nil
}

func (h *history) text(w io.Writer) error {
	header := []string{"instant", "action", "state", "operation", "inserted", "updated", "deleted", "file groups", "bytes"}
	rows, noted := make([][]string, len(h.Instants)), false
	completions := slices.ContainsFunc(h.Instants, func(r instantReport) bool { return r.Completed != "" })
	if completions {
		header = slices.Insert(header, 1, "completed")
	}
	for i, r := range h.Instants {
		if rows[i] = r.cells(); completions {
			rows[i] = slices.Insert(rows[i], 1, r.Completed)
		}
		if r.note() != "" {
			rows[i], noted = append(rows[i], r.note()), true
		}
	}
	if noted {
		header = append(header, "note")
	}
	return output.Table(w, header, rows)
}

// cells leaves blank what an instant does not count.
func (r instantReport) cells() []string {
	cells := []string{r.Instant, r.Action, r.State, r.Operation}
	if r.Archived {
		cells[2] = "archived"
	}
	const rowCounts = 3
	for i, n := range []int64{r.Inserted, r.Updated, r.Deleted, r.FileGroups, r.BytesWritten} {
		if r.Operation == "" || r.RestoredTo != "" && i < rowCounts {
			cells = append(cells, "")
		} else {
			cells = append(cells, strconv.FormatInt(n, 10))
		}
	}
	return cells
}

func (r instantReport) note() string {
	deleted := "deleted " + counted(r.FilesDeleted, "file")
	switch {
	case r.Damaged:
		return "its file is damaged"
	case r.RestoredTo != "":
		return "to " + r.RestoredTo
	case r.RolledBack != "":
		return "of " + r.RolledBack + "; " + deleted
	case r.KeptFrom != "":
		return deleted + "; history is kept from " + r.KeptFrom
	case r.FilesDeleted > 0:
		return deleted
	default:
		return ""
	}
}
