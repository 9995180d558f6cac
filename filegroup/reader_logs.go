package filegroup

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// logReader merges logs, and tombstones, into one stream of changes by key. Our own logs are
// sorted, and unless they are small are read side by side. All else is held in memory and sorted
// there, and what does not fit passes through a sorter.
type logReader struct {
	*changeFormat
	reader *Reader
	memory memory.Logs
	// deletesOnly leaves out the rows of our own logs.
	deletesOnly bool

	runs    []merge.Run
	closers []func()
	// sources counts the files and blocks so far. It makes the upper bits of an arrival.
	sources uint64

	whole *parquet.WholeReader
	held  heldChanges

	scratch *spill.Dir
	sorter  *spill.Sorter // nil until it is needed
	scatter spill.Scatter
}

// The sorter's groups.
const (
	unsortedChanges = iota
	unsortedBase
)

const (
	arrivalShift = 40
	// An open log holds at least leastRowsHeld rows in the copies of its first batch, however wide they are.
	leastRowsHeld = 48
)

func (r *Reader) newLogReader(wanted []schema.Field, parts memory.Logs, scratch *spill.Dir) (*logReader, error) {
	format, err := r.newChangeFormat(wanted)
	if err != nil {
		return nil, err
	}
	return &logReader{changeFormat: format, reader: r, memory: parts, whole: parquet.NewWholeReader(format.columns), scratch: scratch}, nil
}

// close ends the use of the reader, and of any cursor that it gave.
func (r *logReader) close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
	r.closers = nil
	r.held.release()
}

// changes returns the changes in some files of a slice, which must be in their order. Of a
// base file it takes only the tombstones.
func (r *logReader) changes(ctx context.Context, slice Slice, files []File) (*merge.Cursor, error) {
	if err := r.addFiles(ctx, slice, files); err != nil {
		return nil, err
	}
	return r.merged(ctx)
}

// merged returns the changes of all that was added.
func (r *logReader) merged(ctx context.Context) (*merge.Cursor, error) {
	var sorted []*merge.Cursor
	if len(r.held.spans) > 0 {
		sorted = append(sorted, merge.Sort(&r.Format, r.held.spans))
	}
	if r.sorter != nil {
		r.sorter.Seal()
	}
	if r.sorter != nil && r.sorter.Count(unsortedChanges) > 0 {
		cursor, err := r.sorter.Cursor(ctx, unsortedChanges, r.memory.Cursor)
		if err != nil {
			return nil, err
		}
		sorted = append(sorted, cursor)
	}
	if len(sorted) == 1 && len(r.runs) == 0 {
		return sorted[0], nil
	}
	for _, cursor := range sorted {
		r.runs = append(r.runs, cursor.Blocks(int(r.memory.Block)))
	}
	return merge.Runs(&r.Format, r.runs)
}

