package history

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
)

const (
	// fanIn files of one level are merged into one of the next, unless they pass mergedBytes.
	fanIn       = 10
	mergedBytes = 16 << 20
	// keptManifests stay, with their files, for Hudi's readers that have just chosen one.
	keptManifests = 3
	maxAttempts   = 5
)

// Append adds the records that the history lacks, and returns once it has seen all
// their commits in the newest manifest. They must follow or overlap those that it
// has. If other writers keep winning, the error is storage.ErrPrecondition.
func (h *History) Append(ctx context.Context, records []Record) error {
	for range maxAttempts {
		var m manifest
		var lacking []Record
		if err := h.readingNewest(ctx, func(newest manifest) (err error) {
			m = newest
			lacking, err = h.lacking(ctx, m, records)
			return err
		}); err != nil {
			return err
		}
		if len(lacking) == 0 {
			return h.advanceVersion(ctx, m)
		}
		w := newFileWriter(0)
		for _, r := range lacking {
			if err := w.add(r); err != nil {
				return err
			}
		}
		if err := h.publish(ctx, m, w, nil); err != nil && !errors.Is(err, storage.ErrPrecondition) {
			return err
		}
	}
	return storage.ErrPrecondition
}

func (h *History) readingNewest(ctx context.Context, read func(manifest) error) error {
	if err := h.lock.Acquire(ctx); err != nil {
		return err
	}
	err := h.refresh(ctx)
	h.lock.Release()
	if err != nil {
		return err
	}
	return h.reading(ctx, "", read)
}

// lacking returns the records that m does not have. It returns none if m has all their commits, so that each new
// file ends later than all before it. That may drop the record of a clean or a rollback, which no reader needs.
func (h *History) lacking(ctx context.Context, m manifest, records []Record) (lacking []Record, _ error) {
	for _, r := range records {
		if r.writes() {
			if _, _, found, err := h.locate(ctx, m, r.Time); err != nil {
				return nil, err
			} else if found {
				continue
			}
		}
		lacking = append(lacking, r)
	}
	if !slices.ContainsFunc(lacking, Record.writes) {
		return nil, nil
	}
	return lacking, nil
}

// publish stores w's file, and the manifest that has it in place of the merged ones.
func (h *History) publish(ctx context.Context, m manifest, w *fileWriter, merged []file) error {
	if err := w.close(); err != nil {
		return err
	}
	err := h.store.Put(ctx, w.path(), w.data.Bytes(), storage.Condition{Absent: true})
	if errors.Is(err, storage.ErrPrecondition) {
		err = h.reuseStored(ctx, w)
	}
	if err != nil {
		return err
	}
	files := slices.DeleteFunc(slices.Clone(m.files), func(f file) bool { return slices.Contains(merged, f) })
	return h.storeNext(ctx, m, append(files, w.file))
}

// reuseStored uses the file that another writer has stored under w's name, if it has w's
// commits. It replaces that file only if it is damaged, as Hudi leaves one when it dies.
func (h *History) reuseStored(ctx context.Context, w *fileWriter) error {
	data, version, err := h.store.Get(ctx, w.path())
	var index []located
	theirs := w.file
	theirs.size = int64(len(data))
	if err == nil {
		index, err = h.readIndex(ctx, theirs)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return storage.ErrPrecondition
	case errors.Is(err, fault.ErrCorrupt):
		if err := h.store.Delete(ctx, hadoopChecksum(w.name())); err != nil {
			return err
		}
		return h.store.Put(ctx, w.path(), w.data.Bytes(), storage.Condition{Match: version})
	case err != nil:
		return err
	}
	for _, time := range w.commits {
		if _, found := search(index, time); !found {
			return storage.ErrPrecondition
		}
	}
	w.file = theirs
	return nil
}

// Tidy merges files, so that their number grows only slowly with the commits, and
// removes what no reader needs any more. It gives way to another writer.
func (h *History) Tidy(ctx context.Context) error {
	for {
		m, err := h.newest(ctx)
		if err == nil {
			err = h.advanceVersion(ctx, m)
		}
		due := m.dueForMerge()
		if err == nil && len(due) == 0 {
			return h.removeOld(ctx, m)
		} else if err == nil {
			err = h.merge(ctx, m, due)
		}
		if errors.Is(err, storage.ErrPrecondition) || errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// reach returns the last instant in the files of a level and those above it.
func reach(files []file, level int) (last string) {
	for _, f := range files {
		if f.level >= level {
			last = max(last, f.last)
		}
	}
	return last
}

// dueForMerge returns the newest files of the lowest level that has enough. Like an
// appended file, a merged one ends later than all on its level and above.
func (m manifest) dueForMerge() []file {
	const topLevel = 9 // a level has one digit
	for level := range topLevel {
		var due []file
		var size int64
		above := reach(m.files, level+1)
		for _, f := range slices.Backward(m.files) {
			if f.level == level && f.last > above {
				size += f.size
				if size <= mergedBytes {
					due = append(due, f)
				}
			}
		}
		if len(due) >= fanIn {
			slices.Reverse(due)
			return due
		}
	}
	return nil
}

func (h *History) merge(ctx context.Context, m manifest, files []file) error {
	w := newFileWriter(files[0].level + 1)
	for _, f := range files {
		if err := h.read(ctx, f, allGroups, allColumns, func(r Record, _, _ int) error { return w.add(r) }); err != nil {
			return err
		}
	}
	return h.publish(ctx, m, w, files)
}

// removeOld deletes the manifests before the kept ones, and the files that no kept manifest names and
// no later one can name (see dueForMerge). So it is safe however long it stalls before it deletes.
func (h *History) removeOld(ctx context.Context, m manifest) error {
	oldest := m.number - keptManifests + 1
	if oldest <= 1 {
		return nil
	}
	var kept []file
	live := make(map[string]bool)
	for number := m.number; number >= oldest; number-- {
		var err error
		kept, err = h.readManifest(ctx, number)
		if errors.Is(err, fs.ErrNotExist) { // another writer has gone further
			return nil
		} else if err != nil {
			return err
		}
		for _, f := range kept {
			live[f.name()] = true
		}
	}
	var names []string
	for _, e := range m.listed {
		name := strings.TrimSuffix(strings.TrimPrefix(e.Name, "."), ".crc")
		number, isManifest := manifestNumber(name)
		f, isFile := parseFile(name, e.Size)
		if isManifest && number < oldest || isFile && !live[name] && f.last <= reach(kept, f.level) {
			names = append(names, Folder+"/"+e.Name)
		}
	}
	return h.store.Delete(ctx, names...)
}
