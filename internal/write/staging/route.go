package staging

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/index"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// Arrival is a row's place in the input. Between rows of one key that tie, the
// greater wins.
func Arrival(split, row int) uint64 { return uint64(split)<<40 | uint64(row) }

func countFrom(first uint64) func(row int) uint64 {
	return func(row int) uint64 { return first + uint64(row) }
}

// Router takes batches into a stage. It is for one goroutine at a time.
type Router struct {
	stage *Stage
	index index.Index
	conformer
	vectors, parts                 []*column.Vector
	recordKeys, sortKeys, arrivals column.Vector
	groups                         []int32
	scatter                        spill.Scatter
	// partitions remembers the partitions seen, by their columns' raw values.
	partitions map[string]*partitionRoute
	values     []byte
	// routes has the route of each distinct partition value of the batch, once that is known.
	routes []*partitionRoute
	// only, if it is set, takes every row.
	only *partitionRoute
	// expected, if it is set, is the only partition that a row may have.
	expected *string
	// buckets has, for each bucket count, the buckets of the batch's rows. A list is empty until it is needed.
	buckets map[int][]int32
	// remembered counts the groups in partitions.
	remembered int
	// unplaced takes a global table's new rows.
	unplaced *partitionRoute
	// file and fields describe the next batch.
	file   string
	fields map[string]bool
	// segment takes the next batch if that starts at nextArrival.
	segment     *segment
	nextArrival uint64
}

type partitionRoute struct {
	path    string
	numbers []int32 // by bucket: the group's number plus one, or 0 if not yet known
}

// NewRouter returns a router. It takes the rows that match one of the rules as deletes.
func (s *Stage) NewRouter(rules ...DeleteWhen) *Router {
	return &Router{
		stage: s, index: s.Index(), conformer: newConformer(s.format, rules, s.opts.Ignored),
		partitions: make(map[string]*partitionRoute), buckets: make(map[int][]int32),
		vectors: make([]*column.Vector, len(s.format.Shapes)), parts: make([]*column.Vector, len(s.format.Key.Columns)),
	}
}

// Add stages a batch whose first row has the given arrival. If the error is bad
// input, which is a *fault.RowError where one row is to blame, the stage is as
// it was. After any other error the stage must not be committed.
func (r *Router) Add(ctx context.Context, b *column.Batch, op change.Op, arrival uint64) error {
	return r.add(ctx, b, b.Named(), false, op, countFrom(arrival))
}

// AddSparse is Add for files, which may lack a column by accident, and for JSON, whose
// writers may leave nulls out. named has a change.ColumnSet of the batch's columns for
// each row, or is nil if all name all. A stage that gets rows this way gets no others.
func (r *Router) AddSparse(ctx context.Context, b *column.Batch, named *column.Vector, op change.Op, arrival uint64) error {
	if err := r.add(ctx, b, named, true, op, countFrom(arrival)); err != nil {
		return err
	}
	r.noteColumns(b, named, arrival)
	return nil
}

func (r *Router) add(
	ctx context.Context, b *column.Batch, named *column.Vector, omitsNulls bool, op change.Op, arrival func(row int) uint64,
) error {
	format := r.format
	r.named = named
	if err := r.conform(r.vectors, b, op); err != nil {
		return err
	}
	if err := r.checkIdentified(named, omitsNulls); err != nil {
		return err
	}
	if format.Partial() {
		r.vectors[format.Present] = r.presentColumns(b.Rows(), named)
	}
	for i, c := range format.Key.Columns {
		r.parts[i] = r.vectors[c.Leaf]
	}
	separators, err := format.Key.Check(r.parts)
	if err != nil {
		return err
	}
	if r.vectors[format.SortKey], err = format.Key.SortKeys(&r.sortKeys, r.parts); err != nil {
		return err
	}
	r.groups = column.Resize(r.groups, b.Rows())
	if err := r.numberGroups(); err != nil {
		return err
	}
	r.arrivals.Reset(merge.ArrivalShape)
	r.arrivals.Len = b.Rows()
	r.vectors[format.Arrival] = &r.arrivals
	for row := range b.Rows() {
		r.arrivals.Data = binary.LittleEndian.AppendUint64(r.arrivals.Data, arrival(row))
	}
	if slices.Contains(r.ops.Data, byte(change.Delete)) {
		r.stage.rows.Deletes.Store(true)
	}
	if separators {
		r.stage.separators.Store(true)
	}
	if !r.stage.puts.Load() && r.hasPuts() {
		r.stage.puts.Store(true)
	}
	r.stage.count.Add(int64(b.Rows()))
	return r.stage.rows.Sorter.Add(ctx, &r.scatter, r.vectors, r.groups)
}

// Measure adds the bytes of a batch to its partitions' sums, and stages nothing.
func (r *Router) Measure(b *column.Batch, bytesByPartition map[string]int64) error {
	if err := r.conform(r.vectors, b, change.Delete); err != nil {
		return err
	}
	rowBytes := int64(b.Size() / max(b.Rows(), 1))
	for row := range b.Rows() {
		route, err := r.partitionOf(row)
		if err != nil {
			return err
		}
		bytesByPartition[route.path] += rowBytes
	}
	return nil
}

