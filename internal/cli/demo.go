package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/internal/output"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/writer"
)

func demoCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "demo [DIR]",
		Short: "Make a table, upsert into it and show what happened",
		Long: "Make a table, upsert into it and show what happened. The table goes in DIR, or\n" +
			"in a new temporary folder, and is left there to look at.",
		Example: "  bucketlake demo\n  bucketlake demo playground",
		Args:    needs("[DIR]"),
	}, func(cmd *cobra.Command, args []string) (*demo, error) {
		if len(args) == 0 {
			dir, err := os.MkdirTemp("", "bucketlake-demo-")
			if err != nil {
				return nil, err
			}
			args = []string{filepath.Join(dir, "orders")}
		}
		d := new(demo)
		return d, d.run(cmd.Context(), args[0])
	})
}

type demoOrder struct {
	ID      int64
	Region  string
	Version int64
	Status  string
	Amount  string `bucketlake:"amount,decimal(10,2)"`
	Deleted bool   `bucketlake:"_hoodie_is_deleted"`
}

var demoCommits = []struct {
	story  string
	orders []demoOrder
}{
	{"Six new orders. Each id hashes to one of its region's 4 buckets.", []demoOrder{
		{1, "eu", 1, "new", "19.90", false}, {2, "eu", 1, "new", "250.00", false}, {3, "eu", 1, "new", "7.45", false},
		{4, "us", 1, "new", "99.00", false}, {5, "us", 1, "new", "12.00", false}, {6, "us", 1, "new", "64.10", false},
	}},
	{"Order 2 is paid, 5 is deleted and 7 is new. Only their buckets are touched; nothing is looked up.", []demoOrder{
		{2, "eu", 3, "paid", "250.00", false}, {5, "us", 3, "cancelled", "12.00", true}, {7, "us", 1, "new", "31.25", false},
	}},
	{"Older versions of 2 and 5 come late. Both lose, so no file is rewritten.", []demoOrder{
		{2, "eu", 2, "confirmed", "250.00", false}, {5, "us", 2, "confirmed", "12.00", false},
	}},
}

type demo struct {
	Location string `json:"location"`
	Iceberg  string `json:"iceberg"`
	*history
	story bytes.Buffer
}

func (d *demo) run(ctx context.Context, location string) error {
	columns, err := record.SchemaOf[demoOrder]()
	if err != nil {
		return err
	}
	layout := table.Layout{Key: []string{"id"}, Partition: []string{"region"}, Ordering: "version", Buckets: 4}
	w, err := writer.Create(ctx, location, columns, layout, nil)
	if err != nil {
		return err
	}
	d.Location = w.Reader().Location()
	fmt.Fprintf(&d.story, "Created a Hudi table with the key id, partitioned by region and ordered by version.\n")
	d.story.WriteString("The region is where an order was placed, and never changes: a row is known by its key and its partition.\n")
	for i, c := range demoCommits {
		res, err := writer.Upsert(ctx, w, c.orders)
		if err != nil {
			return err
		}
		fmt.Fprintf(&d.story, "\n%d. %s\n   %d inserted, %d updated, %d deleted, %d stale; %s written\n",
			i+1, c.story, res.Inserted, res.Updated, res.Deleted, res.Stale, counted(res.FileGroups, "file group"))
	}
	view, err := w.Publish(ctx)
	if err := cmp.Or(err, w.Close(ctx)); err != nil {
		return err
	}
	d.Iceberg = view.Location
	d.story.WriteString("\nThe table now holds:\n\n")
	plan, err := w.Reader().Plan(ctx, reader.Query{})
	if err != nil {
		return err
	}
	if _, err := output.Print(ctx, &d.story, plan, "table", output.Options{}); err != nil {
		return err
	}
	tl, err := timeline.Load(ctx, w.Reader())
	if err != nil {
		return err
	}
	d.history = newHistory(w.Reader())
	d.Instants, err = tl.Active(ctx)
	return err
}

func (d *demo) text(w io.Writer) error {
	at := output.Escape(d.Location)
	_, err := fmt.Fprintf(w, "%s\nLook further:\n  bucketlake get %s id=2\n  bucketlake timeline %s\n  bucketlake files %s\n",
		&d.story, at, at, at)
	if err != nil {
		return err
	}
	return printLines(w, []string{"Or query it in DuckDB:", "  FROM iceberg_scan('" + strings.ReplaceAll(d.Iceberg, "'", "''") + "');"})
}
