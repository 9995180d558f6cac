// Package history is the archive of table versions 8 and 9: Parquet files of
// completed instants, which are merged in levels, and numbered manifests that name
// the live ones.
//
// No file changes once it is stored. A change takes effect by creating the next
// manifest, so of writers that race one wins, and the others start over.
package history

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// Folder holds the history, relative to the table.
const Folder = ".hoodie/timeline/history"

// Entry is a completed instant.
type Entry struct {
	Time, Completion, Action string
	// Stored is when its file was written, by the store's clock. Hudi does not keep that.
	Stored time.Time
}

func (e Entry) writes() bool { return strings.HasSuffix(e.Action, "commit") }

// Record is an entry with the content of its files.
type Record struct {
	Entry
	// Metadata is the completed file, and Plan the requested one.
	Metadata, Plan []byte
}

// History reads and extends one table's history, and remembers what it has read.
// It is safe for concurrent use.
//
// Reads take a horizon: a time before which the caller knows every commit to be
// archived. The manifest is read again only for a later horizon than before.
type History struct {
	store storage.Store

	lock     parallel.Lock
	manifest manifest
	horizon  string
	// indexes has the commits of each file that was read, oldest first.
	indexes map[file][]located
	// window has the metadata of the commits around the one that was read last, by time.
	window map[string][]byte
}

// New reads nothing.
func New(store storage.Store) *History {
	return &History{store: store, indexes: make(map[file][]located)}
}

// reading runs read, under the lock, on a manifest that reaches the horizon, and
// again on a later one if a merge has removed a file meanwhile.
func (h *History) reading(ctx context.Context, horizon string, read func(manifest) error) error {
	if err := h.lock.Acquire(ctx); err != nil {
		return err
	}
	defer h.lock.Release()
	if horizon > h.horizon {
		if err := h.refresh(ctx); err != nil {
			return err
		}
		h.horizon = horizon
	}
	for {
		number := h.manifest.number
		err := read(h.manifest)
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := h.refresh(ctx); err != nil {
			return err
		}
		if h.manifest.number != number {
			continue
		}
		if lost, ok := errors.AsType[*missingError](err); ok {
			return fault.InFile(fault.ErrCorrupt, h.store.URL()+"/"+lost.path, " is missing")
		}
		return err
	}
}

func (h *History) refresh(ctx context.Context) error {
	m, err := h.newest(ctx)
	if err == nil {
		h.manifest = m
		maps.DeleteFunc(h.indexes, func(f file, _ []located) bool { return !slices.Contains(m.files, f) })
	}
	return err
}

func (h *History) index(ctx context.Context, f file) (index []located, err error) {
	index, ok := h.indexes[f]
	if !ok {
		if index, err = h.readIndex(ctx, f); err != nil {
			return nil, err
		}
		h.indexes[f] = index
	}
	return index, nil
}

func search(index []located, time string) (int, bool) {
	return slices.BinarySearchFunc(index, time, func(l located, time string) int { return strings.Compare(l.Time, time) })
}

func (h *History) locate(ctx context.Context, m manifest, time string) (_ located, _ file, found bool, _ error) {
	for _, f := range m.files {
		if first, last := m.span(f); time < first || last < time {
			continue
		}
		index, err := h.index(ctx, f)
		if err != nil {
			return located{}, f, false, err
		}
		if i, ok := search(index, time); ok {
			return index[i], f, true, nil
		}
	}
	return located{}, file{}, false, nil
}

// Find returns the commit with the given time.
func (h *History) Find(ctx context.Context, horizon, time string) (e Entry, found bool, err error) {
	err = h.reading(ctx, horizon, func(m manifest) (err error) {
		var l located
		l, _, found, err = h.locate(ctx, m, time)
		e = l.Entry
		return err
	})
	return e, found, err
}

// Known is [History.Find] within the files that were read.
func (h *History) Known(time string) (Entry, bool) {
	_ = h.lock.Acquire(context.Background()) // which never ends
	defer h.lock.Release()
	for _, index := range h.indexes {
		if i, ok := search(index, time); ok {
			return index[i].Entry, true
		}
	}
	return Entry{}, false
}

// Metadata returns the completed file of the commit with the given time.
func (h *History) Metadata(ctx context.Context, horizon, time string) (data []byte, found bool, err error) {
	err = h.reading(ctx, horizon, func(m manifest) error {
		data, found = h.window[time]
		if found {
			return nil
		}
		l, f, ok, err := h.locate(ctx, m, time)
		if err != nil || !ok {
			return err
		}
		h.window, err = h.readWindow(ctx, f, l)
		data, found = h.window[time]
		return err
	})
	return data, found, err
}

// Before returns the commits before a time and the horizon, newest first.
func (h *History) Before(ctx context.Context, horizon, time string) iter.Seq2[Entry, error] {
	return h.walk(ctx, horizon, min(time, horizon), -1)
}

// After returns the commits between a time and the horizon, oldest first.
func (h *History) After(ctx context.Context, horizon, time string) iter.Seq2[Entry, error] {
	return h.walk(ctx, horizon, time, +1)
}

func (h *History) walk(ctx context.Context, horizon, start string, direction int) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for from, found := start, true; ; {
			var e Entry
			if err := h.reading(ctx, horizon, func(m manifest) (err error) {
				e, found, err = h.next(ctx, m, from, direction)
				return err
			}); err != nil {
				yield(Entry{}, err)
				return
			}
			from = e.Time
			if !found || from >= horizon || !yield(e, nil) {
				return
			}
		}
	}
}

// next returns the nearest commit beyond a time. The spans of files may overlap, so
// it looks in each that could have a nearer one, and in no other.
func (h *History) next(ctx context.Context, m manifest, from string, direction int) (nearest Entry, found bool, _ error) {
	beyond := func(a, b string) bool { return cmp.Compare(a, b) == direction }
	files := slices.All(m.files)
	if direction < 0 {
		files = slices.Backward(m.files)
	}
	for _, f := range files {
		near, far := m.span(f)
		if direction < 0 {
			near, far = far, near
		}
		if !beyond(far, from) || found && !beyond(nearest.Time, near) {
			continue
		}
		index, err := h.index(ctx, f)
		if err != nil {
			return Entry{}, false, err
		}
		i, exact := search(index, from)
		if exact || direction < 0 {
			i += direction
		}
		if i >= 0 && i < len(index) && (!found || beyond(nearest.Time, index[i].Time)) {
			nearest, found = index[i].Entry, true
		}
	}
	return nearest, found, nil
}
