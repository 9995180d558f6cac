package load

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/input"
	"github.com/bucketlake/bucketlake/internal/input/names"
	"github.com/bucketlake/bucketlake/internal/key"
	"github.com/bucketlake/bucketlake/internal/pipeline"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// bucketBytes is the uncompressed size that a chosen bucket count aims at in the
// largest partition. Every update rewrites its bucket, and tables grow.
const bucketBytes = 128 << 20

// isChangeMark knows the names that AWS DMS and Debezium give to a column that
// says what happened to a row, and is no part of it.
func isChangeMark(name string) bool {
	return slices.Contains([]string{"op", "__op", "__deleted", "_change"}, strings.ToLower(name))
}

// define completes the design from the input, and sets the table to be.
func (a *attempt) define(ctx context.Context) (err error) {
	const likelyCompression = 8
	size, design := likelyCompression*a.in.Size(), a.Design
	if design.Schema == nil {
		inferred, err := a.in.Infer(ctx)
		if err != nil {
			return err
		}
		a.useNamesOf(inferred.Schema)
		size, design = inferred.DataBytes, a.Design
		if design.Schema, err = schema.New(a.storedFields(inferred.Schema)...); err != nil {
			return err
		}
	} else {
		a.useNamesOf(design.Schema)
		design = a.Design
	}
	if a.Table, a.Schema, err = design.Define(ctx, a.Location, a.Storage); err != nil {
		return err
	}
	least := a.Table.Layout().Buckets
	if design.Layout.Buckets != 0 || size <= int64(least)*bucketBytes {
		return nil
	}
	largest, err := a.largestPartition(ctx)
	if err != nil {
		return err
	}
	design.Layout.Buckets = max(least, int((largest+bucketBytes-1)/bucketBytes))
	a.Table, a.Schema, err = design.Define(ctx, a.Location, a.Storage)
	return err
}

// storedFields returns the columns that a new table takes from its input.
func (a *attempt) storedFields(inferred *schema.Schema) []schema.Field {
	fields := slices.DeleteFunc(inferred.Fields(), func(f schema.Field) bool {
		isMark := f.Name == a.DeleteColumn && isChangeMark(f.Name)
		if isMark {
			a.Notes = append(a.Notes, fmt.Sprintf("column %s only marks changes, and is not stored", f.Name))
		}
		return isMark || f.Name == schema.DeleteFlag
	})
	// The output of a scan has the derived columns already, and a year looks like a BIGINT.
	for _, p := range derivedPartitions(a.Design.Layout) {
		for i, f := range fields {
			if f.Name == p.Name && f.Type.Kind == schema.BigInt && p.Type().Kind == schema.Int {
				fields[i].Type = p.Type()
			}
		}
	}
	return fields
}

// useNamesOf lets the flags name a column as the input does, such as "Order ID".
func (a *attempt) useNamesOf(s *schema.Schema) {
	columns := names.NewSet(s.Names()...)
	resolve := func(name string) string {
		if matched, err := columns.Match(name); err == nil && name != "" && s.Column(matched[0]) != nil {
			return matched[0]
		}
		return name
	}
	resolveAll := func(given []string, resolve func(string) string) (resolved []string) {
		for _, name := range given {
			resolved = append(resolved, resolve(name))
		}
		return resolved
	}
	l := &a.Design.Layout
	l.Key, l.BucketBy, l.Ordering = resolveAll(l.Key, resolve), resolveAll(l.BucketBy, resolve), resolve(l.Ordering)
	l.Partition = resolveAll(l.Partition, func(spec string) string {
		if p, err := key.ParsePartition(spec); err == nil && p.Derived() {
			p.Source = resolve(p.Source)
			return p.String()
		}
		return resolve(spec)
	})
	// Not by likeness, which would take __deleted for a column named deleted.
	if column := resolve(a.DeleteColumn); strings.EqualFold(column, names.Legal(a.DeleteColumn)) {
		a.DeleteColumn = column
	}
}

// largestPartition reads the whole input, as a sample of a file that is sorted
// by partition would mislead.
func (a *attempt) largestPartition(ctx context.Context) (int64, error) {
	target, rules, err := a.inputColumns(ctx)
	if err != nil {
		return 0, err
	}
	stage, err := pipeline.NewStage(a.Table, a.Schema, a.Means)
	if err != nil {
		return 0, err
	}
	defer stage.Close()
	var largest int64
	totals := make(map[string]int64)
	add := func(share map[string]int64) {
		for partition, size := range share {
			totals[partition] += size
			largest = max(largest, totals[partition])
		}
	}
	if how := a.reading(target, rules); a.Means.Crew == nil {
		err = how.measure(ctx, a.in, stage, add)
	} else {
		err = a.measureByCrew(ctx, how, stage, add)
	}
	return largest, err
}

// measure passes the bytes of an input by partition, in shares.
func (how reading) measure(ctx context.Context, in *input.Input, stage *pipeline.Stage, add func(map[string]int64)) error {
	var shares []map[string]int64
	err := in.Read(ctx, how.Target, func() input.Sink {
		router, share := stage.NewRouter(how.Rules...), make(map[string]int64)
		shares = append(shares, share)
		return func(r input.Rows) error { return router.Measure(r.Batch, share) }
	})
	for _, share := range shares {
		add(share)
	}
	return err
}
