package cli

import (
	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/reader"
)

func getCommand() *cobra.Command {
	var flags rowFlags
	var explain explainFlags
	cmd := &cobra.Command{
		Use:   "get TABLE column=value...",
		Short: "Print a key's row, reading one bucket",
		Long: `Print a key's row. It exits with 1 if there is none.

With the partition columns too it reads one file group; without them, the key's bucket
in each partition. Write a null as 'column is null'.`,
		Example: "  bucketlake get orders id=1042 region=eu",
		Args:    needs("TABLE", "column=value..."),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if flags.query.Where, err = parseKey(args[1:]); err != nil {
				return err
			}
			r, err := openToRead(cmd, args[0])
			if err != nil {
				return err
			}
			plan, err := r.PlanGet(cmd.Context(), flags.query)
			if err != nil {
				return lookupError(err)
			}
			return explain.orPrint(cmd, &flags, plan, reader.ErrNoRow)
		},
	}
	flags.register(cmd)
	flags.registerSnapshot(cmd)
	explain.register(cmd)
	return cmd
}