// addFiles makes a run of each file, or takes its changes in to be sorted.
func (r *logReader) addFiles(ctx context.Context, slice Slice, files []File) error {
	asHudi := func(f File) bool { return f.IsLog() && (!f.log.own || r.byText) }
	hudiBlocks, err := r.reader.hudiBlocks(ctx, slice, slices.DeleteFunc(slices.Clone(files), func(f File) bool { return !asHudi(f) }))
	if err != nil {
		return err
	}
	open, each, err := r.openLargest(ctx, r.withoutSmallest(slices.DeleteFunc(slices.Clone(files), asHudi)))
	if err != nil {
		return err
	}
	sideBySide := r.sizeOf(files, open) > r.memory.Small
	// The others are opened in turn. Where requests are slow, the small ones among the next few are fetched together.
	eachFetched := memory.Each(r.memory.OneLog, parallel.Requests)
	for next := range slices.Chunk(files, parallel.Requests) {
		fetched, err := r.reader.fetchLogs(ctx, slices.DeleteFunc(slices.Clone(next), func(f File) bool {
			return asHudi(f) || open[f.Path] != nil || !r.reader.readsWhole(f, eachFetched)
		}), eachFetched)
		if err != nil {
			return err
		}
		for _, f := range next {
			switch file := open[f.Path]; {
			case asHudi(f):
				err = r.sortHudiLog(ctx, f, hudiBlocks[f.Path])
			case file != nil && sideBySide && leastRowsHeld*widestRows(file) <= each:
				err = r.addOwn(ctx, f, file, each, r.addRun)
			case file != nil:
				err = r.takeIn(ctx, f, file, r.memory.OneLog)
			case fetched[f.Path] != nil:
				err = r.takeIn(ctx, f, fetched[f.Path], r.memory.OneLog/2)
			case r.isSmall(f):
				err = r.addSmall(ctx, f)
			default:
				err = r.reader.WithParquet(ctx, f, r.memory.OneLog, func(file *parquet.File) error {
					return r.takeIn(ctx, f, file, r.memory.OneLog)
				})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// sorting returns the function that adds pieces to the changes that are to be sorted.
func (r *logReader) sorting(ctx context.Context) func(iter.Seq2[piece, error]) error {
	return func(pieces iter.Seq2[piece, error]) error { return r.sort(ctx, unsortedChanges, pieces) }
}

// sizeOf estimates what it takes to hold the changes of the files that are open.
// A file that cannot be read counts as empty, and fails when it is added.
func (r *logReader) sizeOf(files []File, open map[string]*parquet.File) (size int64) {
	for _, f := range files {
		file := open[f.Path]
		if file == nil {
			continue
		}
		rows, _ := r.rowsSize(f, file)
		size += rows
		if f.mayHaveTombstones() {
			size += file.Size()
		}
	}
	return size
}

// widestRows returns the mean size of a row in the row group where that is greatest.
func widestRows(file *parquet.File) (size int64) {
	for group := range file.RowGroups() {
		size = max(size, file.DecodedSize(group)/int64(max(file.Rows(group), 1)))
	}
	return size
}

// openLargest opens as many of the largest files as can be read side by side, and returns the bytes that each may hold.
func (r *logReader) openLargest(ctx context.Context, files []File) (byPath map[string]*parquet.File, each int64, _ error) {
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(b.Bytes, a.Bytes) })
	open, each := r.memory.OpenAtOnce(len(files), len(r.columns.Leaves()))
	atOnce := 1
	if r.reader.store.Remote() {
		atOnce = parallel.Requests
	}
	byPath = make(map[string]*parquet.File)
	var mu sync.Mutex
	// A file reads under the context that opened it, which must outlast the loop's.
	err := parallel.Each(ctx, atOnce, files[:open], func(_ context.Context, _ int, f File) error {
		file, closer, err := r.reader.open(ctx, f, each)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		byPath[f.Path] = file
		r.closers = append(r.closers, func() { _ = closer.Close() })
		return nil
	})
	return byPath, each, err
}

// addOwn passes the rows of one of our files to add, and then its tombstones. Both are sorted, and no key is in both.
func (r *logReader) addOwn(ctx context.Context, f File, file *parquet.File, budget int64, add func(iter.Seq2[piece, error]) error) error {
	if f.IsLog() && !r.deletesOnly {
		if err := add(rowPieces(r.reader.fileRows(ctx, file, r.columns, budget))); err != nil {
			return storedRowError(file, err)
		}
	}
	return r.addTombstones(ctx, file, budget, add)
}

func (r *logReader) addTombstones(ctx context.Context, file *parquet.File, budget int64, add func(iter.Seq2[piece, error]) error) error {
	if note, err := readNote(file); err != nil || note == nil || note.Tombstones.Length == 0 {
		return err
	}
	return storedRowError(file, add(r.tombstonePieces(ctx, file, min(budget, tombstoneReadBytes))))
}

func (r *logReader) tombstonePieces(ctx context.Context, file *parquet.File, budget int64) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		err := eachTombstones(ctx, file, r.key, r.ordering, budget, func(parts []*column.Vector, ordering, deletedAt *column.Vector) error {
			if !yield(r.deletesPiece(change.LoggedDelete, parts, ordering, deletedAt), nil) {
				return errNoMoreWanted
			}
			return nil
		})
		if err != nil && !errors.Is(err, errNoMoreWanted) {
			yield(piece{}, err)
		}
	}
}

func rowPieces(batches iter.Seq2[*column.Batch, error]) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		for b, err := range batches {
			if err != nil {
				yield(piece{}, err)
				return
			}
			if !yield(piece{op: change.Upsert, leaves: column.Pointers(b.Vectors())}, nil) {
				return
			}
		}
	}
}

// nextSource returns the first arrival of the next file or block, which is above all arrivals so far.
func (r *logReader) nextSource() uint64 {
	r.sources++
	return r.sources << arrivalShift
}

// addRun makes a run of pieces that are sorted.
func (r *logReader) addRun(pieces iter.Seq2[piece, error]) error {
	arrival := r.nextSource()
	next, stop := iter.Pull2(pieces)
	r.closers = append(r.closers, stop)
	r.runs = append(r.runs, func(dst *merge.Block) (bool, error) {
		p, err, ok := next()
		if !ok || err != nil {
			return false, err
		}
		return true, r.fill(dst, p, arrival)
	})
	return nil
}

// sort adds pieces, which are in any order, to a group of the sorter. Changes are held instead, while they fit.
func (r *logReader) sort(ctx context.Context, group int32, pieces iter.Seq2[piece, error]) error {
	arrival := r.nextSource()
	for p, err := range pieces {
		if err != nil {
			return err
		}
		block := takeBlock(p.size())
		if err := r.fill(block, p, arrival); err != nil {
			return err
		}
		arrival += uint64(block.Rows())
		if group == unsortedChanges && r.mayHold(heldSize(block)) {
			r.held.add(block)
			continue
		}
		err := r.needSorter().Add(ctx, &r.scatter, column.Pointers(block.Vectors), slices.Repeat([]int32{group}, block.Rows()))
		heldBlocks.Put(block)
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *logReader) needSorter() *spill.Sorter {
	if r.sorter == nil {
		r.sorter = spill.NewSorter(&r.Format, r.scratch, r.memory.Sorter-min(r.held.bytes, r.memory.Small), 1)
	}
	return r.sorter
}
