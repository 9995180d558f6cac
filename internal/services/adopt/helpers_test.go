package adopt_test

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/services/adopt"
	"github.com/bucketlake/bucketlake/internal/services/restore"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const properties = ".hoodie/hoodie.properties"

var (
	check = tabletest.Check
	quiet = slog.New(slog.DiscardHandler)
	types = []table.Type{table.CopyOnWrite, table.MergeOnRead}
)

// fixture unpacks a table that Hudi wrote.
func fixture(t *testing.T, name string) storage.Store {
	t.Helper()
	archive, err := zip.OpenReader(testenv.Shared(t, "fixtures", "hudi", name+".zip"))
	check(t, err)
	defer archive.Close()
	store := storage.NewMemory()
	for _, f := range archive.File {
		if inside, ok := strings.CutPrefix(f.Name, name[len("cow_"):]+"/"); ok && !f.FileInfo().IsDir() {
			data, err := fs.ReadFile(archive, f.Name)
			check(t, err)
			tabletest.Put(t, store, inside, data)
		}
	}
	return store
}

type item struct {
	ID      int64
	Region  string
	Day     int64
	Version int64
	Value   string
}

func items(first, end int64, value string) (rows []item) {
	for id := first; id < end; id++ {
		rows = append(rows, item{ID: id * 1009, Region: []string{"eu", "us"}[id%2], Day: 1, Version: 1, Value: value})
	}
	return rows
}

func layout(index table.Index, buckets int) table.Layout {
	return table.Layout{Key: []string{"id"}, Partition: []string{"region"}, Ordering: "version", Index: index, Buckets: buckets}
}

// ownTable makes a table of bucketlake's, with lines that override its properties.
func ownTable(t *testing.T, layout table.Layout, lines string, commits ...[]item) storage.Store {
	t.Helper()
	store := storage.NewMemory()
	columns, err := record.SchemaOf[item]()
	check(t, err)
	_, err = writer.Create(t.Context(), "", columns, layout, &writer.Options{Storage: *tabletest.In(store), Settings: table.Settings{Iceberg: table.Off}})
	check(t, err)
	editProperties(t, store, `bucketlake\.checksum`, lines)
	for _, rows := range commits {
		check(t, upsert(t, store, rows...))
	}
	return store
}

// editProperties drops the lines that start with a pattern, and adds others.
func editProperties(t *testing.T, store storage.Store, drop, add string) {
	kept := regexp.MustCompile(`(?m)^(`+drop+`).*\n`).ReplaceAll(tabletest.Get(t, store, properties), nil)
	tabletest.Put(t, store, properties, append(kept, add+"\n"...))
}

// disown leaves a table as Hudi would have made it: with no word of its index.
func disown(t *testing.T, store storage.Store) storage.Store {
	editProperties(t, store, `bucketlake|hoodie\.(index|bucket|metadata|write)\.`, "")
	check(t, store.Delete(t.Context(), tabletest.Objects(t, store, ".hoodie/.bucketlake")...))
	return store
}

func open(t *testing.T, store storage.Store) *hoodie.Table {
	t.Helper()
	tbl, err := hoodie.Open(t.Context(), "", tabletest.In(store))
	check(t, err)
	return tbl
}

func openWriter(t *testing.T, store storage.Store) (*writer.Writer, error) {
	return writer.Open(t.Context(), "", &writer.Options{Storage: *tabletest.In(store), Logger: quiet})
}

func upsert[T any](t *testing.T, store storage.Store, rows ...T) error {
	w, err := openWriter(t, store)
	if err == nil {
		_, err = writer.Upsert(t.Context(), w, rows)
	}
	return err
}

func try(ctx context.Context, store storage.Store, job adopt.Job) (adopt.Result, error) {
	return tryWith(ctx, store, job, write.Overrides{})
}

func tryWith(ctx context.Context, store storage.Store, job adopt.Job, how write.Overrides) (res adopt.Result, err error) {
	tbl, err := hoodie.Open(ctx, "", tabletest.In(store))
	if err != nil {
		return res, err
	}
	return job.Run(ctx, tabletest.Engine(tbl, writer.Options{Memory: 32 << 20, Parallel: 1, Engine: how}))
}

func run(t *testing.T, store storage.Store, job adopt.Job) adopt.Result {
	t.Helper()
	res, err := try(t.Context(), store, job)
	check(t, err)
	tabletest.Verify(t, store)
	return res
}

func restoreTo(ctx context.Context, store storage.Store, to string) (restore.Result, error) {
	return restoreWith(ctx, store, to, write.Overrides{})
}

func restoreWith(ctx context.Context, store storage.Store, to string, how write.Overrides) (restore.Result, error) {
	tbl, err := hoodie.Open(ctx, "", tabletest.In(store))
	if err != nil {
		return restore.Result{}, err
	}
	return tabletest.RestoreWith(ctx, tbl, to, writer.Options{Engine: how})
}

func contents(t *testing.T, store storage.Store) map[string]string {
	all := make(map[string]string)
	for _, name := range tabletest.Objects(t, store, "") {
		all[name] = string(tabletest.Get(t, store, name))
	}
	return all
}

func storeOf(t *testing.T, contents map[string]string) storage.Store {
	store := storage.NewMemory()
	for name, data := range contents {
		tabletest.Put(t, store, name, []byte(data))
	}
	return store
}

// wantRefused checks that an adoption fails with words that match a pattern, and changes no byte.
func wantRefused(t *testing.T, store storage.Store, job adopt.Job, pattern string) {
	t.Helper()
	before := contents(t, store)
	_, err := try(t.Context(), store, job)
	wantError(t, err, pattern)
	if !maps.Equal(before, contents(t, store)) {
		t.Errorf("the table was changed before: %v", err)
	}
}

func wantError(t *testing.T, err error, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(fmt.Sprint(err)) {
		t.Errorf("got %v, want %s", err, pattern)
	}
}

func wantRows(t *testing.T, store storage.Store, q reader.Query, want ...[]item) {
	t.Helper()
	order := func(a, b item) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Region, b.Region), cmp.Compare(a.Value, b.Value))
	}
	got := slices.SortedFunc(slices.Values(tabletest.Rows[item](t, store, q)), order)
	if want := slices.SortedFunc(slices.Values(slices.Concat(want...)), order); !slices.Equal(got, want) {
		t.Fatalf("the rows are\n%v, want\n%v", got, want)
	}
}

// wantRightOrRefused checks that a write, which changes no value, doubles no key.
func wantRightOrRefused(t *testing.T, store storage.Store, rows []item) {
	t.Helper()
	wantRows(t, store, reader.Query{}, rows)
	scratch := storeOf(t, contents(t, store))
	if err := upsert(t, scratch, rows...); !errors.Is(err, table.ErrUnsupported) {
		check(t, err)
		wantRows(t, scratch, reader.Query{}, rows)
	}
}

func where(column string, value any) reader.Query {
	return reader.Query{Where: []reader.Condition{{Column: column, Is: reader.Equal, Value: fmt.Sprint(value)}}}
}
