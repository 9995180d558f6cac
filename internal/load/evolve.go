package load

import (
	"context"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/key"
	"github.com/bucketlake/bucketlake/internal/pipeline"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/table"
)

// widen takes the wider types that Parquet inputs declare. Text declares none, so
// a value in it that does not fit stays an error. A --schema holds the table to it.
func (a *attempt) widen(ctx context.Context) error {
	if a.Design.Schema != nil || a.Operation == pipeline.Delete {
		return nil
	}
	declared, err := a.in.Declared(ctx, a.Schema)
	for i := 0; err == nil && i < len(declared); i++ {
		layout := a.Table.Layout()
		given := givenColumns(declared[i], layout.Layout)
		if free, none := given.Select(slices.DeleteFunc(given.Names(), layout.FixesType)...); none == nil {
			a.Schema, err = a.Schema.Widen(free)
		}
	}
	return err
}

// addColumns returns target with the input's other columns and fields, and adds
// those to the table's schema unless the rows are only deletes.
func (a *attempt) addColumns(ctx context.Context, target *schema.Schema) (*schema.Schema, error) {
	grown, err := a.in.Additions(ctx, target)
	if err != nil {
		return nil, err
	}
	if a.Operation == pipeline.Delete {
		note := "the table lacks, and the deletes ignore: " + strings.ReplaceAll(strings.Join(grown.Changes(target), ", "), "added ", "")
		if ordering := a.Table.Layout().Ordering; ordering != "" { // one of them may be meant for it
			note += "; a delete with no " + ordering + " always wins"
		}
		a.Notes = append(a.Notes, note)
		return grown, nil
	}
	for _, name := range grown.Names() {
		if isChangeMark(name) && target.Column(name) == nil {
			value := "D"
			if name == "_change" {
				value = "delete"
			}
			return nil, fault.BadInput("the input's new column %s looks like the mark of a change file, whose deletes would be stored as rows; "+
				"say which value is a delete, as in --delete-when %s=%s", name, name, value)
		}
	}
	onlyMarks := func(f schema.Field) bool { return target.Column(f.Name) != nil && a.Schema.Column(f.Name) == nil }
	if a.Schema, err = schema.New(slices.DeleteFunc(grown.Fields(), onlyMarks)...); err != nil {
		return nil, err
	}
	return grown, a.Schema.CheckNames()
}

// givenColumns returns s without the columns that the layout derives.
func givenColumns(s *schema.Schema, layout table.Layout) *schema.Schema {
	given, err := schema.New(slices.DeleteFunc(s.Fields(), func(f schema.Field) bool {
		return slices.ContainsFunc(derivedPartitions(layout), func(p key.Partition) bool { return p.Name == f.Name })
	})...)
	if err != nil { // it has no others
		return s
	}
	return given
}

// derivedPartitions passes over malformed entries, which hoodie.Define reports.
func derivedPartitions(layout table.Layout) (derived []key.Partition) {
	for _, spec := range layout.Partition {
		if p, err := key.ParsePartition(spec); err == nil && p.Derived() {
			derived = append(derived, p)
		}
	}
	return derived
}
