package table

// Index is how a write finds the file group of a key.
type Index string

// The indexes.
const (
	// BucketIndex hashes the key, and looks nothing up.
	BucketIndex Index = "bucket"
	// BloomIndex reads the keys of those files whose key range and bloom filter may have one.
	BloomIndex Index = "bloom"
	// SimpleIndex reads the keys of every file in the partition.
	SimpleIndex Index = "simple"
)

// Indexes lists the indexes that a table can have.
func Indexes() []Index { return []Index{BucketIndex, BloomIndex, SimpleIndex} }

// Hash is how the bucket index finds a key's bucket.
type Hash string

// The hashes. With any but HudiHash, buckets line up with those of that engine's own
// bucketed tables, and Hudi can read the table but not write to it.
const (
	HudiHash Hash = "hudi"
	// Hive1Hash and Hive2Hash are Hive's bucketing_version 1 and 2. The second is Murmur3.
	Hive1Hash Hash = "hive1"
	Hive2Hash Hash = "hive2"
	SparkHash Hash = "spark"
	// IcebergHash is Iceberg's bucket transform. The table's Iceberg view declares it, so that engines
	// skip buckets and join without a shuffle. It takes one column, which is not a BOOLEAN and has no nulls.
	IcebergHash Hash = "iceberg"
)

// Type is how a table takes a change to rows that it has.
type Type string

// The types of table.
const (
	// CopyOnWrite rewrites the file that holds a row, so reads have nothing to merge.
	CopyOnWrite Type = "cow"
	// MergeOnRead adds a log file, which reads merge until a compaction does.
	MergeOnRead Type = "mor"
)

// Layout decides where a row lives and which of two rows wins. It is stored in
// the table at its creation. Only Key is required.
type Layout struct {
	// Key lists the columns that identify a row within its partition.
	Key []string
	// Global makes the key alone identify a row, which then moves when its partition
	// values change. A write reads its keys' buckets in every partition. It needs BucketIndex.
	Global bool
	// Partition lists the columns whose values name a row's folders. An entry
	// such as "order_date=day(created_at)" adds a column that is derived from a
	// date or timestamp, in UTC: hour, day, month or year.
	Partition []string
	// Ordering is the column whose greater value wins between rows of one key.
	// On a tie, or without one, the later row wins.
	Ordering string
	// Index is BucketIndex by default.
	Index Index
	// Buckets is the number of file groups in each partition; 4 by default. A rescale
	// changes it, or gives some partitions a count of their own. With another index than
	// BucketIndex, it is the number that a partition starts with.
	Buckets int
	// BucketBy lists the key columns that are hashed; all of them by default.
	// Hudi's hash takes them in the key's order, and the others in this one.
	BucketBy []string
	// Hash is HudiHash by default, and "" with another index than BucketIndex.
	Hash Hash
	// Type is CopyOnWrite by default.
	Type Type
	// Version is Hudi's table version: 6, the default, which the most engines read,
	// or 9. Hudi's own tables may have 8, and its writers may upgrade a table.
	Version int
}
