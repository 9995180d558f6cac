package writer

import (
	"context"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
)

// Published is the state of the Iceberg view after [Writer.Publish]. It is zero if the view is off.
type Published struct {
	// Location is the view's folder, and Metadata the URL of its current metadata file.
	Location, Metadata string
	// Commit is the newest one whose rows it has, and SnapshotID is Iceberg's id for those.
	Commit     string
	SnapshotID int64
}

// Publish brings the Iceberg view up to date now. A writer does that by itself after its commits, so this is for
// after Hudi has written to the table, or the table was moved. If the view is off, it deletes what is left of one.
func (w *Writer) Publish(ctx context.Context) (Published, error) {
	if err := w.refuseDryRun("publishing"); err != nil {
		return Published{}, err
	}
	v, err := w.publisher.Publish(ctx)
	if v == nil || err != nil {
		return Published{}, err
	}
	current := v.Metadata.Current()
	return Published{Location: v.Metadata.Location, Metadata: v.Location, Commit: current.Commit(), SnapshotID: current.ID}, nil
}

// IcebergLag returns the age of this writer's oldest commit that the Iceberg view lacks, or 0. It makes no request.
func (w *Writer) IcebergLag() time.Duration { return w.publisher.Lag() }

// publishOrWarn follows a change of the table that stands whatever becomes of the view.
func (w *Writer) publishOrWarn(ctx context.Context) {
	if _, err := w.publisher.Publish(ctx); err != nil && ctx.Err() == nil {
		w.opts.Logger.Warn("the Iceberg view could not be brought up to date; "+fault.Option("writer.Writer.Publish").String()+" tries again",
			"table", w.session.Table().URL(), "error", err)
	}
}
