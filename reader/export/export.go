package export

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/read/query"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/rows/names"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
)

// Engines ignore files whose names start with _. successFile is written last.
const ddlFile, successFile = "_create.sql", "_SUCCESS"

// job is one export.
type job struct {
	Layout
	Options
	table *hoodie.Table
	to    storage.Store
}

// Result is what was exported.
type Result struct {
	// Layout has the defaults filled in.
	Layout
	// Location is the folder.
	Location    string
	Rows, Bytes int64
	// DDL is the statement that makes the folder a table of the engine. The folder has it too, as _create.sql.
	DDL string
}

// Table writes the rows that match q to the folder at location, a path or an s3:// URL, which must be empty. Each
// bucket gets one sorted file, even if it has no rows. If the export fails, it removes them.
//
// The layout has the table's bucket columns and count by default. q must read the bucket columns, and have no Limit.
// For Hive, the bucket columns trade places among the others until they are in the order of BucketBy.
func Table(ctx context.Context, r *reader.Reader, q reader.Query, location string, layout Layout, opts Options) (Result, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return Result{}, err
	}
	if q.Limit != 0 {
		return Result{}, fault.BadInput("an export writes all the rows that match, so its query can have no limit")
	}
	j := job{Layout: layout, Options: opts}
	if j.table, err = r.HudiTable().Reload(ctx); err != nil {
		return Result{}, err
	}
	if j.to, err = opts.Storage.Open(ctx, location); err != nil {
		return Result{}, err
	}
	return j.run(ctx, q)
}

func (j job) run(ctx context.Context, q reader.Query) (res Result, err error) {
	if own := j.table.Layout(); own.Index == table.BucketIndex {
		j.Buckets = cmp.Or(j.Buckets, own.Buckets)
		if len(j.BucketBy) == 0 {
			j.BucketBy = own.BucketBy
		}
	}
	if j.Layout, err = j.complete(); err != nil {
		return res, err
	}
	q.SpillDir = cmp.Or(q.SpillDir, j.SpillDir)
	plan, err := reader.Of(j.table).Plan(ctx, q)
	if err != nil {
		return res, err
	}
	columns := (*schema.Schema)(plan.Schema())
	if _, err := j.newBucketer(columns, nil); err != nil {
		return res, err
	}
	if ordered := j.columnOrder(columns.Names()); !slices.Equal(ordered, columns.Names()) {
		q.Columns = ordered
		q.Meta = false // ordered has the meta columns
		if plan, err = reader.Of(j.table).Plan(ctx, q); err != nil {
			return res, err
		}
		columns = (*schema.Schema)(plan.Schema())
	}
	location, err := j.checkFolder(ctx)
	if err != nil {
		return res, err
	}
	res = Result{Layout: j.Layout, Location: j.to.URL(), DDL: j.ddl(tableName(location), location, columns)}
	scratch := spill.NewDir(j.SpillDir)
	defer func() { _ = scratch.Remove() }()
	sorter, err := j.sort(ctx, (*query.Plan)(plan), scratch)
	if err != nil {
		return res, err
	}
	names := make([]string, j.Buckets)
	for bucket := range names {
		names[bucket] = j.fileName(bucket)
		res.Rows += int64(sorter.Count(int32(bucket)))
	}
	if res.Bytes, err = j.write(ctx, sorter, columns, names, res.DDL); err != nil {
		return res, errors.Join(err, j.to.Delete(storage.Detach(ctx), append(names, ddlFile, successFile)...))
	}
	return res, nil
}

