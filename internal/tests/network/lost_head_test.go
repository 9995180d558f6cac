package network_test

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/s3test"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline/head"
	"github.com/bucketlake/bucketlake/writer"
)

// idleWriter is a writer that stays open while its table loses its head.
type idleWriter struct {
	*distant
	store  storage.Store
	layout table.Layout
	// backup is the table as it was after its first commits, and backedUp its rows.
	backup   map[string][]byte
	backedUp model
}

// onMinIO returns a writer that has only ever seen a store which lets If-Match pass on a missing object. It archives early.
func (d *distant) onMinIO() *writer.Writer {
	d.server.Always(s3test.MatchMissing)
	opts := d.options()
	opts.Engine.Timing.Active = 2
	w, err := writer.Open(d.Context(), d.server.Location("t"), opts)
	check(d, err)
	return w
}

func (i *idleWriter) remove(folder string) {
	check(i, i.store.Delete(i.Context(), tabletest.Objects(i, i.store, folder)...))
}

func (i *idleWriter) createAnew() {
	i.remove("")
	clear(i.want)
	_, err := writer.Create(i.Context(), i.server.Location("t"), tabletest.Schema(i.T, "id BIGINT, part STRING, value STRING"), i.layout, i.options())
	check(i, err)
}

func (i *idleWriter) write(w *writer.Writer, first, last int) {
	for n := first; n <= last; n++ {
		time.Sleep(time.Second)
		_, err := writer.Upsert(i.Context(), w, i.want.round(n, 2))
		check(i, err)
	}
}

var headLosses = map[string]func(i *idleWriter){
	"made anew by Hudi": func(i *idleWriter) {
		i.createAnew()
		i.write(i.open(), 20, 21)
		i.remove(head.Folder)
	},
	"made anew, with no commit yet": func(i *idleWriter) {
		i.createAnew()
		check(i, i.store.Delete(i.Context(), head.File))
	},
	"deleted": func(i *idleWriter) { check(i, i.store.Delete(i.Context(), head.File)) },
	"deleted after a rival's commits": func(i *idleWriter) {
		i.write(i.onMinIO(), 20, 24)
		check(i, i.store.Delete(i.Context(), head.File))
	},
	"an older table is copied in": func(i *idleWriter) {
		i.remove("")
		for name, content := range i.backup {
			tabletest.Put(i, i.store, name, content)
		}
		i.remove(head.Folder)
		i.want = i.backedUp
	},
}

// Readers and other writers would go by an old head from the moment that it is stored, so to take it back would be too late.
func TestAnIdleWriterDoesNotPutItsHeadOnATableThatHasNone(t *testing.T) {
	for name, lose := range headLosses {
		for _, version := range []int{6, 9} {
			t.Run(fmt.Sprint(name, "/", version), func(t *testing.T) {
				testenv.SkipUnless(t, name == "an older table is copied in" && version == 6 || name == "made anew by Hudi" && version == 9)
				synctest.Test(t, func(t *testing.T) {
					i := &idleWriter{layout: table.Layout{Key: []string{"id"}, Version: version, Buckets: 1}, backup: make(map[string][]byte)}
					i.distant = newDistant(t, i.layout, 1, noisyRows(0, 8, 1))
					i.store = i.server.Store("t")
					i.backedUp = maps.Clone(i.want)
					for _, name := range tabletest.Objects(t, i.store, "") {
						i.backup[name] = tabletest.Get(t, i.store, name)
					}
					w := i.onMinIO()
					i.write(w, 10, 13)
					time.Sleep(time.Second) // or a new table would repeat the old one's last instant
					lose(i)

					var first sync.Once
					storesHead := regexp.MustCompile(putHead).MatchString
					i.server.Always(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
						if storesHead(describe(r)) {
							first.Do(func() {
								if r.Header.Get("If-Match") != "" {
									t.Error("the first head follows one that is gone")
								}
							})
						}
						s3test.MatchMissing(w, r, bucket)
					})
					i.write(w, 30, 30)
					i.want.want(t, i.store)
					i.write(i.onMinIO(), 31, 33)
					i.want.want(t, i.store)
					tabletest.Verify(t, i.store)
					wantNoHeartbeat(t, i.store)
				})
			})
		}
	}
}

func TestReadingTheHeadFirstAddsOneRequestInARow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDistant(t, table.Layout{Version: 6, Buckets: 1}, 1, noisyRows(0, 8, 1))
		for n := range 2 { // the second finds what the first one's check of the store has left
			d.server.Always(s3test.MatchMissing)
			w := d.open()
			d.commit(w, 2*n)
			if tr := d.upsert(w, d.change(2*n+1)); len(tr.rounds) != commitRounds+1 {
				t.Errorf("writer %d waits for %d requests in a row:%s", n, len(tr.rounds), tr)
			}
		}
	})
}
