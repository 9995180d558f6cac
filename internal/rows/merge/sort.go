package merge

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// SortBytesPerRow is the memory that Sort needs beside the rows themselves.
const SortBytesPerRow = 41

// Span is rows Lo to Hi of a block.
type Span struct {
	Block  *Block
	Lo, Hi uint32
}

// item is a row with eight bytes of its key, so that most of a sort need not
// look at the key itself.
type item struct {
	digits uint64
	ref    column.Ref
}

type sorter struct {
	format       *Format
	blocks       []*Block
	items, spare []item
	// counts is a stack of those of the passes under way.
	counts []uint32
	// repeats marks the items that have the key of the one before.
	repeats []bool
}

var sorterPool = sync.Pool{New: func() any { return new(sorter) }}

// Sort returns a cursor over the rows of spans. It does not move or change them.
func Sort(f *Format, spans []Span) *Cursor {
	spans, sorted := f.inKeyOrder(spans)
	c := &Cursor{format: f}
	rows := 0
	for _, span := range spans {
		c.adopt(len(c.blocks), span.Block)
		rows += int(span.Hi - span.Lo)
	}
	c.order = make([]column.Ref, 0, rows)
	c.repeats = make([]bool, rows)
	if sorted {
		for i, span := range spans {
			for row := span.Lo; row < span.Hi; row++ {
				c.order = append(c.order, column.Ref{Source: uint32(i), Row: row})
			}
		}
		return c
	}
	c.scattered = slices.Clone(spans)
	s := sorterPool.Get().(*sorter)
	s.format = f
	s.blocks = c.blocks
	s.repeats = c.repeats
	s.items = column.Resize(s.items, rows)[:0]
	s.spare = column.Resize(s.spare, rows)
	depth := f.commonPrefix(spans)
	for i, span := range spans {
		keys := &span.Block.Vectors[f.SortKey]
		for row := span.Lo; row < span.Hi; row++ {
			s.items = append(s.items, item{digitsAt(keys.Value(int(row)), depth), column.Ref{Source: uint32(i), Row: row}})
		}
	}
	s.sort(0, rows, depth)
	for _, it := range s.items {
		c.order = append(c.order, it.ref)
	}
	s.blocks = nil
	s.repeats = nil
	sorterPool.Put(s)
	return c
}

// inKeyOrder reports whether the keys of spans ascend, with none twice, once the spans are in the
// order that it returns. That is so for sorted input, whichever goroutine read each part of it.
func (f *Format) inKeyOrder(spans []Span) ([]Span, bool) {
	for _, span := range spans {
		keys := &span.Block.Vectors[f.SortKey]
		for row := int(span.Lo) + 1; row < int(span.Hi); row++ {
			if bytes.Compare(keys.Value(row-1), keys.Value(row)) >= 0 {
				return spans, false
			}
		}
	}
	spans = slices.DeleteFunc(slices.Clone(spans), func(span Span) bool { return span.Lo == span.Hi })
	slices.SortFunc(spans, func(a, b Span) int { return bytes.Compare(f.key(a.Block, a.Lo), f.key(b.Block, b.Lo)) })
	for i := 1; i < len(spans); i++ {
		if before, span := spans[i-1], spans[i]; bytes.Compare(f.key(before.Block, before.Hi-1), f.key(span.Block, span.Lo)) >= 0 {
			return spans, false
		}
	}
	return spans, true
}

// commonPrefix returns how many bytes all keys start with alike, as those of numbers do.
func (f *Format) commonPrefix(spans []Span) int {
	var prefix []byte
	for _, span := range spans {
		keys := &span.Block.Vectors[f.SortKey]
		for row := int(span.Lo); row < int(span.Hi); row++ {
			key := keys.Value(row)
			if prefix == nil {
				prefix = key
			}
			for !bytes.HasPrefix(key, prefix) {
				prefix = prefix[:min(len(prefix)-1, len(key), longestPrefix)]
			}
			if len(prefix) == 0 {
				return 0
			}
		}
	}
	return len(prefix)
}

// longestPrefix bounds the search for a shorter prefix.
const longestPrefix = 256

func digitsAt(key []byte, depth int) uint64 {
	if len(key) >= depth+8 {
		return binary.BigEndian.Uint64(key[depth:])
	}
	var digits uint64
	for i, b := range key[min(depth, len(key)):] {
		digits |= uint64(b) << ((56 - 8*i) & 63)
	}
	return digits
}

