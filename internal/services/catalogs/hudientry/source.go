package hudientry

import (
	"context"
	"fmt"
	"slices"

	javaprops "github.com/magiconair/properties"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/hivesql"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
)

// maxType is Glue's limit on the text of a column's type.
const maxType = 131072

// source is a table as of one commit, in a catalog's terms.
type source struct {
	location string
	timeline *timeline.Timeline
	snapshot *filegroup.Snapshot
	// columns starts with Hudi's meta columns, and lacks the partition keys.
	columns []schema.Field
	folderStyle
}

func readSource(ctx context.Context, tbl *hoodie.Table) (s *source, err error) {
	s = new(source)
	if s.location, err = storage.Resolve(tbl.URL()); err != nil {
		return nil, err
	}
	if s.timeline, err = timeline.LoadTail(ctx, tbl); err != nil {
		return nil, err
	}
	if s.snapshot, err = filegroup.NewSnapshot(ctx, tbl, s.timeline); err != nil {
		return nil, err
	}
	props, err := readProperties(ctx, tbl)
	if err != nil {
		return nil, err
	}
	all := s.snapshot.Schema()
	if props.GetBool("hoodie.populate.meta.fields", true) {
		if all, err = all.WithMeta(); err != nil {
			return nil, err
		}
	}
	if s.folderStyle, err = newFolderStyle(props, tbl.Layout().Partition, all); err != nil {
		return nil, err
	}
	s.columns = slices.DeleteFunc(all.Fields(), func(f schema.Field) bool {
		return slices.ContainsFunc(s.keys, func(key schema.Field) bool { return key.Name == f.Name })
	})
	if err := checkColumns(slices.Concat(s.columns, s.keys)); err != nil {
		return nil, fmt.Errorf("%s cannot be put in a catalog: %w", tbl.URL(), err)
	}
	return s, nil
}

func readProperties(ctx context.Context, tbl *hoodie.Table) (*javaprops.Properties, error) {
	data, _, err := tbl.Store().Get(ctx, ".hoodie/hoodie.properties")
	if err != nil {
		return nil, err
	}
	return (&javaprops.Loader{Encoding: javaprops.ISO_8859_1, DisableExpansion: true}).LoadBytes(data)
}

func checkColumns(fields []schema.Field) error {
	for _, f := range fields {
		if len(f.Name) > glueapi.MaxName {
			return fault.BadInput("the name of column %.20q... has %d bytes, and Glue allows %d", f.Name, len(f.Name), glueapi.MaxName)
		}
		if size := len(hivesql.Spelling{}.Of(f.Type)); size > maxType {
			return fault.BadInput("the type of column %s takes %d bytes to spell, and Glue allows %d", f.Name, size, maxType)
		}
	}
	s, err := schema.New(fields...)
	if err != nil {
		return err
	}
	return s.CheckNames()
}

// allPartitions returns the partitions that have a file group, by folder.
func (s *source) allPartitions(ctx context.Context) ([]partition, error) {
	if len(s.keys) == 0 {
		return nil, nil
	}
	folders, err := s.snapshot.PartitionNames(ctx)
	if err != nil {
		return nil, err
	}
	return s.partitions(folders)
}

// knowsSince reports whether the active timeline has all that came after a commit.
func (s *source) knowsSince(commit string) bool {
	return slices.ContainsFunc(s.timeline.Commits(), func(in timeline.Instant) bool { return in.Time == commit })
}

// partitionsSince returns the partitions that the commits after one have touched:
// those that still have a file group, and those that have none.
func (s *source) partitionsSince(ctx context.Context, commit string) (live, gone []partition, err error) {
	if len(s.keys) == 0 {
		return nil, nil, nil
	}
	mayBeEmpty := make(map[string]bool) // by folder
	for in, err := range s.timeline.After(ctx, commit) {
		var m *timeline.Metadata
		if err == nil {
			m, err = s.timeline.Metadata(ctx, in)
		}
		if err != nil {
			return nil, nil, err
		}
		for folder := range m.Replaced {
			mayBeEmpty[folder] = true
		}
		for folder, files := range m.Written {
			if len(files) > 0 {
				mayBeEmpty[folder] = false
			}
		}
	}
	var full, empty []string
	for folder, unsure := range mayBeEmpty {
		if unsure {
			groups, err := s.snapshot.Slices(ctx, folder)
			if err != nil {
				return nil, nil, err
			}
			if len(groups) == 0 {
				empty = append(empty, folder)
				continue
			}
		}
		full = append(full, folder)
	}
	if live, err = s.partitions(full); err != nil {
		return nil, nil, err
	}
	gone, err = s.partitions(empty)
	return live, gone, err
}

// partitions describes folders, which may repeat, in their sorted order.
func (s *source) partitions(folders []string) (partitions []partition, err error) {
	slices.Sort(folders)
	taken := make(map[string]string)
	for _, folder := range slices.Compact(folders) {
		p := partition{location: s.location + "/" + folder}
		if p.values, err = s.values(folder); err != nil {
			return nil, err
		}
		if other, ok := taken[identity(p.values)]; ok {
			return nil, fault.Unsupported("the folders %q and %q have the same partition values, and a catalog takes only one", other, folder)
		}
		taken[identity(p.values)] = folder
		partitions = append(partitions, p)
	}
	return partitions, nil
}
