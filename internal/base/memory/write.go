package memory

// A write's budget is DefaultBudget unless it is given, and at least LeastBudget.
const (
	DefaultBudget = 1024 * MiB
	LeastBudget   = 16 * MiB
)

// LeastWorker is what it takes for one more file group to be worked on at once in a write.
const LeastWorker = 4 * MiB

// mostPerWorker is the working memory past which a worker gets no faster. More is better spent on rows that need not spill.
const mostPerWorker = 64 * MiB

// LeastDirect is the size from which a commit, or a sorter's budget, is large enough to bypass the page cache of a local disk.
// Less is likely to be read again while it is still there.
const LeastDirect = 128 * MiB

// directPerCore is enough to keep a disk busy while the workers do other things.
const directPerCore = 12 * MiB

// Upload is what one upload to a remote store holds.
const Upload = 16 * MiB

// Program returns the part of a write's budget that is left for the program's code and stacks. A small budget has none to spare.
func Program(budget int64) int64 {
	if budget < 512*MiB {
		return 0
	}
	return 32 * MiB
}

// WriteWorkers returns how many of the wanted workers a write can start. Half of the budget is for rows.
func WriteWorkers(budget int64, wanted int) int { return Workers(budget/2, LeastWorker, wanted) }

// Write divides the memory of one write into Rows, Working and [Program]. All its other parts are out of Working,
// and belong to steps that follow one another.
type Write struct {
	// Rows holds the staged rows. Those that do not fit are spilled to disk.
	Rows int64
	// Working is what staged rows leave free: first for decoding the input, and then for merging.
	Working int64

	// Input is the budget for reading input files. The other half is for the batches that are being routed.
	Input int64
	// File is for each worker that reads stored files into the write.
	File int64
	// Export is for handing the staged rows to other machines.
	Export int64
	// Cursor reads staged rows back, to stage them again or to complete them from stored rows. Stored reads those.
	Cursor, Stored int64
	// SweepRows bounds the deletes that wait for their keys to be looked up, and SweepLookup is for each worker that does so.
	SweepRows, SweepLookup int64
}

// ForWrite divides the budget of a write that has the given number of workers.
func ForWrite(budget int64, workers int) Write {
	working := min(budget/2, int64(workers)*mostPerWorker)
	return Write{
		Rows: budget - working - Program(budget), Working: working,
		Input: working / 2, File: Each(working, workers), Export: working / 2, Cursor: working / 4, Stored: working / 2,
		SweepRows: working / 16, SweepLookup: Each(working/4, workers),
	}
}

// FreeBeside returns the memory for merging, beside staged rows that hold so many bytes.
func (w Write) FreeBeside(held int64) int64 { return w.Working + max(w.Rows-held, 0) }

// DependentRows returns the memory for rows that are made from stored ones, beside staged rows
// that hold so many bytes. It leaves room for Cursor and Stored.
func (w Write) DependentRows(held int64) int64 { return w.FreeBeside(held) - w.Cursor - w.Stored }

// Restaged returns the budget of rows that move to a sorter of another format, while the old one holds so many bytes.
func Restaged(budget, held int64) int64 { return max(budget-held, budget/4) }

// ReroutedRows returns the memory for a second copy of the staged rows, in other buckets, beside a
// first that holds so many bytes. It leaves room for Cursor and for the block that is being copied.
func (w Write) ReroutedRows(held int64) int64 { return w.FreeBeside(held) - 2*w.Cursor }

// Pool is some workers that share a budget.
type Pool struct {
	Workers int
	// Each is the budget of one worker, beside any upload of its own.
	Each int64
}

// ForMerges divides a commit's free memory between the file groups that are written at once.
func ForMerges(budget int64, cores, groups int, remote bool) Pool {
	workers := max(min(cores, groups), 1)
	if !remote {
		return Pool{workers, Each(budget, workers)}
	}
	// A worker waits for requests much of the time, so more of them keep the cores busy. There are up to four
	// for each core if uploads take at most a quarter of the memory, and else one if they take at most half.
	workers = max(Workers(budget, 4*Upload, min(4*workers, groups)), Workers(budget, 2*Upload, workers))
	return Pool{workers, max(Each(budget, workers)-Upload, LeastWorker)}
}

