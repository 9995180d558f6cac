package merge

import (
	"slices"

	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// Cursor steps through rows by key, then by arrival. A reference to a row that
// it has passed stays valid until Release.
type Cursor struct {
	format   *Format
	blocks   []*Block // by Ref.Source; nil where free
	rowBytes []int    // the mean of each block
	order    []column.Ref
	at       int
	// repeats, if set, marks the rows that have the key of the one before.
	repeats []bool
	// scattered has the spans of a sort that did not find them in order.
	scattered []Span
	// runs is nil if order holds all the rows.
	runs *runHeap
	// passed holds the blocks that the cursor is done with, and held their size.
	passed, free []int
	held         int

	// prefetched has the sources of each vector that Prefetch named.
	prefetched [][]*column.Vector
	sources    []*column.Vector // a buffer
}

func (c *Cursor) adopt(slot int, b *Block) {
	if slot == len(c.blocks) {
		c.blocks = append(c.blocks, nil)
		c.rowBytes = append(c.rowBytes, 0)
	}
	c.blocks[slot] = b
	c.rowBytes[slot] = b.Size() / b.Rows()
}

// Valid reports whether the cursor is at a row.
func (c *Cursor) Valid() bool { return c.at < len(c.order) }

// Ref returns the current row.
func (c *Cursor) Ref() column.Ref { return c.order[c.at] }

// Key returns the current row's sort key.
func (c *Cursor) Key() []byte {
	ref := c.order[c.at]
	return c.format.key(c.blocks[ref.Source], ref.Row)
}

// Continues reports whether the current row has the key of before, the row before it.
func (c *Cursor) Continues(before column.Ref) bool {
	switch {
	case !c.Valid():
		return false
	case c.repeats != nil:
		return c.repeats[c.at]
	default:
		return string(c.Key()) == string(c.format.key(c.blocks[before.Source], before.Row))
	}
}

// Value returns a top-level scalar of a row, or nil if it is null.
func (c *Cursor) Value(ref column.Ref, vector int) []byte {
	return c.blocks[ref.Source].Vectors[vector].ValueOrNil(int(ref.Row))
}

// Vector returns a vector of the block that a row is in.
func (c *Cursor) Vector(ref column.Ref, vector int) *column.Vector {
	return &c.blocks[ref.Source].Vectors[vector]
}

// RowBytes estimates the size of a row.
func (c *Cursor) RowBytes(ref column.Ref) int { return c.rowBytes[ref.Source] }

// Advance moves to the next row.
func (c *Cursor) Advance() error {
	c.at++
	if c.runs == nil {
		if c.at%prefetchRows == 0 {
			c.touch()
		}
		return nil
	}
	if c.at < len(c.order) {
		return nil
	}
	return c.refill()
}

const prefetchRows = 32

// Prefetch names the top-level scalars that will be read for each row. Sorted rows lie
// all over memory, so those of the next rows are fetched while these are being used.
func (c *Cursor) Prefetch(vectors ...int) {
	c.prefetched = nil
	for _, vector := range vectors {
		c.prefetched = append(c.prefetched, c.AppendSources(nil, vector))
	}
}

func (c *Cursor) touch() {
	ahead := c.order[min(c.at+prefetchRows, len(c.order)):min(c.at+2*prefetchRows, len(c.order))]
	for _, sources := range c.prefetched {
		column.Prefetch(sources, ahead)
	}
}

// PrefetchFor prepares for a gather of so many rows of a vector. If those are a good part of
// all the rows, then reading all from end to end is faster than missing the cache for each.
func (c *Cursor) PrefetchFor(vector, rows int) {
	if rows < len(c.order)/8 {
		return
	}
	for _, span := range c.scattered {
		span.Block.Vectors[vector].PrefetchSpan(int(span.Lo), int(span.Hi))
	}
}

// Singles returns the next rows, as far as each is known to be the only one of its key.
func (c *Cursor) Singles(most int) []column.Ref {
	if c.repeats == nil {
		return nil
	}
	ahead := c.repeats[c.at:min(c.at+most+1, len(c.repeats))]
	n := min(most, len(ahead))
	if c.runs != nil { // the row after the last in order is not known yet
		n = min(most, max(len(ahead)-1, 0))
	}
	if repeat := slices.Index(ahead, true); repeat >= 0 {
		n = max(repeat-1, 0)
	}
	return c.order[c.at : c.at+n]
}

// Skip passes n of the rows that Singles returned.
func (c *Cursor) Skip(n int) { c.at += n }

// AppendSources appends one vector of each block, for use with Vector.Gather.
func (c *Cursor) AppendSources(dst []*column.Vector, vector int) []*column.Vector {
	for _, b := range c.blocks {
		if b == nil {
			dst = append(dst, nil)
		} else {
			dst = append(dst, &b.Vectors[vector])
		}
	}
	return dst
}

// Gather gives dst, which has its shape, some rows of one vector.
func (c *Cursor) Gather(dst *column.Vector, vector int, rows []column.Ref) error {
	c.sources = c.AppendSources(c.sources[:0], vector)
	return dst.Gather(c.sources, rows)
}

// Held returns the bytes that Release would free.
func (c *Cursor) Held() int { return c.held }

// Release frees the rows that the cursor has passed, except those in keep.
func (c *Cursor) Release(keep ...column.Ref) {
	c.held = 0
	c.passed = slices.DeleteFunc(c.passed, func(slot int) bool {
		if slices.ContainsFunc(keep, func(r column.Ref) bool { return int(r.Source) == slot }) {
			return false
		}
		blockPool.Put(c.blocks[slot])
		c.blocks[slot] = nil
		c.free = append(c.free, slot)
		return true
	})
}

// Rest returns the rows to come of a cursor that Sort or Subset made.
func (c *Cursor) Rest() []column.Ref { return c.order[c.at:] }

// Subset returns a cursor over some of c's rows, which must be in order. It is
// valid for as long as they are.
func (c *Cursor) Subset(rows []column.Ref) *Cursor {
	return &Cursor{format: c.format, blocks: c.blocks, rowBytes: c.rowBytes, order: rows}
}

// Blocks returns the cursor's remaining rows as a run of blocks of about size bytes.
func (c *Cursor) Blocks(size int) Run {
	var refs []column.Ref
	return func(dst *Block) (bool, error) {
		refs = refs[:0]
		for filled := 0; c.Valid() && filled < size; {
			refs = append(refs, c.Ref())
			filled += c.RowBytes(c.Ref())
			if err := c.Advance(); err != nil {
				return false, err
			}
		}
		dst.Reset(c.format)
		for i := range dst.Vectors {
			if err := c.Gather(&dst.Vectors[i], i, refs); err != nil {
				return false, err
			}
		}
		c.Release()
		return len(refs) > 0, nil
	}
}
