package timeline

import (
	"context"
	"encoding/json"

	"github.com/bucketlake/bucketlake/internal/fault"
)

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
}

// Total returns the sums of the counts and sizes of the written files, and their number.
func (m *Metadata) Total() (sum WriteStat, files int) {
	for _, written := range m.Written {
		for _, f := range written {
			sum.Rows, sum.Size, sum.BytesWritten = sum.Rows+f.Rows, sum.Size+f.Size, sum.BytesWritten+f.BytesWritten
			sum.Inserted, sum.Updated, sum.Deleted = sum.Inserted+f.Inserted, sum.Updated+f.Updated, sum.Deleted+f.Deleted
		}
		files += len(written)
	}
	return sum, files
}

// Metadata reads what a completed write recorded.
func (t *Timeline) Metadata(ctx context.Context, in Instant) (*Metadata, error) {
	data, err := t.read(ctx, in)
	if err != nil {
		return nil, err
	}
	m := new(Metadata)
	if len(data) == 0 { // Hudi reads this as a commit that wrote nothing
		return m, nil
	}
	if err := json.Unmarshal(data, m); err != nil {
		return nil, fault.Corrupt("%s/%s is damaged: %w", t.store.URL(), in.Path(), err)
	}
	return m, nil
}

// read remembers the newest commit's file, which holds all of the table's state.
func (t *Timeline) read(ctx context.Context, in Instant) ([]byte, error) {
	isNewest := len(t.commits) > 0 && in == t.commits[len(t.commits)-1]
	if cached := t.newest.Load(); cached != nil && isNewest {
		return *cached, nil
	}
	data, _, err := t.store.Get(ctx, in.Path())
	if err == nil && isNewest {
		t.newest.Store(&data)
	}
	return data, err
}