// DirectBuffers returns the part of a budget for the bytes of table files that are on their way to the disk.
func DirectBuffers(budget int64, cores int) int64 { return min(budget/5, int64(cores)*directPerCore) }

// DirectMerges divides a commit's free memory where it bypasses the page cache of a local disk.
type DirectMerges struct {
	Pool
	// Buffers holds the bytes on their way to the disk.
	Buffers int64
}

// ForDirectMerges is ForMerges for such a commit. Workers that read wait for the disk, so there are then up to two for each core.
func ForDirectMerges(budget int64, cores, groups int, reading bool) DirectMerges {
	buffers := DirectBuffers(budget, cores)
	budget -= buffers
	workers := max(min(cores, groups), 1)
	if reading {
		workers = max(workers, Workers(budget, mostPerWorker*7/8, min(2*cores, groups)))
	}
	return DirectMerges{Pool{workers, Each(budget, workers)}, buffers}
}

// ForCompactions divides a budget between the slices that are compacted at once.
func ForCompactions(budget int64, cores, groups int, remote bool) Pool {
	const least = 8 * MiB
	var upload int64
	if remote {
		upload = Upload
	}
	workers := Workers(budget, least+upload, min(cores, groups))
	return Pool{workers, max(Each(budget, workers)-upload, min(budget, least))}
}

// ForCopies divides a budget between the slices that a restore copies at once. A copy waits for the
// store much of the time, so there are two for each core, and more than 64 MiB does not speed one up.
func ForCopies(budget int64, cores, groups int, remote bool) Pool {
	pool := ForCompactions(budget, 2*cores, groups, remote)
	pool.Each = min(pool.Each, 64*MiB)
	return pool
}

// BackgroundCompaction returns the budget of the compactions that run beside a writer's commits.
// Commits do not give it up, as they seldom use all of theirs, so the two can pass the writer's budget.
func BackgroundCompaction(budget int64) int64 { return budget / 4 }

// Publishing divides what the publisher of the Iceberg view may use.
type Publishing struct {
	// Cache keeps the keys of published files from one commit to the next.
	Cache int64
	// Groups is the file groups whose logs are published at once.
	Groups Pool
}

// ForPublishing takes a quarter of a writer's budget. As with [BackgroundCompaction], commits do not give that up.
func ForPublishing(budget int64, workers int) Publishing {
	const leastPerGroup = 16 * MiB
	work := budget / 8
	workers = Workers(work, leastPerGroup, workers)
	return Publishing{Cache: budget / 8, Groups: Pool{Workers: workers, Each: Each(work, workers)}}
}

// Flattening divides the memory for writing one file group's logs as a plain file.
type Flattening struct {
	// Logs merges the changes, and Earlier reads the plain files that are merged with them.
	Logs, Earlier int64
	// Keys reads the keys of the files whose rows they replace.
	Keys int64
	// RowGroup is the size of the rows that are written together.
	RowGroup int64
}

// ToFlatten is a generous guess at what it takes to read changes of some stored size, and to find their keys among so many.
func ToFlatten(stored, keys int64) int64 {
	const expansion, keyBytes = 32, 128
	return MiB + expansion*stored + keyBytes*keys
}

// ForFlattening divides the budget of one file group.
func ForFlattening(budget int64) Flattening {
	return Flattening{Logs: budget / 2, Earlier: budget / 8, Keys: budget / 8, RowGroup: min(budget/4, 32*MiB)}
}

// UnsortedCopyFilter bounds the bloom filter of a file that is copied for Hudi. The copy holds little else.
func UnsortedCopyFilter(budget int64) int64 { return budget / 4 }

// GlobalSearch divides the memory for finding one bucket's staged keys in all partitions of a global table.
type GlobalSearch struct {
	// Staged reads the staged rows twice: ahead for their keys, and behind to place them.
	Staged int64
	// Keys bounds the keys that are looked for together.
	Keys int64
	// Files is the slices that are searched at once.
	Files Pool
	// Fetch takes their place while the rows that move are read, a slice at a time.
	Fetch int64
	// Block is the size of a block of placed rows.
	Block int64
}

// ForGlobalSearch divides one worker's budget. files is how many slices it would like to search at once.
func ForGlobalSearch(budget int64, files int) GlobalSearch {
	const leastPerFile = 2 * MiB
	stored := budget / 2
	files = Workers(stored, leastPerFile, files)
	return GlobalSearch{
		Staged: budget / 8, Keys: budget / 4, Block: min(budget/32, MiB),
		Files: Pool{files, Each(stored, files)}, Fetch: stored,
	}
}

