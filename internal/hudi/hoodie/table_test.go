package hoodie

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/internal/hudi/counts"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
)

const columns = "id BIGINT, name STRING, region STRING, at TIMESTAMP, score DOUBLE, blob BINARY, tags ARRAY<STRING>"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, part string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v\nwant %v with %q", err, kind, part)
	}
}

func define(t *testing.T, dir, sql string, layout table.Layout) (*Table, error) {
	t.Helper()
	s, err := record.ParseSchema(sql)
	must(t, err)
	return Define(t.Context(), dir, s, layout, table.Settings{}, nil)
}

// create stores a table in a new folder, and opens it again.
func create(t *testing.T, layout table.Layout) (*Table, string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "orders")
	tbl, err := define(t, dir, columns, layout)
	must(t, err)
	must(t, tbl.Create(t.Context()))
	tbl, err = Open(t.Context(), dir, nil)
	must(t, err)
	return tbl, dir
}

// list spells the lists of a layout briefly.
var list = strings.Fields

func TestLayoutIsStoredWithItsDefaults(t *testing.T) {
	id := list("id")
	for _, c := range []struct {
		given, want table.Layout
		generator   string
	}{
		{table.Layout{Key: id}, table.Layout{Key: id, Partition: []string{}, Index: table.BucketIndex, Buckets: 4, BucketBy: id, Hash: table.HudiHash}, "Nonpartitioned"},
		{
			table.Layout{Key: list("name id"), BucketBy: list("id name"), Hash: table.SparkHash},
			table.Layout{Key: list("name id"), Partition: []string{}, Index: table.BucketIndex, Buckets: 4, BucketBy: list("id name"), Hash: table.SparkHash},
			"Nonpartitioned",
		},
		{
			table.Layout{Key: id, Partition: list("region"), Index: table.BloomIndex, Buckets: 1},
			table.Layout{Key: id, Partition: list("region"), Index: table.BloomIndex, Buckets: 1, BucketBy: []string{}}, "Simple",
		},
		{
			table.Layout{Key: list("name id region"), Partition: []string{"d = DAY(at)"}, Ordering: "score", Buckets: counts.Max, BucketBy: list("region name")},
			table.Layout{Key: list("name id region"), Partition: list("d=day(at)"), Ordering: "score", Index: table.BucketIndex, Buckets: counts.Max, BucketBy: list("name region"), Hash: table.HudiHash},
			"Complex",
		},
	} {
		tbl, _ := create(t, c.given)
		c.want.Type, c.want.Version = table.CopyOnWrite, 6
		if got := tbl.Layout().Layout; !reflect.DeepEqual(got, c.want) {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
		if got := tbl.props["hoodie.table.keygenerator.class"]; got != "org.apache.hudi.keygen."+c.generator+"KeyGenerator" {
			t.Errorf("%+v has the generator %s", c.given, got)
		}
		must(t, errors.Join(tbl.Require(c.given), tbl.Require(table.Layout{}), tbl.Writable()))
	}
}

func TestTypeAndVersionAreStored(t *testing.T) {
	for _, ordering := range []string{"", "at"} {
		tbl, _ := create(t, table.Layout{Key: list("id"), Ordering: ordering, Type: table.MergeOnRead, Version: 9})
		if l := tbl.Layout(); l.Type != table.MergeOnRead || l.Version != 9 || l.Ordering != ordering {
			t.Errorf("got %+v", l)
		}
		wantError(t, tbl.Require(table.Layout{Type: table.CopyOnWrite, Version: 6}), table.ErrLayoutMismatch, "type mor, not cow; table version 9, not 6")
	}
}

func TestDerivedColumnsJoinTheSchema(t *testing.T) {
	tbl, _ := create(t, table.Layout{Key: list("id"), Partition: list("y=year(at) m=month(at) d=day(at) h=hour(at)")})
	s, err := tbl.FirstSchema()
	must(t, err)
	if want := columns + ", y INT, m STRING, d DATE, h STRING"; s.String() != want {
		t.Errorf("got %s", s)
	}
}

func TestBadDesignsAreRefusedByName(t *testing.T) {
	id := list("id")
	for want, layout := range map[string]table.Layout{
		"needs a key":                            {},
		`key: there is no column "nope"`:         {Key: list("nope")},
		"key: column score is DOUBLE":            {Key: list("score")},
		"key: column blob is BINARY":             {Key: list("blob")},
		"key: column tags is ARRAY":              {Key: list("tags")},
		`"id" is listed twice`:                   {Key: list("id id")},
		`the type is "x"`:                        {Key: id, Type: "x"},
		"version is 8":                           {Key: id, Version: 8},
		"count is -1":                            {Key: id, Buckets: -1},
		"count is 100001":                        {Key: id, Buckets: counts.Max + 1},
		`use table.Layout.Key "region,id"`:       {Key: id, BucketBy: list("region")},
		`bucket columns: there is no column "x"`: {Key: id, BucketBy: list("x")},
		`partition: there is no column "x"`:      {Key: id, Partition: list("x")},
		"'at_day=day(at)'":                       {Key: id, Partition: list("at")},
		"score is DOUBLE, which cannot name":     {Key: id, Partition: list("score")},
		"column name is STRING, not a DATE":      {Key: id, Partition: list("d=day(name)")},
		"needs a name of its own":                {Key: id, Partition: list("at=day(at)")},
		"but the schema has name STRING":         {Key: id, Partition: list("name=day(at)")},
		`"d" is listed twice`:                    {Key: id, Partition: list("d=day(at) d")},
		`ordering: there is no column "x"`:       {Key: id, Ordering: "x"},
		"ordering: column tags is ARRAY":         {Key: id, Ordering: "tags"},
	} {
		_, err := define(t, t.TempDir(), columns, layout)
		wantError(t, err, table.ErrBadInput, want)
	}
	for want, sql := range map[string]string{"_hoodie_record_key": "id INT, _hoodie_record_key STRING", "a,b": "id INT, `a,b` INT"} {
		_, err := define(t, t.TempDir(), sql, table.Layout{Key: id})
		wantError(t, err, table.ErrBadInput, want)
	}
}

func TestAnotherLayoutIsRefusedWithBothValues(t *testing.T) {
	tbl, _ := create(t, table.Layout{Key: list("id name")})
	for want, layout := range map[string]table.Layout{
		"key id,name, not name,id":                             {Key: list("name id")},
		"partition none, not d=day(at)":                        {Partition: list("d=day(at)")},
		"bucket columns id,name, not id":                       {BucketBy: list("id")},
		"ordering column none, not at; bucket count 4, not 60": {Ordering: "at", Buckets: 60},
	} {
		wantError(t, tbl.Require(layout), table.ErrLayoutMismatch, want)
	}
}

func TestCreateNeedsAnEmptyFolder(t *testing.T) {
	tbl, dir := create(t, table.Layout{Key: list("id")})
	wantError(t, tbl.Create(t.Context()), table.ErrExists, dir)
	must(t, os.WriteFile(filepath.Join(dir, "data.parquet"), nil, 0o666))
	wantError(t, tbl.Create(t.Context()), table.ErrExists, dir)
	must(t, os.RemoveAll(filepath.Join(dir, ".hoodie")))
	wantError(t, tbl.Create(t.Context()), table.ErrBadInput, "data.parquet")
	_, err := Open(t.Context(), dir, nil)
	wantError(t, err, table.ErrNotFound, dir)
}

func TestNameIsOneThatAvroTakes(t *testing.T) {
	for folder, want := range map[string]string{"orders": "orders", "2024-é.x": "_2024___x"} {
		tbl, err := define(t, filepath.Join(t.TempDir(), folder), columns, table.Layout{Key: list("id")})
		if must(t, err); tbl.Name() != want {
			t.Errorf("%s is named %s, want %s", folder, tbl.Name(), want)
		}
	}
}

func TestAlterChangesOnlyWhatItIsTold(t *testing.T) {
	tbl, _ := create(t, table.Layout{Key: list("id")})
	for _, c := range []struct {
		change func(*table.Settings)
		want   table.Settings
	}{
		{func(s *table.Settings) { s.Compression = table.Zstd }, table.Settings{Compression: table.Zstd, KeepHistory: 24 * time.Hour, KeepDeletes: 7 * 24 * time.Hour, CompactAfter: time.Hour, Iceberg: table.On}},
		{func(s *table.Settings) { s.KeepDeletes = table.KeepNothing }, table.Settings{Compression: table.Zstd, KeepHistory: 24 * time.Hour, KeepDeletes: table.KeepNothing, CompactAfter: time.Hour, Iceberg: table.On}},
		{func(s *table.Settings) { s.SingleWriter = true }, table.Settings{Compression: table.Zstd, KeepHistory: 24 * time.Hour, KeepDeletes: table.KeepNothing, CompactAfter: time.Hour, Iceberg: table.On, SingleWriter: true}},
		{func(s *table.Settings) { *s = table.Settings{KeepDeletes: time.Second} }, table.Settings{Compression: table.Snappy, KeepHistory: 24 * time.Hour, KeepDeletes: time.Second, CompactAfter: time.Hour, Iceberg: table.On}},
	} {
		altered, err := tbl.Alter(t.Context(), c.change) // tbl itself is out of date
		must(t, err)
		stored, err := tbl.Reload(t.Context())
		if must(t, err); altered.Settings() != c.want || stored.Settings() != c.want {
			t.Errorf("got %v, and stored %v; want %v", altered.Settings(), stored.Settings(), c.want)
		}
	}
	_, err := tbl.Alter(t.Context(), func(s *table.Settings) { s.Compression = "lzo" })
	wantError(t, err, table.ErrBadInput, "lzo")
}

func TestRacingAltersKeepBothChanges(t *testing.T) {
	tbl, _ := create(t, table.Layout{Key: list("id")})
	altered, err := tbl.Alter(t.Context(), func(s *table.Settings) {
		_, err := tbl.Alter(t.Context(), func(s *table.Settings) { s.Compression = table.Gzip })
		must(t, err)
		s.KeepDeletes = time.Hour
	})
	if must(t, err); altered.Settings() != (table.Settings{Compression: table.Gzip, KeepHistory: 24 * time.Hour, KeepDeletes: time.Hour, CompactAfter: time.Hour, Iceberg: table.On}) {
		t.Errorf("got %v", altered.Settings())
	}
}
