package adopt_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/services/adopt"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline/commit"
	"github.com/bucketlake/bucketlake/writer"
)

func TestBucketIndexedTableKeepsItsFiles(t *testing.T) {
	rows := items(0, 60, "old")
	store := disown(t, ownTable(t, layout(table.BucketIndex, 6), "", rows))
	wantRefused(t, store, adopt.Job{}, "give it with writer.Adoption.Buckets; every key fits writer.Adoption.Buckets 6$")
	wantRefused(t, store, adopt.Job{Buckets: 12}, `with 12 buckets by id, the key "\d+" belongs in bucket \d+, .*every key fits writer.Adoption.Buckets 6$`)
	wantRefused(t, store, adopt.Job{Buckets: 3}, "every key fits writer.Adoption.Buckets 6$")
	before := contents(t, store)
	if _, err := try(t.Context(), store, adopt.Job{Buckets: 6, DryRun: true}); err != nil || !maps.Equal(before, contents(t, store)) {
		t.Errorf("the dry run changed the table, or failed: %v", err)
	}
	files := tabletest.Current(t, store)
	if res := run(t, store, adopt.Job{Buckets: 6}); res.Rebucketed || res.Rows != 60 || tabletest.Current(t, store)[0].BasePath() != files[0].BasePath() {
		t.Errorf("got %+v", res)
	}
	check(t, upsert(t, store, items(30, 70, "new")...))
	wantRows(t, store, reader.Query{}, rows[:30], items(30, 70, "new"))
	if !run(t, store, adopt.Job{}).Already {
		t.Error("it was adopted twice")
	}
	wantRefused(t, store, adopt.Job{Buckets: 5}, "bucket count 6, not 5")
}

func TestBucketColumnsAreFound(t *testing.T) {
	l := layout(table.BucketIndex, 5)
	l.Key, l.BucketBy = []string{"value", "id"}, []string{"id"}
	store := disown(t, ownTable(t, l, "", items(0, 60, "v")))
	wantRefused(t, store, adopt.Job{Buckets: 5}, "every key fits writer.Adoption.Buckets 5 with writer.Adoption.BucketBy id$")
	run(t, store, adopt.Job{Buckets: 5, BucketBy: []string{"id"}})
}

func TestHistoryOfAnotherCountIsNotPruned(t *testing.T) {
	rows := items(0, 20, "old")
	store := disown(t, ownTable(t, layout(table.BucketIndex, 3), "", rows))
	res := run(t, store, adopt.Job{Buckets: 5, Rebucket: true})
	for i, row := range rows {
		q := where("id", row.ID)
		wantRows(t, store, q, rows[i:i+1])
		q.AsOf = res.Before
		wantRows(t, store, q, rows[i:i+1])
	}
}

func TestDuplicatesAreDroppedOnlyOnRequestAndRestoreBringsThemBack(t *testing.T) {
	rows, later := items(0, 10, "first"), items(4, 7, "second")
	later[0].Version = 0
	store := ownTable(t, layout(table.BloomIndex, 2), "", rows)
	tabletest.Careless{Blind: true}.Write(t, store, func(view storage.Store) { check(t, upsert(t, view, later...)) })
	wantRefused(t, disown(t, store), adopt.Job{}, `more than once: .*the key "\d+".*writer.Adoption.DropDuplicates .* would drop 3$`)
	res := run(t, store, adopt.Job{DropDuplicates: true})
	if res.Duplicates != 3 {
		t.Errorf("got %+v", res)
	}
	wantRows(t, store, reader.Query{}, rows[:5], later[1:], rows[7:])
	_, err := restoreTo(t.Context(), store, res.Before)
	check(t, err)
	wantRows(t, store, reader.Query{}, rows, later)
}

func TestRestoreHandsTheTableBack(t *testing.T) {
	for _, kind := range types {
		l, rows := layout(table.BloomIndex, 2), items(0, 20, "old")
		l.Type = kind
		store := disown(t, ownTable(t, l, "", rows))
		res := run(t, store, adopt.Job{})
		w, err := openWriter(t, store)
		check(t, err)
		_, err = writer.Upsert(t.Context(), w, items(10, 30, "new"))
		check(t, err)

		back, err := restoreTo(t.Context(), store, res.Before)
		check(t, err)
		wantRows(t, store, reader.Query{}, rows)
		_, err = writer.Upsert(t.Context(), w, rows)
		wantError(t, err, "undone.*writer.Adopt")
		if text := string(tabletest.Get(t, store, properties)); !back.Unadopted || strings.Contains(text, "hoodie.index.") || strings.Contains(text, "hoodie.bucket.") {
			t.Errorf("got %+v, and the properties\n%s", back, text)
		}

		_, err = restoreTo(t.Context(), store, back.From)
		check(t, err)
		if run(t, store, adopt.Job{}).Rebucketed {
			t.Error("files that were in their buckets were rewritten")
		}
		check(t, upsert(t, store, items(25, 35, "newer")...))
		wantRows(t, store, reader.Query{}, rows[:10], items(10, 25, "new"), items(25, 35, "newer"))
	}
}

