package verify_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/reader/verify"
	"github.com/bucketlake/bucketlake/table"
)

func TestWhatCarelessWritersLeave(t *testing.T) {
	tabletest.EachKind(t, tabletest.Kinds[:2], func(t *testing.T, kind tabletest.Kind) {
		type sums = map[verify.Kind]int64
		blind := tabletest.Careless{Blind: true}
		for name, c := range map[string]struct {
			index  table.Index
			writer tabletest.Careless
			want   sums
		}{
			// The keys 0 to 9 hash to 79 to 88, so half of them go to buckets 2 and 3 of 4, and back to 0 and 1 of 2.
			"more buckets":  {table.BucketIndex, tabletest.Careless{Properties: "hoodie.bucket.index.num.buckets=4"}, sums{verify.NoSuchBucket: 2, verify.DoubledKey: 5}},
			"three buckets": {table.BucketIndex, tabletest.Careless{Properties: "hoodie.bucket.index.num.buckets=3"}, sums{verify.NoSuchBucket: 1, verify.WrongBucket: 4, verify.DoubledKey: 7}},
			"another index": {table.BucketIndex, tabletest.Careless{Blind: true, Properties: "hoodie.index.type=SIMPLE\nbucketlake.first.file.groups=1"}, sums{verify.NoSuchBucket: 1, verify.DoubledKey: 10}},
			"twin groups":   {table.BucketIndex, blind, sums{verify.TwinGroups: 2, verify.DoubledKey: 10}},
			"bloom index":   {table.BloomIndex, blind, sums{verify.DoubledKey: 10}},
			"simple index":  {table.SimpleIndex, blind, sums{verify.DoubledKey: 10}},
		} {
			t.Run(name, func(t *testing.T) {
				store := newTableOf(t, kind, c.index, 2)
				upsert(t, store, items("eu", 0, 10, 1), items("us", 0, 10, 1))
				c.writer.Write(t, store, func(s storage.Store) { upsert(t, s, items("eu", 0, 10, 2)) })
				if got := run(t, store, verify.Options{}).Findings; !maps.Equal(rowsByKind(got), c.want) {
					t.Errorf("got %v, want %v: %q", rowsByKind(got), c.want, got)
				}
			})
		}
	})
}

func TestATombstoneInTheWrongBucket(t *testing.T) {
	store := newTable(t, table.BucketIndex, 2)
	tabletest.Careless{Properties: "hoodie.bucket.index.num.buckets=1"}.Write(t, store, func(s storage.Store) { remove(t, s, items("eu", 0, 1, 1)) })
	wantFindings(t, store, "wrong-bucket: "+tabletest.Current(t, store)[0].BasePath()+`: the key "0" belongs in bucket 1 of 2`)
}

func TestDoubledAndMisplacedRowsInOneFile(t *testing.T) {
	type row struct {
		ID     int64  `parquet:"id"`
		Region string `parquet:"region"`
	}
	store := newTable(t, table.BucketIndex, 1)
	check(t, open(t, store).Alter(t.Context(), func(s *table.Settings) { s.Iceberg = table.Off })) // it would notice the other file
	instant := upsert(t, store, items("eu", 0, 1, 1))
	file := tabletest.Current(t, store)[0].BasePath()
	var data bytes.Buffer
	check(t, parquet.Write(&data, []row{{3, "eu"}, {1, "us"}, {3, "eu"}, {2, "a b"}}))
	tabletest.Put(t, store, file, data.Bytes())
	tabletest.Put(t, store, ".hoodie/"+instant+".commit", []byte(`{"partitionToWriteStats":{"region=eu":[{"fileId":"`+
		tabletest.Current(t, store)[0].FileID+`","path":"`+file+`"}]}}`))
	got := wantFindings(t, store, "doubled-key: "+file+`: the key "3" is twice in this file`, "wrong-partition: "+file)
	if f := got[1]; f.Rows != 2 || !slices.Equal(f.BelongIn, []string{"region=a b", "region=us"}) {
		t.Errorf("got %#v", f)
	}
}

func TestDoubledKeysAreFoundAcrossSpills(t *testing.T) {
	store := newTable(t, table.SimpleIndex, 2)
	upsert(t, store, items("eu", 0, 30_000, 1))
	tabletest.Careless{Blind: true}.Write(t, store, func(s storage.Store) { upsert(t, s, items("eu", 29_000, 40_000, 1)) })
	opts := verify.Options{Memory: 512 << 10, SpillDir: t.TempDir()}
	if got := rowsByKind(run(t, store, opts).Findings); !maps.Equal(got, map[verify.Kind]int64{verify.DoubledKey: 1000}) {
		t.Errorf("got %v", got)
	}
	if left, _ := os.ReadDir(opts.SpillDir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}

	opts.SpillDir = filepath.Join(opts.SpillDir, "file")
	check(t, os.WriteFile(opts.SpillDir, nil, 0o600))
	tbl, err := hoodie.Open(t.Context(), "", tabletest.In(store))
	check(t, err)
	if report, err := verify.Table(t.Context(), reader.Of(tbl), opts); err == nil {
		t.Errorf("with nowhere to spill, got %+v, want an error", report)
	}
}
