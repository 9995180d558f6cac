package clean_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/timeline/commit"
	"github.com/bucketlake/bucketlake/writer"
)

const history = 24 * time.Hour

var check = tabletest.Check

// item is the one row of a partition.
type item struct {
	ID      int64
	Region  string
	Version int
}

// fixture is a table with one file group for each region.
type fixture struct {
	*testing.T
	store storage.Store
}

// withTable runs test under a clock that moves only by time.Sleep, which takes no time.
func withTable(t *testing.T, test func(f fixture)) { withKind(t, tabletest.Kinds[0], test) }

func withKind(t *testing.T, kind tabletest.Kind, test func(f fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := fixture{t, storage.NewMemory()}
		columns, err := record.SchemaOf[item]()
		check(t, err)
		layout := table.Layout{Key: []string{"id"}, Partition: []string{"region"}, Buckets: 1}
		_, err = writer.Create(t.Context(), "", columns, kind.Of(layout), &writer.Options{Storage: *tabletest.In(f.store), Settings: table.Settings{KeepHistory: history}})
		check(t, err)
		test(f)
		tabletest.Verify(t, f.store)
	})
}

func (f fixture) writer() *writer.Writer {
	f.Helper()
	w, err := writer.Open(f.Context(), "", &writer.Options{Storage: *tabletest.In(f.store)})
	check(f, err)
	return w
}

func (f fixture) session() *commit.Session {
	return commit.NewSession(tabletest.Of(f.writer()), commit.Options{})
}

func (f fixture) timeline() *timeline.Timeline {
	f.Helper()
	tl, err := timeline.Load(f.Context(), tabletest.Of(f.writer()))
	check(f, err)
	return tl
}

// interrupted returns the table as seen by one who is overtaken by rival, just
// before the first call of op on a name with this prefix.
func (f fixture) interrupted(op, prefix string, rival func()) fixture {
	var once sync.Once
	return fixture{f.T, storagetest.Intercept(f.store, func(c storagetest.Call, do func() error) error {
		if c.Op == op && strings.HasPrefix(c.Name, prefix) {
			once.Do(rival)
		}
		return do()
	})}
}

func (f fixture) upsert(region string, version int) string {
	f.Helper()
	w := f.writer()
	res, err := writer.Upsert(f.Context(), w, []item{{1, region, version}})
	check(f, errors.Join(err, w.Close(f.Context())))
	return res.Instant
}

func (f fixture) overwrite(region string, version int) string {
	f.Helper()
	w := f.writer()
	res, err := writer.Overwrite(f.Context(), w, []item{{1, region, version}})
	check(f, errors.Join(err, w.Close(f.Context())))
	return res.Instant
}

// churn makes commits in a partition of their own.
func (f fixture) churn(commits int) (instants []string) {
	f.Helper()
	for version := range commits {
		instants = append(instants, f.upsert("other", version))
	}
	return instants
}

func (f fixture) save(at string) {
	f.Helper()
	_, err := f.writer().Savepoint(f.Context(), at)
	check(f, err)
}

func (f fixture) clean() clean.Result {
	f.Helper()
	res, err := clean.Run(f.Context(), tabletest.EngineLike(f.session()))
	check(f, err)
	return res
}

// wantFiles checks a region's data files by their instants.
func (f fixture) wantFiles(region string, want ...string) {
	f.Helper()
	var got []string
	for _, name := range tabletest.Objects(f, f.store, "region="+region) {
		if stem, ok := strings.CutSuffix(name, ".parquet"); ok {
			got = append(got, stem[strings.LastIndex(stem, "_")+1:])
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		f.Fatalf("%s has the files of %q, want %q", region, got, want)
	}
}

// wantVersion reads a region's row as of a time, or with "" as of now.
func (f fixture) wantVersion(asOf, region string, version int) {
	f.Helper()
	q := reader.Query{AsOf: asOf, Where: []reader.Condition{{Column: "region", Is: reader.Equal, Value: region}}}
	if got := tabletest.Rows[item](f, f.store, q); !slices.Equal(got, []item{{1, region, version}}) {
		f.Fatalf("as of %q got %v, want version %d", asOf, got, version)
	}
}
