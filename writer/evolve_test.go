package writer_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// oldUser and newUser are one row, as two versions of a program know it.
type oldUser struct {
	ID     int64
	Region string
	Name   string
}

type newUser struct {
	ID     int64
	Region string
	Name   string
	Email  *string
}

func (u newUser) String() string {
	return fmt.Sprintf("%d/%s:%s:%s", u.ID, u.Region, u.Name, *cmp.Or(u.Email, new("-")))
}

type row = map[string]any

var userLayouts = map[string]table.Layout{
	"cow":        {},
	"mor":        {Type: table.MergeOnRead},
	"mor 9":      {Type: table.MergeOnRead, Version: 9},
	"bloom":      {Index: table.BloomIndex, Type: table.MergeOnRead},
	"global":     {Global: true},
	"global mor": {Global: true, Type: table.MergeOnRead},
}

func eachUserTable(t *testing.T, test func(t *testing.T, w *writer.Writer, store storage.Store)) {
	for name, layout := range userLayouts {
		t.Run(name, func(t *testing.T) {
			layout.Key, layout.Partition = []string{"id"}, []string{"region"}
			store := storage.NewMemory()
			w := create[oldUser](t, store, layout, table.Settings{})
			test(t, w, store)
			check(t, w.Close(t.Context()))
			tabletest.Verify(t, store)
		})
	}
}

func openWith(t *testing.T, store storage.Store, opts writer.Options) *writer.Writer {
	t.Helper()
	opts.Storage = *tabletest.In(store)
	w, err := writer.Open(t.Context(), "", &opts)
	check(t, err)
	t.Cleanup(func() { check(t, w.Close(context.Background())) })
	return w
}

func wantUsers(t *testing.T, store storage.Store, want string) {
	t.Helper()
	var texts []string
	for _, u := range tabletest.Rows[newUser](t, store, reader.Query{}) {
		texts = append(texts, u.String())
	}
	slices.Sort(texts)
	if got := strings.Join(texts, " "); got != want {
		t.Errorf("the rows are %s, want %s", got, want)
	}
}

func wantRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	if !errors.Is(err, table.ErrBadInput) {
		t.Fatalf("got %v, want bad input", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not have %q", err, word)
		}
	}
	if strings.Contains(err.Error(), " --") {
		t.Errorf("%q names a flag", err)
	}
}

func TestAStructsNewFieldBecomesAColumn(t *testing.T) {
	eachUserTable(t, func(t *testing.T, w *writer.Writer, store storage.Store) {
		upsert(t, w, oldUser{1, "eu", "a"}, oldUser{2, "eu", "b"})
		strict := openWith(t, store, writer.Options{NoNewColumns: true})
		_, err := writer.Upsert(t.Context(), strict, []newUser{{2, "eu", "b", new("b@x")}})
		wantRefusal(t, err, "email", "NoNewColumns")

		upsert(t, w, newUser{2, "eu", "b", new("b@x")})
		wantUsers(t, store, "1/eu:a:- 2/eu:b:b@x")
		if !strings.Contains(w.Schema().String(), "email") {
			t.Errorf("the writer's schema is %s", w.Schema())
		}
	})
}

func TestAStructThatLacksAColumnKeepsItsValues(t *testing.T) {
	eachUserTable(t, func(t *testing.T, before *writer.Writer, store storage.Store) {
		s, err := before.Stream(t.Context(), "old", nil)
		check(t, err)
		upsert(t, openWith(t, store, writer.Options{}),
			newUser{1, "eu", "a", new("a@x")}, newUser{2, "eu", "b", new("b@x")}, newUser{3, "eu", "c", new("c@x")}, newUser{4, "eu", "d", new("d@x")})

		upsert(t, before, oldUser{1, "eu", "A"}, oldUser{5, "eu", "E"}) // it has never heard of the column
		upsert(t, openWith(t, store, writer.Options{}), oldUser{2, "eu", "B"})
		tx, err := s.Begin(t.Context())
		check(t, err)
		check(t, errors.Join(writer.Put(t.Context(), tx, oldUser{3, "eu", "C"}), tx.End("1"), s.Close(t.Context())))
		upsert(t, openWith(t, store, writer.Options{ClearMissing: true}), oldUser{4, "eu", "D"})
		wantUsers(t, store, "1/eu:A:a@x 2/eu:B:b@x 3/eu:C:c@x 4/eu:D:- 5/eu:E:-")
	})
}