// KeySearch divides the memory for finding one partition's staged keys by the bloom or the simple index.
type KeySearch struct {
	// Staged divides the staged rows among the file groups.
	Staged int64
	// Keys bounds the keys that are looked for together.
	Keys int64
	// File is for each base file that is searched.
	File int64
}

// ForKeySearch divides one worker's budget, which searches some files at once.
func ForKeySearch(budget int64, files int) KeySearch {
	return KeySearch{Staged: budget / 4, Keys: budget / 2, File: Each(budget/4, files)}
}

// InsertCheck divides the memory for comparing one file group's staged inserts with its stored rows.
type InsertCheck struct {
	// Staged reads the staged rows, and Stored is the budget of the lookup.
	Staged, Stored int64
	// Rows bounds the staged rows that are compared together.
	Rows int64
}

// ForInsertCheck divides one worker's budget.
func ForInsertCheck(budget int64) InsertCheck {
	return InsertCheck{Staged: budget / 4, Stored: budget / 2, Rows: budget / 8}
}

// MissSearch divides the memory for finding the keys of deletes that missed, in other partitions.
type MissSearch struct {
	// Slice is for each worker that searches the stored rows. Staged reads the staged ones, in a step of its own.
	Slice, Staged int64
}

// ForMissSearch divides a commit's free memory.
func ForMissSearch(budget int64, workers int) MissSearch {
	return MissSearch{Slice: Each(budget, workers), Staged: budget / 4}
}

// Purge divides the memory for deleting or purging by conditions.
type Purge struct {
	// Keys bounds the matching keys whose other versions are searched for together.
	Keys int64
	// File is for each worker that reads or rewrites a file.
	File int64
}

// ForPurge divides the budget of a purge that has the given number of workers.
func ForPurge(budget int64, workers int) Purge {
	return Purge{Keys: budget / 4, File: ForWrite(budget, workers).File}
}

// Streams divides a budget between some streams of commits.
type Streams struct {
	// Batch is for each of a stream's two batches: one that fills, and one that is being committed.
	Batch int64
	// Commit is the working memory of each commit that runs.
	Commit int64
}

// ForStreams divides a budget between streams, of which up to committing commit at once.
func ForStreams(budget int64, workers, streams, committing int) Streams {
	const leastBatch = 256 * KiB
	w := ForWrite(budget, workers)
	return Streams{Batch: max(Each(w.Rows, 2*streams), leastBatch), Commit: Each(w.Working, committing)}
}

// ForTasks divides the budget of a cluster's worker between its tasks. A task waits for the store
// much of the time, so there are two for each core, as far as the memory goes.
func ForTasks(budget int64, cores int) Pool {
	const least = 128 * MiB
	tasks := Workers(budget, least, 2*cores)
	return Pool{tasks, Each(budget, tasks)}
}

// Input divides the memory for reading a user's files.
type Input struct {
	// Pool is the workers that decode. Block and Batch are out of each one's share.
	Pool
	// Block is a block of text. There is one for each worker, and one that is being read.
	Block int64
	// Batch is a batch that is decoded from text, whose vectors may hold twice what they use.
	Batch int64
	// Fetch is what is asked of a remote store at once.
	Fetch int64
	// Row is the longest row of text. Growing a buffer to that size leaves as much again as garbage.
	// Window is the history that zstd may keep. These two only limit what unusual input may take.
	Row, Window int64
}

// ForInput divides a budget, where 0 is a default, between up to so many workers.
func ForInput(budget int64, workers int) Input {
	const usual, leastWorker, mostPerDecoder = 256 * MiB, 2 * MiB, 1024 * MiB
	if budget <= 0 {
		budget = usual
	}
	budget = max(budget, leastWorker)
	workers = Workers(budget, leastWorker, workers)
	each := min(Each(budget, workers), mostPerDecoder)
	return Input{
		Pool: Pool{workers, each}, Block: min(each/8, 2*MiB), Batch: min(each/6, 3*MiB),
		Fetch: min(budget/4, 32*MiB), Row: max(budget/2, 4*MiB), Window: max(budget/2, 8*MiB),
	}
}
