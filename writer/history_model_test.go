package writer_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

const historyKeys = 12

// version is a key's row, or with dead its remembered delete.
type version struct {
	item
	dead bool
}

type moment struct {
	instant string
	keys    map[itemKey]version
	// unsure is set if a purge may have left other remembered deletes than keys has.
	unsure bool
}

// history is a table, and what it should hold now and after each of its commits.
type history struct {
	*testing.T
	rng    *rand.Rand
	store  storage.Store
	global bool
	// Each writer is stale in what the others have done.
	writers []*writer.Writer
	now     map[itemKey]version
	past    []moment
	values  int
}

// step changes the table and the model, and returns its commit if it made one.
type step func(*writer.Writer) (instant string)

func (h *history) take(s step, w *writer.Writer) {
	if instant := s(w); instant != "" {
		h.Log("commit", instant)
		h.past = append(h.past, moment{instant: instant, keys: maps.Clone(h.now)})
	}
}

func (h *history) keyOf(row item) itemKey {
	if h.global {
		return itemKey{ID: row.ID}
	}
	return itemKey{row.ID, row.Region}
}

func (h *history) region() string { return fmt.Sprint("r", h.rng.IntN(3)) }

func (h *history) write(w *writer.Writer) string {
	tx := w.Begin()
	for range 1 + h.rng.IntN(3) {
		op, rows := []writer.Op{writer.OpUpsert, writer.OpUpsert, writer.OpInsert, writer.OpDelete}[h.rng.IntN(4)], make([]item, 1+h.rng.IntN(6))
		for i := range rows {
			h.values++
			row := item{h.rng.Int64N(historyKeys), h.region(), int64(1 + len(h.past)/4 + h.rng.IntN(4)), fmt.Sprint(h.values)}
			if old, known := h.now[h.keyOf(row)]; !known || row.Version >= old.Version && (op != writer.OpInsert || old.dead) {
				h.now[h.keyOf(row)] = version{row, op == writer.OpDelete}
			}
			rows[i] = row
		}
		h.Log(op, rows)
		check(h.T, write(h, w, tx, op, rows...))
	}
	if h.rng.IntN(5) == 0 {
		h.rescale(w) // under the staged rows
	}
	res, err := tx.Commit(h.Context())
	check(h.T, err)
	return res.Instant
}

func (h *history) rescale(w *writer.Writer) string {
	buckets, partitions := 1+h.rng.IntN(4), ""
	if !h.global && h.rng.IntN(2) == 0 {
		partitions = h.region()
	}
	h.Log("rescale", buckets, partitions)
	return rescale(h, w, buckets, partitions)
}

// overtakenRescale returns no instant, as that may be before or after the other step's.
func (h *history) overtakenRescale(rival *writer.Writer) string {
	other := []step{h.write, h.write, h.deleteWhere, h.restore, h.upkeep}[h.rng.IntN(5)]
	w := beforeCommit(h.T, h.store, func() { h.take(other, rival) })
	h.rescale(w)
	check(h.T, w.Close(h.Context()))
	return ""
}

func (h *history) condition() (reader.Condition, func(item) bool) {
	if h.rng.IntN(2) == 0 {
		region := h.region()
		return reader.Condition{Column: "region", Is: reader.Equal, Value: region}, func(row item) bool { return row.Region == region }
	}
	id := h.rng.Int64N(historyKeys)
	return reader.Condition{Column: "id", Is: reader.Equal, Value: fmt.Sprint(id)}, func(row item) bool { return row.ID == id }
}

func (h *history) deleteWhere(w *writer.Writer) string {
	where, matches := h.condition()
	h.Log("delete", where)
	for key, v := range h.now {
		h.now[key] = version{v.item, v.dead || matches(v.item)}
	}
	res, err := w.DeleteWhere(h.Context(), where)
	check(h.T, err)
	return res.Instant
}

func (h *history) purge(w *writer.Writer) string {
	where, matches := h.condition()
	h.Log("purge", where)
	doomed := make(map[itemKey]bool)
	for _, m := range h.past {
		for key, v := range m.keys {
			// A global delete's own partition means nothing.
			if now, known := h.now[key]; matches(v.item) && (!v.dead || !h.global || where.Column == "id") {
				doomed[key] = !known || now.dead || matches(now.item)
			}
		}
	}
	for i, m := range h.past {
		maps.DeleteFunc(m.keys, func(key itemKey, v version) bool { return doomed[key] || matches(v.item) })
		h.past[i].unsure = m.unsure || h.global && where.Column != "id"
	}
	maps.DeleteFunc(h.now, func(key itemKey, _ version) bool { return doomed[key] })
	res, err := w.Purge(h.Context(), where)
	if _, emptied := res.Left["region="+where.Value]; !emptied || len(res.Left) > 1 {
		check(h.T, err)
	}
	return res.Instant
}

