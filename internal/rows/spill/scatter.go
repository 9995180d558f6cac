package spill

import (
	"slices"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
)

// segment is one batch of rows, rearranged so that each group's lie together.
type segment struct {
	block  merge.Block
	groups []groupRows
	slab   *slab
	cost   int64 // what it holds of the budget
}

type groupRows struct {
	group  int32
	lo, hi uint32
}

// Scatter is the working memory of one goroutine that adds rows.
type Scatter struct {
	next    []uint32 // by group; all zero between batches
	touched []int32
	order   []column.Ref
	// coded has a vector for each of the batch's, and chosen the one of the two that is stored.
	coded  []column.Vector
	chosen []*column.Vector
}

// leastCodedRows is the size of a batch that may gain from coding.
const leastCodedRows = 8

// code returns the vectors, with a coded copy in place of each whose values mostly repeat, other than the key.
func (s *Scatter) code(vectors []*column.Vector, key int) []*column.Vector {
	if vectors[key].Len < leastCodedRows {
		return vectors
	}
	dictionary := column.BorrowDictionary()
	defer dictionary.Return()
	s.coded = column.Resize(s.coded, len(vectors))
	s.chosen = append(s.chosen[:0], vectors...)
	for i, v := range vectors {
		if i != key && v.Codable() && len(v.Codes) == 0 && dictionary.Code(&s.coded[i], v) {
			s.chosen[i] = &s.coded[i]
		}
	}
	return s.chosen
}

// arrange orders a batch's rows by group, and returns where each group's will be.
func (s *Scatter) arrange(groups []int32) []groupRows {
	if n := int(slices.Max(groups)) + 1; n > len(s.next) {
		s.next = make([]uint32, 2*n)
	}
	s.touched = s.touched[:0]
	for _, g := range groups {
		s.next[g]++
		if s.next[g] == 1 {
			s.touched = append(s.touched, g)
		}
	}
	places := make([]groupRows, len(s.touched))
	var at uint32
	for i, g := range s.touched {
		places[i] = groupRows{g, at, at + s.next[g]}
		s.next[g], at = at, places[i].hi
	}
	s.order = column.Resize(s.order, len(groups))
	for row, g := range groups {
		s.order[s.next[g]] = column.Ref{Row: uint32(row)}
		s.next[g]++
	}
	for _, g := range s.touched {
		s.next[g] = 0
	}
	return places
}

func spansByGroup(segments []*segment) map[int32][]merge.Span {
	spans := make(map[int32][]merge.Span)
	for _, seg := range segments {
		for _, rows := range seg.groups {
			spans[rows.group] = append(spans[rows.group], merge.Span{Block: &seg.block, Lo: rows.lo, Hi: rows.hi})
		}
	}
	return spans
}
