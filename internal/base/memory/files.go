package memory

// Scan divides the memory for reading one file from start to end.
type Scan struct {
	// Decode is for the pages and the batch that are being decoded.
	Decode int64
	// Prefetch is the largest row group or log that is fetched with one request, where requests are slow.
	Prefetch int64
	// AvroBuffer and AvroBatch take the place of those two for a block of Avro rows, which only Hudi writes.
	AvroBuffer, AvroBatch int64
}

// ForScan divides the budget for reading one file.
func ForScan(budget int64) Scan {
	return Scan{Decode: budget / 2, Prefetch: budget / 2, AvroBuffer: min(budget/8, 8*MiB), AvroBatch: min(budget/4, MiB)}
}

// Logs divides the memory for merging the logs of one slice into a stream of changes by key.
// Some logs stay open and are read side by side. The others first pass through a sorter.
type Logs struct {
	// Open is shared by the logs that stay open.
	Open int64
	// Small is the decoded size up to which those are sorted instead, as that lets them share buffers.
	// So many bytes of changes, out of Sorter, are sorted where they were decoded.
	Small int64
	// Sorter holds the changes that are sorted, and OneLog reads the log that is being added to it.
	Sorter, OneLog int64
	// AvroBuffer takes the place of OneLog for a block of Avro rows.
	AvroBuffer int64
	// Cursor reads back what the sorter has spilled.
	Cursor int64
	// Block is the size of a block of merged changes, and Held bounds the blocks that wait to be used.
	Block, Held int64
}

// ForLogs divides the budget for reading a slice's logs.
func ForLogs(budget int64) Logs {
	return Logs{
		Open: budget / 2, Small: budget / 8, Sorter: budget / 4, OneLog: budget / 4, AvroBuffer: min(budget/8, 8*MiB),
		Cursor: budget / 8, Block: min(budget/16, MiB), Held: budget / 4,
	}
}

// OpenAtOnce returns how many logs with the given number of leaves stay open, and what each may hold.
func (l Logs) OpenAtOnce(logs, leaves int) (open int, each int64) {
	// With less than leastPerLeaf a reader makes so many small reads that sorting is faster.
	const most, leastPerLeaf = 64, 64 * KiB
	open = min(logs, Workers(l.Open, leastPerLeaf*int64(leaves), most))
	return open, Each(l.Open, open)
}

// Overlay divides the memory for reading a slice that has logs.
type Overlay struct {
	Logs Logs
	// Base reads a base file that is sorted.
	Base int64
	// One that is not is read within UnsortedBase into the logs' sorter, and back from that within BaseCursor.
	UnsortedBase, BaseCursor int64
	// Batch is the bytes of changes at which a batch is given out.
	Batch int64
}

// ForOverlay divides the budget for reading a base file with its logs.
func ForOverlay(budget int64) Overlay {
	half := budget / 2
	logs := ForLogs(half)
	return Overlay{Logs: logs, Base: half, UnsortedBase: half / 2, BaseCursor: half / 4, Batch: 4 * logs.Block}
}

// OverlaidBatch returns the size of a base file's batch that is still in the processor's cache when changes are written over it.
// A smaller one costs more in handing batches over than it saves.
func OverlaidBatch(leaves int) int64 { return max(1536*KiB, int64(leaves)*16*KiB) }

// Lookup divides the memory for looking keys up in one slice. It leaves over half of the
// budget, as the handle that writes a log does its lookups within its own budget.
type Lookup struct {
	// Tombstones reads the slice's remembered deletes, which are only keys, and Rows its rows.
	Tombstones, Rows int64
}

// ForLookup divides the budget for looking keys up in one slice.
func ForLookup(budget int64) Lookup { return Lookup{Tombstones: budget / 8, Rows: budget / 3} }

// Diff divides the memory for comparing two snapshots.
type Diff struct {
	// Slice is for each of the two slices that are compared.
	Slice int64
	// Sorter is for each of two sorters: one for rows that may have moved, and one for changes that wait for the deletes.
	Sorter int64
	// Cursor reads a sorter back.
	Cursor int64
}

// ForDiff divides the budget for comparing two snapshots.
func ForDiff(budget int64) Diff {
	fifth := budget / 5
	return Diff{Slice: fifth, Sorter: fifth, Cursor: fifth / 4}
}

// RowGroupBytes is the decoded size that a row group of a table aims at, where memory allows.
const RowGroupBytes = 32 * MiB

// Handle is the parts that all handles have, whatever file they write.
type Handle struct {
	// Staged reads the file group's changes back from their spills.
	Staged int64
	// RowGroup is the size that a new row group aims at.
	RowGroup int64
	// Changes bounds the blocks of changes that are held until a row group is written. It is larger than
	// RowGroup, so that blocks that are only partly used do not cut the row group short.
	Changes int64
}

// ForHandle returns the parts of the budget for writing to one file group that all handles have.
func ForHandle(budget int64) Handle {
	rowGroup := min(budget/5, RowGroupBytes)
	return Handle{Staged: budget / 4, RowGroup: rowGroup, Changes: rowGroup * 3 / 2}
}

