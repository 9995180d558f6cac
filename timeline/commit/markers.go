package commit

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/avrometa"
	"github.com/bucketlake/bucketlake/internal/storage"
)

const markerFolder = ".hoodie/.temp"

// markerFiles returns Hudi's list of a write's files, and the file that says it is a list.
func markerFiles(time string) []string {
	return []string{markerFolder + "/" + time + "/MARKERS0", markerFolder + "/" + time + "/MARKERS.type"}
}

// Mark records the files that the write may store, so that a rollback finds them
// (invariant 3). It is called once, before any of them is started.
func (w *Write) Mark(ctx context.Context, files []filegroup.File) error {
	w.startMarking(ctx, files)
	return w.awaitMarked()
}

// StartMarking is [Write.Mark] for a caller that has reading to do meanwhile, and will call [Write.StartLocking].
// No file may be started before marked has returned nil. That is safe for concurrent use.
func (w *Write) StartMarking(ctx context.Context, files []filegroup.File) (marked func() error) {
	w.startMarking(ctx, files)
	w.lookAtLock(ctx)
	return w.awaitMarked
}

func (w *Write) startMarking(ctx context.Context, files []filegroup.File) {
	for _, f := range files {
		w.markers = append(w.markers, avrometa.Marker{Path: f.Path})
	}
	w.uploading = len(files) > 0
	if !w.uploading {
		return
	}
	names := markerFiles(w.Instant.Time)
	w.marking = parallel.Start(func() error {
		if err := w.requesting.Wait(); err != nil { // else they could replace Hudi's
			return err
		}
		return parallel.Together(
			func() error {
				return w.store.Put(ctx, names[0], avrometa.EncodeMarkers(w.markers), storage.Condition{})
			},
			func() error { return w.store.Put(ctx, names[1], []byte(avrometa.MarkersType), storage.Condition{}) },
		)
	})
}

// awaitMarked also waits for the inflight file, as Hudi's rollback of an instant that has none deletes no data file.
func (w *Write) awaitMarked() error { return cmp.Or(w.announcing.Wait(), w.marking.Wait()) }

func markedFiles(markers []avrometa.Marker) []string {
	names := make([]string, len(markers))
	for i, m := range markers {
		names[i] = m.Path
	}
	return names
}

func readMarkers(ctx context.Context, store storage.Store, time string) ([]string, error) {
	name := markerFiles(time)[0]
	data, _, err := store.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	markers, err := avrometa.ParseMarkers(data)
	if err != nil {
		return nil, fault.Corrupt("%s/%s is damaged: %w", store.URL(), name, err)
	}
	return markedFiles(markers), nil
}
