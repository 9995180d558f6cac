package timeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/avrometa"
)

// CompactOperation is the [Metadata.Operation] of a compaction.
const CompactOperation = "COMPACT"

// Metadata is what a completed write says of itself. Its JSON is Hudi's.
type Metadata struct {
	// Operation is UPSERT, INSERT, DELETE, INSERT_OVERWRITE and so on.
	Operation string `json:"operationType"`
	// Written has an entry for each file that was written, by partition.
	Written map[string][]WriteStat `json:"partitionToWriteStats"`
	// Replaced has the ids of the file groups that were retired, by partition.
	Replaced map[string][]string `json:"partitionToReplaceFileIds,omitzero"`
	// Extra holds the Avro schema under "schema", and what else the writer added.
	Extra map[string]string `json:"extraMetadata"`
}

// The entries of [Metadata.Extra] that tell what kind of commit bucketlake made.
const (
	// CountsEntry has the hashing config in a commit that changes bucket counts.
	CountsEntry = "bucketlake.buckets"
	// RestoreEntry has the commit that a restore went back to. Hudi has no word for that,
	// and takes it for an upsert.
	RestoreEntry = "bucketlake.restored"
)

// The entries of [Metadata.Extra] that every commit of bucketlake's has, unless it is a compaction.
const (
	// CheckpointsEntry has the positions of the table's sources.
	CheckpointsEntry = "bucketlake.checkpoints"
	// ParentEntry has the newest commit when the write began, if there was one. The first release did not record it.
	ParentEntry = "bucketlake.parent"
	// ConcurrentEntry has the writes that were pending then, if there were any.
	ConcurrentEntry = "bucketlake.concurrent"
)

// WriteStat describes one written file.
type WriteStat struct {
	Partition string `json:"partitionPath"`
	FileID    string `json:"fileId"`
	// Path is relative to the table.
	Path string `json:"path"`
	// Previous is the instant of the file that this one follows, or "null".
	Previous string `json:"prevCommit"`
	// Rows counts all the rows in the file, changed or not.
	Rows     int64 `json:"numWrites"`
	Inserted int64 `json:"numInserts"`
	Updated  int64 `json:"numUpdateWrites"`
	Deleted  int64 `json:"numDeletes"`
	// BytesWritten and Size are equal for a base file.
	BytesWritten int64 `json:"totalWriteBytes"`
	Size         int64 `json:"fileSizeInBytes"`
	// Only a log file has these: its version, and the bare names of its slice's base
	// file and of the logs that were written.
	LogVersion int      `json:"logVersion,omitzero"`
	BaseFile   string   `json:"baseFile,omitzero"`
	LogFiles   []string `json:"logFiles,omitzero"`
}

// Total returns the sums of the counts and sizes of the written files, and their number.
func (m *Metadata) Total() (sum WriteStat, files int) {
	for _, written := range m.Written {
		for _, f := range written {
			sum.Rows += f.Rows
			sum.Size += f.Size
			sum.BytesWritten += f.BytesWritten
			sum.Inserted += f.Inserted
			sum.Updated += f.Updated
			sum.Deleted += f.Deleted
		}
		files += len(written)
	}
	return sum, files
}

// A commit's JSON holds a checksum of itself, computed with the checksum's own digits set to zeros. Hudi ignores it.
const (
	checksumEntry = "bucketlake.checksum"
	noChecksum    = "00000000"
)

// checksumDigits returns the place of the checksum in a file, or nil.
func checksumDigits(data []byte) []byte {
	_, rest, _ := bytes.Cut(data, []byte(`"`+checksumEntry+`":"`))
	if len(rest) < len(noChecksum) {
		return nil
	}
	return rest[:len(noChecksum)]
}

func fillChecksum(data []byte) []byte {
	if digits := checksumDigits(data); digits != nil {
		copy(digits, noChecksum)
		copy(digits, fmt.Sprintf("%08x", crc32.ChecksumIEEE(data)))
	}
	return data
}