// Merge divides the memory for writing the next base file of one file group.
type Merge struct {
	Handle
	// Leaves is shared by the readers of the old file's leaves, which are all open at once.
	Leaves int64
	// WholeLeaf is for a reader that takes all of one leaf of a row group and ends, as for the keys.
	WholeLeaf int64
	// Prefetch is the largest row group that is fetched with one request, where requests are slow.
	Prefetch int64
	// StoredKeys reads the old file's keys for a bloom filter before the merge, and Filter bounds that filter.
	StoredKeys, Filter int64
	// Sort is used before all of these, if another tool wrote the old file.
	Sort FileSort
}

// ForMerge divides the budget for writing one base file.
func ForMerge(budget int64) Merge {
	return Merge{
		Handle: ForHandle(budget), Leaves: budget / 2, WholeLeaf: budget / 4, Prefetch: budget / 2,
		StoredKeys: budget / 4, Filter: budget / 16,
		Sort: FileSort{Read: budget / 2, Sorter: budget / 2, Cursor: budget / 8, RowGroup: budget / 8},
	}
}

// FileSort divides the memory for making a sorted copy of a base file.
type FileSort struct {
	// Read reads the file into Sorter.
	Read, Sorter int64
	// Cursor then reads the sorter back, a RowGroup at a time.
	Cursor, RowGroup int64
}

// Append divides the memory for writing one log.
type Append struct {
	Handle
	// Block holds the start of the log's Parquet block, which must be whole before it is stored. The rest goes to disk.
	Block int64
	// Lookup finds the stored rows that changes must be decided against.
	Lookup Lookup
	// Rollup takes the place of Lookup and of the handle's row group, to merge that block with earlier logs.
	Rollup int64
}

// ForAppend divides the budget for writing one log.
func ForAppend(budget int64) Append {
	return Append{Handle: ForHandle(budget), Block: budget / 8, Lookup: ForLookup(budget), Rollup: budget / 2}
}

// Compaction divides the memory for merging one slice's logs into its base file.
type Compaction struct {
	Logs Logs
	// Merge has no use for its Staged part, as the changes come from Logs.
	Merge Merge
}

// ForCompaction divides the budget for compacting one slice. Its row groups and its
// bloom filter are as large as those of a commit with the same budget.
func ForCompaction(budget int64) Compaction {
	logs := budget / 3
	merge, commit := ForMerge(budget-logs), ForMerge(budget)
	merge.Handle, merge.Filter = commit.Handle, commit.Filter
	return Compaction{Logs: ForLogs(logs), Merge: merge}
}

// PurgedFile divides the memory for copying one file without some of its rows.
type PurgedFile struct {
	// Leaves is shared by the readers of the file's leaves.
	Leaves int64
	// Prefetch is the largest row group that is fetched with one request, where requests are slow.
	Prefetch int64
	// Block holds the start of a log's Parquet block.
	Block int64
	// StoredKeys reads the keys of a base file for its new bloom filter after the copy, and Filter bounds that filter.
	StoredKeys, Filter int64
}

// ForPurgedFile divides the budget for purging one file.
func ForPurgedFile(budget int64) PurgedFile {
	return PurgedFile{Leaves: budget / 4, Prefetch: budget / 2, Block: budget / 8, StoredKeys: budget / 4, Filter: budget / 16}
}

// ForPackReads divides the budget for reading a manifest's packs among at most so many requests.
func ForPackReads(budget int64, requests int) Pool {
	const least, most = 512 * KiB, 8 * MiB
	workers := Workers(budget, least, requests)
	return Pool{workers, min(max(Each(budget, workers), least), most)}
}

// Manifest divides the memory for making a manifest. Its sizes are for each of the shards that are made at once.
type Manifest struct {
	// Shards are made at once, and in each so many Files are read at once.
	Shards, Files int
	// Pack bounds the pack that is being filled, and the reads of older ones.
	Pack int64
	// Filters bounds the key filters that wait to be packed.
	Filters int64
	File    FileSummary
}

// FileSummary divides the memory for one file that is read for a manifest.
type FileSummary struct{ Read, Filter int64 }

// ForManifest divides the budget for making some shards. Where requests are slow, more files are read at once than there are cores.
func ForManifest(budget int64, shards, cores int, remote bool) Manifest {
	const leastShard, leastFile, remoteShards, remoteFiles = 64 * MiB, MiB, 4, 16
	m := Manifest{Shards: 1, Files: cores}
	if remote {
		m.Shards = Workers(budget, leastShard, min(shards, remoteShards))
		m.Files = remoteFiles
	}
	share := Each(budget, m.Shards)
	m.Files = Workers(share/4, leastFile, m.Files)
	m.Pack = min(share/8, 32*MiB)
	m.Filters = share / 4
	m.File = FileSummary{Read: Each(share/4, m.Files), Filter: min(share/8, 16*MiB)}
	return m
}