func TestLoneKeyKeepsItsSpelling(t *testing.T) {
	type stored struct {
		Key string `bucketlake:"_hoodie_record_key"`
	}
	for _, kind := range types {
		for lines, want := range map[string]string{"bucketlake.key.named=true": "id:7063", "": "7063"} {
			for _, index := range []table.Index{table.BucketIndex, table.SimpleIndex} {
				l, rows := layout(index, 3), items(0, 20, "old")
				l.Type, l.Partition = kind, []string{"region", "day"}
				store := disown(t, ownTable(t, l, lines, rows))
				run(t, store, adopt.Job{Buckets: 3})
				rows[7].Value = "new"
				check(t, upsert(t, store, rows[7]))
				w, err := openWriter(t, store)
				check(t, err)
				_, err = writer.Delete(t.Context(), w, rows[:1])
				check(t, err)
				wantRows(t, store, reader.Query{}, rows[1:])
				if got := tabletest.Rows[stored](t, store, where("id", 7063)); !slices.Equal(got, []stored{{want}}) {
					t.Errorf("%s, %s: the keys are %q, want %s", kind, index, got, want)
				}
				tabletest.Verify(t, store)
			}
		}
	}
}

func TestKeysOfBothSpellingsAreRefused(t *testing.T) {
	l := layout(table.SimpleIndex, 1)
	l.Partition = []string{"region", "day"}
	store := ownTable(t, l, "", items(0, 4, "bare"))
	tabletest.Careless{Blind: true, Properties: "bucketlake.key.named=true"}.Write(t, store, func(view storage.Store) { check(t, upsert(t, view, items(0, 4, "named")...)) })
	wantRefused(t, disown(t, store), adopt.Job{DropDuplicates: true}, "in two ways")
}

func TestPartitionPathsKeepTheirSpelling(t *testing.T) {
	const raw = "hoodie.datasource.write.hive_style_partitioning=false\nhoodie.datasource.write.partitionpath.urlencode=false\n"
	const timed = raw + "hoodie.table.keygenerator.class=org.apache.hudi.keygen.TimestampBasedKeyGenerator\n" +
		"hoodie.keygen.timebased.timestamp.type=DATE_STRING\nhoodie.keygen.timebased.input.dateformat=yyyyMMdd\nhoodie.keygen.timebased.output.dateformat=yyyy/MM"
	for _, c := range []struct{ lines, old, added, folder, bad string }{
		{raw, "a b", "c:d", "c:d", "../x"},
		{raw + "bucketlake.partition.slashes=1", "asia/india", "asia/nepal", "asia/nepal", "asia"},
		{timed, "20240115", "20240220", "2024/02", "soon"},
	} {
		rows := []item{{ID: 1, Region: c.old, Version: 1}, {ID: 2, Region: c.old, Version: 1}}
		store := disown(t, ownTable(t, layout(table.BloomIndex, 1), c.lines, rows))
		editProperties(t, store, `hoodie.keygen.timebased.timestamp.type`, "")
		run(t, store, adopt.Job{})
		rows[0].Value, rows[1] = "new", item{ID: 3, Region: c.added, Version: 1}
		check(t, upsert(t, store, rows...))
		wantError(t, upsert(t, store, item{ID: 4, Region: c.bad}), "partition value")
		w, err := openWriter(t, store)
		check(t, err)
		_, err = writer.Delete(t.Context(), w, []item{{ID: 2, Region: c.old, Version: 5}})
		check(t, err)
		check(t, upsert(t, store, item{ID: 2, Region: c.old, Version: 4}))
		wantRows(t, store, where("region", c.old), rows[:1])
		wantRows(t, store, where("region", c.added), rows[1:])
		marker := string(tabletest.Get(t, store, c.folder+"/.hoodie_partition_metadata"))
		if deep := strings.HasSuffix(marker, "partitionDepth=2\n"); deep != strings.Contains(c.folder, "/") {
			t.Errorf("the marker of %s is %q", c.folder, marker)
		}
		purged, err := w.Purge(t.Context(), where("region", c.old).Where...)
		if c.lines == timed { // a formatted time does not spell the value
			check(t, err)
		} else {
			wantError(t, err, "in the partition's name")
		}
		if wantRows(t, store, reader.Query{}, rows[1:]); purged.Deleted != 1 {
			t.Errorf("got %+v", purged)
		}
		tabletest.Verify(t, store)
	}
}

