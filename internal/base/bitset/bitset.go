// Package bitset holds sets of places in a file.
package bitset

import (
	"iter"
	"math/bits"
)

// Set has a bit for each place up to its greatest. The zero value is empty.
type Set []uint64

// Add makes i a member.
func (s *Set) Add(i int) {
	s.reach(i/64 + 1)
	(*s)[i/64] |= 1 << (i % 64)
}

// AddAll adds the members of other.
func (s *Set) AddAll(other Set) {
	s.reach(len(other))
	for i, word := range other {
		(*s)[i] |= word
	}
}

func (s *Set) reach(words int) {
	if missing := words - len(*s); missing > 0 {
		*s = append(*s, make(Set, missing)...)
	}
}

// Has reports whether i is a member.
func (s Set) Has(i int) bool { return i/64 < len(s) && s[i/64]&(1<<(i%64)) != 0 }

// Count returns the number of members.
func (s Set) Count() int { return s.Below(64 * len(s)) }

// Below counts the members that are less than end.
func (s Set) Below(end int) (n int) {
	for i, word := range s {
		if left := end - 64*i; left < 64 {
			return n + bits.OnesCount64(word&(1<<max(left, 0)-1))
		}
		n += bits.OnesCount64(word)
	}
	return n
}

// All returns the members in ascending order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(64*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
