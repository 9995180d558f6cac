package parquet

import (
	"slices"
	"sort"

	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// mostPageRequests bounds the requests of one [File.PrefetchPages].
const mostPageRequests = 128

// PrefetchPages reads the pages that have some rows of some columns, and those columns' dictionaries, with requests that run
// at once. They take the place of those from the call before. It does nothing if that takes too many requests or
// over budget bytes, or the file has no seal to tell where its pages are. Like Prefetch, it is not safe for concurrent use.
func (f *File) PrefetchPages(group int, columns *schema.Schema, spans []Span, budget int64) error {
	if !f.Native() {
		return nil
	}
	var wanted []byteRange
	stored := f.schema.Columns()
	for i, c := range stored {
		end := len(f.leaves)
		if i+1 < len(stored) {
			end = stored[i+1].Leaf
		}
		for leaf := c.Leaf; leaf < end && columns.Column(c.Name) != nil; leaf++ {
			wanted = append(wanted, f.pagesOf(group, leaf, spans)...)
		}
	}
	for _, r := range wanted {
		budget -= r.end - r.start
	}
	if len(wanted) > mostPageRequests || budget < 0 {
		return nil
	}
	pages := make([]extent, len(wanted))
	reads := make([]func() error, len(wanted))
	for i, r := range wanted {
		pages[i] = extent{r.start, make([]byte, r.end-r.start)}
		reads[i] = func() error {
			_, err := f.ReadAt(pages[i].data, r.start)
			return err
		}
	}
	if err := parallel.Together(reads...); err != nil {
		return err
	}
	f.pages = pages
	return nil
}

type byteRange struct{ start, end int64 }

// pagesOf returns the runs of a chunk's pages that are a dictionary, or have a row of spans.
func (f *File) pagesOf(group, leaf int, spans []Span) (runs []byteRange) {
	m := f.chunk(group, leaf)
	offset, row := chunkStart(m), 0
	chunkEnd := offset + m.TotalCompressedSize
	for entry := range slices.Chunk(f.sums[group*len(f.leaves)+leaf], entryLen) {
		page := entry.first()
		end := min(offset+int64(page.bytes), chunkEnd)
		next := sort.Search(len(spans), func(i int) bool { return spans[i].End > row })
		wanted := page.rows == 0 || next < len(spans) && spans[next].First < row+page.rows
		if last := len(runs) - 1; wanted && last >= 0 && runs[last].end == offset {
			runs[last].end = end
		} else if wanted {
			runs = append(runs, byteRange{offset, end})
		}
		offset = end
		row += page.rows
	}
	return runs
}