func TestARowThatMovesTakesAlongTheColumnsThatItsStructLacks(t *testing.T) {
	store := storage.NewMemory()
	before := create[oldUser](t, store, table.Layout{Key: []string{"id"}, Partition: []string{"region"}, Global: true}, table.Settings{})
	upsert(t, open(t, store), newUser{1, "eu", "a", new("a@x")})
	upsert(t, before, oldUser{1, "us", "A"})
	wantUsers(t, store, "1/us:A:a@x")
}

func TestRowsBeforeANewFieldInTheirTransactionKeepItsValues(t *testing.T) {
	eachUserTable(t, func(t *testing.T, w *writer.Writer, store storage.Store) {
		tx := w.Begin()
		defer tx.Abort()
		first, err := record.NewBatch(w.Schema(), []oldUser{{1, "eu", "A"}})
		check(t, err)
		second, err := record.NewBatch(w.Schema(), []newUser{{2, "eu", "b", new("b@x")}})
		check(t, err)
		check(t, errors.Join(tx.Write(t.Context(), writer.OpUpsert, first), tx.Write(t.Context(), writer.OpUpsert, second)))
		upsert(t, openWith(t, store, writer.Options{}), newUser{1, "eu", "a", new("a@x")})
		_, err = tx.Commit(t.Context())
		check(t, err)
		wantUsers(t, store, "1/eu:A:a@x 2/eu:b:b@x")
	})
}

func TestARefusedBatchAddsNoColumn(t *testing.T) {
	w, _ := newItems(t)
	type wider struct {
		ID     int64
		Region string
		Extra  string
	}
	batch, err := record.NewBatch(w.Schema(), []wider{{1, "eu", "x"}})
	check(t, err)
	tx := w.Begin()
	wantRefusal(t, tx.Write(t.Context(), writer.OpUpsert, batch), "version")
	_, err = tx.Commit(t.Context())
	check(t, err)
	if columns := w.Schema().String(); strings.Contains(columns, "extra") {
		t.Errorf("the table has %s", columns)
	}
}

func TestPatchChangesOnlyWhatEachRowNames(t *testing.T) {
	eachUserTable(t, func(t *testing.T, w *writer.Writer, store storage.Store) {
		upsert(t, w, newUser{1, "eu", "a", new("a@x")}, newUser{2, "eu", "b", new("b@x")}, newUser{3, "eu", "c", new("c@x")})
		_, err := writer.Patch(t.Context(), w, []row{
			{"id": 1, "region": "eu", "name": "A"},
			{"id": 2, "region": "eu", "email": nil},
			{"id": 4, "region": "eu", "name": "d"},
			{"id": 4, "region": "eu", "email": "d@x"},
		})
		check(t, err)
		wantUsers(t, store, "1/eu:A:a@x 2/eu:b:- 3/eu:c:c@x 4/eu:d:d@x")
	})
}

func TestMapsDoNotClearAColumnThatNoneOfThemNames(t *testing.T) {
	eachUserTable(t, func(t *testing.T, w *writer.Writer, store storage.Store) {
		upsert(t, w, newUser{1, "eu", "a", new("a@x")}, newUser{2, "eu", "b", nil})
		_, err := writer.Upsert(t.Context(), w, []row{{"id": 1, "region": "eu", "name": "A"}})
		wantRefusal(t, err, "email", "writer.Patch", "ClearMissing")
		upsert(t, w, row{"id": 2, "region": "eu", "name": "B"}) // which loses nothing
		wantUsers(t, store, "1/eu:a:a@x 2/eu:B:-")

		// The map that names the column is in a later batch of the call.
		rows := slices.Repeat([]row{{"id": 1, "region": "eu", "name": "A"}}, 500)
		upsert(t, w, append(rows, row{"id": 2, "region": "eu", "name": "B", "email": "b@x"})...)
		wantUsers(t, store, "1/eu:A:- 2/eu:B:b@x")
	})
}

func TestAnOverwriteDoesNotDropAColumnThatItsStructLacks(t *testing.T) {
	store := storage.NewMemory()
	before := create[oldUser](t, store, table.Layout{Key: []string{"id"}, Partition: []string{"region"}}, table.Settings{})
	upsert(t, open(t, store), newUser{1, "eu", "a", new("a@x")}, newUser{2, "us", "b", nil})
	for _, w := range []*writer.Writer{before, open(t, store)} {
		_, err := writer.Overwrite(t.Context(), w, []oldUser{{1, "eu", "A"}})
		wantRefusal(t, err, "email", "ClearMissing")
	}
	_, err := writer.Overwrite(t.Context(), before, []oldUser{{3, "us", "c"}})
	check(t, err)
	wantUsers(t, store, "1/eu:a:a@x 3/us:c:-")
}

