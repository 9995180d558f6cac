package load

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"

	"github.com/google/uuid"

	"github.com/bucketlake/bucketlake/internal/commit"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/hoodie"
	"github.com/bucketlake/bucketlake/internal/input"
	"github.com/bucketlake/bucketlake/internal/pipeline"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/timeline"
)

// ledger lists the files that were loaded. It is an object of its own, since every
// commit repeats its checkpoints; the checkpoint is its name, so it counts only
// once the rows of its files do.
type ledger struct {
	name  string
	files map[string]loadedFile // by URL
}

type loadedFile struct {
	Size  int64  `json:"size"`
	Stamp string `json:"stamp"`
	// Digest tells a local file that was only touched from one that has changed.
	// An ETag does that by itself.
	Digest string `json:"sha256,omitempty"`
}

func (l *ledger) read(ctx context.Context, tbl *hoodie.Table, tl *timeline.Timeline) error {
	checkpoints, err := commit.ReadCheckpoints(ctx, tl, "")
	if l.name = checkpoints[commit.LedgerSource].Position; err != nil || l.name == "" {
		return err
	}
	data, _, err := storage.Of(tbl).Get(ctx, commit.LedgerFolder+"/"+l.name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err != nil || json.Unmarshal(data, &l.files) != nil {
		return fault.Corrupt("%s/%s, the list of loaded files, is missing or damaged", tbl.URL(), commit.LedgerFolder+"/"+l.name)
	}
	return nil
}

// skipLoaded drops the files that were loaded as they are now, and adds the others
// to the ledger. It returns how many it dropped.
func (l *ledger) skipLoaded(ctx context.Context, in *input.Input) (skipped int, err error) {
	if l.files == nil {
		l.files = make(map[string]loadedFile)
	}
	files := in.Files()
	fresh := make([]bool, len(files))
	for i, f := range files {
		if f.URL == "" {
			return 0, fault.BadInput("--skip-loaded needs files; a pipe has no name to remember it by")
		}
		before, seen := l.files[f.URL]
		now := loadedFile{f.Size, f.Stamp, before.Digest}
		if fresh[i] = !seen || now != before; fresh[i] && !strings.Contains(f.URL, "://") {
			if now.Digest, err = in.Digest(ctx, i); err != nil {
				return 0, err
			}
			fresh[i] = now.Digest != before.Digest
		}
		if l.files[f.URL] = now; !fresh[i] {
			skipped++
		}
	}
	in.Keep(func(i int) bool { return fresh[i] })
	return skipped, nil
}

// record stores the ledger under a new name, for stage's commit to adopt.
func (l *ledger) record(ctx context.Context, tbl *hoodie.Table, stage *pipeline.Stage) error {
	data, err := json.Marshal(l.files)
	if err != nil {
		return err
	}
	name := uuid.NewString() + ".json"
	if err := stage.Advance(commit.LedgerSource, l.name, name); err != nil {
		return err
	}
	return storage.Of(tbl).Put(ctx, commit.LedgerFolder+"/"+name, data, storage.Condition{})
}
