package column

import (
	"github.com/parquet-go/bitpack/unsafecast"
)

// fetchStep is how many values are fetched into the cache at once, while as many others are used.
const fetchStep = 32

// Prefetch starts to bring some rows into the cache. They are in no list, and at most 32 are fetched.
func Prefetch(sources []*Vector, refs []Ref) {
	var values [fetchStep][]byte
	refs = refs[:min(len(refs), fetchStep)]
	if len(refs) == 0 {
		return
	}
	width := sources[refs[0].Source].Width
	if width == 0 {
		locate(&values, sources, refs)
		return
	}
	for i, r := range refs {
		s := sources[r.Source]
		values[i] = s.Data[s.place(r.Row)*width:][:width]
	}
	prefetch(values[:len(refs)])
}

// PrefetchSpan starts to bring what tells the values of some rows into the cache: themselves, their codes or their offsets.
func (v *Vector) PrefetchSpan(first, end int) {
	var part []byte
	switch {
	case v.MaxRep > 0:
	case len(v.Codes) > 0:
		part = unsafecast.Slice[byte](v.Codes[first:end])
	case v.Width > 0:
		part = v.Data[first*v.Width : end*v.Width]
	default:
		part = unsafecast.Slice[byte](v.Offsets[first:end])
	}
	prefetchAll(part)
}

// locate returns the first few of some entries of varying size, with their lengths, and starts to fetch them.
func locate(buffer *[fetchStep][]byte, sources []*Vector, refs []Ref) [][]byte {
	refs = refs[:min(len(refs), fetchStep)]
	values := buffer[:len(refs)]
	for i, r := range refs {
		s := sources[r.Source]
		start, end := s.bounds(r.Row)
		values[i] = s.Data[start:end:len(s.Data)]
	}
	prefetch(values)
	return values
}