// Encode returns the content of a write's completed file, in the table's form.
func (t *Timeline) Encode(in Instant, m Metadata) ([]byte, error) {
	if !t.completions {
		return m.Encode()
	}
	data, err := m.marshal() // the Avro file has a checksum in its header
	if err != nil {
		return nil, err
	}
	return avrometa.CommitAsAvro(data, in.Action.completed() == ReplaceCommit)
}

// Encode returns the content of the write's completed file in a table of version 6.
func (m Metadata) Encode() ([]byte, error) {
	extra := map[string]string{}
	maps.Copy(extra, m.Extra)
	extra[checksumEntry] = noChecksum
	m.Extra = extra
	data, err := m.marshal()
	return fillChecksum(data), err
}

func (m Metadata) marshal() ([]byte, error) {
	if m.Written == nil {
		m.Written = map[string][]WriteStat{}
	}
	return json.Marshal(struct {
		Metadata
		Compacted bool `json:"compacted,omitzero"`
	}{m, m.Operation == CompactOperation})
}

func parseMetadata(data []byte, verifyChecksum bool) (_ *Metadata, err error) {
	if avrometa.IsAvro(data) {
		if data, err = avrometa.CommitAsJSON(data); err != nil {
			return nil, err
		}
		verifyChecksum = false // an upgrade carries over the checksum of the JSON
	}
	m := new(Metadata)
	if err := json.Unmarshal(data, m); err != nil {
		return nil, err
	}
	if verifyChecksum && !bytes.Equal(fillChecksum(bytes.Clone(data)), data) {
		return nil, errors.New("it fails its checksum")
	}
	delete(m.Extra, checksumEntry)
	return m, nil
}

// Metadata reads what a completed write recorded, even if it is archived.
func (t *Timeline) Metadata(ctx context.Context, in Instant) (*Metadata, error) {
	if t.completions && in.Time < t.from { // only a listing tells the file's name
		wider, err := t.Reach(ctx, in.Time)
		if err != nil {
			return nil, err
		}
		return wider.Metadata(ctx, in)
	}
	var data []byte
	err := fs.ErrNotExist
	if _, active := t.listed[in]; active || !t.completions {
		data, err = t.read(ctx, in)
	}
	if errors.Is(err, fs.ErrNotExist) {
		data, err = t.readArchived(ctx, in)
	}
	if err != nil {
		return nil, err
	}
	if len(data) == 0 && t.head.First == "" { // Hudi reads this as a commit that wrote nothing
		return new(Metadata), nil
	}
	m, err := parseMetadata(data, t.files.isActive(in)) // the archive has a checksum of its own
	if err != nil {
		return nil, t.damaged(t.Path(in), err)
	}
	return m, nil
}

// mostAhead bounds the files that are read before it is known that anything needs them.
const mostAhead = 32

// ReadAhead fetches at once the files of the first few of some completed, active instants, where requests are slow.
// It only fills a cache, so a failure is left to the read that needs the file. It is for the engine's own use.
func (t *Timeline) ReadAhead(ctx context.Context, instants ...Instant) {
	if !t.store.Remote() {
		return
	}
	_ = parallel.Each(ctx, mostAhead, instants[:min(len(instants), mostAhead)], func(ctx context.Context, _ int, in Instant) error {
		_, _ = t.read(ctx, in)
		return nil
	})
}

// Remember saves t, and the timelines that follow it, from reading the file of a commit that the caller has
// published. It is for the engine's own use.
func (t *Timeline) Remember(in Instant, data []byte) { t.files.put(in, data) }

func (t *Timeline) read(ctx context.Context, in Instant) ([]byte, error) {
	if data, ok := t.files.get(in); ok {
		return data, nil
	}
	data, _, err := t.store.Get(ctx, t.Path(in))
	if err == nil {
		t.files.put(in, data)
	}
	return data, err
}

func (t *Timeline) damaged(name string, cause error) error {
	return fault.Damaged(t.store.URL()+"/"+name, "%w", cause)
}
