package glue

import (
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/hudientry"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/load"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

var (
	orders = Name{"shop", "orders"}
	check  = tabletest.Check
)

func TestMain(m *testing.M) {
	tabletest.PublishInBackground()
	m.Run()
}

// fixture is a table with a partition for each number, and a Glue for it.
type fixture struct {
	*fakeGlue
	storage *table.Storage
	table   *hoodie.Table
}

// newFixture makes a copy-on-write table with no Iceberg view.
func newFixture(t *testing.T) fixture { return newFixtureOf(t, table.CopyOnWrite, table.Off) }

func newFixtureOf(t *testing.T, kind table.Type, view table.Switch) fixture {
	f := fixture{fakeGlue: newFakeGlue(t), storage: tabletest.In(storage.NewMemory())}
	layout := table.Layout{Key: []string{"id"}, Partition: []string{"p"}, Buckets: 1, Type: kind}
	opts := &writer.Options{Storage: *f.storage, Settings: table.Settings{Iceberg: view}}
	w, err := writer.Create(t.Context(), "", tabletest.Schema(t, "id BIGINT, p BIGINT"), layout, opts)
	check(t, err)
	check(t, w.Close(t.Context()))
	f.table = tabletest.Of(w)
	return f
}

// write commits a row to each partition from one number up to another, with any new columns.
// Its writer cannot reach Glue, so the entries stay as they are.
func (f fixture) write(op change.Op, from, to int, columns ...string) {
	lines := []string{strings.Join(append([]string{"id,p"}, columns...), ",")}
	for p := from; p < to; p++ {
		lines = append(lines, "1,"+strconv.Itoa(p)+strings.Repeat(",x", len(columns)))
	}
	elsewhere := newFakeGlue(f.t)
	elsewhere.outage = "AccessDeniedException"
	job := load.Job{
		Op: op, Inputs: []string{"-"},
		Options: writer.Options{
			Storage: *f.storage, ClearMissing: true,
			Catalogs: writer.CatalogAccess{AWS: elsewhere.Config}, Logger: slog.New(slog.DiscardHandler),
		},
		Input: load.Input{Format: "csv", Stdin: strings.NewReader(strings.Join(lines, "\n"))},
	}
	res, err := job.Run(f.t.Context())
	if err == nil {
		err = res.Writer.Close(f.t.Context())
	}
	if err != nil {
		f.t.Error(err)
	}
}

func (f fixture) register() Entry {
	f.t.Helper()
	res, err := f.Register(f.t.Context(), reader.Of(f.table), orders, nil)
	check(f.t, err)
	return res.Tables[0]
}

func (f fixture) refresh() Entry {
	f.t.Helper()
	done, err := f.tryRefresh()
	check(f.t, err)
	return done
}

// tryRefresh makes the sync that follows a commit.
func (f fixture) tryRefresh() (Entry, error) {
	client, err := glueapi.New(f.t.Context(), *f.Config)
	check(f.t, err)
	res, err := hudientry.Job{Client: client, Table: f.table, Name: orders.plain(), Incremental: true}.Run(f.t.Context())
	return Entry(res.Entries[0]), err
}

func (f fixture) want(got, want Entry, from, to int) {
	f.t.Helper()
	if want.Name = orders.String(); got != want {
		f.t.Errorf("the sync reports %+v, want %+v", got, want)
	}
	var ids []string
	for p := from; p < to; p++ {
		ids = append(ids, identity([]string{strconv.Itoa(p)}))
	}
	if have := slices.Sorted(maps.Keys(f.partitions["orders"])); !slices.Equal(have, slices.Sorted(slices.Values(ids))) {
		f.t.Errorf("Glue has the partitions %v, want those from %d to %d", have, from, to)
	}
}

func TestBatchesAndPagesStayWithinGluesLimits(t *testing.T) {
	f := newFixture(t)
	f.write(change.Upsert, 0, 110)
	f.want(f.register(), Entry{Created: true, Added: 110}, 0, 110)
	f.want(f.register(), Entry{}, 0, 110)
	f.write(change.Upsert, 0, 111)
	f.want(f.refresh(), Entry{Added: 1}, 0, 111)
	f.write(change.Upsert, 0, 1, "note")
	f.want(f.refresh(), Entry{Redefined: true, Updated: 111}, 0, 111)
	f.write(change.OverwriteTable, 109, 112)
	f.want(f.refresh(), Entry{Added: 1, Dropped: 109}, 109, 112)
}

func TestARoutineSyncLooksOnlyAtNewCommits(t *testing.T) {
	f := newFixture(t)
	f.write(change.Upsert, 0, 50)
	f.register()
	f.write(change.Upsert, 50, 51) // whose sync is missed
	f.write(change.Upsert, 51, 52)
	for _, c := range []struct {
		added int
		calls map[string]int
	}{
		{2, map[string]int{"GetTable": 1, "BatchGetPartition": 1, "BatchCreatePartition": 1, "UpdateTable": 1}},
		{0, map[string]int{"GetTable": 1}},
	} {
		clear(f.calls)
		if f.want(f.refresh(), Entry{Added: c.added}, 0, 52); !maps.Equal(f.calls, c.calls) {
			t.Errorf("made the calls %v, want %v", f.calls, c.calls)
		}
	}
}

func TestAnUnknownSyncedCommitMeansAFullSync(t *testing.T) {
	for _, synced := range []string{"", "20000101000000000", "99990101000000000"} {
		f := newFixture(t)
		f.register()
		f.write(change.Upsert, 0, 2)
		f.tables["orders"].Parameters["bucketlake.synced.commit"] = synced
		f.want(f.refresh(), Entry{Added: 2}, 0, 2)
	}
}

func TestFailuresWithinABatch(t *testing.T) {
	f := newFixture(t)
	f.register()
	f.write(change.Upsert, 0, 3)
	codes := []string{"InternalServiceException"}
	f.refuse = func(values []string) (code string) {
		if values[0] == "1" && len(codes) > 0 {
			code, codes = codes[0], codes[1:]
		}
		return code
	}
	f.want(f.refresh(), Entry{Added: 3}, 0, 3)

	// One that does not pass is reported. The rest is done, and a later sync makes up for it.
	f.write(change.Upsert, 3, 6, "note")
	f.refuse = func(values []string) string { return map[string]string{"5": "InvalidInputException"}[values[0]] }
	done, err := f.tryRefresh()
	if err == nil || !strings.Contains(err.Error(), `["5"] of shop.orders: InvalidInputException`) {
		t.Fatalf("got %v, want the partition and the cause", err)
	}
	f.want(done, Entry{Redefined: true, Added: 2, Updated: 3}, 0, 5)
	f.refuse = func([]string) string { return "" }
	f.want(f.refresh(), Entry{Added: 1}, 0, 6)
}

func TestASlowSyncDoesNotUndoALaterOne(t *testing.T) {
	f := newFixture(t)
	f.write(change.Upsert, 0, 2)
	f.register()
	f.write(change.OverwriteTable, 1, 2)
	f.before["BatchDeletePartition"] = func() {
		f.write(change.Upsert, 0, 1, "note")
		f.refresh()
	}
	f.want(f.refresh(), Entry{Added: 1, Dropped: 1}, 0, 2)
	if columns := f.tables["orders"].StorageDescriptor.Columns; columns[len(columns)-1].Name != "note" {
		t.Errorf("the columns went back to %v", columns)
	}
}

func TestTwoRegistrationsAtOnce(t *testing.T) {
	f := newFixture(t)
	f.write(change.Upsert, 0, 2)
	f.before["CreateTable"] = func() { f.register() }
	f.want(f.register(), Entry{}, 0, 2)
}

func TestAnEntryWithNoNumberOfBucketsGetsOneInEachPartition(t *testing.T) {
	f := newFixture(t)
	f.write(change.Upsert, 0, 2)
	f.register()
	entry := f.tables["orders"]
	entry.StorageDescriptor.NumberOfBuckets = nil
	f.tables["orders"] = entry
	for id, p := range f.partitions["orders"] {
		p.StorageDescriptor.NumberOfBuckets = nil
		f.partitions["orders"][id] = p
	}
	f.want(f.refresh(), Entry{Redefined: true, Updated: 2}, 0, 2)
}
