package glue

import (
	"context"
	"sync"
	"time"

	"github.com/bucketlake/bucketlake/internal/services/catalogs"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/writer"
)

// Service makes each commit wait until Hudi's entries in Glue are current, and remembers how that went.
// Add it to [writer.Options.Services]. Without it, a writer keeps them current in the background.
//
// The zero value is ready. One Service may serve many writers and tables at once.
type Service struct {
	// Catalog, if set, says how its writers reach Glue.
	Catalog *Catalog
	// OnFailure, if set, is told of each sync that fails, in place of the writer's logger.
	OnFailure func(Status)

	mu   sync.Mutex
	last map[string]Status // by location
}

// State is how a sync went.
type State string

// The states. It is empty for a table that is not registered, or that no sync has looked at.
const (
	Synced State = "synced"
	Failed State = "failed"
)

// Status is how the last sync of a table went.
type Status struct {
	Location string
	State    State
	// Result is what the sync changed in Hudi's entries. A sync that failed may have changed something too.
	Result *Result
	// Err is why it failed, and Rest how long after it no other is tried.
	Err  error
	Rest time.Duration
}

// Name returns "glue", which is the service's activity in a [writer.Event].
func (*Service) Name() string { return "glue" }

// Status returns how the last sync of a table went that the service waited for.
func (s *Service) Status(r *reader.Reader) Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last[r.Location()]
}

// ConfigureCatalogs is for the engine's own use.
func (s *Service) ConfigureCatalogs(settings *catalogs.Settings) {
	if s.Catalog != nil && s.Catalog.Config != nil {
		settings.Access.AWS = s.Catalog.Config
	}
	if s.OnFailure != nil {
		settings.Warn = func(location string, err error, rest time.Duration) {
			s.OnFailure(Status{Location: location, State: Failed, Err: err, Rest: rest})
		}
	}
}

// AfterCommit waits for the writer's syncs. It returns no error, as the writer itself reports one that fails.
func (s *Service) AfterCommit(ctx context.Context, w *writer.Writer, _ string) error {
	synced := w.Catalogs().Wait(ctx)
	status := Status{Location: w.Reader().Location(), Err: synced.Err, Rest: synced.Rest}
	if synced.Registration.InGlue() {
		status.State = Synced
		status.Result = newResult(synced.Registration, synced.Hudi)
	}
	if synced.Err != nil {
		status.State = Failed
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil {
		s.last = make(map[string]Status)
	}
	s.last[status.Location] = status
	return nil
}