func (s *sorter) compare(a, b item) int {
	x, y := s.blocks[a.ref.Source], s.blocks[b.ref.Source]
	if c := bytes.Compare(s.format.key(x, a.ref.Row), s.format.key(y, b.ref.Row)); c != 0 {
		return c
	}
	return cmp.Compare(s.format.arrival(x, a.ref.Row), s.format.arrival(y, b.ref.Row))
}

// sort orders the items from first up to end. Their keys, padded with zeros, agree before depth, where their digits are from.
func (s *sorter) sort(first, end, depth int) {
	items := s.items[first:end]
	for differingBits(items) == 0 {
		depth += 8
		if !s.reload(items, depth) {
			s.sortAlike(first, end)
			return
		}
	}
	s.sortDigits(items)
	for lo, hi := 0, 1; lo < len(items); lo, hi = hi, hi+1 {
		for hi < len(items) && items[hi].digits == items[lo].digits {
			hi++
		}
		if hi-lo > 1 {
			s.sort(first+lo, first+hi, depth)
		}
	}
}

// sortAlike orders items whose keys differ at most in the zeros that end them.
func (s *sorter) sortAlike(first, end int) {
	slices.SortFunc(s.items[first:end], s.compare)
	for i := first + 1; i < end; i++ {
		s.repeats[i] = len(s.key(s.items[i])) == len(s.key(s.items[i-1]))
	}
}

// sortDigits is a most-significant-digit radix sort by the items' digits alone.
func (s *sorter) sortDigits(items []item) {
	if len(items) <= 32 {
		insertionSort(items)
		return
	}
	differing := differingBits(items)
	if differing == 0 {
		return
	}
	// Text uses few of a byte's values, so a pass takes the next two bytes that differ, and only the bits of each that do.
	high := radixOf(differing, 8)
	low := radixOf(differing&(1<<high.shift-1), min(bits.Len(uint(len(items)))+2, maxRadixBits)-high.bits)
	bucket := func(digits uint64) uint64 { return high.of(digits)<<(low.bits&63) | low.of(digits) }
	mark := len(s.counts)
	s.counts = append(s.counts, make([]uint32, 1<<(high.bits+low.bits))...)
	next, spare := s.counts[mark:], s.spare[:len(items)]
	for _, it := range items {
		next[bucket(it.digits)]++
	}
	var total uint32
	for digit, count := range next {
		next[digit] = total
		total += count
	}
	for _, it := range items {
		place := &next[bucket(it.digits)]
		spare[*place] = it
		*place++
	}
	copy(items, spare)
	var start uint32
	for _, end := range next {
		if end-start > 1 {
			s.sortDigits(items[start:end])
		}
		start = end
	}
	s.counts = s.counts[:mark]
}

// maxRadixBits keeps the counts of a pass within the first cache.
const maxRadixBits = 13

// radix is some adjacent bits of an item's digits.
type radix struct{ shift, bits int }

// radixOf returns at most so many bits, from the highest that differs down to the end of its byte at most.
func radixOf(differing uint64, most int) radix {
	top := bits.Len64(differing)
	n := max(min(most, (top+7)%8+1, top), 0)
	return radix{top - n, n}
}

func (r radix) of(digits uint64) uint64 { return digits >> (r.shift & 63) & (1<<(r.bits&63) - 1) }

func differingBits(items []item) (differing uint64) {
	for _, it := range items {
		differing |= it.digits ^ items[0].digits
	}
	return differing
}

// reload takes the digits at depth, and reports whether any key reaches there.
func (s *sorter) reload(items []item, depth int) (reached bool) {
	for i, it := range items {
		key := s.key(it)
		items[i].digits = digitsAt(key, depth)
		reached = reached || len(key) > depth
	}
	return reached
}

func (s *sorter) key(it item) []byte { return s.format.key(s.blocks[it.ref.Source], it.ref.Row) }

func insertionSort(items []item) {
	for i := 1; i < len(items); i++ {
		it, j := items[i], i
		for ; j > 0 && items[j-1].digits > it.digits; j-- {
			items[j] = items[j-1]
		}
		items[j] = it
	}
}
