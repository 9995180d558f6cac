package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bucketlake/bucketlake/writer"
)

type alterFlags struct {
	settings settingsFlags
	// settingFlags has the flags that settings registered.
	settingFlags []*pflag.Flag
	columnTypes  []string
	resources    resourceFlags
}

func alterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter TABLE",
		Short: "Change a table's settings, or the types of its columns",
		Long: `Change a table's settings, or the types of its columns. What is not given stays as it is,
and the layout cannot change.

A change of types is one commit that rewrites every file. If a value does not fit its
new type exactly, it is named and nothing changes. A restore to an earlier commit undoes it.`,
		Example: "  bucketlake alter orders --compression zstd --keep-deletes 30d\n  bucketlake alter orders --column-type 'amount DOUBLE'",
		Args:    needs("TABLE"),
	}
	f := new(alterFlags)
	f.settings.register(cmd.Flags())
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		flag.DefValue = "" // the defaults are those of a new table
		f.settingFlags = append(f.settingFlags, flag)
	})
	cmd.Flags().StringArrayVar(&f.columnTypes, "column-type", nil, "give some `columns` other types, as in 'price DOUBLE, zip STRING'")
	f.resources.register(cmd)
	return reporting(cmd, f.run)
}

func (f *alterFlags) run(cmd *cobra.Command, args []string) (*description, error) {
	changesSettings := slices.ContainsFunc(f.settingFlags, func(flag *pflag.Flag) bool { return flag.Changed })
	if !changesSettings && len(f.columnTypes) == 0 {
		return nil, usagef("name a setting to change, or a --column-type")
	}
	if changesSettings && len(f.columnTypes) > 0 {
		return nil, usagef("settings and types cannot change in one step; run alter once for the settings, and once with --column-type")
	}
	bar := &progress{out: cmd.ErrOrStderr()}
	w, err := upkeep{resourceFlags: f.resources, bar: bar}.open(cmd, args[0])
	if err != nil {
		return nil, err
	}
	if changesSettings {
		err = w.Alter(cmd.Context(), f.settings.apply)
	} else {
		err = f.changeTypes(cmd, w, bar)
	}
	if err != nil {
		return nil, err
	}
	_ = w.Close(cmd.Context()) // so that the Iceberg view is described as the command leaves it
	return describe(cmd.Context(), w.Reader())
}

func (f *alterFlags) changeTypes(cmd *cobra.Command, w *writer.Writer, bar *progress) error {
	res, err := w.ChangeColumnTypes(cmd.Context(), strings.Join(f.columnTypes, ", "))
	bar.clear()
	if err != nil {
		return err
	}
	if res.Instant == "" {
		notify(cmd, "nothing to do: the table has those types already")
		return nil
	}
	var changed []string
	for _, c := range res.Retype.Columns {
		changed = append(changed, c.Column+" from "+c.From+" to "+c.To)
	}
	notify(cmd, "commit %s: changed %s; wrote %s in %s (%s)", res.Instant, strings.Join(changed, ", "),
		counted(res.Retype.Rows, "row"), counted(res.FileGroups, "file group"), bytesText(res.BytesWritten))
	return nil
}
