package merge

import (
	"bytes"

	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// Run gives sorted rows. It fills dst with one or more, or reports false at the end.
type Run func(dst *Block) (bool, error)

// head is a run's position.
type head struct {
	run       Run
	block     *Block
	ref       column.Ref
	rows      uint32
	key       []byte
	keyDigits uint64
}

// runHeap holds the unfinished runs, with the least row on top.
type runHeap struct {
	format *Format
	heads  []*head
}

// Runs returns a cursor over all the rows of the given runs.
func Runs(f *Format, runs []Run) (*Cursor, error) {
	h := &runHeap{format: f}
	c := &Cursor{format: f, runs: h}
	for _, run := range runs {
		first := &head{run: run}
		if ok, err := c.load(first); err != nil {
			return nil, err
		} else if ok {
			h.heads = append(h.heads, first)
		}
	}
	for i := len(h.heads) / 2; i >= 0; i-- {
		h.siftDown(i)
	}
	return c, c.refill()
}

// load moves h to its run's next block, and reports whether there is one.
func (c *Cursor) load(h *head) (bool, error) {
	b := blockPool.Get().(*Block)
	if ok, err := h.run(b); !ok || err != nil {
		blockPool.Put(b)
		return false, err
	}
	slot := len(c.blocks)
	if last := len(c.free) - 1; last >= 0 {
		slot, c.free = c.free[last], c.free[:last]
	}
	c.adopt(slot, b)
	h.block = b
	h.ref = column.Ref{Source: uint32(slot)}
	h.rows = uint32(b.Rows())
	c.runs.readKey(h)
	return true, nil
}

// refill orders rows up to the end of some run's block. That block counts as
// passed only at the next refill, when the cursor has left its last row.
func (c *Cursor) refill() error {
	h := c.runs
	c.order = c.order[:0]
	c.repeats = c.repeats[:0]
	c.at = 0
	// The key of the row before stays valid, as no block is released meanwhile.
	var before []byte
	var beforeDigits uint64
	if len(h.heads) > 0 && h.heads[0].ref.Row == h.heads[0].rows {
		top := h.heads[0]
		before, beforeDigits = top.key, top.keyDigits
		c.passed = append(c.passed, int(top.ref.Source))
		c.held += top.block.Footprint()
		if ok, err := c.load(top); err != nil {
			return err
		} else if !ok {
			last := len(h.heads) - 1
			h.heads[0], h.heads = h.heads[last], h.heads[:last]
		}
		h.siftDown(0)
	}
	for len(h.heads) > 0 {
		top := h.heads[0]
		c.order = append(c.order, top.ref)
		c.repeats = append(c.repeats, top.keyDigits == beforeDigits && before != nil && string(top.key) == string(before))
		before, beforeDigits = top.key, top.keyDigits
		top.ref.Row++
		if top.ref.Row == top.rows {
			break
		}
		h.readKey(top)
		h.siftDown(0)
	}
	return nil
}

func (h *runHeap) readKey(at *head) {
	at.key = h.format.key(at.block, at.ref.Row)
	at.keyDigits = digitsAt(at.key, 0)
}

func (h *runHeap) less(a, b *head) bool {
	if a.keyDigits != b.keyDigits {
		return a.keyDigits < b.keyDigits
	}
	if c := bytes.Compare(a.key, b.key); c != 0 {
		return c < 0
	}
	return h.format.arrival(a.block, a.ref.Row) < h.format.arrival(b.block, b.ref.Row)
}

func (h *runHeap) siftDown(i int) {
	for heads := h.heads; ; {
		child := 2*i + 1
		if child+1 < len(heads) && h.less(heads[child+1], heads[child]) {
			child++
		}
		if child >= len(heads) || !h.less(heads[child], heads[i]) {
			return
		}
		heads[i], heads[child], i = heads[child], heads[i], child
	}
}
