package cli

import (
	"io"

	"github.com/spf13/cobra"
)

func scanCommand() *cobra.Command {
	var flags rowFlags
	var where []string
	var explain explainFlags
	var countOnly bool
	cmd := &cobra.Command{
		Use:   "scan TABLE",
		Short: "Print a table's rows",
		Example: "  bucketlake scan orders --columns id,amount --where 'amount>=100' --limit 20\n" +
			"  bucketlake scan orders --where \"status in ('open', 'paid') and amount between 10 and 99\" --count\n" +
			"  bucketlake scan orders --as-of 2024-01-15T08:30 --output orders.parquet",
		Args: needs("TABLE"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if countOnly && (explain.wanted || flags.file != "" || flags.format.value != "") {
				return usagef("--count prints a number, or with --json an object; it does not go with --explain, --format or --output")
			}
			if flags.query.Where, err = parseConditions(where); err != nil {
				return err
			}
			r, err := openToRead(cmd, args[0])
			if err != nil {
				return err
			}
			plan, err := r.Plan(cmd.Context(), flags.query)
			if err != nil {
				return err
			}
			if countOnly {
				rows, err := plan.Count(cmd.Context())
				if err != nil {
					return err
				}
				return printReport(cmd, countReport{rows}, explain.json)
			}
			return explain.orPrint(cmd, &flags, plan, nil)
		},
	}
	flags.register(cmd)
	flags.registerSnapshot(cmd)
	registerWhere(cmd, &where)
	cmd.Flags().Var((*count)(&flags.query.Limit), "limit", "print at most this many rows")
	cmd.Flags().BoolVar(&countOnly, "count", false, "print only the number of rows")
	explain.register(cmd)
	cmd.Flags().Lookup("json").Usage = "with --explain or --count, print one JSON object"
	return cmd
}

type countReport struct {
	Rows int64 `json:"rows"`
}

func (r countReport) text(w io.Writer) error { return printLine(w, "%d", r.Rows) }