func (h *history) restore(w *writer.Writer) string {
	to := h.past[h.rng.IntN(len(h.past))]
	if to.unsure {
		return ""
	}
	h.Log("restore", to.instant)
	h.now = maps.Clone(to.keys)
	res, err := w.Restore(h.Context(), to.instant)
	check(h.T, err)
	return res.Instant
}

func (h *history) upkeep(w *writer.Writer) string {
	h.Log("compact and clean")
	if tabletest.Of(w).Layout().Type == table.MergeOnRead {
		compact(h, w)
	}
	_, err := w.Clean(h.Context())
	check(h.T, err)
	return ""
}

func byKey(a, b item) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Region, b.Region)) }

func live(keys map[itemKey]version) (rows []item) {
	for _, v := range keys {
		if !v.dead {
			rows = append(rows, v.item)
		}
	}
	slices.SortFunc(rows, byKey)
	return rows
}

// compare reads the table now, as of then, and in between, whole and by one key.
func (h *history) compare(then moment) {
	wantItems(h, h.store, live(h.now)...)
	id := h.rng.Int64N(historyKeys)
	for _, where := range [][]reader.Condition{nil, {{Column: "id", Is: reader.Equal, Value: fmt.Sprint(id)}}} {
		chosen := func(keys map[itemKey]version) []item {
			return slices.DeleteFunc(live(keys), func(row item) bool { return where != nil && row.ID != id })
		}
		rows := tabletest.Rows[item](h, h.store, reader.Query{AsOf: then.instant, Where: where})
		if slices.SortFunc(rows, byKey); !slices.Equal(rows, chosen(then.keys)) {
			h.Fatalf("as of %s the table has %v, want %v", then.instant, rows, chosen(then.keys))
		}
		changes, _, err := reader.Changes[item](h.Context(), h.writers[0].Reader(), reader.ChangeQuery{Since: then.instant, Where: where, IgnorePurges: true})
		check(h.T, err)
		mirror := maps.Clone(then.keys)
		for c, err := range changes {
			check(h.T, err)
			old, known := mirror[h.keyOf(c.Row)]
			if had := known && !old.dead; had == (c.Kind == reader.Insert) || had && (old.item == c.Row) != (c.Kind == reader.Delete) {
				h.Fatalf("since %s, %v is no change to %v", then.instant, c, old)
			}
			mirror[h.keyOf(c.Row)] = version{c.Row, c.Kind == reader.Delete}
		}
		if !slices.Equal(chosen(mirror), chosen(h.now)) {
			h.Fatalf("the changes since %s lead to %v, want %v", then.instant, chosen(mirror), chosen(h.now))
		}
	}
}

func TestRescalesMovesRestoresAndPurgesInAnyOrderKeepTheHistory(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			testenv.SkipUnless(t, seed < 2)
			t.Parallel()
			h := &history{T: t, rng: rand.New(rand.NewPCG(seed, 8)), store: storage.NewMemory(), global: seed%4 > 0, now: make(map[itemKey]version)}
			layout := tabletest.Kinds[seed%3].Of(itemLayout)
			layout.Global, layout.Hash = h.global, []table.Hash{table.HudiHash, table.SparkHash, table.Hive2Hash}[h.rng.IntN(3)]
			if seed >= 4 {
				layout.Hash = table.IcebergHash
			}
			h.writers = []*writer.Writer{create[item](t, h.store, layout, table.Settings{}), openTimed(t, h.store, archivingSoon)}
			steps := []step{h.write, h.write, h.write, h.write, h.write, h.rescale, h.overtakenRescale, h.deleteWhere, h.purge, h.restore, h.upkeep}
			for n := range 30 {
				h.take(steps[min(n, h.rng.IntN(len(steps)))], h.writers[h.rng.IntN(2)])
				h.compare(h.past[h.rng.IntN(len(h.past))])
			}
			for _, w := range h.writers {
				check(t, w.Close(t.Context()))
			}
			tabletest.Verify(t, h.store)
		})
	}
}
