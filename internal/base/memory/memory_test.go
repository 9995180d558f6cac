package memory

import (
	"fmt"
	"testing"
)

// eachCase passes budgets from the least to a large one, among them sizes that divide unevenly.
func eachCase(check func(budget int64, workers int)) {
	for budget := int64(LeastBudget); budget <= 64*DefaultBudget; budget = budget*3/2 + 1 {
		for _, workers := range []int{1, 2, 3, 8, 64} {
			check(budget, workers)
		}
	}
}

func (p Pool) total(beside int64) int64 { return int64(p.Workers) * (p.Each + beside) }

func TestPartsThatAreHeldTogetherFitTheBudget(t *testing.T) {
	eachCase(func(budget int64, workers int) {
		n := int64(workers)
		scan, logs, diff, purged := ForScan(budget), ForLogs(budget), ForDiff(budget), ForPurgedFile(budget)
		merge, lookup, purge := ForMerge(budget), ForLookup(budget), ForPurge(budget, workers)
		write, streams, input := ForWrite(budget, workers), ForStreams(budget, workers, 5, 3), ForInput(budget, workers)
		global, keys, inserts := ForGlobalSearch(budget, workers), ForKeySearch(budget, workers), ForInsertCheck(budget)
		verify, export, comparison := ForVerify(budget, workers), ForExport(budget, workers), ForComparison(budget)
		join, group, leaf := ForJoin(budget, workers), ForRowGroup(budget, workers), ForLeaf(budget)
		direct, sorter := ForDirectMerges(budget, workers, 100, true), ForSorter(budget, workers)
		joiners, decoders := int64(join.Workers), int64(input.Workers)
		open, eachLog := logs.OpenAtOnce(100, workers)
		steps := map[string]int64{
			"a scan":                     scan.Decode + scan.Prefetch,
			"a scan of Avro":             scan.AvroBuffer + scan.AvroBatch,
			"a row group":                group.Batch + n*group.Leaf,
			"a leaf":                     leaf.ReadAhead + leaf.Stream,
			"opening logs":               int64(open)*eachLog + logs.Sorter + max(logs.OneLog, logs.AvroBuffer+logs.Block),
			"a lookup":                   lookup.Tombstones + lookup.Rows,
			"a diff":                     2*diff.Slice + 2*diff.Sorter + diff.Cursor,
			"a new file group":           merge.Staged + merge.Changes + merge.RowGroup + merge.Filter,
			"reading keys for a filter":  merge.Staged + merge.StoredKeys + merge.Filter,
			"writing a sorted copy":      merge.Staged + merge.Sort.Sorter + merge.Sort.Cursor + merge.Sort.RowGroup,
			"purging a file":             purged.Leaves + purged.Prefetch + max(purged.Block, purged.Filter),
			"a purged file's filter":     purged.Prefetch + purged.StoredKeys + purged.Filter,
			"a purge":                    purge.Keys + n*purge.File,
			"staging input":              write.Rows + 2*write.Input,
			"staging stored rows":        write.Rows + n*write.File,
			"exporting staged rows":      write.Rows + write.Export,
			"a sweep":                    write.Rows + write.Cursor + write.SweepRows + n*write.SweepLookup,
			"streams":                    5*2*streams.Batch + 3*streams.Commit,
			"reading input":              (decoders+1)*input.Block + decoders*2*input.Batch + input.Fetch,
			"decoders":                   input.total(0),
			"a global search":            global.Staged + global.Keys + max(global.Files.total(0), global.Fetch) + global.Block,
			"a search for keys":          keys.Staged + keys.Keys + n*keys.File,
			"a check of inserts":         inserts.Staged + inserts.Stored + inserts.Rows,
			"a search for misses":        n * ForMissSearch(budget, workers).Slice,
			"merges on disk":             ForMerges(budget, workers, 100, false).total(0),
			"merges past the page cache": direct.total(0) + direct.Buffers,
			"spilling":                   sorter.AfterSpill + sorter.Direct,
			"compactions on disk":        ForCompactions(budget, workers, 100, false).total(0),
			"a cluster's tasks":          ForTasks(budget, workers).total(0),
			"a query":                    ForQuery(budget, workers).total(0),
			"verify's reading":           verify.Keys + n*verify.File,
			"verify's findings":          verify.Keys + verify.Cursor + verify.Findings,
			"an export's reading":        export.Sorter + n*export.Read,
			"an export's writing":        export.Sorter + n*(export.Cursor+2*export.RowGroup),
			"a map join":                 joiners * (join.Map + join.Read),
			"a merge join":               joiners * 2 * (join.Side.Read + join.Side.Sorter + join.Group),
			"a shuffle's reading":        2*join.ShuffleSorter + joiners*join.ShuffleRead,
			"a shuffle's merge":          2*join.ShuffleSorter + joiners*2*(join.ShuffleCursor+join.ShuffleGroup),
			"a comparison's reading":     comparison.Changes + comparison.Read,
			"a comparison's differences": comparison.Changes + comparison.Differences,
		}
		for _, held := range []int64{0, write.Rows / 3, write.Rows} {
			steps[fmt.Sprint("merging beside ", held)] = held + write.FreeBeside(held)
			steps[fmt.Sprint("dependent rows beside ", held)] = held + write.DependentRows(held) + write.Cursor + write.Stored
			steps[fmt.Sprint("rerouting beside ", held)] = held + write.ReroutedRows(held) + 2*write.Cursor
		}
		if budget >= Upload+8*MiB {
			steps["remote merges"] = ForMerges(budget, workers, 100, true).total(Upload)
			steps["remote compactions"] = ForCompactions(budget, workers, 100, true).total(Upload)
		}
		for name, held := range steps {
			if held <= 0 || held > budget {
				t.Errorf("%s holds %d of %d bytes with %d workers", name, held, budget, workers)
			}
		}
	})
}

