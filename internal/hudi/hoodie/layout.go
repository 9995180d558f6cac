package hoodie

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/counts"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/table"
)

const defaultBuckets = 4

var hudiTypes = map[table.Type]string{table.CopyOnWrite: "COPY_ON_WRITE", table.MergeOnRead: "MERGE_ON_READ"}

func knownIndex(i table.Index) bool { return slices.Contains(table.Indexes(), i) }

// hashesValues reports whether a hash is of typed values, and not of their text as Hudi's is.
func hashesValues(h table.Hash) bool {
	return h == table.Hive1Hash || h == table.Hive2Hash || h == table.SparkHash || h == table.IcebergHash
}

// Layout is a table.Layout with what an adoption or a rescale has added to it.
type Layout struct {
	table.Layout
	spelling key.Spelling
	// since is the commit that the table was adopted at. Earlier ones had another layout.
	since string
	// countRules and countSince are what a rescale adds to Buckets.
	countRules []counts.Rule
	countSince string
}

// HeldAt reports whether the table had this layout as of a commit. It may not
// have before it was adopted.
func (l Layout) HeldAt(instant string) bool { return instant >= l.since }

func (l Layout) clone() Layout {
	l.Key = slices.Clone(l.Key)
	l.Partition = slices.Clone(l.Partition)
	l.BucketBy = slices.Clone(l.BucketBy)
	return l
}

// canonical spells the layout as it is stored.
func (l Layout) canonical(keyOrder []string) (Layout, []key.Partition, error) {
	l = l.clone()
	partitions := make([]key.Partition, len(l.Partition))
	for i, spec := range l.Partition {
		p, err := key.ParsePartition(spec)
		if err != nil {
			return l, nil, err
		}
		partitions[i] = p
		l.Partition[i] = p.String()
	}
	if !hashesValues(l.Hash) {
		l.BucketBy = inKeyOrder(l.BucketBy, keyOrder)
	}
	return l, partitions, nil
}

// inKeyOrder sorts bucket columns as Hudi hashes them, however they are listed.
func inKeyOrder(columns, key []string) []string {
	slices.SortStableFunc(columns, func(a, b string) int { return slices.Index(key, a) - slices.Index(key, b) })
	return columns
}

// complete checks a new table's layout and fills in its defaults. It returns the
// schema with the derived columns.
func (l Layout) complete(s *schema.Schema) (Layout, *schema.Schema, error) {
	l.Type = cmp.Or(l.Type, table.CopyOnWrite)
	l.Version = cmp.Or(l.Version, 6)
	l.Index = cmp.Or(l.Index, table.BucketIndex)
	switch {
	case hudiTypes[l.Type] == "":
		return l, nil, fault.BadInput("the type is %q, and must be cow or mor", l.Type)
	case l.Version != 6 && l.Version != 9:
		return l, nil, fault.BadInput("the table version is %d, and must be 6 or 9", l.Version)
	case !knownIndex(l.Index):
		return l, nil, fault.BadInput("the index is %q, and must be one of %v", l.Index, table.Indexes())
	case l.Index != table.BucketIndex && (len(l.BucketBy) > 0 || l.Hash != ""):
		return l, nil, fault.BadInput("the %s index has no bucket columns, and no hash", l.Index)
	case l.Index != table.BucketIndex && l.Global:
		return l, nil, fault.BadInput("a global table needs the bucket index, not the %s index", l.Index)
	case l.Hash != "" && l.Hash != table.HudiHash && !hashesValues(l.Hash):
		return l, nil, fault.BadInput("the hash is %q, and must be hudi, iceberg, hive1, hive2 or spark", l.Hash)
	case l.Index == table.BucketIndex && len(l.BucketBy) == 0:
		l.BucketBy = l.Key
	}
	if l.Index == table.BucketIndex {
		l.Hash = cmp.Or(l.Hash, table.HudiHash)
	}
	if l.Buckets == 0 {
		l.Buckets = defaultBuckets
	}
	l.spelling.NamedKey = len(l.Key) == 1 && len(l.Partition) > 1 && l.Version >= 9
	l, partitions, err := l.canonical(l.Key)
	if err != nil {
		return l, nil, err
	}
	names := make([]string, len(partitions))
	for i, p := range partitions {
		names[i] = p.Name
		if p.Derived() {
			if s, err = p.AddTo(s); err != nil {
				return l, nil, err
			}
		}
	}
	return l, s, l.check(s, names)
}

