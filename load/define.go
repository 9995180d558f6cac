package load

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/names"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
	"github.com/bucketlake/bucketlake/internal/write/staging"
)

// bucketBytes is the uncompressed size that a chosen bucket count aims at in the
// largest partition. Every update rewrites its bucket, and tables grow.
const bucketBytes = 128 << 20

// stageForNewTable defines the table, and stages the input for it.
func (a *attempt) stageForNewTable(ctx context.Context) (*staging.Stage, error) {
	defer a.dropTrial()
	if err := a.define(ctx); err != nil {
		return nil, err
	}
	return a.stageInput(ctx)
}

// define defines the new table. It assumes that the job's schema has all the columns, until the
// input turns out to have more.
func (a *attempt) define(ctx context.Context) error {
	const likelyCompression = 8
	if declared := a.design.Schema; declared != nil {
		a.useNamesOf(declared)
		a.in.SetTable(a.inputTable())
		needed := append(IdentityColumns(a.design.Layout), a.design.Layout.Ordering)
		if !slices.ContainsFunc(needed, func(name string) bool { return name != "" && declared.Column(name) == nil }) {
			if err := a.defineAs(ctx, declared, likelyCompression*a.in.Size()); !errors.Is(err, input.ErrUnknownColumn) {
				return err
			}
		}
	}
	return a.defineFromInput(ctx)
}

// defineFromInput defines the new table with the input's columns. The job's schema overrides their types.
func (a *attempt) defineFromInput(ctx context.Context) error {
	inferred, err := a.infer(ctx)
	if err != nil {
		return err
	}
	if err := a.takeColumns(inferred); err != nil {
		return err
	}
	return a.defineAs(ctx, a.schema, inferred.DataBytes)
}

// takeColumns sets the schema of the new table from what was inferred.
func (a *attempt) takeColumns(inferred input.Inferred) (err error) {
	declared := a.design.Schema
	a.inferred = true
	a.useNamesOf(inferred.Schema)
	fields := a.storedFields(inferred)
	if err := a.checkLayoutColumns(fields, inferred); err != nil {
		return err
	}
	if a.schema, err = schema.New(fields...); err != nil {
		return err
	}
	var before []*schema.Node
	if declared != nil {
		before = declared.Columns()
	}
	if err := a.checkNewColumns(before, a.schema.Columns()); err != nil {
		return err
	}
	a.takeInferred(inferred, declared)
	return nil
}

// defineAs defines the new table, with enough buckets for an input of about size bytes.
func (a *attempt) defineAs(ctx context.Context, columns *schema.Schema, size int64) error {
	design := a.design
	design.Schema = columns
	if err := a.use(ctx, design); err != nil {
		return err
	}
	if err := a.checkExcludable(); err != nil {
		return err
	}
	if !a.mayNeedMoreBuckets(size) {
		return nil
	}
	a.dropTrial()
	largest, err := a.largestPartition(ctx)
	for errors.Is(err, input.ErrReadAgain) {
		largest, err = a.largestPartition(ctx)
	}
	if err != nil {
		return err
	}
	design.Layout.Buckets = max(a.table.Layout().Buckets, int((largest+bucketBytes-1)/bucketBytes))
	return a.use(ctx, design)
}

func (a *attempt) mayNeedMoreBuckets(size int64) bool {
	return a.design.Layout.Buckets == 0 && size > int64(a.table.Layout().Buckets)*bucketBytes
}

// use defines the new table by a design.
func (a *attempt) use(ctx context.Context, design Design) error {
	w, err := design.Define(ctx, a.job.Location, a.job.Options)
	if err != nil {
		return err
	}
	a.writer = w
	a.table = w.Reader().HudiTable()
	a.schema = (*schema.Schema)(w.Schema())
	return nil
}

// storedFields returns the columns of a new table: in the input's order, or in that of
// the job's schema if that names them all.
func (a *attempt) storedFields(inferred input.Inferred) []schema.Field {
	fields := slices.DeleteFunc(inferred.Schema.Fields(), func(f schema.Field) bool {
		isMark := f.Name == a.mark.column && isChangeMark(f.Name)
		if isMark && a.design.Schema == nil {
			a.note("column %s only marks changes, and is not stored", f.Name)
		}
		return (isMark || f.Name == schema.DeleteFlag) && !a.isDeclared(f.Name)
	})
	if slices.ContainsFunc(fields, func(f schema.Field) bool { return !a.isDeclared(f.Name) }) {
		place := make(map[string]int, len(fields))
		for i, name := range inferred.Order {
			place[name] = i - len(inferred.Order) // the others are at 0, and so go last
		}
		slices.SortStableFunc(fields, func(x, y schema.Field) int { return place[x.Name] - place[y.Name] })
		for _, f := range fields {
			if place[f.Name] == 0 {
				a.note("%s names a column %s, which the input lacks", option.Schema, f.Name)
			}
		}
	}
	// The output of a scan has the derived columns already, and a year looks like a BIGINT.
	for _, p := range derivedPartitions(a.design.Layout) {
		for i, f := range fields {
			isYear := f.Type.Kind == schema.BigInt && p.Type().Kind == schema.Int
			if f.Name == p.Name && !a.isDeclared(f.Name) && (isYear || slices.Contains(inferred.Untyped, f.Name)) {
				fields[i].Type = p.Type()
			}
		}
	}
	return fields
}

// useNamesOf changes the job's column names to those of s. So a job may name a column as the
// input does, such as "Order ID".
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
	l := &a.design.Layout
	l.Key = resolveAll(l.Key, resolve)
	l.BucketBy = resolveAll(l.BucketBy, resolve)
	l.Ordering = resolve(l.Ordering)
	l.Partition = resolveAll(l.Partition, func(spec string) string {
		if p, err := key.ParsePartition(spec); err == nil && p.Derived() {
			p.Source = resolve(p.Source)
			return p.String()
		}
		return resolve(spec)
	})
	// A looser match would take the mark __deleted for a column named deleted.
	if column := resolve(a.mark.column); strings.EqualFold(column, names.Legal(a.mark.column)) {
		a.mark.column = column
	}
}

// largestPartition returns the bytes of the input's largest partition. It reads all rows, as a sample of a file that is sorted
// by partition would mislead.
func (a *attempt) largestPartition(ctx context.Context) (int64, error) {
	target, rules, err := a.inputColumns(ctx)
	if err != nil {
		return 0, err
	}
	stage, err := staging.NewStage(a.table, a.schema, a.resources)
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
	how := a.reading(target, rules)
	if workers := a.job.workers(); workers == nil {
		err = how.measure(ctx, a.in, stage, add)
	} else {
		err = a.measureOn(ctx, workers, how, stage, add)
	}
	return largest, err
}

// measure calls add with each worker's count of the input's bytes by partition.
func (how reading) measure(ctx context.Context, in *input.Input, stage *staging.Stage, add func(map[string]int64)) error {
	var shares []map[string]int64
	err := in.Read(ctx, how.Target, func() input.Sink {
		router := stage.NewRouter(how.Rules...)
		share := make(map[string]int64)
		shares = append(shares, share)
		return func(r input.Rows) error { return router.Measure(r.Batch, share) }
	})
	for _, share := range shares {
		add(share)
	}
	return err
}
