// Package index maps keys to file groups.
//
// A write asks its table's [Index] three things: which bucket to stage each row in, which
// partition the row belongs to, and which file group takes it. There are four indexes:
//
//   - The bucket index (bucket.go) looks nothing up. A key's bucket is a hash of its bucket
//     columns, modulo the table's count, and a bucket has one file group in each partition.
//     Package hash has Hudi's hash, and Hive's and Spark's.
//   - The global index (global.go) is the bucket index for a key that is unique across
//     partitions. It looks for each key in its bucket of every partition that the manifest's key filters leave.
//   - The simple index (lookup.go) lets a key live in any file group of its partition, and
//     reads the keys of every base file there.
//   - The bloom index (bloom.go) is the simple index, but passes over each file whose footer
//     shows that it has none of the keys.
//
// A program needs only [Bucket]. Writes to different buckets never conflict, so it can deal its
// keys out to several writers by their buckets. The other names are for the engine's own use.
package index

import (
	"context"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline/head"
)

// Index is one way to find the file group of a key.
type Index interface {
	// Route gives each row the bucket, of n, that it is staged in. It reads nothing.
	Route(dst []int32, n int, keys Keys)
	// BucketOf returns the staged bucket whose keys a stored slice may hold.
	BucketOf(filegroup.Slice) int
	// Scope returns all that a write to some groups reads. A commit that changes any of it
	// meanwhile conflicts with the write.
	Scope([]change.Group) head.Scope
	// Place returns the rows grouped by the partitions that they belong to.
	Place(context.Context, *Write) (Placement, error)
	// Locate divides the rows of some placed groups among the file groups of their partitions.
	// stored has those partitions' slices. The result is in the order of groups.
	Locate(ctx context.Context, w *Write, groups []int32, stored map[string][]filegroup.Slice) ([]Location, error)
	// NewSummary returns what the footer of a new base file must say of so many keys, in at
	// most maxBytes. It is nil if the index keeps nothing there.
	NewSummary(keys, maxBytes int) change.KeySummary
}

// For returns the index of a layout. This is the one place where an index is chosen.
func For(layout hoodie.Layout) Index {
	switch {
	case layout.Index == table.BloomIndex:
		return bloomIndex{lookupIndex{layout: layout, filtered: true}}
	case layout.Index != table.BucketIndex:
		return lookupIndex{layout: layout}
	case layout.Global && len(layout.Partition) > 0:
		return globalIndex{bucketIndex{layout}}
	default:
		return bucketIndex{layout}
	}
}

// Keys is the keys of a batch of rows.
type Keys struct {
	Codec *key.Codec
	// Columns has a vector for each of the key's columns, and Texts the record keys if there is only one.
	Columns []*column.Vector
	Texts   *column.Vector
}

// KeysOf returns the keys that some columns hold. It may spell them in buf.
func KeysOf(codec *key.Codec, columns []*column.Vector, buf *column.Vector) Keys {
	keys := Keys{Codec: codec, Columns: columns}
	if len(columns) == 1 {
		keys.Texts = codec.Texts(buf, columns)
	}
	return keys
}

// Write is one attempt to commit, as an index sees it.
type Write struct {
	Snapshot *filegroup.Snapshot
	Rows     *change.Staged
	// Format is the one that is committed. It has more columns than the rows' own if
	// another writer has added some.
	Format *change.Format
	// Replaces is set if the write discards the rows that are stored.
	Replaces bool
	// Omissions, if set, has the columns whose stored values must not be lost.
	Omissions *change.Omissions
	// Now decides which deletes are still remembered.
	Now time.Time

	// Memory is what the rows leave free, and WorkingMemory the part of that which is not for more rows.
	Memory, WorkingMemory int64
	Parallel              int
	Remote                bool
	Scratch               *spill.Dir
	// RunPlacing does a global table's search, on this machine or on others.
	RunPlacing func(context.Context, *Placing) (NetChanges, error)
}

// Placement is rows whose partitions are known.
type Placement struct {
	Rows *change.Staged
	// Net is set if the rows were checked against the stored ones and staged anew. It counts
	// their keys, as the files will count a row that moves twice.
	Net *NetChanges
}

// Location is a file group, and the rows that it takes.
type Location struct {
	Slice filegroup.Slice
	Rows  spill.Rows
	// Group is the number of the staged group that the rows are from, and Whole whether they are all of its.
	Group int32
	Whole bool
	// NewPartition is whether the partition has no file yet.
	NewPartition bool
	// KeysInBase is set if the index finds keys in base files only. GainsKeys then asks for a
	// base file even in a merge-on-read table.
	KeysInBase, GainsKeys bool
	// Summary is what a new base file must say of its keys, or nil.
	Summary change.KeySummary
}
