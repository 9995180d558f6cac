// Package cli is the command line: flags and output, with a file per command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/output"
	"github.com/bucketlake/bucketlake/table"
)

// Exit codes.
const (
	exitFailed   = 1
	exitUsage    = 2
	exitConflict = 3
)

// usageError is a command line that makes no sense whatever the table holds.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Command returns bucketlake with all its commands, for one execution.
func Command() *cobra.Command {
	root := NewRoot("bucketlake", "Keep keyed Apache Hudi tables up to date, on S3 or local disk")
	root.Example = `  bucketlake demo
  bucketlake load orders orders.csv --key id --ordering updated
  bucketlake get orders id=1042`
	addGroup(root, "Write", demoCommand(), createCommand(), loadCommand(), deleteCommand(), streamCommand(), dropSlotCommand())
	addGroup(root, "Read", scanCommand(), getCommand(), changesCommand(), joinCommand(), exportCommand())
	addGroup(root, "Inspect", describeCommand(), timelineCommand(), filesCommand(), locateCommand(), bucketsCommand(), verifyCommand(),
		benchCommand())
	addGroup(root, "Manage", alterCommand(), rescaleCommand(), compactCommand(), cleanCommand(), savepointCommand(), restoreCommand(),
		adoptCommand(), publishCommand(), catalogCommand())
	addStorageFlags(root)
	return root
}

// NewRoot returns a program that has only help, --version and shell completion.
func NewRoot(name, short string) *cobra.Command {
	root := &cobra.Command{
		Use:           name,
		Short:         short,
		Long:          short + ".\n\nTABLE is a path or s3://bucket/prefix.",
		Version:       describeBuild(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.Flags().Bool("version", false, "print the version")
	root.SetUsageFunc(printUsage)
	root.AddCommand(completionCommand(name))
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// Main runs bucketlake with the process's command line, and returns its exit code.
func Main() int { return Run(Command()) }

// Run is [Execute] until the process gets a signal.
func Run(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return Execute(ctx, root)
}

// Execute runs a program, reports its failure, and returns its exit code.
func Execute(ctx context.Context, root *cobra.Command) int {
	fault.SpellOptions(flagSpelling{})
	offerCompletions(root)
	// Whatever fails before a command starts is cobra's complaint about its usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateRequiredFlags()
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) && !errors.Is(err, table.ErrUnknownOutcome) {
		err = errors.New("interrupted; nothing was committed")
	}
	_, misused := errors.AsType[usageError](err)
	message := output.Escape(err.Error())
	if list, ok := errors.AsType[fault.List](err); ok {
		message = fmt.Sprintf("%d problems:", len(list))
		for _, problem := range list {
			message += "\n  - " + output.Escape(problem.Error())
		}
	}
	if !started { // cobra's suggestions take several lines
		message = output.Escape(strings.Join(strings.Fields(err.Error()), " "))
	}
	fmt.Fprintln(root.ErrOrStderr(), root.Name()+":", message)
	switch {
	case misused || !started:
		fmt.Fprintf(root.ErrOrStderr(), "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	case errors.Is(err, table.ErrConflict):
		return exitConflict
	default:
		return exitFailed
	}
}

// needs accepts the named arguments. The last may end in "..." or be in brackets.
func needs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		last := names[len(names)-1]
		switch {
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && !strings.HasSuffix(last, "..."):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		default:
			return nil
		}
	}
}
