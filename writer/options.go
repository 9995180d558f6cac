package writer

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/table"
)

// Options say how a writer works. The zero value and nil are valid.
type Options struct {
	Storage table.Storage
	// Settings are stored in a table that Create makes or Adopt takes over. Open ignores them.
	Settings table.Settings
	// Memory is the bytes that each transaction may hold; [DefaultMemory] by default, and
	// at least 16 MiB. Rows past it are spilled. Go's collector adds its own
	// headroom unless GOMEMLIMIT is set.
	Memory int64
	// Parallel is how many file groups are merged at once; GOMAXPROCS by default.
	Parallel int
	// SpillDir takes the rows that pass Memory; os.TempDir by default.
	SpillDir string
	// Logger takes warnings; slog.Default by default.
	Logger *slog.Logger

	// NoNewColumns refuses rows that have a column or a field which the table lacks.
	NoNewColumns bool
	// ClearMissing makes an upsert or an overwrite set to null whatever its rows leave out, and a
	// patch the fields that its rows leave out of a struct column.
	ClearMissing bool
	// DryRun makes each call report what it would do, or refuse what it would refuse, and write
	// nothing. A call that cannot tell without writing fails with [table.ErrUnsupported].
	DryRun bool

	// Catalogs says how to reach those that the table is registered in. The writer keeps its entries there current.
	Catalogs CatalogAccess
	// Services follow each commit, after the writer's own cleaning and compaction.
	Services []Service
	// Listener is told what the writer does, for metrics, traces and progress bars.
	Listener Listener

	// Engine is for the engine's own use.
	Engine write.Overrides
}

// DefaultMemory is the default of [Options.Memory], unless half of the cgroup's memory limit is less.
const DefaultMemory = staging.DefaultMemory

// Complete returns the options with their defaults filled in, or says which is wrong.
func (o Options) Complete() (Options, error) {
	if slices.Contains(o.Services, nil) {
		return o, fault.BadInput("one of writer.Options.Services is nil")
	}
	resources, err := o.Resources()
	o.Memory = resources.Memory
	o.Parallel = resources.Parallel
	o.Logger = resources.Logger
	o.Storage.Logger = cmp.Or(o.Storage.Logger, o.Logger)
	return o, err
}

// Resources returns what a write may use, complete. It is for the engine's own use.
func (o Options) Resources() (staging.Options, error) {
	return staging.Options{Memory: o.Memory, Parallel: o.Parallel, SpillDir: o.SpillDir, Logger: o.Logger, Progress: o.Listener.Progress}.Complete()
}