// numberGroups finds each row's group.
func (r *Router) numberGroups() error {
	for count, buckets := range r.buckets {
		r.buckets[count] = buckets[:0]
	}
	var route *partitionRoute
	var buckets []int32
	distinct := column.BorrowDictionary()
	defer distinct.Return()
	places := r.distinctPartitions(distinct)
	for row := range r.groups {
		if route == nil || len(r.format.PartitionColumns) > 0 {
			next, err := r.sharedRoute(places, row)
			if err != nil {
				return err
			}
			if route == nil || len(next.numbers) != len(route.numbers) {
				buckets = r.bucketsAmong(len(next.numbers))
			}
			route = next
		}
		bucket := buckets[row]
		if route.numbers[bucket] == 0 {
			route.numbers[bucket] = 1 + r.stage.rows.Number(change.Group{Partition: route.path, Bucket: int(bucket)})
		}
		r.groups[row] = route.numbers[bucket] - 1
	}
	return nil
}

// distinctPartitions returns each row's place in r.routes, which it empties, or nil if rows are not known to share routes.
func (r *Router) distinctPartitions(distinct *column.Dictionary) []int32 {
	const leastRows = 64
	if len(r.format.PartitionColumns) != 1 || r.format.Global || len(r.groups) < leastRows {
		return nil
	}
	values := r.vectors[r.format.PartitionColumns[0].Leaf]
	if len(values.Def) > 0 || !distinct.Build(values) {
		return nil
	}
	r.routes = column.Resize(r.routes, distinct.Values.Len)
	clear(r.routes)
	return distinct.Indexes
}

func (r *Router) sharedRoute(places []int32, row int) (route *partitionRoute, err error) {
	if places == nil {
		return r.routeOf(row)
	}
	if r.routes[places[row]] == nil {
		r.routes[places[row]], err = r.routeOf(row)
	}
	return r.routes[places[row]], err
}

// bucketsAmong returns the bucket that each row of the batch has in a partition of that count.
func (r *Router) bucketsAmong(count int) []int32 {
	if len(r.buckets[count]) == 0 {
		r.buckets[count] = column.Resize(r.buckets[count], len(r.groups))
		r.index.Route(r.buckets[count], count, index.KeysOf(r.format.Key, r.parts, &r.recordKeys))
	}
	return r.buckets[count]
}

func (r *Router) partitionOf(row int) (*partitionRoute, error) {
	if r.only != nil {
		return r.only, nil
	}
	values, err := r.partitionValues(row)
	if err != nil {
		return nil, err
	}
	if route := r.partitions[string(values)]; route != nil {
		return route, nil
	}
	path, err := r.path(row)
	if err != nil {
		return nil, err
	}
	if r.expected != nil && path != *r.expected {
		return nil, &fault.RowError{Row: row, Cause: fmt.Errorf("it belongs in the partition %q; run %s first",
			path, fault.Option("writer.Writer.Repair"))}
	}
	const maxRemembered = 1 << 18
	if r.remembered > maxRemembered {
		clear(r.partitions)
		r.remembered = 0
	}
	route, err := r.newRoute(path)
	if err == nil {
		r.partitions[string(values)] = route
		r.remembered += len(route.numbers)
	}
	return route, err
}

// partitionValues returns a key for r.partitions. Rows of different partitions never have the same.
func (r *Router) partitionValues(row int) ([]byte, error) {
	columns := r.format.PartitionColumns
	switch {
	case r.format.Paths.Timed(): // few rows share a value
		path, err := r.path(row)
		return []byte(path), err
	case len(columns) == 1:
		return r.vectors[columns[0].Leaf].ValueOrNil(row), nil
	}
	r.values = r.values[:0]
	for _, c := range columns {
		value := r.vectors[c.Leaf].ValueOrNil(row)
		r.values = append(binary.AppendUvarint(r.values, uint64(len(value))), value...)
	}
	return r.values, nil
}

func (r *Router) path(row int) (_ string, err error) {
	folders := make([]string, len(r.format.PartitionColumns))
	for i, c := range r.format.PartitionColumns {
		if folders[i], err = r.format.Paths.Folder(i, r.vectors[c.Leaf].ValueOrNil(row)); err != nil {
			return "", &fault.RowError{Row: row, Column: c.Name, Cause: err}
		}
	}
	return strings.Join(folders, "/"), nil
}

func (r *Router) newRoute(path string) (*partitionRoute, error) {
	return &partitionRoute{path, make([]int32, r.stage.layout.BucketsIn(path))}, r.stage.rows.Admit(path)
}

// Confine sends all further rows to one partition, whatever their columns say.
// It is for tombstones, which store no partition values.
func (r *Router) Confine(partition string) (err error) {
	r.only, err = r.newRoute(partition)
	return err
}
