package reader

import (
	"context"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/index"
	"github.com/bucketlake/bucketlake/internal/change"
	"github.com/bucketlake/bucketlake/internal/key"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
)

// placement is where a query's rows can be.
type placement struct {
	folders         []string // by partition level; "" where any will do
	bucket, buckets int      // bucket is -1 if any will do
}

func locate(layout table.Layout, columns *record.Schema, q *boundQuery) (placement, error) {
	place := placement{bucket: -1, buckets: layout.Buckets}
	if layout.Index == "" { // another tool's table: neither its paths nor its index are known
		return place, nil
	}
	format, err := change.NewFormat((*schema.Schema)(columns), layout)
	if err != nil {
		return place, err
	}
	for i, p := range format.Partitions {
		value, ok := q.pinned(p.Name)
		if source, known := q.pinned(p.Source); !ok && known && source != nil {
			value, ok = p.AppendValue(nil, source), true
		}
		folder := ""
		if ok {
			folder, _ = key.Folder(format.PartitionColumns[i], value) // no row has a value that makes no folder
		}
		place.folders = append(place.folders, folder)
	}
	if layout.Index != table.BucketIndex {
		return place, nil
	}
	var texts []string
	for _, i := range format.Key.Hashed {
		n := format.Key.Columns[i]
		value, ok := q.pinned(n.Name)
		if !ok {
			return place, nil
		}
		if value != nil {
			value = key.AppendText(nil, n.Type, value)
		}
		texts = append(texts, string(value))
	}
	place.bucket = index.Bucket(layout.Buckets, texts...)
	return place, nil
}

func (p placement) slices(ctx context.Context, snapshot *filegroup.Snapshot) ([]filegroup.Slice, error) {
	known := p.folders
	if open := slices.Index(known, ""); open >= 0 {
		known = known[:open]
	}
	found, err := snapshot.Slices(ctx, strings.Join(known, "/"))
	return slices.DeleteFunc(found, func(s filegroup.Slice) bool { return !p.admits(s) }), err
}

func (p placement) admits(s filegroup.Slice) bool {
	// A file that is in no bucket came from a writer with another index, and could hold any key.
	if bucket := s.Bucket(); p.bucket >= 0 && bucket != p.bucket && bucket >= 0 && bucket < p.buckets {
		return false
	}
	for level, folder := range strings.Split(s.Partition, "/") {
		if level < len(p.folders) && p.folders[level] != "" && p.folders[level] != folder {
			return false
		}
	}
	return true
}