func TestWhatIsNotSupportedIsRefusedByName(t *testing.T) {
	base := contents(t, disown(t, ownTable(t, layout(table.BloomIndex, 1), "", items(0, 4, "v"))))
	for lines, want := range map[string]string{
		"hoodie.table.cdc.enabled=true":                         "change logs",
		"hoodie.compaction.payload.class=my.Payload":            "my.Payload",
		"hoodie.table.keygenerator.class=my.Keys":               "key generator is my.Keys",
		"hoodie.table.recordkey.fields=":                        "no key columns",
		"hoodie.table.recordkey.fields=a.b":                     `no column "a.b"`,
		"hoodie.table.recordkey.fields=day":                     `has the key "\d+", where .* give "1"`,
		"hoodie.table.precombine.field=gone":                    `no column "gone"`,
		"hoodie.index.type=GLOBAL_BLOOM":                        "GLOBAL_BLOOM; global",
		"hoodie.index.bucket.engine=CONSISTENT_HASHING":         "consistent hashing",
		"hoodie.allow.operation.metadata.field=true":            "operation.metadata.field",
		"hoodie.datasource.write.hive_style_partitioning=false": `belongs in the partition "eu"`,

		"hoodie.table.keygenerator.class=org.apache.hudi.keygen.TimestampBasedKeyGenerator": "output.dateformat",
	} {
		store := storeOf(t, base)
		editProperties(t, store, "none", lines)
		wantRefused(t, store, adopt.Job{}, want)
	}
	for name, want := range map[string]string{
		".hoodie/.schema/1.schemacommit":                                             "schema-on-read",
		".hoodie/.bucket_index/consistent_hashing_metadata/p/0.hashing_meta":         "consistent hashing",
		".hoodie/.bucket_index/partition_bucket_index_meta/configs/0.hashing_config": "per partition",
		".hoodie/20200101000000000.inflight":                                         "commit 20200101000000000 is inflight",
		".hoodie/20200101000000000.replacecommit.requested":                          "replacecommit .* is requested",
		tabletest.Current(t, storeOf(t, base))[0].BasePath():                         `\.parquet`,
	} {
		store := storeOf(t, base)
		tabletest.Put(t, store, name, nil)
		wantRefused(t, store, adopt.Job{}, want)
	}
}

func TestTypeThatIsWrittenInAnotherFormNeedsARewrite(t *testing.T) {
	store := disown(t, ownTable(t, layout(table.BucketIndex, 2), "", items(0, 9, "v")))
	const enum = `{"type":"record","name":"r","fields":[{"name":"id","type":"long"},{"name":"region","type":"string"},{"name":"day","type":"long"},` +
		`{"name":"version","type":"long"},{"name":"value","type":{"type":"enum","name":"e","symbols":["v"]}}]}`
	tabletest.Put(t, store, ".hoodie/29990101000000000.commit", []byte(`{"partitionToWriteStats":{},"extraMetadata":{"schema":"`+strings.ReplaceAll(enum, `"`, `\"`)+`"}}`))
	wantRefused(t, store, adopt.Job{Buckets: 2}, "column value has the Avro type enum.*writer.Adoption.Rebucket")
	run(t, store, adopt.Job{Buckets: 2, Rebucket: true})
}

func TestTimelineTurnsToUTCUnlessItIsAhead(t *testing.T) {
	for ahead, want := range map[time.Duration]string{-8 * time.Hour: "UTC", 8 * time.Hour: "LOCAL"} {
		store := ownTable(t, layout(table.BloomIndex, 1), "hoodie.table.timeline.timezone=LOCAL")
		local := commit.Timing{Now: func() time.Time { return time.Now().Add(ahead) }}
		w, err := writer.Open(t.Context(), "", tabletest.Timed(store, local))
		check(t, err)
		_, err = writer.Upsert(t.Context(), w, items(0, 6, "old"))
		check(t, err)
		time.Sleep(3 * time.Millisecond) // an instant may be a millisecond past its clock
		run(t, disown(t, store), adopt.Job{})
		check(t, upsert(t, store, items(3, 9, "new")...))
		wantRows(t, store, reader.Query{}, items(0, 3, "old"), items(3, 9, "new"))
		if !strings.Contains(string(tabletest.Get(t, store, properties)), "timezone="+want) {
			t.Errorf("%s ahead, the zone is not %s", ahead, want)
		}
	}
}

