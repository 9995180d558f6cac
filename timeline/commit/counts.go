package commit

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/counts"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// hudiRescale is the operation of Hudi's own commits that change bucket counts. Ours do not
// use it, because older releases of Hudi cannot read a commit that has it.
const hudiRescale = "BUCKET_RESCALE"

// stagedCounts is where a hashing config is stored first. It is then moved into place,
// as Hudi fails on a half-written file among its configs.
func stagedCounts(time string) string { return head.Folder + "/counts-" + time }

// removeCounts deletes a write's hashing config. It must come before the instant is
// removed, because Hudi takes a config for committed unless its instant is pending.
func removeCounts(ctx context.Context, store storage.Store, in timeline.Instant) error {
	if in.Action == timeline.Commit || in.Action == timeline.DeltaCommit {
		return nil
	}
	for _, name := range []string{stagedCounts(in.Time), counts.Path(in.Time)} { // in this order, as the file may be moving
		if err := store.Delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// SetBucketCounts makes the write change the table's bucket counts. The write must be a replacecommit
// that replaces every file group of the partitions whose count changes.
func (w *Write) SetBucketCounts(ctx context.Context, next counts.Counts) error {
	if err := w.checkNoHudiWrite(w.began); err != nil {
		return err
	}
	if err := w.session.copyCounts(ctx, true); err != nil {
		return err
	}
	if err := w.announcing.Wait(); err != nil { // Hudi takes a config for committed unless its instant is pending
		return err
	}
	next.Since = w.Instant.Time
	w.counts = &next
	if err := w.store.Put(ctx, stagedCounts(next.Since), next.Encode(), storage.Condition{}); err != nil {
		return err
	}
	// A rollback that starts after this finds the file under one name or the other.
	if err := w.CheckAliveNow(ctx); err != nil {
		return err
	}
	return w.store.Move(ctx, stagedCounts(next.Since), counts.Path(next.Since))
}

// SetScope replaces the scope. It is for an attempt that finds other bucket counts than its rows were routed by.
func (w *Write) SetScope(scope Scope) { w.scope = scope }

// checkCounts fails if another commit changed a bucket count that the write uses.
func (w *Write) checkCounts(other timeline.Instant, m *timeline.Metadata) error {
	config, ours := m.Extra[timeline.CountsEntry]
	if !ours && m.Operation != hudiRescale || w.scope.Empty() {
		return nil
	}
	before := w.Snapshot.Layout().Counts()
	after, err := counts.Decode([]byte(config))
	changed := err != nil || w.scope.Table || w.scope.Matching != "" || before.Default != after.Default
	for partition := range w.scope.Partitions {
		changed = changed || before.Of(partition) != after.Of(partition)
	}
	if changed {
		return w.conflict("commit %s changed the bucket count", other.Time)
	}
	return nil
}

// followCounts copies new bucket counts to the properties. That is due after a rescale, and after
// the next write if the rescale died first. The hashing configs decide, so a failure is only logged.
func (w *Write) followCounts(ctx context.Context, committed bool) {
	if (w.counts == nil || !committed) && w.Snapshot.Layout().Counts().Since == w.Table.Layout().Counts().Since {
		return
	}
	ctx, cancel := detached(ctx)
	defer cancel()
	if err := w.session.copyCounts(ctx, false); err != nil {
		w.session.Logger.Warn("the properties do not show the new bucket count yet; the next write will try again",
			"table", w.store.URL(), "error", err)
	}
}

// copyCounts copies the counts in force to the properties. With always, it does so
// even for a table that was never rescaled.
func (s *Session) copyCounts(ctx context.Context, always bool) error {
	for range maxAttempts {
		tbl, err := s.Reload(ctx) // first, so that older counts cannot replace newer ones
		if err != nil {
			return err
		}
		snapshot, err := filegroup.Latest(ctx, tbl)
		if err != nil {
			return err
		}
		copied := tbl.Layout().Counts()
		inForce := snapshot.Layout().Counts()
		if always && inForce.Since == "" {
			inForce.Since = counts.Initial
		}
		if inForce.Since == copied.Since {
			return nil
		}
		err = s.keepFirstCounts(ctx, tbl)
		if err == nil {
			err = tbl.StoreCounts(ctx, inForce)
		}
		if err != nil && !errors.Is(err, storage.ErrPrecondition) {
			return err
		}
	}
	return fault.Errorf(fault.ErrConflict, "the properties of %s kept changing", s.store().URL())
}

// keepFirstCounts stores the count that a table began with, before its properties lose it.
func (s *Session) keepFirstCounts(ctx context.Context, tbl *hoodie.Table) error {
	first := tbl.Layout().Counts()
	if first.Since != "" {
		return nil
	}
	first.Since = counts.Initial
	store := tbl.Store()
	staged := stagedCounts(uuid.NewString() + "-" + timeline.FormatTime(s.timing.Now()))
	if err := store.Put(ctx, staged, first.Encode(), storage.Condition{}); err != nil {
		return err
	}
	return store.Move(ctx, staged, counts.Path(counts.Initial))
}
