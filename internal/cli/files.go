package cli

import (
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/output"
	"github.com/bucketlake/bucketlake/table"
)

func filesCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:     "files TABLE",
		Short:   "List the current file of each file group",
		Example: "  bucketlake files orders",
		Args:    needs("TABLE"),
	}, func(cmd *cobra.Command, args []string) (fileList, error) {
		tbl, err := table.Open(cmd.Context(), args[0], nil)
		if err != nil {
			return fileList{}, err
		}
		snapshot, err := filegroup.Latest(cmd.Context(), tbl)
		if err != nil {
			return fileList{}, err
		}
		slices, err := snapshot.Slices(cmd.Context(), "")
		return newFileList(slices), err
	})
}

type fileList struct {
	Files []fileReport `json:"files"`
}

type fileReport struct {
	Partition string `json:"partition"`
	Bucket    int    `json:"bucket"`
	FileID    string `json:"file_id"`
	Instant   string `json:"instant"`
	Path      string `json:"path"`
	Bytes     int64  `json:"bytes"`
}

func newFileList(slices []filegroup.Slice) fileList {
	list := fileList{make([]fileReport, len(slices))}
	for i, s := range slices {
		list.Files[i] = fileReport{s.Partition, s.Bucket(), s.FileID, s.Instant, s.Path, s.Size}
	}
	return list
}

func (l fileList) text(w io.Writer) error {
	rows := make([][]string, len(l.Files))
	for i, f := range l.Files {
		rows[i] = []string{strconv.Itoa(f.Bucket), f.Instant, strconv.FormatInt(f.Bytes, 10), f.Path}
	}
	return output.Table(w, []string{"bucket", "instant", "bytes", "path"}, rows)
}
