package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/spaolacci/murmur3"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// GroupID names a file group.
type GroupID struct {
	Partition string `json:"partition,omitzero"`
	FileID    string `json:"file_id"`
}

// IDOf returns the group of a slice.
func IDOf(slice filegroup.Slice) GroupID { return GroupID{slice.Partition, slice.FileID} }

// Compare orders groups as a snapshot orders its slices.
func (g GroupID) Compare(other GroupID) int {
	return cmp.Or(strings.Compare(g.Partition, other.Partition), strings.Compare(g.FileID, other.FileID))
}

// Group is what the view has for one slice of a file group.
type Group struct {
	GroupID
	// Base is the slice's base file, or "". Logs counts its logs, and LogSum is a checksum of their names and sizes.
	Base   string `json:"base,omitzero"`
	Logs   int    `json:"logs,omitzero"`
	LogSum uint64 `json:"log_sum,omitzero"`
	// Files are oldest first, and no key has a row that is not deleted in two of them.
	Files []DataFile `json:"files"`
}

// GroupOf describes a slice, and has no files yet.
func GroupOf(slice filegroup.Slice) Group {
	return Group{GroupID: IDOf(slice), Base: slice.BasePath(), Logs: len(slice.Logs), LogSum: sumOf(slice.Logs)}
}

// Precedes reports whether a slice is the group's, with or without further logs.
func (g Group) Precedes(slice filegroup.Slice) bool {
	return g.Base == slice.BasePath() && g.Logs <= len(slice.Logs) && g.LogSum == sumOf(slice.Logs[:g.Logs])
}

func sumOf(logs []filegroup.File) (sum uint64) {
	var text []byte
	for _, f := range logs {
		text = binary.LittleEndian.AppendUint64(text[:0], sum)
		text = binary.LittleEndian.AppendUint64(text, uint64(f.Bytes))
		text = append(text, f.Path...)
		sum = murmur3.Sum64(text)
	}
	return sum
}

// DataFile is a file of rows, with the position delete files that refer to it.
type DataFile struct {
	File
	// IsBase is set for the slice's base file, or a copy of it. The others have rows of its logs.
	IsBase bool `json:"is_base,omitzero"`
	// Sorted is set if the rows are in [KeyOrder].
	Sorted bool `json:"sorted,omitzero"`
	// Mixed is set if the rows differ in a partition column, as null and "" may in one folder.
	// Partition has a value for each field of the file's spec, in package scalar's form.
	Mixed     bool     `json:"mixed,omitzero"`
	Partition [][]byte `json:"partition,omitzero"`
	Metrics   []Metric `json:"metrics,omitzero"`
	// Deletes are oldest first, and no position is in two of them.
	Deletes []File `json:"deletes,omitzero"`
}

// File is a Parquet file of the view.
type File struct {
	// Path is relative to the table.
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	Rows  int64  `json:"rows"`
	// Sequence and Snapshot are those of the snapshot that added it.
	Sequence int64 `json:"sequence"`
	Snapshot int64 `json:"snapshot"`
}

// Live counts the rows that are not deleted.
func (f DataFile) Live() int64 {
	rows := f.Rows
	for _, deletes := range f.Deletes {
		rows -= deletes.Rows
	}
	return rows
}

// Live counts the group's rows.
func (g Group) Live() (rows int64) {
	for _, f := range g.Files {
		rows += f.Live()
	}
	return rows
}

// AllFiles returns the group's data files and delete files.
func (g Group) AllFiles() (files []File) {
	for _, f := range g.Files {
		files = append(files, f.File)
		files = append(files, f.Deletes...)
	}
	return files
}

// Owned reports whether a file is in the view's folder, and so is none of the Hudi table's.
func (f File) Owned() bool { return strings.HasPrefix(f.Path, DataFolder+"/") }

// EncodeGroups returns the content of a shard's own file.
func EncodeGroups(groups []Group) ([]byte, error) {
	var data bytes.Buffer
	zipped, err := gzip.NewWriterLevel(&data, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	err = errors.Join(json.NewEncoder(zipped).Encode(groups), zipped.Close())
	return data.Bytes(), err
}

// ReadGroups returns the shard's groups, in order.
func (s Shard) ReadGroups(ctx context.Context, store storage.Store) (groups []Group, _ error) {
	data, err := s.Groups.Read(ctx, store)
	if err != nil {
		return nil, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(unzipped)
	}
	if err == nil {
		err = json.Unmarshal(data, &groups)
	}
	if err != nil {
		return nil, fault.Damaged(store.URL()+"/"+s.Groups.Path, "%w", err)
	}
	return groups, nil
}

// Broken reports whether an error says that a file is damaged or missing.
func Broken(err error) bool {
	return errors.Is(err, fault.ErrCorrupt) || errors.Is(err, fs.ErrNotExist)
}
