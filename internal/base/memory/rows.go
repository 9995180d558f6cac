package memory

// Sorter has the sizes by which a sorter uses its budget, all of which is for rows.
type Sorter struct {
	// Slab is the most that is allocated at once. It is small enough that partly used slabs waste little.
	Slab int64
	// Block is the size of a block of a spilled run. A cursor holds one for each run that it merges.
	Block int64
	// Spill is how much is spilled at once. It leaves rows for other workers to spill meanwhile.
	Spill int64
	// FirstSpill is only enough to get down to AfterSpill, so that rows that nearly fit cost little more than those that do.
	FirstSpill int64
	// AfterSpill is the budget once rows have not fitted. It leaves room for Direct, and for more merges at once.
	AfterSpill int64
	// Direct holds the bytes on their way to the disk. It is 0 if the spills are so small that the page cache serves better.
	Direct int64
	// ReadAhead is the most that a cursor takes, of its own budget, for reading one run past the page cache.
	ReadAhead int64
}

// ForSorter returns the sizes for a sorter that so many workers add rows to.
func ForSorter(budget int64, workers int) Sorter {
	s := Sorter{Slab: min(budget/24, 32*MiB), Block: max(min(budget/1024, 256*KiB), 4*KiB), AfterSpill: budget, ReadAhead: 4 * MiB}
	if budget >= LeastDirect {
		s.Direct = min(budget/16, int64(workers)*directPerCore)
		s.AfterSpill -= s.Direct + min(budget/8, int64(workers)*mostPerWorker)
	}
	s.Spill = Each(s.AfterSpill, min(workers, 4))
	s.FirstSpill = s.Spill
	if s.Direct > 0 {
		s.FirstSpill = Each(budget-s.AfterSpill, min(workers, 4)) + s.Slab
	}
	return s
}

// MaxBatch keeps a decoded batch within the processor's caches.
const MaxBatch = 4 * MiB

// RowGroup divides the memory for decoding one row group of a Parquet file.
type RowGroup struct {
	// Batch is the size that a batch aims at, and Leaf the budget of each leaf's reader.
	Batch, Leaf int64
}

// ForRowGroup divides the budget for decoding so many leaves.
func ForRowGroup(budget int64, leaves int) RowGroup {
	batch := min(budget/4, MaxBatch)
	return RowGroup{Batch: batch, Leaf: Each(budget-batch, leaves)}
}

// Leaf divides the memory for reading the pages of one leaf.
type Leaf struct {
	// ReadAhead is how much is asked of the file at once.
	ReadAhead int64
	// Stream buffers a remote page that is too large to hold.
	Stream int64
}

// ForLeaf divides the budget of one leaf's reader.
func ForLeaf(budget int64) Leaf { return Leaf{ReadAhead: min(budget/4, MiB), Stream: budget / 2} }
