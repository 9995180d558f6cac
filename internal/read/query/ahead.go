package query

import (
	"context"
	"iter"
	"sync"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// FilesAhead is the most files that are being opened while an earlier one is read.
const FilesAhead = 4

// read returns the slices' batches in order. The next few files are opened
// meanwhile, and wait with their first batch. That starts only after the first
// file, which is often all that a query with a limit needs.
func (p *Plan) read(ctx context.Context, slices []filegroup.Slice) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		open := memory.ForQuery(p.query.Memory, FilesAhead)
		ahead := open.Workers - 1
		reader := filegroup.NewReader(p.snapshot)
		if p.lookup {
			reader = reader.ForLookup(ctx, slices, p.query.Input, p.query.Memory)
		}
		var files []*fileAhead
		for i := range slices {
			for len(files) < min(i+1+min(i, ahead), len(slices)) {
				f := &fileAhead{ready: make(chan struct{}), used: make(chan struct{})}
				batches := reader.Select(ctx, slices[len(files)], p.query.Selection(open.Each))
				files = append(files, f)
				running.Go(func() { f.run(ctx, batches) })
			}
			f := files[i]
			for range f.ready {
				if !yield(f.batch, f.err) || f.err != nil {
					return
				}
				select {
				case f.used <- struct{}{}:
				case <-ctx.Done():
				}
			}
			if err := ctx.Err(); err != nil { // the file may have stopped early
				yield(nil, err)
				return
			}
			files[i] = nil
		}
	}
}

// fileAhead hands over one batch at a time, as each reuses the memory of the last.
type fileAhead struct {
	batch       *column.Batch
	err         error
	ready, used chan struct{}
}

func (f *fileAhead) run(ctx context.Context, batches iter.Seq2[*column.Batch, error]) {
	defer close(f.ready)
	for f.batch, f.err = range batches {
		select {
		case f.ready <- struct{}{}:
		case <-ctx.Done():
			return
		}
		select {
		case <-f.used:
		case <-ctx.Done():
			return
		}
	}
}
