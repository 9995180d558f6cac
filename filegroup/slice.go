package filegroup

import (
	"fmt"
	"path"
	"regexp"
	"strconv"

	"github.com/google/uuid"
)

// Slice is one version of a file group: a base file.
type Slice struct {
	// Partition is the folder relative to the table, or "" if it has no partitions.
	Partition string
	FileID    string
	// Instant is the time of the commit that wrote the file, and Path its place
	// relative to the table. Both are empty for a group that has no file yet.
	Instant, Path string
	Size          int64
}

// NoBucket is the bucket of a file group in a table with another index.
const NoBucket = -1

// NewSlice starts a file group for a bucket. Its id ends in a random part, as
// the id of a group that was once replaced stays hidden.
func NewSlice(partition string, bucket int) Slice {
	id := uuid.NewString()
	if bucket == NoBucket {
		return Slice{Partition: partition, FileID: "f" + id[1:] + "-0"} // so that it starts with no number
	}
	return Slice{Partition: partition, FileID: fmt.Sprintf("%08d%s-0", bucket, id[8:])}
}

// Bucket returns the number that starts the file id, or NoBucket.
func (s Slice) Bucket() int {
	n, err := strconv.ParseUint(s.FileID[:min(8, len(s.FileID))], 10, 31)
	if err != nil {
		return NoBucket
	}
	return int(n)
}

// At returns the slice that a commit at the given instant would write.
func (s Slice) At(instant string) Slice {
	name := s.FileID + "_0-0-0_" + instant + ".parquet"
	return Slice{Partition: s.Partition, FileID: s.FileID, Instant: instant, Path: path.Join(s.Partition, name)}
}

var baseFileName = regexp.MustCompile(`^([^._][^_]*)_\d+-\d+-\d+_(\d{14,17})\.parquet$`)

func parseSlice(partition, name string, size int64) (Slice, bool) {
	m := baseFileName.FindStringSubmatch(name)
	if m == nil {
		return Slice{}, false
	}
	return Slice{Partition: partition, FileID: m[1], Instant: m[2], Path: path.Join(partition, name), Size: size}, true
}
