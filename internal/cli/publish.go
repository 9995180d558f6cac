package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/internal/base/fault"
)

func publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish TABLE",
		Short: "Bring a table's Iceberg view up to date now",
		Long: `Bring a table's Iceberg view up to date, as writers do by themselves after each commit.
Run it after Hudi has written to the table, or after the table was moved or copied.
It is safe beside readers and writers.`,
		Example: "  bucketlake publish orders",
		Args:    needs("TABLE"),
	}
	var resources resourceFlags
	resources.register(cmd)
	return reporting(cmd, func(cmd *cobra.Command, args []string) (*publishReport, error) {
		w, err := upkeep{resourceFlags: resources}.open(cmd, args[0])
		if err != nil {
			return nil, err
		}
		res, err := w.Publish(cmd.Context())
		if err == nil && res.Location == "" {
			err = fault.BadInput("%[1]s has no Iceberg view; `bucketlake alter %[1]s --iceberg on` gives it one", args[0])
		}
		if err != nil {
			return nil, err
		}
		return &publishReport{res.Location, res.Metadata, res.Commit, res.SnapshotID}, nil
	})
}

type publishReport struct {
	Location string `json:"location"`
	Metadata string `json:"metadata"`
	Commit   string `json:"commit"`
	// SnapshotID is a string, as many readers of JSON would round it.
	SnapshotID int64 `json:"snapshot_id,string"`
}

func (r *publishReport) text(w io.Writer) error {
	return printLine(w, "the Iceberg view at %s has commit %s", r.Location, r.Commit)
}
