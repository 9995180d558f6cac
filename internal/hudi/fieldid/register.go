package fieldid

import (
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io/fs"
	"sync/atomic"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// File is the register. It shares the head's folder, so on disk a version
// that a writer has only read is durable by the time that the writer commits.
const File = ".hoodie/.bucketlake/fields.json"

// maxAttempts bounds the races for the register. Each that is lost is won by another writer with new fields.
const maxAttempts = 100

// Register is what a process knows of one table's register. It is safe for concurrent use.
type Register struct {
	known atomic.Pointer[entries]
	// turn is held while the store is asked, so that the files of one commit ask once.
	turn chan struct{}
}

// NewRegister returns a register that has read nothing.
func NewRegister() *Register {
	r := &Register{turn: make(chan struct{}, 1)}
	r.known.Store(newEntries(nil))
	return r
}

// Read learns the ids that are stored, unless some are known. A stored id never changes.
func (r *Register) Read(ctx context.Context, store storage.Store) error {
	before := r.known.Load()
	if len(before.list) > 0 {
		return nil
	}
	stored, _, err := read(ctx, store)
	if err == nil {
		r.known.CompareAndSwap(before, newEntries(stored))
	}
	return err
}

// Claim returns the ids of a schema's fields, once they are all stored. It
// makes a request only for a field that it has not met before.
func (r *Register) Claim(ctx context.Context, store storage.Store, columns *schema.Schema) (IDs, error) {
	if ids := r.known.Load().find(columns); ids != nil {
		return ids, nil
	}
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if ids := r.known.Load().find(columns); ids != nil {
		return ids, nil
	}
	for range maxAttempts {
		ids, err := r.claim(ctx, store, columns)
		if !errors.Is(err, storage.ErrPrecondition) {
			return ids, err
		}
	}
	return nil, fault.Errorf(fault.ErrConflict, "other writers kept adding columns to %s", store.URL())
}

func (r *Register) claim(ctx context.Context, store storage.Store, columns *schema.Schema) (IDs, error) {
	stored, version, err := read(ctx, store)
	if err != nil {
		return nil, err
	}
	next := newEntries(stored)
	ids := next.extend(columns)
	if len(next.list) > len(stored) {
		if err := write(ctx, store, next.list, version); err != nil {
			return nil, err
		}
	}
	r.known.Store(next)
	return ids, nil
}

type envelope struct {
	Checksum uint32          `json:"checksum"`
	Fields   json.RawMessage `json:"fields"`
}

func read(ctx context.Context, store storage.Store) ([]entry, storage.Version, error) {
	data, version, err := store.Get(ctx, File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	list, err := parse(data)
	if err != nil {
		return nil, "", fault.Damaged(store.URL()+"/"+File, "%w; put back a copy, or remove it and the next write makes a new one", err)
	}
	return list, version, nil
}

func parse(data []byte) (list []entry, _ error) {
	var e envelope
	if err := json.Unmarshal(data, &e); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(e.Fields) != e.Checksum {
		return nil, errors.New("it fails its checksum")
	}
	err := json.Unmarshal(e.Fields, &list)
	return list, err
}

func write(ctx context.Context, store storage.Store, list []entry, read storage.Version) error {
	body, err := json.Marshal(list)
	if err != nil {
		return err
	}
	data, err := json.Marshal(envelope{crc32.ChecksumIEEE(body), body})
	if err != nil {
		return err
	}
	return store.Put(ctx, File, data, storage.Condition{Absent: read == "", Match: read})
}
