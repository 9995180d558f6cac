package cli

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/internal/output"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
)

func timelineCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:     "timeline TABLE",
		Short:   "List a table's instants, oldest first",
		Example: "  bucketlake timeline orders",
		Args:    needs("TABLE"),
	}, func(cmd *cobra.Command, args []string) (*history, error) {
		tbl, err := table.Open(cmd.Context(), args[0], nil)
		if err != nil {
			return nil, err
		}
		return readHistory(cmd.Context(), tbl)
	})
}

type history struct {
	Instants []instantReport `json:"instants"`
}

type instantReport struct {
	Instant      string `json:"instant"`
	Action       string `json:"action"`
	State        string `json:"state"`
	Operation    string `json:"operation"`
	Inserted     int64  `json:"inserted"`
	Updated      int64  `json:"updated"`
	Deleted      int64  `json:"deleted"`
	FileGroups   int64  `json:"file_groups"`
	BytesWritten int64  `json:"bytes_written"`
}

func readHistory(ctx context.Context, tbl *table.Table) (*history, error) {
	tl, err := timeline.Load(ctx, tbl)
	if err != nil {
		return nil, err
	}
	instants := tl.Instants()
	h := &history{make([]instantReport, len(instants))}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(16)
	for i, in := range instants {
		r := &h.Instants[i]
		r.Instant, r.Action, r.State = in.Time, string(in.Action), in.State.String()
		if !in.Writes() || in.State != timeline.Completed {
			continue
		}
		g.Go(func() error {
			m, err := tl.Metadata(ctx, in)
			if err != nil {
				return err
			}
			total, files := m.Total()
			r.Operation, r.FileGroups, r.BytesWritten = strings.ToLower(m.Operation), int64(files), total.BytesWritten
			r.Inserted, r.Updated, r.Deleted = total.Inserted, total.Updated, total.Deleted
			return nil
		})
	}
	return h, g.Wait()
}

func (h *history) text(w io.Writer) error {
	rows := make([][]string, len(h.Instants))
	for i, r := range h.Instants {
		rows[i] = []string{r.Instant, r.Action, r.State, r.Operation}
		for _, n := range []int64{r.Inserted, r.Updated, r.Deleted, r.FileGroups, r.BytesWritten} {
			rows[i] = append(rows[i], strconv.FormatInt(n, 10))
		}
	}
	return output.Table(w, []string{"instant", "action", "state", "operation", "inserted", "updated", "deleted", "file groups", "bytes"}, rows)
}
