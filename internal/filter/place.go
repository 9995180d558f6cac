package filter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/change"
	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/filegroup"
	"github.com/bucketlake/bucketlake/internal/hoodie"
	"github.com/bucketlake/bucketlake/internal/index"
	"github.com/bucketlake/bucketlake/internal/key"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/table"
)

// Place is where matching rows can be.
type Place struct {
	folders []string // by partition level; "" where any will do
	// buckets has the one bucket for each count that a partition may have. It is nil if any will do.
	buckets map[int]int
	paths   *key.Paths
	layout  hoodie.Layout
}

// Locate narrows a table down by equality on its partition and bucket columns.
// The layout must be that of the snapshot whose files are to be admitted.
func (f Filter) Locate(layout hoodie.Layout, columns *schema.Schema) (Place, error) {
	place := Place{layout: layout}
	if layout.Index == "" { // another tool's table: neither its paths nor its index are known
		return place, nil
	}
	format, err := change.NewFormat(columns, layout)
	if err != nil {
		return place, err
	}
	place.paths = format.Paths
	for i, p := range format.Partitions {
		value, ok := f.pinned(p.Name)
		if source, known := f.pinned(p.Source); !ok && known && source != nil {
			value, ok = p.AppendValue(nil, source), true
		}
		folder := ""
		if ok {
			folder, _ = format.Paths.Folder(i, value) // no row has a value that makes no folder
		}
		place.folders = append(place.folders, folder)
	}
	if layout.Index != table.BucketIndex {
		return place, nil
	}
	parts := make([]*column.Vector, len(format.Key.Columns))
	for i, n := range format.Key.Columns {
		value, ok := f.pinned(n.Name)
		if !ok && slices.Contains(format.Key.Hashed, i) || value == nil && len(parts) == 1 { // no row has a null key
			return place, nil
		}
		parts[i] = new(column.Vector)
		parts[i].Reset(column.ShapeOf(n))
		parts[i].AppendOrNull(value)
	}
	possible := layout.Counts().All()
	if partition, pinned := place.Folder(); pinned {
		possible = []int{layout.BucketsIn(partition)}
	}
	place.buckets = make(map[int]int, len(possible))
	for _, count := range possible {
		var bucket [1]int32
		index.Assign(bucket[:], count, format.Key, parts, format.Key.Texts(new(column.Vector), parts))
		place.buckets[count] = int(bucket[0])
	}
	return place, nil
}

// Bucket returns the one bucket that can hold matching rows, if there is one. There
// is none if it depends on the partition.
func (p Place) Bucket() (bucket int, ok bool) {
	for _, bucket = range p.buckets {
		ok = len(p.buckets) == 1
	}
	return bucket, ok
}

// String is the same for places that admit the same files.
func (p Place) String() string { return fmt.Sprintf("%q %v", p.folders, p.buckets) }

// AnyBucket returns the place widened to whole partitions.
func (p Place) AnyBucket() Place {
	p.buckets = nil
	return p
}

// AnyPartition returns the place widened to all partitions.
func (p Place) AnyPartition() Place {
	p.folders = make([]string, len(p.folders))
	return p
}

// Folder returns the deepest folder that all matching rows are under, and
// whether that is a partition.
func (p Place) Folder() (folder string, isPartition bool) {
	known := p.folders
	if open := slices.Index(known, ""); open >= 0 {
		known = known[:open]
	}
	return strings.Join(known, "/"), len(known) == len(p.folders)
}

// At returns the place in a snapshot, which may be from before the table had its layout.
func (p Place) At(snapshot *filegroup.Snapshot) Place {
	if !p.layout.HeldAt(snapshot.Instant()) {
		return Place{}
	}
	return p
}

// Slices returns those of a snapshot that can hold matching rows.
func (p Place) Slices(ctx context.Context, snapshot *filegroup.Snapshot) ([]filegroup.Slice, error) {
	p = p.At(snapshot)
	folder, _ := p.Folder()
	found, err := snapshot.Slices(ctx, folder)
	return slices.DeleteFunc(found, func(s filegroup.Slice) bool { return !p.Admits(s.File) }), err
}

// Admits reports whether a file can hold matching rows.
func (p Place) Admits(s filegroup.File) bool {
	// A file that is in no bucket came from a writer with another index, and could hold any key.
	if p.buckets != nil {
		if bucket, count := s.Bucket(), p.layout.BucketsIn(s.Partition); bucket != p.buckets[count] && bucket >= 0 && bucket < count {
			return false
		}
	}
	if len(p.folders) == 0 {
		return true
	}
	for level, folder := range p.paths.Split(s.Partition) {
		if level < len(p.folders) && p.folders[level] != "" && p.folders[level] != folder {
			return false
		}
	}
	return true
}
