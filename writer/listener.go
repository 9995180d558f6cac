package writer

import (
	"context"
	"time"

	"github.com/bucketlake/bucketlake/internal/services/catalogs"
	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/services/compact"
	"github.com/bucketlake/bucketlake/internal/services/manifests"
	"github.com/bucketlake/bucketlake/internal/services/publish"
	"github.com/bucketlake/bucketlake/internal/write/staging"
)

// Listener is told what a writer does. Any of its functions may be nil. They are called from
// several goroutines at once, the work waits for them, and they must not write through the writer.
type Listener struct {
	// Begin is called as an activity starts, with an event that has only Table and Activity. The
	// context that it returns, such as one with a trace's span, is that of the activity's requests,
	// of the activities within it, and of End.
	Begin func(context.Context, Event) context.Context
	// End is called once for each activity, whether or not it failed.
	End func(context.Context, Event)
	// Progress is called as each part of a long step is done.
	Progress func(step Step, done, total int)
}

// Event is one activity of a writer.
type Event struct {
	// Table is the table's location.
	Table string
	// Activity is one of the constants, or the name of a [Service].
	Activity string
	Took     time.Duration
	Err      error
	// Attempts and Result are a commit's. Each attempt but the last lost a conflict with another writer.
	Attempts int
	Result   Result
}

// The activities. A commit is any that merges rows: a transaction's, a stream's, a load's, a
// delete's, a rescale's or a change of types. The services that follow it run within it.
const (
	ActivityCommit     = "commit"
	ActivityClean      = clean.Activity
	ActivityCompaction = compact.Activity
	ActivityManifest   = manifests.Activity
	ActivityIceberg    = publish.Activity
	ActivityCatalog    = catalogs.Activity
	ActivityRestore    = "restore"
	ActivityPurge      = "purge"
)

// Step is a long part of an activity.
type Step = staging.Step

// The steps. StepChecking counts partitions, and the others file groups.
const (
	StepChecking   = staging.Checking
	StepReading    = staging.Reading
	StepWriting    = staging.Writing
	StepCompacting = staging.Compacting
)

// observe runs an activity between the listener's Begin and End.
func (w *Writer) observe(ctx context.Context, activity string, do func(context.Context, *Event) error) error {
	listener := w.opts.Listener
	e := Event{Table: w.session.Table().URL(), Activity: activity}
	if listener.Begin != nil {
		if own := listener.Begin(ctx, e); own != nil {
			ctx = own
		}
	}
	start := time.Now()
	e.Err = do(ctx, &e)
	e.Took = time.Since(start)
	if listener.End != nil {
		listener.End(ctx, e)
	}
	return e.Err
}
