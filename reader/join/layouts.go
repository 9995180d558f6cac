package join

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
)

// checkComparable refuses columns whose values cannot be told equal, even by a shuffle.
func checkComparable(sides [2]*side) error {
	integer := func(t schema.Type) bool { return t.Kind == schema.Int || t.Kind == schema.BigInt }
	for i, l := range sides[left].on {
		r := sides[right].on[i]
		if (l.Type.Kind != r.Type.Kind || l.Type.Scale != r.Type.Scale) && (!integer(l.Type) || !integer(r.Type)) {
			reason := fmt.Sprintf("%s is %s in %s and %s is %s in %s, which cannot be compared",
				l.Name, l.Type, sides[left].url, r.Name, r.Type, sides[right].url)
			return &MismatchError{Reason: reason, Copy: copyToMatch(sides[right], sides[left])}
		}
	}
	return nil
}

// checkBuckets returns why the two sides' buckets do not line up, or nil if they do.
func checkBuckets(sides [2]*side) *MismatchError {
	l, r := sides[left], sides[right]
	for i, s := range sides {
		if reason := s.checkAlone(); reason != "" {
			return &MismatchError{Reason: reason, Copy: copyToMatch(s, sides[1-i])}
		}
	}
	differ := func(what, ours, theirs string) *MismatchError {
		return &MismatchError{Reason: fmt.Sprintf("the %s %s in %s and %s in %s", what, ours, l.url, theirs, r.url), Copy: copyToMatch(r, l)}
	}
	// The join columns are in the order of the left side's bucket columns.
	paired := namesOf(r.on[:len(l.layout.BucketBy)])
	switch {
	case l.layout.Hash != r.layout.Hash:
		return differ("hash is", string(l.layout.Hash), string(r.layout.Hash))
	case !slices.Equal(slices.Sorted(slices.Values(paired)), slices.Sorted(slices.Values(r.layout.BucketBy))):
		return differ("bucket columns are", commas(l.layout.BucketBy), commas(r.layout.BucketBy))
	case !slices.Equal(paired, r.layout.BucketBy):
		return differ("bucket columns are in the order", commas(l.layout.BucketBy), commas(r.layout.BucketBy))
	case l.layout.Hash == table.HudiHash && l.layout.Spelling().NamedKey != r.layout.Spelling().NamedKey,
		l.layout.Hash == table.HudiHash && l.layout.Spelling().NamedKey && l.on[0].Name != r.on[0].Name:
		m := differ("hashed text is", l.hashedText(), r.hashedText())
		if !r.layout.Spelling().NamedKey { // a copy hashes bare values, as the right table does already
			m.Copy = copyToMatch(l, r)
		}
		return m
	}
	for i := range paired {
		// Iceberg's hash is the same for all types that can be compared.
		if !l.on[i].Type.Equal(r.on[i].Type) && l.layout.Hash != table.IcebergHash {
			return differ("bucket column is", l.on[i].Name+" "+l.on[i].Type.String(), r.on[i].Name+" "+r.on[i].Type.String())
		}
	}
	return checkCounts(l, r)
}

// checkCounts wants the least count of all the partitions that are read to divide the others.
func checkCounts(l, r *side) *MismatchError {
	ours, theirs := l.counts(), r.counts()
	least := min(ours[0], theirs[0])
	if !slices.ContainsFunc(slices.Concat(ours, theirs), func(count int) bool { return count%least != 0 }) {
		return nil
	}
	spell := func(counts []int) string {
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(counts), "[]"), " ", " or ")
	}
	m := &MismatchError{Reason: fmt.Sprintf("the bucket count is %s in %s and %s in %s, and neither divides the other",
		spell(ours), l.url, spell(theirs), r.url)}
	for _, s := range []*side{l, r} {
		if slices.ContainsFunc(s.counts(), func(count int) bool { return count%ours[0] != 0 }) {
			m.Rescales = append(m.Rescales, Rescale{Location: s.url, Buckets: ours[0]})
		}
	}
	return m
}

// counts returns the bucket counts of the partitions that are read, in ascending order. It has at least one.
func (s *side) counts() []int {
	found := make(map[int]bool)
	for _, slice := range s.slices {
		found[s.layout.BucketsIn(slice.Partition)] = true
	}
	if len(found) == 0 {
		return []int{s.layout.Buckets}
	}
	return slices.Sorted(maps.Keys(found))
}

// checkAlone returns what keeps a table from a bucket join with any other, or "".
func (s *side) checkAlone() string {
	if s.layout.Index != table.BucketIndex {
		return fmt.Sprintf("%s has no buckets: its index is %s, not bucket", s.url, cmp.Or(s.layout.Index, "not known"))
	}
	on := namesOf(s.on)
	if slices.ContainsFunc(s.layout.BucketBy, func(name string) bool { return !slices.Contains(on, name) }) {
		return fmt.Sprintf("%s is bucketed by %s, and the join is on %s", s.url, commas(s.layout.BucketBy), commas(on))
	}
	for _, slice := range s.slices {
		if bucket, count := slice.Bucket, s.layout.BucketsIn(slice.Partition); bucket < 0 || bucket >= count {
			return fmt.Sprintf("%s/%s is in none of the table's %d buckets", s.url, slice.Files()[0].Path, count)
		}
	}
	return ""
}

func (s *side) hashedText() string {
	if s.layout.Spelling().NamedKey {
		return s.on[0].Name + ":VALUE"
	}
	return "VALUE"
}

// copyToMatch returns the copy of a table that would line up with the other side.
func copyToMatch(s, other *side) *Copy {
	l := table.Layout{
		Hash: cmp.Or(s.layout.Hash, table.HudiHash), Buckets: cmp.Or(s.layout.Buckets, 4), BucketBy: namesOf(s.on),
		Partition: s.layout.Partition, Global: s.layout.Global, Ordering: s.layout.Ordering, Type: s.layout.Type,
	}
	if other.checkAlone() == "" {
		l.Hash = other.layout.Hash
		l.Buckets = other.layout.Buckets
		l.BucketBy = nil
		for _, name := range other.layout.BucketBy {
			l.BucketBy = append(l.BucketBy, s.on[slices.Index(namesOf(other.on), name)].Name)
		}
	}
	if l.Hash == table.IcebergHash {
		l.BucketBy = l.BucketBy[:1]
	}
	rest := slices.DeleteFunc(slices.Clone(s.layout.Key), func(name string) bool { return slices.Contains(l.BucketBy, name) })
	l.Key = slices.Concat(l.BucketBy, rest)
	return &Copy{Location: s.url, Layout: l, Schema: (*record.Schema)(s.retyped(other))}
}

// retyped returns the table's schema with the other side's types for the join columns, or nil if it has them.
func (s *side) retyped(other *side) *schema.Schema {
	own := s.plan.Snapshot().Schema()
	fields := own.Fields()
	for i, c := range s.on {
		if at := slices.Index(own.Names(), c.Name); at >= 0 {
			fields[at].Type = other.on[i].Type
		}
	}
	if retyped, err := schema.New(fields...); err == nil && !retyped.Equal(own) {
		return retyped
	}
	return nil
}

func commas(names []string) string { return strings.Join(names, ",") }

func namesOf(columns []*schema.Node) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}
