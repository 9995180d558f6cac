// Package head is the one object through which bucketlake's writers agree on a table's timeline.
//
// The whole package is for the engine's own use: later releases may change any name in it.
//
// Package commit states the protocol's invariants, and the numbers here are those. This package upholds:
//
//   - Invariant 1: the head is replaced only if it is unchanged since it was read, and no two heads
//     are equal. See [Head.Successor] and [Head.Replace]. A crash leaves the old head or the new one.
//   - Invariants 4 and 7: a write can commit only while the head lists it, and one that was fenced
//     is never listed again. See [Head.Owner] and [Head.Fence].
//   - Invariant 6: a head holds at most one [Decision], which its successor does not inherit.
package head

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// Folder holds what bucketlake stores beyond Hudi's format. File is the head, and PurgeFile has the instant of the last purge to begin.
const (
	Folder    = ".hoodie/.bucketlake"
	File      = Folder + "/head.json"
	PurgeFile = Folder + "/purge"
)

// Head is the state that writers agree on. Its times are those of instants.
type Head struct {
	Sequence int64 `json:"sequence"`
	// Nonce makes every head's content, and so its version, unique (invariant 1).
	Nonce string `json:"nonce"`
	// Epoch grows with each change that makes a listing of the timeline stale (invariant 5).
	Epoch int64 `json:"epoch"`
	// Issued is the greatest instant or completion time that was given out or seen (invariant 2).
	Issued string `json:"issued"`
	// First is the table's first commit, if bucketlake made it.
	First string `json:"first,omitempty"`
	// Design is set once the table was created anew over a failed first load. No write may
	// begin under properties that another load stored.
	Design string `json:"design,omitempty"`
	// Newest is the greatest commit that a writer has seen completed.
	Newest string `json:"newest,omitempty"`
	// Manifest names the root of the newest manifest. It only saves a listing: no commit depends on it.
	Manifest string `json:"manifest,omitempty"`
	// Listed is a digest of the commits that a listing of the tail has once the decision is carried out. It only
	// saves requests: a listing that matches it is exact. The first release drops it when it replaces the head.
	Listed string `json:"listed,omitempty"`
	// Decision is set only in a head that commits a write or plans a compaction.
	Decision *Decision `json:"decision,omitempty"`

	// Pending holds the writes that may still commit (invariants 3 and 4).
	Pending map[string]Write `json:"pending,omitempty"`
	// Undoing holds the fenced writes whose files are yet to be removed.
	Undoing map[string]Undo `json:"undoing,omitempty"`
	// Compactors has the owner of each pending compaction that has had one, or "" if it has none now (invariant 10).
	Compactors map[string]string `json:"compactors,omitempty"`
	// Fenced lists the latest fenced writes, in order, so that a file which one of them stores
	// late is not taken for data. Forgotten is the greatest that was dropped from the list.
	Fenced    []string `json:"fenced,omitempty"`
	Forgotten string   `json:"forgotten,omitempty"`

	Upkeep

	version storage.Version
}

// PlanAction is the action of a decision that puts a compaction's plan on the timeline.
const PlanAction = "plan"

// Decision commits a write, or plans a compaction. Any writer may carry it out, and
// must do so before it replaces the head (invariant 6).
type Decision struct {
	Time   string `json:"time"`
	Action string `json:"action"`
	// Completion is part of the completed file's name, from table version 8 on.
	Completion string `json:"completion,omitempty"`
	// Owner is part of the staged file's name if several writers may stage the same instant, as in a compaction.
	Owner string `json:"owner,omitempty"`
	// Commits is a digest of the commits that the write was checked against.
	Commits uint32 `json:"commits"`
}

// StagedFile has the commit's metadata until the decision is carried out.
func (d *Decision) StagedFile() string {
	if d.Owner == "" {
		return Folder + "/staged-" + d.Time
	}
	return Folder + "/staged-" + d.Owner + "-" + d.Time
}

// VoidFile takes the staged file if the commit is never to be published.
func (d *Decision) VoidFile() string { return Folder + "/void-" + d.Time }

// Write is a pending write.
type Write struct {
	Action string `json:"action"`
	// Owner is the writer's presence token.
	Owner string `json:"owner"`
	// Job is set if the write belongs to a cluster's job, which may roll it back without waiting for its lease.
	Job string `json:"job,omitempty"`
	// Since is the oldest instant that the write needs. No commit from then on may be archived,
	// and no file that such a commit replaced may be cleaned (invariant 9).
	Since string `json:"since"`
	// Ticket is the write's place in the queue for Claim, or 0 if it claims nothing.
	Ticket int64 `json:"ticket,omitempty"`
	Claim  Scope `json:"claim,omitzero"`
}

// Undo is a rollback that has begun.
type Undo struct {
	Action string `json:"action"`
	// Rollback is the instant that will record it.
	Rollback string `json:"rollback"`
	// Unmarked is set if the write's files must be searched for.
	Unmarked bool `json:"unmarked,omitempty"`
}