// checkFolder refuses a folder that is not empty or is inside a table. It returns the
// absolute location, as an engine would look for a relative one in its warehouse.
func (j job) checkFolder(ctx context.Context) (string, error) {
	location, err := storage.Resolve(j.to.URL())
	if err != nil {
		return "", fmt.Errorf("%s: %w", j.to.URL(), err)
	}
	source, err := storage.Resolve(j.table.URL())
	if err != nil {
		return "", err
	}
	if strings.HasPrefix(location+"/", source+"/") {
		return "", fault.BadInput("%s is within the table, whose readers could take the files for data", j.to.URL())
	}
	if err := hoodie.CheckOutsideTables(ctx, j.to.URL(), j.Storage.Config()); err != nil {
		return "", err
	}
	entries, err := j.to.List(ctx, "")
	if err == nil && len(entries) > 0 {
		return "", fault.BadInput("%s holds %q; an export needs an empty folder", j.to.URL(), entries[0].Name)
	}
	return location, err
}

func tableName(location string) string {
	return strings.ToLower(names.Legal(path.Base(location)))
}

func (j job) sort(ctx context.Context, plan *query.Plan, scratch *spill.Dir) (*spill.Sorter, error) {
	columns := plan.Query().Output
	shapes := column.Shapes(columns)
	format := &merge.Format{Shapes: append(shapes, column.Text, merge.ArrivalShape), SortKey: len(shapes), Arrival: len(shapes) + 1}
	sorter := spill.NewSorter(format, scratch, j.parts().Sorter, j.Parallel)
	current, err := plan.Slices(ctx)
	if err != nil {
		return nil, err
	}
	defer sorter.Seal()
	return sorter, parallel.Each(ctx, j.Parallel, current, func(ctx context.Context, number int, slice filegroup.Slice) error {
		k, err := j.newBucketer(columns, nil)
		if err != nil {
			return err
		}
		var scatter spill.Scatter
		var arrivals column.Vector
		next := uint64(number) << 40 // so that equal keys come in the same order every time
		for b, err := range plan.Read(ctx, slice, false, j.parts().Read) {
			if err != nil {
				return err
			}
			k.read(b)
			arrivals.Reset(merge.ArrivalShape)
			for ; arrivals.Len < b.Rows(); next++ {
				arrivals.Data = binary.LittleEndian.AppendUint64(arrivals.Data, next)
				arrivals.Len++
			}
			if err := sorter.Add(ctx, &scatter, append(column.Pointers(b.Vectors()), &k.keys, &arrivals), k.buckets); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j job) parts() memory.Export { return memory.ForExport(j.Memory, j.Parallel) }

func (j job) write(ctx context.Context, sorter *spill.Sorter, columns *schema.Schema, names []string, ddl string) (int64, error) {
	var written atomic.Int64
	err := parallel.Each(ctx, j.Parallel, names, func(ctx context.Context, bucket int, name string) error {
		rows, err := sorter.Cursor(ctx, int32(bucket), j.parts().Cursor)
		if err != nil {
			return err
		}
		size, err := j.writeFile(ctx, name, columns, rows)
		written.Add(size)
		return err
	})
	if err == nil {
		err = j.to.Put(ctx, ddlFile, []byte(ddl), storage.Condition{})
	}
	if err == nil {
		err = j.to.Put(ctx, successFile, nil, storage.Condition{})
	}
	return written.Load(), err
}

func (j job) writeFile(ctx context.Context, name string, columns *schema.Schema, rows *merge.Cursor) (int64, error) {
	upload, err := j.to.Create(ctx, name)
	if err != nil {
		return 0, err
	}
	defer upload.Abort()
	w := parquet.NewWriter(upload, columns, parquet.Snappy)
	var sortedBy []int
	for _, name := range j.BucketBy {
		sortedBy = append(sortedBy, columns.Column(name).Leaf)
	}
	w.SortedBy(sortedBy)
	var block merge.Block
	for next := rows.Blocks(int(j.parts().RowGroup)); rows.Valid(); {
		if _, err := next(&block); err != nil {
			return 0, err
		}
		if err := w.WriteRowGroup(block.Vectors[:len(columns.Leaves())]); err != nil {
			return 0, err
		}
	}
	if err := w.Close(); err != nil {
		return 0, err
	}
	return w.Size(), upload.Commit()
}
