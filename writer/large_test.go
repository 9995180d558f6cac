package writer_test

import (
	"cmp"
	"encoding/base64"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
)

// Only commits of this size bypass the page cache, and only on a real disk.
func TestLargeCommitsOnDiskKeepEveryRow(t *testing.T) {
	const rows, valueBytes = 2200, 64 << 10
	noise := make([]byte, valueBytes+2*rows)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	text := base64.StdEncoding.EncodeToString(noise)
	version := func(id, version int) item {
		return item{int64(id), "eu", int64(version), text[id+version*rows:][:valueBytes]}
	}
	for _, kind := range testenv.Pick(t, []table.Type{table.CopyOnWrite}, []table.Type{table.CopyOnWrite, table.MergeOnRead}) {
		store, layout := storage.NewDisk(t.TempDir()), itemLayout
		layout.Type, layout.Buckets = kind, 3
		w := create[item](t, store, layout, table.Settings{})
		want := make([]item, rows)
		for id := range want {
			want[id] = version(id, 0)
		}
		upsert(t, w, want...)
		var changed []item
		for id := range rows {
			if id%100 == 0 || kind == table.MergeOnRead {
				want[id] = version(id, 1)
				changed = append(changed, want[id])
			}
		}
		upsert(t, w, changed...)
		check(t, w.Close(t.Context()))
		got := tabletest.Rows[item](t, store, reader.Query{})
		slices.SortFunc(got, func(a, b item) int { return cmp.Compare(a.ID, b.ID) })
		if !slices.Equal(got, want) {
			t.Errorf("%s: the table's %d rows are not those written", kind, len(got))
		}
	}
}
