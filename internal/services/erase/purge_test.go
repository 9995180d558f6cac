package erase_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bucketlake/bucketlake/internal/services/clean"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

func (p people) remove(where ...reader.Condition) string {
	job := p.job(where...)
	res, err := job.Delete(p.Context())
	tabletest.Check(p, cmp.Or(err, job.Table.Session().Wait(p.Context())))
	return res.Instant
}

// forget cleans all history that no savepoint holds.
func (p people) forget() {
	_, err := p.table().Alter(p.Context(), func(s *table.Settings) { s.KeepHistory = table.KeepNothing })
	tabletest.Check(p, err)
	_, err = clean.Run(p.Context(), tabletest.EngineLike(p.session()))
	tabletest.Check(p, err)
}

func TestPurgeLeavesNoByteOfAKey(t *testing.T) {
	eachKind(t, func(t *testing.T, kind tabletest.Kind) {
		byEmail, byKey := is("email", secretEmail), is("id", secretKey)
		for name, c := range map[string]struct {
			prepare func(people)
			where   []reader.Condition
		}{
			"by a column":          {func(people) {}, []reader.Condition{byEmail}},
			"by key and partition": {func(people) {}, []reader.Condition{byKey, is("region", "eu")}},
			"deleted before":       {func(p people) { p.remove(byKey) }, []reader.Condition{is("email", formerEmail)}},
			"overwritten before": {func(p people) {
				w := p.writer()
				_, err := writer.Overwrite(p.Context(), w, tabletest.Rows[person](p, p.store, reader.Query{
					Where: []reader.Condition{{Column: "id", Is: reader.Less, Value: "z"}},
				}))
				tabletest.Check(p, cmp.Or(err, w.Close(p.Context())))
			}, []reader.Condition{byKey}},
		} {
			for _, index := range indexes {
				if kind.Logs == tabletest.Planned && index == table.SimpleIndex {
					continue
				}
				t.Run(fmt.Sprint(name, " ", index), func(t *testing.T) {
					testenv.SkipUnless(t, index == indexes[(len(name)+slices.Index(someKinds, kind))%len(indexes)])
					p := newPeople(t, kind, storage.NewMemory(), index)
					want := p.withSecrets()
					c.prepare(p)
					for _, secret := range secrets {
						if len(p.holding(secret)) == 0 {
							t.Fatalf("the search misses %s", secret)
						}
					}
					p.purge(c.where...)
					p.wantErased(secrets...)
					p.wantHistory(want)
					tabletest.Verify(t, p.store)

					// The index finds the other keys still, and nothing keeps the purged one out.
					rows := []person{{"eu", "a", 9, "new", nil}, {"eu", "b", 9, "new", nil}, {"eu", secretKey, 0, "back", nil}, {"us", "c", 9, "new", nil}}
					p.put(rows...)
					p.wantHistory(history{"": rows})
				})
			}
		}
	})
}

func TestPurgeFindsAKeyThatIsLeftInATombstoneOrAKeyRange(t *testing.T) {
	eachKind(t, func(t *testing.T, kind tabletest.Kind) {
		for _, keepDeletes := range []table.Settings{{}, {KeepDeletes: table.KeepNothing}} {
			p := newPeople(t, kind, storage.NewMemory(), table.BloomIndex)
			_, err := p.table().Alter(t.Context(), func(s *table.Settings) { *s = keepDeletes })
			tabletest.Check(t, err)
			other := person{"eu", "a", 1, "a@", nil}
			p.put(other, person{"eu", secretKey, 1, secretEmail, nil}, person{"eu", "b", 5, "b@", nil})
			p.remove(is("email", secretEmail))
			p.remove(is("id", "b"))
			p.compact()
			p.forget()
			if len(p.holding(secretKey)) != 1 {
				t.Fatalf("the key is in %v", p.holding(secretKey))
			}
			p.purge(is("id", secretKey))
			p.wantErased(secrets...)
			if keepDeletes.KeepDeletes == 0 {
				p.put(person{"eu", "b", 4, "late", nil})
			}
			p.wantHistory(history{"": {other}})
		}
	})
}

func TestPurgeSparesALiveRowThatDoesNotMatch(t *testing.T) {
	eachKind(t, func(t *testing.T, kind tabletest.Kind) {
		p := newPeople(t, kind, storage.NewMemory(), table.BucketIndex)
		want := p.withSecrets()
		if res := p.purge(is("email", formerEmail)); res.Deleted != 0 || res.Rows != 1 || res.Files != 1 {
			t.Errorf("got %+v", res)
		}
		p.wantErased(formerEmail, secretTag)
		p.wantHistory(history{"": append(want[""], person{"eu", secretKey, 2, secretEmail, nil})})
	})
}

func TestASavepointOnDiskIsRestoredWithoutWhatWasPurged(t *testing.T) {
	eachKind(t, func(t *testing.T, kind tabletest.Kind) {
		dir := t.TempDir()
		store, err := storage.Open(t.Context(), dir, storage.Config{})
		tabletest.Check(t, err)
		p := newPeople(t, kind, store, table.BloomIndex)
		want := p.withSecrets()
		saved := slices.Sorted(maps.Keys(want))[1]
		p.forget()
		p.purge(is("email", secretEmail))
		_, err = tabletest.Restore(t.Context(), p.session().Table(), saved)
		tabletest.Check(t, err)
		p.wantErased(secrets...)
		p.wantHistory(history{saved: want[saved], "": want[saved]})
		tabletest.Verify(t, store)
	})
}

