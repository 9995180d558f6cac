package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// HintFile has the number of the current version, for readers that have no catalog.
const HintFile = MetadataFolder + "/version-hint.text"

// Version is one metadata file. It is immutable.
type Version struct {
	Number int64
	// Location is the file's URL, as of the time when it was written.
	Location string
	Metadata *Metadata
	Raw      []byte
}

// VersionFile returns a version's name, relative to the table.
func VersionFile(number int64) string {
	return fmt.Sprintf("%s/v%d.metadata.json", MetadataFolder, number)
}

// VersionOf returns the number of a file in [MetadataFolder], or 0 if that is no version.
func VersionOf(name string) int64 {
	number, _ := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(name, "v"), ".metadata.json"), 10, 64)
	if VersionFile(number) != MetadataFolder+"/"+name {
		return 0
	}
	return max(number, 0)
}

// ReadVersion reads one version. If it is damaged, the error is [fault.ErrCorrupt], and the result has only its number.
func ReadVersion(ctx context.Context, store storage.Store, number int64) (*Version, error) {
	data, _, err := store.Get(ctx, VersionFile(number))
	if err != nil {
		return nil, err
	}
	m, err := decodeMetadata(data)
	if err != nil {
		return &Version{Number: number}, fault.Damaged(store.URL()+"/"+VersionFile(number), "%w", err)
	}
	return newVersion(number, m, data), nil
}

func newVersion(number int64, m *Metadata, raw []byte) *Version {
	return &Version{Number: number, Location: m.TableURL() + "/" + VersionFile(number), Metadata: m, Raw: raw}
}

// Current returns the newest version as [ReadVersion] does, or nil if the table has no view.
func Current(ctx context.Context, store storage.Store) (*Version, error) {
	hint, err := ReadHint(ctx, store)
	if err != nil {
		return nil, err
	}
	return Newest(ctx, store, hint)
}

// Hinted returns the version that the hint names, which is not always the newest, or nil if there is no hint.
func Hinted(ctx context.Context, store storage.Store) (*Version, Hint, error) {
	hint, err := ReadHint(ctx, store)
	if hint.Number == 0 || err != nil {
		return nil, hint, err
	}
	v, err := ReadVersion(ctx, store, hint.Number)
	if err != nil {
		return nil, hint, err
	}
	return v, hint, nil
}

// Lists reports whether a version, which may be nil, has a snapshot.
func (v *Version) Lists(s Snapshot) bool {
	return v != nil && slices.ContainsFunc(v.Metadata.Snapshots, func(listed Snapshot) bool { return listed.ID == s.ID })
}

// Newest is [Current] for a caller that has read the hint. The hint may lag, or be lost.
func Newest(ctx context.Context, store storage.Store, hint Hint) (*Version, error) {
	if hint.Number > 0 {
		if v, err := newestFrom(ctx, store, hint.Number); v != nil || err != nil {
			return v, err
		}
	}
	for {
		entries, err := store.List(ctx, MetadataFolder)
		var number int64
		for _, e := range entries {
			number = max(number, VersionOf(e.Name))
		}
		if number == 0 || err != nil {
			return nil, err
		}
		if v, err := newestFrom(ctx, store, number); v != nil || err != nil {
			return v, err
		}
	}
}

// newestFrom returns nil if there is no version of that number.
func newestFrom(ctx context.Context, store storage.Store, number int64) (newest *Version, damage error) {
	for ; ; number++ {
		v, err := ReadVersion(ctx, store, number)
		if errors.Is(err, fs.ErrNotExist) {
			return newest, damage
		} else if v == nil {
			return nil, err
		}
		newest, damage = v, err
	}
}

// Create stores a version, unless there is one of that number. That is a [storage.LostRace].
func Create(ctx context.Context, store storage.Store, number int64, m *Metadata) (*Version, error) {
	data, err := m.encode()
	if err == nil {
		err = store.Put(ctx, VersionFile(number), data, storage.Condition{Absent: true})
	}
	if err != nil {
		return nil, err
	}
	return newVersion(number, m, data), nil
}

// Hint is the hint file as it was read. Number is 0 if it is absent or damaged.
type Hint struct {
	Number int64
	stored storage.Version
}

// ReadHint reads the hint file.
func ReadHint(ctx context.Context, store storage.Store) (Hint, error) {
	data, stored, err := store.Get(ctx, HintFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Hint{}, nil
	}
	number, _ := strconv.ParseInt(string(data), 10, 64)
	return Hint{max(number, 0), stored}, err
}

// Replace sets the hint to a number, unless it has changed since it was read. That is a [storage.LostRace].
func (h Hint) Replace(ctx context.Context, store storage.Store, number int64) error {
	return store.Put(ctx, HintFile, strconv.AppendInt(nil, number, 10), storage.Condition{Absent: h.stored == "", Match: h.stored})
}
