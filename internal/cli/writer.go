package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bucketlake/bucketlake/writer"
)

// resourceFlags bound a command that writes rows.
type resourceFlags struct {
	memory   byteSize
	parallel count
	spillDir string
}

// defaultMemory returns the budget that the library would choose.
func defaultMemory() int64 {
	opts, _ := writer.Options{}.Complete() // the defaults are valid
	return opts.Memory
}

// memoryFlag registers --memory, with a help text that is the same on every machine.
func memoryFlag(flags *pflag.FlagSet, budget *byteSize, usage string) {
	*budget = byteSize(defaultMemory())
	flags.VarPF(budget, "memory", "", usage).DefValue = bytesText(writer.DefaultMemory) + ", at most half the cgroup's limit"
}

func (f *resourceFlags) register(cmd *cobra.Command) {
	memoryFlag(cmd.Flags(), &f.memory, "the memory budget")
	cmd.Flags().Var(&f.parallel, "parallel", "how many workers to use (default one per core)")
	cmd.Flags().StringVar(&f.spillDir, "spill-dir", "", "the `folder` for spills (default the system's temporary folder)")
}

// writerOptions returns the options of every writer that a command opens, complete. If the
// command has a memory budget, it also holds the process to that.
func (f resourceFlags) writerOptions(cmd *cobra.Command) (writer.Options, error) {
	opts, err := writer.Options{
		Memory: int64(f.memory), Parallel: int(f.parallel), SpillDir: f.spillDir, Logger: warningLogger(cmd),
		Storage: storageOf(cmd),
	}.Complete()
	if err == nil && f.memory != 0 {
		limitMemory(opts.Memory)
	}
	return opts, err
}

// upkeep is how a command opens a table that it works on as a whole.
type upkeep struct {
	resourceFlags
	dryRun bool
	// bar, if set, shows the progress.
	bar *progress
}

// open returns a writer whose compaction the command waits for, once it has reported.
func (u upkeep) open(cmd *cobra.Command, location string) (*writer.Writer, error) {
	opts, err := u.writerOptions(cmd)
	if err != nil {
		return nil, err
	}
	opts.DryRun = u.dryRun
	if u.bar != nil {
		opts.Listener.Progress = u.bar.showStep
	}
	w, err := writer.OpenForUpkeep(cmd.Context(), location, &opts)
	if err == nil {
		awaitCompaction(cmd, w)
	}
	return w, err
}

func (p *progress) showStep(step writer.Step, done, total int) { p.stepping(string(step))(done, total) }

// awaitCompaction has a command, once it has reported its commit, wait for the
// compaction that this began. Ctrl-C leaves that to the next writer.
func awaitCompaction(cmd *cobra.Command, w *writer.Writer) {
	cmd.PostRun = func(cmd *cobra.Command, _ []string) {
		if w.Compacting() && isTerminal(cmd.ErrOrStderr()) {
			notify(cmd, "compacting; Ctrl-C leaves that to the next writer")
		}
		_ = w.Close(cmd.Context())
	}
}