func TestPurgeReportsADamagedFileAndErasesTheRest(t *testing.T) {
	eachKind(t, func(t *testing.T, kind tabletest.Kind) {
		p := newPeople(t, kind, storage.NewMemory(), table.BucketIndex)
		p.withSecrets()
		p.compact()
		damaged := p.holding(formerEmail)[0]
		whole := tabletest.Get(t, p.store, damaged)
		tabletest.Put(t, p.store, damaged, whole[:len(whole)-9])
		res, err := p.writer().Purge(t.Context(), is("email", secretEmail))
		if !errors.Is(err, writer.ErrNotErased) || len(res.Left) != 1 || res.Left[damaged] == "" || res.Deleted != 1 {
			t.Fatalf("got %+v, %v", res, err)
		}
		tabletest.Check(t, p.store.Delete(t.Context(), damaged))
		p.wantErased(secrets...)
	})
}

// The keys pass the memory budget, and the rows fill several row groups.
func TestPurgeOfManyKeysFromLargeFiles(t *testing.T) {
	t.Parallel()
	tabletest.EachKind(t, someKinds[:2], func(t *testing.T, kind tabletest.Kind) {
		p := newPeople(t, kind, storage.NewMemory(), table.SimpleIndex)
		var first, second, kept []person
		for i := range 3000 {
			row := person{"eu", fmt.Sprintf("%04d%s", i, strings.Repeat("k", 3000)), 1, "kept", nil}
			if i >= 2400 && i != 2999 {
				first, kept = append(first, row), append(kept, row)
				continue
			}
			first, second = append(first, person{"eu", row.ID, 1, formerEmail, nil}), append(second, person{"eu", row.ID, 2, secretEmail, nil})
		}
		before := p.put(first...)
		p.put(second...)
		if res := p.purge(is("email", secretEmail)); res.Deleted != int64(len(second)) || res.Rows != 2*res.Deleted {
			t.Errorf("got %+v", res)
		}
		p.wantHistory(history{before: kept, "": kept})
		tabletest.Verify(t, p.store)
	})
}

// purged applies a purge of an email address to a model.
func (h history) purged(email string) history {
	doomed := make(map[[2]string]bool)
	for _, rows := range h {
		for _, row := range rows {
			doomed[[2]string{row.Region, row.ID}] = doomed[[2]string{row.Region, row.ID}] || row.Email == email
		}
	}
	for _, row := range h[""] {
		doomed[[2]string{row.Region, row.ID}] = row.Email == email
	}
	next := make(history)
	for at, rows := range h {
		next[at] = slices.DeleteFunc(slices.Clone(rows), func(row person) bool { return row.Email == email || doomed[[2]string{row.Region, row.ID}] })
	}
	return next
}

// Late rows are for live keys and never match, as only merge-on-read would store them.
func TestPurgesAgreeWithAModel(t *testing.T) {
	t.Parallel()
	for seed := range cmp.Or(*seeds, 11) {
		kind := tabletest.Kinds[[]int{0, 0, 0, 1, 2, 1, 2, 3, 4, 5, 6}[seed%11]]
		layout := table.Layout{Index: indexes[seed%3], Buckets: 2, Ordering: []string{"ts", "ts", "ts", ""}[seed%4]}
		t.Run(fmt.Sprint(kind, " ", layout.Index, " seed ", seed), func(t *testing.T) {
			testenv.SkipUnless(t, *seeds > 0 || seed == 0 || seed == 4 || seed == 8)
			rng, p, want := rand.New(rand.NewPCG(seed, 0)), newPeopleWith(t, kind, storage.NewMemory(), layout), history{"": nil}
			email := func() string { return fmt.Sprint("<mail ", rng.IntN(6), ">") }
			for ts := range int64(18) {
				switch gone, rows := email(), slices.Clone(want[""]); rng.IntN(10) {
				case 0, 1:
					p.purge(is("email", gone))
					p.wantErased(gone)
					want = want.purged(gone)
					p.wantHistory(want)
				case 2, 3:
					rows = slices.DeleteFunc(rows, func(row person) bool { return row.Email == gone })
					want[p.remove(is("email", gone))], want[""] = rows, rows
				case 4:
					if layout.Ordering != "" && len(rows) > 0 {
						var late []person
						for _, row := range rows {
							late = append(late, person{row.Region, row.ID, row.TS - 1, "late", nil})
						}
						want[p.put(late...)] = rows
					}
				default:
					batch := make([]person, 8)
					for i := range batch {
						row := person{fmt.Sprint("r", rng.IntN(2)), fmt.Sprint(rng.IntN(6)), 2 * ts, email(), [][]string{nil, {}, {"x", "y"}}[rng.IntN(3)]}
						batch[i], rows = row, append(slices.DeleteFunc(rows, func(old person) bool { return old.Region == row.Region && old.ID == row.ID }), row)
					}
					want[p.put(batch...)], want[""] = rows, rows
				}
			}
			p.wantHistory(want)
			tabletest.Verify(t, p.store)

			times := slices.Sorted(maps.Keys(want))
			then := times[1+rng.IntN(len(times)-1)]
			_, err := tabletest.Restore(t.Context(), p.session().Table(), then)
			tabletest.Check(t, err)
			p.wantHistory(history{"": want[then]})
		})
	}
}

var seeds = flag.Uint64("seeds", 0, "how many tables the model of purges is held against")
