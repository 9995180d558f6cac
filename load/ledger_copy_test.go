package load

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

func TestACopiedTableKeepsTheLedgersOfItsHistory(t *testing.T) {
	store, dir := storage.NewMemory(), t.TempDir()
	var instants, ledgers []string
	var session *commit.Session
	keep := func(history time.Duration) {
		_, err := session.Table().Alter(t.Context(), func(s *table.Settings) { s.KeepHistory = history })
		tabletest.Check(t, err)
		_, err = clean.Run(t.Context(), tabletest.EngineLike(session))
		tabletest.Check(t, err)
	}
	for i := range 3 {
		drop(t, dir, strconv.Itoa(i)+".csv", "id\n"+strconv.Itoa(i)+"\n", time.Now())
		res, err := folderJob(store, dir).Run(t.Context())
		tabletest.Check(t, err)
		tbl, err := hoodie.Open(t.Context(), "", tabletest.In(store))
		tabletest.Check(t, err)
		session = commit.NewSession(tbl, commit.Options{})
		checkpoints, err := session.Checkpoints(t.Context())
		tabletest.Check(t, err)
		instants, ledgers = append(instants, res.Instant), append(ledgers, commit.LedgerFolder+"/"+checkpoints[commit.LedgerSource].Position)
		if i == 0 { // the history that is kept starts here
			keep(table.KeepNothing)
			keep(time.Hour)
		}
	}
	for _, name := range slices.Backward(ledgers) { // a copy takes them in any order
		time.Sleep(time.Millisecond)
		tabletest.Put(t, store, name, tabletest.Get(t, store, name))
	}
	keep(time.Hour)
	_, err := tabletest.Restore(t.Context(), session.Table(), instants[1])
	tabletest.Check(t, err)
	wantLoad(t, folderJob(store, dir), 1, 2)
}