// Codec returns what spells, sorts and hashes the keys of a schema.
func (l Layout) Codec(s *schema.Schema) (*key.Codec, error) {
	c, err := key.NewCodec(s, l.Key, l.BucketBy)
	if err != nil {
		return nil, err
	}
	c.Named = l.spelling.NamedKey
	if hashesValues(l.Hash) {
		c.HashAs(l.Hash, l.BucketBy)
	}
	return c, nil
}

// FixesType reports whether a column cannot be widened, as its rows would change buckets.
func (l Layout) FixesType(column string) bool {
	return hashesValues(l.Hash) && l.Hash != table.IcebergHash && slices.Contains(l.BucketBy, column)
}

func (l Layout) check(s *schema.Schema, partitionNames []string) error {
	if len(l.Key) == 0 {
		return fault.BadInput("a table needs a key")
	}
	if err := counts.Check(l.Buckets); err != nil {
		return err
	}
	for _, names := range [][]string{l.Key, partitionNames, l.BucketBy} {
		for i, name := range names {
			if slices.Contains(names[:i], name) {
				return fault.BadInput("column %q is listed twice in %q", name, names)
			}
		}
	}
	if _, err := l.Codec(s); err != nil {
		return err
	}
	outside := slices.DeleteFunc(slices.Clone(l.BucketBy), func(name string) bool { return slices.Contains(l.Key, name) })
	if len(outside) > 0 {
		if _, err := s.Select(outside...); err != nil {
			return fault.BadInput("bucket columns: %w", err)
		}
		return fault.BadInput("bucket columns must be part of the key, or a row could change its bucket; to bucket by %s, use %s",
			strings.Join(outside, ","), fault.Option("table.Layout.Key").To(strings.Join(slices.Concat(outside, l.Key), ",")))
	}
	if l.Hash == table.IcebergHash && len(l.BucketBy) > 1 {
		return fault.BadInput("the iceberg hash takes one column, not %s; choose the one that you look up or join by, as in %s",
			strings.Join(l.BucketBy, ","), fault.Option("table.Layout.BucketBy").To(l.BucketBy[0]))
	}
	if _, err := key.NewPaths(s, partitionNames, l.spelling); err != nil || l.Ordering == "" {
		return err
	}
	n, err := s.Find(l.Ordering)
	if err != nil {
		return fault.BadInput("ordering: %w", err)
	}
	if n.Type.Kind.Nested() || n.Type.Kind == schema.Bytes {
		return fault.BadInput("ordering: column %s is %s, which Hudi cannot order by", n.Name, n.Type)
	}
	return nil
}

// Require returns an [table.ErrLayoutMismatch] that gives both values if the table's
// layout differs in any field that is stated.
func (t *Table) Require(stated table.Layout) error {
	have := t.layout
	want := Layout{Layout: stated}
	want.Hash = cmp.Or(want.Hash, have.Hash)
	want, _, err := want.canonical(have.Key)
	if err != nil {
		return err
	}
	count := func(n int) string { return strings.TrimLeft(strconv.Itoa(n), "0") }
	join := func(names []string) string { return strings.Join(names, ",") }
	var differences []string
	for _, f := range []struct{ name, have, want string }{
		{"key", join(have.Key), join(want.Key)},
		{"partition", join(have.Partition), join(want.Partition)},
		{"ordering column", have.Ordering, want.Ordering},
		{"index", string(have.Index), string(want.Index)},
		{"bucket count", count(have.Buckets), count(want.Buckets)},
		{"bucket columns", join(have.BucketBy), join(want.BucketBy)},
		{"hash", string(have.Hash), string(want.Hash)},
		{"type", string(have.Type), string(want.Type)},
		{"table version", count(have.Version), count(want.Version)},
	} {
		if f.want != "" && f.want != f.have {
			if f.have == "" {
				f.have = "none"
			}
			differences = append(differences, f.name+" "+f.have+", not "+f.want)
		}
	}
	if want.Global && !have.Global {
		differences = append(differences, "keys that are unique within a partition, not global")
	}
	if len(differences) == 1 && have.Index == table.BucketIndex && want.Buckets != 0 && want.Buckets != have.Buckets {
		return fault.Errorf(table.ErrLayoutMismatch, "%s has %s; name no count to take the table's, or change that with %s",
			t.URL(), differences[0], fault.Option("writer.Writer.Rescale"))
	} else if len(differences) > 0 {
		return fault.Errorf(table.ErrLayoutMismatch, "%s has %s; a table keeps the layout that it was created with",
			t.URL(), strings.Join(differences, "; "))
	}
	return nil
}