// These are the first exception in the package comment. No figure may grow.
func TestLimitsThatOverlapPassTheBudgetByAKnownShare(t *testing.T) {
	merging := func(l Logs) int64 { return l.Open + l.Sorter + l.Cursor + l.Block + l.Held }
	onDisk := func(m Merge) int64 { return m.Changes + m.Leaves + m.WholeLeaf + m.Filter }
	eachCase(func(budget int64, _ int) {
		overlay, merge, log, compaction := ForOverlay(budget), ForMerge(budget), ForAppend(budget), ForCompaction(budget)
		for name, c := range map[string]struct{ held, percent int64 }{
			"merging logs":        {merging(ForLogs(budget)), 119},
			"a slice with logs":   {merging(overlay.Logs) + max(overlay.Base, overlay.UnsortedBase, overlay.BaseCursor) + overlay.Batch, 122},
			"a log":               {log.Staged + log.Changes + log.Block + log.Lookup.Tombstones + log.Lookup.Rows, 114},
			"a rollup":            {log.Staged + 2*log.Block + merging(ForCompaction(log.Rollup).Logs) + ForHandle(log.Rollup).Changes, 100},
			"sorting a base file": {merge.Staged + merge.Sort.Read + merge.Sort.Sorter, 125},
			"a merge on disk":     {merge.Staged + onDisk(merge), 137},
			"a remote merge":      {merge.Staged + onDisk(merge) + merge.Prefetch, 187},
			"a remote compaction": {merging(compaction.Logs) + onDisk(compaction.Merge) + compaction.Merge.Prefetch, 160},
		} {
			if c.held*100 > budget*c.percent {
				t.Errorf("%s may hold %d of %d bytes, which is over %d%%", name, c.held, budget, c.percent)
			}
		}
	})
}

func TestWorkersFitTheBudgetAndTheWork(t *testing.T) {
	for name, c := range map[string]struct{ got, want int }{
		"as many as are wanted":        {Workers(100, 10, 4), 4},
		"as many as fit":               {Workers(35, 10, 4), 3},
		"one, though none fits":        {Workers(5, 10, 4), 1},
		"one, though none is wanted":   {Workers(100, 10, 0), 1},
		"the least write":              {WriteWorkers(LeastBudget, 64), 2},
		"a merge for each core":        {ForMerges(DefaultBudget, 4, 100, false).Workers, 4},
		"a merge for each group":       {ForMerges(DefaultBudget, 4, 3, true).Workers, 3},
		"four remote ones for each":    {ForMerges(DefaultBudget, 4, 100, true).Workers, 16},
		"remote ones in little memory": {ForMerges(96*MiB, 4, 100, true).Workers, 3},
		"remote compactions":           {ForCompactions(96*MiB, 8, 100, true).Workers, 4},
		"no slice opened early":        {ForQuery(LeastBudget, 4).Workers, 1},
		"four slices opened early":     {ForQuery(DefaultBudget, 4).Workers, 5},
	} {
		if c.got != c.want {
			t.Errorf("%s: %d workers, want %d", name, c.got, c.want)
		}
	}
}
