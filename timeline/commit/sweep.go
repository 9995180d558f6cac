package commit

import (
	"context"
	"path"

	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// Sweep removes what is left of the writes before a time that have ended: markers, heartbeats
// and staged files. It also removes the data files that a fenced write stored after its rollback,
// which Hudi would take for data once the timeline is archived past them.
func (s *Session) Sweep(ctx context.Context, v *View, time string) error {
	store := s.store()
	folders := []string{markerFolder, heartbeatFolder, head.Folder}
	leftovers, err := parallel.Collect(ctx, len(folders), folders, func(ctx context.Context, folder string) (leftovers []string, _ error) {
		entries, err := store.List(ctx, folder)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			of := e.Name[max(len(e.Name)-len(time), 0):]
			if _, err := timeline.ParseTime(of); err != nil || of >= time || v.Pending(of) {
				continue
			}
			if folder == markerFolder && v.RolledBack(of) {
				if _, err := s.removeWritten(ctx, v, of, false); err != nil {
					return nil, err
				}
			}
			if leftovers, err = appendObjects(ctx, store, leftovers, folder, e); err != nil {
				return nil, err
			}
		}
		return leftovers, nil
	})
	if err != nil {
		return err
	}
	return store.Delete(ctx, leftovers...)
}

func appendObjects(ctx context.Context, store storage.Store, names []string, folder string, e storage.Entry) ([]string, error) {
	name := path.Join(folder, e.Name)
	if !e.Dir {
		return append(names, name), nil
	}
	entries, err := store.List(ctx, name)
	for i := 0; err == nil && i < len(entries); i++ {
		names, err = appendObjects(ctx, store, names, name, entries[i])
	}
	return names, err
}