func TestOwnTableLosesAMetadataTable(t *testing.T) {
	store := ownTable(t, layout(table.BucketIndex, 2), "", items(0, 4, "v"))
	editProperties(t, store, "none", "hoodie.table.metadata.partitions=files")
	tabletest.Put(t, store, ".hoodie/metadata/files/x", nil)
	wantError(t, upsert(t, store, item{}), "metadata table")
	if res := run(t, store, adopt.Job{}); !res.Already || !res.MetadataTable || len(tabletest.Objects(t, store, ".hoodie/metadata")) > 0 {
		t.Errorf("got %+v", res)
	}
	check(t, upsert(t, store, item{}))
}

func TestWriterAdoptsOnceAndThenOpens(t *testing.T) {
	store := disown(t, ownTable(t, layout(table.SimpleIndex, 1), "", items(0, 4, "old")))
	opts := &writer.Options{Storage: *tabletest.In(store), Settings: table.Settings{Compression: table.Zstd}, Logger: quiet}
	for range 2 {
		w, err := writer.Adopt(t.Context(), "", writer.Adoption{Buckets: 3, DropDuplicates: true}, opts)
		check(t, err)
		if tbl := tabletest.Of(w); tbl.Layout().Buckets != 3 || tbl.Settings().Compression != table.Zstd {
			t.Errorf("got %+v and %+v", tbl.Layout(), tbl.Settings())
		}
		_, err = writer.Upsert(t.Context(), w, items(2, 6, "new"))
		check(t, err)
	}
	wantRows(t, store, reader.Query{}, items(0, 2, "old"), items(2, 6, "new"))
}

func TestTimestampTypeIsInferredStoredAndGuarded(t *testing.T) {
	const prefix = "\nhoodie.keygen.timebased."
	for kind, day := range map[string]int64{"UNIX_TIMESTAMP": 1.7e9, "EPOCHMILLISECONDS": 1.7e12, "EPOCHMICROSECONDS": 1.7e15} {
		l := layout(table.SimpleIndex, 1)
		l.Partition = []string{"day"}
		store := disown(t, ownTable(t, l, "hoodie.table.keygenerator.class=org.apache.hudi.keygen.TimestampBasedAvroKeyGenerator"+
			prefix+"output.dateformat=yyyyMMdd"+prefix+"timestamp.type="+kind, []item{{ID: 1, Day: day}}))
		editProperties(t, store, `hoodie.keygen.timebased.timestamp.type`, "")
		run(t, store, adopt.Job{})
		if text := string(tabletest.Get(t, store, properties)); !strings.Contains(text, "timestamp.type="+kind) || !strings.Contains(text, "output.timezone=UTC") {
			t.Errorf("for %s the properties are\n%s", kind, text)
		}
		editProperties(t, store, "none", prefix+"timezone=Asia/Tokyo")
		wantError(t, upsert(t, store, item{}), "bucketlake.checksum")
	}
}

func TestUpgradeThatRespellsKeysStopsWrites(t *testing.T) {
	l := layout(table.BucketIndex, 1)
	l.Partition = []string{"region", "day"}
	store := ownTable(t, l, "", items(0, 2, "v"))
	editProperties(t, store, `hoodie\.table\.version`, "hoodie.table.version=9")
	wantError(t, open(t, store).Writable(), "version 9, which spells a key as id:7")
}

func TestTheFirstViewHasNoRowThatALogReplaced(t *testing.T) {
	l := layout(table.BucketIndex, 1)
	l.Type = table.MergeOnRead
	store := disown(t, ownTable(t, l, "", items(0, 20, "old"), items(5, 15, "new")))
	opts := &writer.Options{Storage: *tabletest.In(store), Logger: quiet, Settings: table.Settings{Iceberg: table.On}}
	w, err := writer.Adopt(t.Context(), "", writer.Adoption{Buckets: 1}, opts)
	check(t, err)
	defer w.Close(t.Context())
	v, err := iceberg.Current(t.Context(), store)
	check(t, err)
	if totals := v.Metadata.Current().Summary; totals["total-records"] != "30" || totals["total-position-deletes"] != "10" {
		t.Errorf("the snapshot has %v", totals)
	}
}
