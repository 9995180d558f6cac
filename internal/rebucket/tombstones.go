package rebucket

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/key"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/timeline"
)

// deletes passes a file's unexpired tombstones as the rows that would delete
// their keys again, with the times of their commits.
func (s *source) deletes(ctx context.Context, i int, file filegroup.Contents, visit func(b *column.Batch, times *column.Vector) error) error {
	var b *column.Batch
	var partition [][]byte
	var times column.Vector
	return file.Tombstones(ctx, s.format, func(parts []*column.Vector, ordering, deletedAt *column.Vector) (err error) {
		if b == nil {
			if b, err = s.newDeletes(); err != nil {
				return err
			}
			if partition, err = s.partitionValues(s.files[i]); err != nil {
				return err
			}
		}
		b.Reset()
		times.Reset(column.Text)
		for row := range ordering.Len {
			at := scalar.Int(deletedAt.Value(row))
			if at <= s.expired {
				continue
			}
			// A tombstone is dated a little after its commit's instant, which is at most its file's.
			times.Append([]byte(min(timeline.FormatTime(time.UnixMicro(at)), s.files[i].Instant)), 0)
			set := func(c *schema.Node, value []byte) {
				if v := b.Leaf(b.Schema().Column(c.Name)); v.Len < times.Len { // a column can have two roles
					v.AppendOrNull(value)
				}
			}
			for n, c := range s.format.Key.Columns {
				set(c, parts[n].ValueOrNil(row))
			}
			set(s.format.Ordering, ordering.ValueOrNil(row))
			for n, c := range s.format.PartitionColumns {
				set(c, partition[n])
			}
		}
		if times.Len == 0 {
			return nil
		}
		return visit(b, &times)
	})
}

// newDeletes returns a batch of the key, partition and ordering columns.
func (s *source) newDeletes() (*column.Batch, error) {
	names := []string{s.format.Ordering.Name}
	for _, c := range slices.Concat(s.format.Key.Columns, s.format.PartitionColumns) {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	columns, err := s.format.Schema.Select(slices.Compact(names)...)
	if err != nil {
		return nil, err
	}
	return column.NewBatch(columns), nil
}

// partitionValues reads them back from a file's folders, as tombstones do not store them.
func (s *source) partitionValues(file filegroup.Slice) (values [][]byte, err error) {
	folders := strings.Split(file.Partition, "/")
	for level, c := range s.format.PartitionColumns {
		var value []byte
		named := len(folders) == len(s.format.PartitionColumns) && strings.HasPrefix(folders[level], c.Name+"=")
		if named {
			if text := key.FolderText(folders[level]); text != nil {
				value, err = scalar.Parse(nil, c.Type, text)
			}
		}
		if !named || err != nil {
			return nil, fault.Corrupt("%s remembers deletes, and its folder does not say of which partition", file.Path)
		}
		values = append(values, value)
	}
	return values, nil
}
