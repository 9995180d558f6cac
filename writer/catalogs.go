package writer

import (
	"context"
	"time"

	"github.com/bucketlake/bucketlake/internal/services/catalogs"
)

// CatalogAccess says how to reach the catalogs that a table is registered in, by package glue or
// icebergrest. The zero value takes all from the environment.
type CatalogAccess = catalogs.Access

// CatalogStatus is how a writer's last syncs of its table's catalog entries went.
type CatalogStatus struct {
	// Registered is whether the table is known to be in a catalog.
	Registered bool
	// Err is why an entry may be behind. The writer tries again, until it is closed.
	Err error
}

// State returns "synced" or "failed", or "" for a table that is in no catalog.
func (s CatalogStatus) State() string {
	switch {
	case s.Err != nil:
		return "failed"
	case s.Registered:
		return "synced"
	}
	return ""
}

// AwaitCatalogs waits until the table's catalog entries show the writer's commits, or a sync has failed.
// [Writer.Close] waits for that too.
func (w *Writer) AwaitCatalogs(ctx context.Context) CatalogStatus {
	_ = w.publisher.Wait(ctx) // if ctx ends, so does the wait below
	status := w.catalogs.Wait(ctx)
	return CatalogStatus{Registered: status.Registration != catalogs.Registration{}, Err: status.Err}
}

// Catalogs returns what keeps the table's entries current. It is for the engine's own use.
func (w *Writer) Catalogs() *catalogs.Follower { return w.catalogs }

func (w *Writer) newFollower() *catalogs.Follower {
	settings := catalogs.Settings{Access: w.opts.Catalogs, Observe: w.Engine().Observe, Warn: w.warnOfCatalog}
	for _, s := range w.opts.Services {
		if s, ok := s.(catalogs.Configurer); ok {
			s.ConfigureCatalogs(&settings)
		}
	}
	return catalogs.NewFollower(settings)
}

func (w *Writer) warnOfCatalog(location string, err error, rest time.Duration) {
	w.opts.Logger.Warn(catalogs.NotUpdated, "table", location, "error", err, "advice", catalogs.Advice(location, err),
		"next_try_after", rest.Round(100*time.Millisecond).String())
}