func TestRowsDoNotClearANestedFieldThatTheyLack(t *testing.T) {
	type oldAddress struct{ City string }
	type newAddress struct{ City, Zip string }
	type oldRow struct {
		ID      int64
		Address oldAddress
	}
	type newRow struct {
		ID      int64
		Address newAddress
	}
	store := storage.NewMemory()
	before := create[oldRow](t, store, table.Layout{Key: []string{"id"}}, table.Settings{})
	upsert(t, open(t, store), newRow{1, newAddress{"Oslo", "0150"}})
	for _, w := range []*writer.Writer{before, open(t, store)} {
		_, err := writer.Upsert(t.Context(), w, []oldRow{{1, oldAddress{"Bergen"}}})
		wantRefusal(t, err, "address.zip")
	}
	for _, write := range []func(context.Context, *writer.Writer, []row) (writer.Result, error){writer.Upsert[row], writer.Patch[row]} {
		for _, address := range []any{row{"city": "Bergen"}, oldAddress{"Bergen"}} {
			_, err := write(t.Context(), open(t, store), []row{{"id": 1, "address": address}})
			wantRefusal(t, err, "address.zip")
		}
	}
	upsert(t, open(t, store), row{"id": 3, "address": row{"city": "Bergen", "zip": "5003"}})
	upsert(t, open(t, store), row{"id": 3, "address": row{"city": "Bergen", "zip": nil}})
	upsert(t, before, oldRow{2, oldAddress{"Bergen"}})
	got, err := reader.Get[newRow](t.Context(), before.Reader(), row{"id": 1})
	if want := (newRow{1, newAddress{"Oslo", "0150"}}); err != nil || got != want {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestAValueWidensItsColumnUnlessThatWouldMoveItsBucket(t *testing.T) {
	type narrow struct{ ID, Count int32 }
	type wide struct{ ID, Count int64 }
	for _, hash := range []table.Hash{table.HudiHash, table.SparkHash, table.IcebergHash} {
		store := storage.NewMemory()
		w := create[narrow](t, store, table.Layout{Key: []string{"id"}, Hash: hash}, table.Settings{})
		upsert(t, w, narrow{1, 1}, narrow{2, 2})
		upsert(t, w, wide{1, 1 << 40})
		_, err := writer.Upsert(t.Context(), w, []wide{{2, 3}, {1 << 40, 4}})
		want := []wide{{1, 1 << 40}, {2, 3}, {1 << 40, 4}}
		if hash == table.SparkHash {
			wantRefusal(t, err, "id", "other buckets")
			want = []wide{{1, 1 << 40}, {2, 2}}
		}
		got := tabletest.Rows[wide](t, store, reader.Query{})
		slices.SortFunc(got, func(a, b wide) int { return cmp.Compare(a.ID, b.ID) })
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v; want %v", hash, got, err, want)
		}
		tabletest.Verify(t, store)
	}
}

func TestAddColumnsLetsMapsHaveNewKeys(t *testing.T) {
	eachUserTable(t, func(t *testing.T, w *writer.Writer, store storage.Store) {
		user := row{"id": 1, "region": "eu", "name": "a", "email": "a@x"}
		_, err := writer.Upsert(t.Context(), w, []row{user})
		wantRefusal(t, err, "AddColumns")
		for _, commits := range []bool{true, false} {
			res, err := w.AddColumns(t.Context(), "email STRING")
			if err != nil || (res.Instant != "") != commits || res.FileGroups != 0 {
				t.Fatalf("got %+v, %v", res, err)
			}
		}
		_, err = w.AddColumns(t.Context(), "email INT")
		wantRefusal(t, err, "email")
		upsert(t, w, user)
		wantUsers(t, store, "1/eu:a:a@x")
	})
}

// Streams of an old and a new program take turns, and some of their calls fail or are dropped.
func TestOldAndNewStreamsAgreeWithAMap(t *testing.T) {
	eachUserTable(t, func(t *testing.T, _ *writer.Writer, store storage.Store) {
		ctx, rng := t.Context(), rand.New(rand.NewPCG(1, 2))
		var streams [2]*writer.Stream
		for i := range streams {
			var err error
			streams[i], err = openWith(t, store, writer.Options{}).Stream(ctx, strconv.Itoa(i), &writer.StreamOptions{Interval: time.Hour})
			check(t, err)
		}
		model := make(map[int64]newUser)
		for round := range testenv.Pick(t, 12, 100) {
			s, isNew := streams[round%2], round%2 == 1
			for n := range 5 {
				tx, err := s.Begin(ctx)
				check(t, err)
				next := maps.Clone(model)
				for range 4 {
					writeAtRandom(t, rng, tx, next, isNew)
				}
				position := fmt.Sprint(round, "/", n)
				if rng.IntN(4) == 0 {
					check(t, tx.Drop(position))
				} else {
					check(t, tx.End(position))
					model = next
				}
			}
			check(t, s.Flush(ctx))
			var want []string
			for _, u := range model {
				want = append(want, u.String())
			}
			slices.Sort(want)
			wantUsers(t, store, strings.Join(want, " "))
		}
		check(t, errors.Join(streams[0].Close(ctx), streams[1].Close(ctx)))
	})
}

func writeAtRandom(t *testing.T, rng *rand.Rand, tx *writer.StreamTx, model map[int64]newUser, isNew bool) {
	ctx, id, text := t.Context(), rng.Int64N(8), strconv.Itoa(rng.IntN(1000))
	u := newUser{id, "eu", text, model[id].Email}
	switch choice := rng.IntN(6); {
	case choice == 0:
		check(t, writer.Remove(ctx, tx, itemKey{id, "eu"}))
		delete(model, id)
		return
	case choice == 1:
		rows := append(slices.Repeat([]oldUser{{id, "eu", "lost"}}, 100), oldUser{id, "eu", "\xff"})
		wantRefusal(t, writer.Put(ctx, tx, rows...), "row 100")
		return
	case choice == 2:
		check(t, writer.PutPartial(ctx, tx, row{"id": id, "region": "eu", "name": text}))
	case choice == 3 || !isNew:
		check(t, writer.Put(ctx, tx, oldUser{id, "eu", text}))
	default:
		u.Email = &text
		check(t, writer.Put(ctx, tx, u))
	}
	model[id] = u
}

type shortAddress struct{ City string }

type fullAddress struct{ City, Zip string }

type addressed[A any] struct {
	ID      int64
	Address A
}

// writeAll makes one transaction of batches.
func writeAll(t *testing.T, tx *writer.Tx, op writer.Op, batches ...*record.Batch) error {
	defer tx.Abort()
	for _, batch := range batches {
		check(t, tx.Write(t.Context(), op, batch))
	}
	_, err := tx.Commit(t.Context())
	return err
}

func batchOf[T any](t *testing.T, w *writer.Writer, rows ...T) *record.Batch {
	batch, err := record.NewBatch(w.Schema(), rows)
	check(t, err)
	return batch
}

func TestEachRowOfAPatchMustNameTheFieldsOfItsStruct(t *testing.T) {
	w := create[addressed[fullAddress]](t, storage.NewMemory(), table.Layout{Key: []string{"id"}}, table.Settings{})
	upsert(t, w, addressed[fullAddress]{1, fullAddress{"Oslo", "0150"}}, addressed[fullAddress]{2, fullAddress{"Oslo", "0151"}})
	whole := row{"id": 2, "address": row{"city": "Bergen", "zip": "5003"}}
	for _, between := range []int{1, 200} {
		rows := append(slices.Repeat([]row{whole}, between), row{"id": 1, "address": row{"city": "Bergen"}})
		_, err := writer.Patch(t.Context(), w, rows)
		wantRefusal(t, err, "address.zip", `"1"`)
	}
	_, err := writer.Patch(t.Context(), w, []row{whole, {"id": 3, "address": row{"city": "Bergen"}}})
	check(t, err)
}

func TestAColumnThatALaterBatchAddsLosesNoValueOfAnotherWriter(t *testing.T) {
	type bare struct{ ID int64 }
	type named struct {
		ID   int64
		Name string
	}
	store := storage.NewMemory()
	before := create[bare](t, store, table.Layout{Key: []string{"id"}}, table.Settings{})
	upsert(t, open(t, store), addressed[fullAddress]{1, fullAddress{"Oslo", "0150"}})
	short := batchOf(t, before, addressed[shortAddress]{1, shortAddress{"Bergen"}})
	wantRefusal(t, writeAll(t, before.Begin(), writer.OpUpsert, batchOf(t, before, bare{2}), short), "address.zip")
	wantRefusal(t, writeAll(t, before.Begin(), writer.OpOverwrite, batchOf(t, before, bare{2}), batchOf(t, before, named{3, "c"})), "address")
}

func TestAnEmptyBatchLacksNothing(t *testing.T) {
	w, _ := newItems(t, item{1, "eu", 1, "a"})
	check(t, writeAll(t, w.Begin(), writer.OpUpsert, batchOf[row](t, w), batchOf(t, w, item{1, "eu", 2, "b"})))
}

func TestAStreamFollowsTheSchemaOfItsWriterAndOfItsOwnCommits(t *testing.T) {
	type narrow struct{ ID int32 }
	type wide struct{ ID int64 }
	ctx, store := t.Context(), storage.NewMemory()
	create[narrow](t, store, table.Layout{Key: []string{"id"}}, table.Settings{})
	w := openWith(t, store, writer.Options{NoNewColumns: true})
	s, err := w.Stream(ctx, "source", nil)
	check(t, err)
	apply := func(position string, fill func(*writer.StreamTx) error) {
		tx, err := s.Begin(ctx)
		check(t, err)
		check(t, errors.Join(fill(tx), tx.End(position), s.Flush(ctx)))
	}
	apply("1", func(tx *writer.StreamTx) error { return writer.Put(ctx, tx, wide{1 << 40}) })
	apply("2", func(tx *writer.StreamTx) error { return writer.Remove(ctx, tx, wide{1 << 40}) })
	check(t, errorOf(w.AddColumns(ctx, "note STRING")))
	apply("3", func(tx *writer.StreamTx) error { return writer.Put(ctx, tx, row{"id": 1, "note": "x"}) })

	tx, err := s.Begin(ctx)
	check(t, err)
	check(t, errors.Join(writer.Put(ctx, tx, wide{9}), tx.Drop("3"), s.Close(ctx)))
	if got := fmt.Sprint(tabletest.Rows[row](t, store, reader.Query{})); got != "[map[id:1 note:x]]" {
		t.Errorf("the rows are %s", got)
	}
}

func TestAWriterFindsTheColumnsThatAnotherHasAdded(t *testing.T) {
	type bare struct{ ID int64 }
	type referred struct {
		ID       int64
		OrderRef string
	}
	ctx, store := t.Context(), storage.NewMemory()
	other := create[bare](t, store, table.Layout{Key: []string{"id"}}, table.Settings{})
	byStruct, byMap := openWith(t, store, writer.Options{}), openWith(t, store, writer.Options{})
	strict, racing := openWith(t, store, writer.Options{NoNewColumns: true}), openWith(t, store, writer.Options{})
	wantRefusal(t, errorOf(writer.Upsert(ctx, strict, []referred{{3, "c"}})), "NoNewColumns")
	early := batchOf(t, racing, referred{4, "d"})

	check(t, errorOf(other.AddColumns(ctx, "orderRef STRING")))
	check(t, errorOf(writer.Upsert(ctx, byStruct, []referred{{1, "a"}})))
	check(t, errorOf(writer.Upsert(ctx, byMap, []row{{"id": 2, "orderRef": "b"}})))
	check(t, errorOf(writer.Upsert(ctx, strict, []referred{{3, "c"}})))
	if err := writeAll(t, racing.Begin(), writer.OpUpsert, early); !errors.Is(err, table.ErrLayoutMismatch) {
		t.Fatalf("a second spelling of the column got %v", err)
	}
	check(t, writeAll(t, racing.Begin(), writer.OpUpsert, batchOf(t, racing, referred{4, "d"})))
	want := "[map[id:1 orderRef:a] map[id:2 orderRef:b] map[id:3 orderRef:c] map[id:4 orderRef:d]]"
	rows := tabletest.Rows[row](t, store, reader.Query{})
	slices.SortFunc(rows, func(a, b row) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	if got := fmt.Sprint(rows); got != want {
		t.Errorf("the rows are %s, want %s", got, want)
	}
}

func TestADeleteWithAMisnamedOrderingFieldIsRefused(t *testing.T) {
	type stored struct{ ID, Version int64 }
	type misnamed struct{ ID, Ver int64 }
	ctx := t.Context()
	w := create[stored](t, storage.NewMemory(), table.Layout{Key: []string{"id"}, Ordering: "version"}, table.Settings{})
	check(t, errorOf(writer.Upsert(ctx, w, []stored{{1, 5}})))
	wantRefusal(t, errorOf(writer.Delete(ctx, w, []misnamed{{1, 4}})), "ordering column version", "ver,")
}
