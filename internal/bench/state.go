package bench

import (
	"context"
	"fmt"
	"path"

	"github.com/bucketlake/bucketlake/internal/storage"
)

// state is a table's files at one moment. Data files never change, so their
// names and sizes stand for them; all other files are held whole.
type state struct {
	store    storage.Store
	sizes    map[string]int64
	contents map[string][]byte
}

func saveState(ctx context.Context, store storage.Store) (*state, error) {
	sizes, err := listAll(ctx, store, "")
	if err != nil {
		return nil, err
	}
	s := &state{store, sizes, make(map[string][]byte)}
	for name := range sizes {
		if path.Ext(name) != ".parquet" {
			if s.contents[name], _, err = store.Get(ctx, name); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// restore undoes all that was written since the state was saved.
func (s *state) restore(ctx context.Context) error {
	now, err := saveState(ctx, s.store)
	if err != nil {
		return err
	}
	for name, size := range s.sizes {
		content, held := s.contents[name]
		sizeNow, exists := now.sizes[name]
		switch {
		case exists && sizeNow == size && string(now.contents[name]) == string(content):
		case !held:
			return fmt.Errorf("%s cannot be restored: %s has changed or gone", s.store.URL(), name)
		default:
			if err := s.store.Put(ctx, name, content, storage.Condition{}); err != nil {
				return err
			}
		}
	}
	var added []string
	for name := range now.sizes {
		if _, ok := s.sizes[name]; !ok {
			added = append(added, name)
		}
	}
	return s.store.Delete(ctx, added...)
}
