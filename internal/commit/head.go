package commit

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/google/uuid"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
)

const (
	ownFolder = ".hoodie/.bucketlake"
	headFile  = ownFolder + "/head.json"
)

// head is the one object that every change to the timeline passes through.
// Replacing it conditionally is what decides; a writer that stalled since it
// read the head can therefore decide nothing.
type head struct {
	Sequence int64 `json:"sequence"`
	// Nonce tells a writer whether a head is its own, and keeps versions distinct.
	Nonce string `json:"nonce"`
	// Issued is the greatest instant that was given out.
	Issued string `json:"issued"`
	// The last decision is to move Staged to Final. Anyone may carry it out, and
	// must before replacing the head. Staged is gone once that is done, so a
	// latecomer cannot publish it again.
	Staged string `json:"staged,omitempty"`
	Final  string `json:"final,omitempty"`

	version storage.Version
}

// readHead returns the head, with its decision carried out.
func readHead(ctx context.Context, store storage.Store) (head, error) {
	var h head
	data, version, err := store.Get(ctx, headFile)
	if errors.Is(err, fs.ErrNotExist) {
		return h, nil
	} else if err != nil {
		return h, err
	}
	if err := json.Unmarshal(data, &h); err != nil {
		return h, fault.Corrupt("%s/%s is damaged: %w", store.URL(), headFile, err)
	}
	h.version = version
	return h, h.publish(ctx, store)
}

func (h head) publish(ctx context.Context, store storage.Store) error {
	if h.Staged == "" {
		return nil
	}
	if err := store.Move(ctx, h.Staged, h.Final); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// successor returns the next head, which decides nothing yet.
func (h head) successor() head {
	return head{Sequence: h.Sequence + 1, Nonce: uuid.NewString(), Issued: h.Issued}
}

// replace fails with storage.ErrPrecondition if h is no longer the head.
func (h head) replace(ctx context.Context, store storage.Store, next head) error {
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	return store.Put(ctx, headFile, data, storage.Condition{Absent: h.version == "", Match: h.version})
}