// Upkeep is how far cleaning and archiving have come.
type Upkeep struct {
	// Writes before Archived are off the active timeline, or about to be. Archives
	// is the number of the last archive file.
	Archived string `json:"archived,omitempty"`
	Archives int    `json:"archives,omitempty"`
	// Tail is the commit that archiving would have reached, if it did not have to wait for the files of
	// a replacecommit to be cleaned. No write before it is pending. HeldBy is that replacecommit,
	// or "" if a clean may have ended the wait.
	Tail   string `json:"tail,omitempty"`
	HeldBy string `json:"held_by,omitempty"`
	// Files that were replaced up to Cleaned may be gone. Up to Swept they are,
	// unless Rescan is set or a savepoint holds them.
	Cleaned string `json:"cleaned,omitempty"`
	Swept   string `json:"swept,omitempty"`
	Rescan  bool   `json:"rescan,omitempty"`
	// Uncompacted is the oldest commit with logs that no compaction's plan may cover yet. UncompactedAt is
	// when it was made, in Unix milliseconds: its instant does not tell, as that may lie far in the future.
	Uncompacted   string `json:"uncompacted,omitempty"`
	UncompactedAt int64  `json:"uncompacted_at,omitempty"`
	// Commits counts decisions, and CleanedAt is when one last chose its writer to
	// clean, in Unix milliseconds.
	Commits   int64 `json:"commits"`
	CleanedAt int64 `json:"cleaned_at,omitempty"`
	// TookOverAt is when the first commit through this head followed those of another tool, in Unix milliseconds.
	TookOverAt int64 `json:"took_over_at,omitzero"`
}

type envelope struct {
	Checksum uint32          `json:"checksum"`
	Head     json.RawMessage `json:"head"`
}

// Read returns the head, which is empty if the table has none.
func Read(ctx context.Context, store storage.Store) (*Head, error) {
	data, version, err := store.Get(ctx, File)
	if errors.Is(err, fs.ErrNotExist) {
		return new(Head), nil
	} else if err != nil {
		return nil, err
	}
	h, err := parse(data)
	if err != nil {
		return nil, fault.Damaged(store.URL()+"/"+File, "%w; stop all writers and remove it, and the next makes a new one", err)
	}
	h.version = version
	return h, nil
}

func parse(data []byte) (*Head, error) {
	var e envelope
	if err := json.Unmarshal(data, &e); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(e.Head) != e.Checksum {
		return nil, errors.New("it fails its checksum")
	}
	h := new(Head)
	return h, json.Unmarshal(e.Head, h)
}

// Clone returns a copy that shares nothing which is ever edited.
func (h *Head) Clone() *Head {
	clone := *h
	clone.Pending = writableCopy(h.Pending)
	clone.Undoing = writableCopy(h.Undoing)
	clone.Compactors = writableCopy(h.Compactors)
	clone.Fenced = slices.Clone(h.Fenced)
	return &clone
}

// Successor returns a copy to edit and pass to [Head.Replace]. It has a new nonce (invariant 1), and no decision or digest.
func (h *Head) Successor() *Head {
	next := h.Clone()
	next.Sequence++
	next.Nonce = uuid.NewString()
	next.Decision = nil
	next.Listed = ""
	return next
}

// Emptied returns a successor that says nothing of the table.
func (h *Head) Emptied() *Head {
	return (&Head{Sequence: h.Sequence, Epoch: h.Epoch + 1, Issued: h.Issued, version: h.version}).Successor()
}

// Replaceable reports whether h is stored under a known version, on which a successor can be conditional.
func (h *Head) Replaceable() bool { return h.version != "" }

// writableCopy is maps.Clone that never returns nil.
func writableCopy[V any](m map[string]V) map[string]V {
	copied := make(map[string]V, len(m))
	maps.Copy(copied, m)
	return copied
}

// Replace stores a successor, which is then as if it had been read. It fails with
// [storage.ErrPrecondition] if the head that it came from has been replaced (invariant 1).
func (h *Head) Replace(ctx context.Context, store storage.Store) error {
	body, err := json.Marshal(h)
	if err != nil {
		return err
	}
	data, err := json.Marshal(envelope{crc32.ChecksumIEEE(body), body})
	if err != nil {
		return err
	}
	version, err := storage.PutForVersion(ctx, store, File, data, storage.Condition{Absent: h.version == "", Match: h.version})
	if err == nil {
		h.version = version
	}
	return err
}

// maxFenced bounds the head, which every commit reads and writes.
const maxFenced = 256

// Fence takes a write out of Pending, and begins its rollback. Once this head is
// stored, the write can never commit, and its files may be deleted (invariant 7).
func (h *Head) Fence(time string, undo Undo) {
	delete(h.Pending, time)
	if h.Undoing == nil {
		h.Undoing = make(map[string]Undo)
	}
	h.Undoing[time] = undo
	if at, found := slices.BinarySearch(h.Fenced, time); !found {
		h.Fenced = slices.Insert(h.Fenced, at, time)
	}
	for len(h.Fenced) > maxFenced && h.Fenced[0] < h.Archived {
		h.Forgotten = max(h.Forgotten, h.Fenced[0])
		h.Fenced = h.Fenced[1:]
	}
}

// Unfence corrects the head for a fenced write that turned out to be committed.
// That can happen to a write of Hudi's, which no fence stops.
func (h *Head) Unfence(time string) {
	delete(h.Undoing, time)
	h.Fenced = slices.DeleteFunc(h.Fenced, func(fenced string) bool { return fenced == time })
}

// Owner returns the token of the one writer that may commit an instant, or "" (invariant 4).
func (h *Head) Owner(time string) string { return cmp.Or(h.Pending[time].Owner, h.Compactors[time]) }

// IsFenced reports whether a write is known never to commit.
func (h *Head) IsFenced(time string) bool {
	_, found := slices.BinarySearch(h.Fenced, time)
	_, undoing := h.Undoing[time]
	return found || undoing
}

// ClaimsAhead counts the claims that a write must wait for. Its ticket is 0 if it has none.
func (h *Head) ClaimsAhead(scope Scope, ticket int64) (n int) {
	for _, other := range h.Pending {
		if other.Ticket != 0 && (ticket == 0 || other.Ticket < ticket) && other.Claim.Overlaps(scope) {
			n++
		}
	}
	return n
}
