package tabletest

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/services/publish"
	"github.com/bucketlake/bucketlake/internal/services/restore"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline/commit"
	"github.com/bucketlake/bucketlake/writer"
)

// Engine returns a quiet writer of a table that is open, as the services hold one. It makes no
// request of the table's store, whose calls a test may count or fail.
func Engine(tbl *hoodie.Table, opts writer.Options) write.Table {
	opts.Storage = *In(storage.NewMemory())
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	columns, err := record.ParseSchema("id INT")
	if err != nil {
		panic(err)
	}
	other, err := writer.Define(context.Background(), "", columns, table.Layout{Key: []string{"id"}}, &opts)
	if err != nil {
		panic(err)
	}
	return other.Engine().With(tbl)
}

// EngineLike is [Engine] with the table and the timing of a session.
func EngineLike(s *commit.Session) write.Table {
	return Engine(s.Table(), writer.Options{Engine: write.Overrides{Timing: s.Timing()}})
}

// Restore is restore.Run for a table that is open.
func Restore(ctx context.Context, tbl *hoodie.Table, to string) (restore.Result, error) {
	return RestoreWith(ctx, tbl, to, writer.Options{})
}

// RestoreWith is [Restore] by a writer with the given options.
func RestoreWith(ctx context.Context, tbl *hoodie.Table, to string, opts writer.Options) (restore.Result, error) {
	t := Engine(tbl, opts)
	defer func() { _ = t.Session().Wait(ctx) }()
	return restore.Run(ctx, t, to)
}

// Timed returns the options of a quiet writer to store that has its own clock or lease.
func Timed(store storage.Store, timing commit.Timing) *writer.Options {
	return &writer.Options{Storage: *In(store), Logger: slog.New(slog.DiscardHandler), Engine: write.Overrides{Timing: timing}}
}

// A test that does not close its writers would else find their requests among those that it counts, and their files among those that it compares.
func init() { publish.OnlyWhenAwaited.Store(true) }

// PublishInBackground lets the writers of a whole test binary publish as they do in a program. It is for TestMain.
func PublishInBackground() { publish.OnlyWhenAwaited.Store(false) }
