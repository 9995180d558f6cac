package reader

import (
	"context"
	"maps"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/read/filter"
	"github.com/bucketlake/bucketlake/internal/read/query"
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// lookup finds the rows of keys, which it knows by their numbers.
type lookup struct {
	view
	query   *query.Bound
	filters []filter.Filter
	byFile  map[string]*visit
}

// visit is the keys to look for in a file group.
type visit struct {
	slice filegroup.Slice
	keys  *filter.Keys
}

// newLookup plans to find a row for each list of conditions that is not nil.
func newLookup(ctx context.Context, now view, wanted [][]Condition, columns []string) (*lookup, error) {
	l := &lookup{view: now, byFile: make(map[string]*visit), filters: make([]filter.Filter, len(wanted))}
	var named []Condition // one for each column that any key has
	places := make(map[string]*placedKeys)
	for number, where := range wanted {
		if where == nil {
			continue
		}
		plan, err := now.plan(Query{Columns: now.layout.Key, Where: where})
		if err != nil {
			return nil, err
		}
		place := plan.Place().At(now.snapshot)
		name := place.String()
		if places[name] == nil {
			places[name] = &placedKeys{place: place}
		}
		places[name].numbers = append(places[name].numbers, number)
		for _, c := range where {
			if !hasColumn(named, c.Column) {
				named = append(named, c)
			}
		}
		l.filters[number] = plan.Query().Where
	}
	var err error
	if l.query, err = bind(now.schema(), Query{Columns: columns, Where: named}); err != nil {
		return nil, err
	}
	for _, keys := range places {
		if err := l.addVisits(ctx, keys); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// placedKeys is the keys that can be in the same file groups.
type placedKeys struct {
	place   filter.Place
	numbers []int
}

func (l *lookup) addVisits(ctx context.Context, keys *placedKeys) error {
	found, err := keys.place.Slices(ctx, l.snapshot)
	if err == nil && len(found) > 1 {
		found, err = l.narrow(ctx, found, keys.numbers)
	}
	if err != nil {
		return err
	}
	for _, slice := range found {
		name := slice.Name()
		if l.byFile[name] == nil {
			l.byFile[name] = &visit{slice, filter.NewKeys(l.layout.Key)}
		}
		for _, number := range keys.numbers {
			l.byFile[name].keys.Add(number, l.filters[number], l.schema())
		}
	}
	return nil
}

// narrow leaves out the slices that have none of some keys, by their key filters in a global table, and otherwise by their bounds.
func (l *lookup) narrow(ctx context.Context, list []filegroup.Slice, numbers []int) ([]filegroup.Slice, error) {
	if !l.layout.Global {
		keys := filter.NewKeys(l.layout.Key)
		for _, number := range numbers {
			keys.Add(number, l.filters[number], l.schema())
		}
		return l.snapshot.Admitting(ctx, list, keys, l.query.Memory)
	}
	keys, err := l.sortKeys(numbers)
	if err != nil {
		return nil, err
	}
	narrowed, err := l.snapshot.Holding(ctx, list, keys, l.query.Memory)
	var left []filegroup.Slice
	for i, slice := range narrowed {
		if !slice.Empty() { // other keys may be looked for in the whole slice
			left = append(left, list[i])
		}
	}
	return left, err
}

// sortKeys returns the ascending sort keys of some keys.
func (l *lookup) sortKeys(numbers []int) (*column.Vector, error) {
	codec, err := l.layout.Codec(l.schema())
	if err != nil {
		return nil, err
	}
	var all []string
	for _, number := range numbers {
		parts := l.filters[number].Values(codec.Columns)
		if len(parts) == 1 && parts[0].IsNull(0) { // no row has a null key
			continue
		}
		one, err := codec.SortKeys(new(column.Vector), parts)
		if err != nil {
			return nil, err
		}
		all = append(all, string(one.Value(0)))
	}
	slices.Sort(all)
	keys := new(column.Vector)
	keys.Reset(column.Text)
	for _, sortKey := range all {
		keys.Append([]byte(sortKey), 0)
	}
	return keys, nil
}

// run calls found, from several goroutines, with rows and the number of each one's key.
func (l *lookup) run(ctx context.Context, found func(rows *column.Batch, numbers []int) error) error {
	const workers = 1 + query.FilesAhead
	visits := slices.Collect(maps.Values(l.byFile))
	list := make([]filegroup.Slice, len(visits))
	for i, v := range visits {
		list[i] = v.slice
	}
	reader := filegroup.NewReader(l.snapshot).ForLookup(ctx, list, l.query.Input, l.query.Memory)
	return parallel.Each(ctx, workers, visits, func(ctx context.Context, _ int, v *visit) error {
		want := filegroup.Selection{Columns: l.query.Input, Filter: v.keys, Memory: memory.Each(l.query.Memory, workers)}
		for b, err := range reader.Select(ctx, v.slice, want) {
			if err != nil {
				return l.snapshot.Explain(ctx, err)
			}
			var rows []column.Ref
			var numbers []int
			v.keys.Each(b, func(row int, candidates []int) {
				for _, number := range candidates {
					if l.filters[number].TakesRow(b, row) {
						rows = append(rows, column.Ref{Row: uint32(row)})
						numbers = append(numbers, number)
					}
				}
			})
			picked, err := b.Pick(l.query.Output, rows)
			if err != nil {
				return err
			}
			if err := found(picked, numbers); err != nil {
				return err
			}
		}
		return nil
	})
}

func hasColumn(where []Condition, name string) bool {
	return slices.ContainsFunc(where, func(c Condition) bool { return c.Column == name })
}
