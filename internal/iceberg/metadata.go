package iceberg

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
)

// Metadata is the content of a version's file.
type Metadata struct {
	FormatVersion    int               `json:"format-version"`
	UUID             string            `json:"table-uuid"`
	Location         string            `json:"location"`
	LastSequence     int64             `json:"last-sequence-number"`
	UpdatedMillis    int64             `json:"last-updated-ms"`
	LastColumnID     int32             `json:"last-column-id"`
	CurrentSchemaID  int               `json:"current-schema-id"`
	Schemas          []Schema          `json:"schemas"`
	DefaultSpecID    int               `json:"default-spec-id"`
	Specs            []Spec            `json:"partition-specs"`
	LastPartitionID  int32             `json:"last-partition-id"`
	DefaultSortOrder int               `json:"default-sort-order-id"`
	SortOrders       []SortOrder       `json:"sort-orders"`
	Properties       map[string]string `json:"properties"`
	CurrentID        int64             `json:"current-snapshot-id"`
	Refs             map[string]Ref    `json:"refs"`
	// Snapshots are oldest first, and the last is the current one. There is always one.
	Snapshots   []Snapshot `json:"snapshots"`
	SnapshotLog []LogEntry `json:"snapshot-log"`
}

// Spec says how files are partitioned.
type Spec struct {
	ID     int              `json:"spec-id"`
	Fields []PartitionField `json:"fields"`
}

// PartitionField is a value that all rows of a file share.
type PartitionField struct {
	Name      string `json:"name"`
	Transform string `json:"transform"`
	SourceID  int32  `json:"source-id"`
	ID        int32  `json:"field-id"`
}

// Identity is the transform that takes a column's value as it is.
const Identity = "identity"

// SortOrder says how the rows of a file are sorted.
type SortOrder struct {
	ID     int         `json:"order-id"`
	Fields []SortField `json:"fields"`
}

// SortField is one column of a sort order.
type SortField struct {
	Transform string `json:"transform"`
	SourceID  int32  `json:"source-id"`
	Direction string `json:"direction"`
	NullOrder string `json:"null-order"`
}

// KeyOrder is the id of the order in which bucketlake's files are sorted.
const KeyOrder = 1

// Ref names a snapshot.
type Ref struct {
	SnapshotID int64  `json:"snapshot-id"`
	Type       string `json:"type"`
	// Keep is how many of a branch's snapshots no engine may expire. ClickHouse
	// ignores gc.enabled, and would delete Hudi's files with the snapshots that name them.
	Keep int32 `json:"min-snapshots-to-keep,omitzero"`
}

// Snapshot is the table's rows after one commit.
type Snapshot struct {
	// Sequence is the number of the version that added it.
	Sequence     int64             `json:"sequence-number"`
	ID           int64             `json:"snapshot-id"`
	ParentID     int64             `json:"parent-snapshot-id,omitzero"`
	Millis       int64             `json:"timestamp-ms"`
	Summary      map[string]string `json:"summary"`
	ManifestList string            `json:"manifest-list"`
	SchemaID     int               `json:"schema-id"`
}

// LogEntry says when a snapshot became the current one.
type LogEntry struct {
	Millis     int64 `json:"timestamp-ms"`
	SnapshotID int64 `json:"snapshot-id"`
}

// The entries of a snapshot's summary that are bucketlake's own.
const (
	// CommitEntry has the newest commit whose rows the snapshot has.
	CommitEntry = "bucketlake.commit"
	// PendingEntry has the earlier writes that had not completed, if there were any.
	PendingEntry = "bucketlake.pending"
	// ListChecksumEntry has the CRC-32 of the manifest list.
	ListChecksumEntry = "bucketlake.list-crc"
)

// Commit returns the newest commit whose rows the snapshot has.
func (s Snapshot) Commit() string { return s.Summary[CommitEntry] }

// Pending returns the writes before that commit which had not completed, oldest first.
func (s Snapshot) Pending() []string { return strings.Fields(s.Summary[PendingEntry]) }

// Reaches reports whether the snapshot is sure to have every commit up to an instant.
// It then needs no file that those commits replaced.
func (s Snapshot) Reaches(instant string) bool {
	return instant <= s.Commit() && !slices.ContainsFunc(s.Pending(), func(write string) bool { return write <= instant })
}

// List returns the name of the manifest list, relative to the table, wherever that is now.
func (s Snapshot) List() string {
	return ManifestFolder + "/" + s.ManifestList[strings.LastIndexByte(s.ManifestList, '/')+1:]
}

// Current returns the newest snapshot.
func (m *Metadata) Current() Snapshot { return m.Snapshots[len(m.Snapshots)-1] }

// SetSnapshots makes m the metadata of a version with those snapshots and that time.
func (m *Metadata) SetSnapshots(snapshots []Snapshot, millis int64) {
	m.Snapshots = snapshots
	m.Schemas = slices.DeleteFunc(slices.Clone(m.Schemas), func(s Schema) bool { return s.ID < snapshots[0].SchemaID })
	m.SnapshotLog = nil
	for _, s := range snapshots {
		m.SnapshotLog = append(m.SnapshotLog, LogEntry{Millis: s.Millis, SnapshotID: s.ID})
	}
	m.CurrentID = m.Current().ID
	m.LastSequence = m.Current().Sequence
	m.Refs = map[string]Ref{"main": {SnapshotID: m.CurrentID, Type: "branch", Keep: math.MaxInt32}}
	m.UpdatedMillis = millis
}

// Schema returns the current schema.
func (m *Metadata) Schema() Schema { return m.Schemas[len(m.Schemas)-1] }

// TableURL returns where the table was when the version was written.
func (m *Metadata) TableURL() string { return strings.TrimSuffix(m.Location, "/"+Folder) }

// checksumProperty is the CRC-32 of the file, computed with its own digits set to zero.
// Another engine's commit copies it, and so fails it.
const checksumProperty = "bucketlake.checksum"

func checksumText(sum uint32) string { return fmt.Sprintf("%08x", sum) }

func withChecksum(data []byte, old, sum string) []byte {
	entry := func(value string) []byte { return fmt.Appendf(nil, "%q:%q", checksumProperty, value) }
	return bytes.Replace(data, entry(old), entry(sum), 1)
}

// encode sets the checksum among the properties.
func (m *Metadata) encode() ([]byte, error) {
	m.Properties[checksumProperty] = checksumText(0)
	data, err := json.Marshal(m)
	m.Properties[checksumProperty] = checksumText(crc32.ChecksumIEEE(data))
	return withChecksum(data, checksumText(0), m.Properties[checksumProperty]), err
}

func decodeMetadata(data []byte) (*Metadata, error) {
	m := new(Metadata)
	if err := json.Unmarshal(data, m); err != nil {
		return nil, err
	}
	sum := m.Properties[checksumProperty]
	if sum != checksumText(crc32.ChecksumIEEE(withChecksum(data, sum, checksumText(0)))) || len(m.Snapshots) == 0 || len(m.Schemas) == 0 {
		return nil, errors.New("it fails its checksum, so it was changed or another engine wrote it")
	}
	return m, nil
}
