package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bucketlake/bucketlake/internal/hoodie"
)

func alterCommand() *cobra.Command {
	var flags settingsFlags
	cmd := &cobra.Command{
		Use:     "alter TABLE",
		Short:   "Change a table's settings",
		Long:    "Change a table's settings. Those that are not given stay as they are, and the layout cannot change.",
		Example: "  bucketlake alter orders --compression zstd --keep-deletes 30d",
		Args:    needs("TABLE"),
	}
	flags.register(cmd.Flags())
	cmd.Flags().VisitAll(func(f *pflag.Flag) { f.DefValue = "" }) // the defaults are those of a new table
	return reporting(cmd, func(cmd *cobra.Command, args []string) (*description, error) {
		if given := cmd.Flags().NFlag(); given == 0 || (given == 1 && cmd.Flags().Changed("json")) {
			return nil, usagef("name a setting to change")
		}
		tbl, err := hoodie.Open(cmd.Context(), args[0], nil)
		if err != nil {
			return nil, err
		}
		if tbl, err = tbl.Alter(cmd.Context(), flags.apply); err != nil {
			return nil, err
		}
		return describe(cmd.Context(), tbl)
	})
}
