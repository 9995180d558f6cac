package soak_test

import (
	"context"
	"fmt"
	"log/slog"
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

// dailyEvent is a row of a table with a partition for each day.
type dailyEvent struct {
	ID      string
	At      time.Time
	Version int64
}

func dayNumber(n int) time.Time { return time.Date(1990, 1, 1+n, 0, 0, 0, 0, time.UTC) }

func eventOf(day, n int, version int64) dailyEvent {
	return dailyEvent{fmt.Sprintf("%08x", uint32(day*100+n)*2654435761), dayNumber(day).Add(time.Hour), version}
}

// dailyTable is such a table. Each call opens it anew, as a command does.
type dailyTable struct {
	t     *testing.T
	store storage.Store
}

func (d dailyTable) options() *writer.Options {
	return &writer.Options{Storage: *tabletest.In(d.store), Logger: slog.New(slog.DiscardHandler)}
}

func newDailyTable(t *testing.T, store storage.Store, layout table.Layout, days int) dailyTable {
	d := dailyTable{t, store}
	columns, err := record.SchemaOf[dailyEvent]()
	check(t, err)
	layout.Key, layout.Ordering, layout.Partition = []string{"id"}, "version", []string{"day=day(at)"}
	w, err := writer.Create(t.Context(), "", columns, layout, d.options())
	check(t, err)
	var rows []dailyEvent
	for day := range days {
		for n := range 4 * layout.Buckets {
			rows = append(rows, eventOf(day, n, 1))
		}
	}
	_, err = writer.Upsert(t.Context(), w, rows)
	check(t, err)
	check(t, w.Close(t.Context()))
	return d
}

func (d dailyTable) load(ctx context.Context, e dailyEvent) {
	w, err := writer.Open(ctx, "", d.options())
	check(d.t, err)
	res, err := writer.Upsert(ctx, w, []dailyEvent{e})
	if check(d.t, err); res.Instant == "" {
		d.t.Fatal("nothing was committed")
	}
	check(d.t, w.Close(ctx))
}

func (d dailyTable) reader(ctx context.Context) *reader.Reader {
	r, err := reader.Open(ctx, "", &reader.Options{Storage: *tabletest.In(d.store)})
	check(d.t, err)
	return r
}

func requestsOf(ctx context.Context, work func(context.Context)) (n int64) {
	ctx, meter := storage.WithMeter(ctx)
	work(ctx)
	for _, count := range meter.Requests() {
		n += count
	}
	return n
}

// dailyCosts returns the mean requests of a get, a one-row load and the plan of a one-day scan, over a whole round of upkeep.
func dailyCosts(t *testing.T, store storage.Store, days int) (costs [3]float64) {
	const rounds = 20
	d := newDailyTable(t, store, table.Layout{Buckets: 1}, days)
	for round := range rounds {
		day := round * 7919 % days
		e := eventOf(day, 0, int64(2+round))
		load := requestsOf(t.Context(), func(ctx context.Context) { d.load(ctx, e) })
		get := requestsOf(t.Context(), func(ctx context.Context) {
			got, err := reader.Get[dailyEvent](ctx, d.reader(ctx), struct {
				ID string
				At time.Time
			}{e.ID, e.At})
			if check(t, err); got.Version != e.Version {
				t.Fatalf("got %v, and want %v", got, e)
			}
		})
		plan := requestsOf(t.Context(), func(ctx context.Context) {
			p, err := d.reader(ctx).Plan(ctx, reader.Query{Where: []reader.Condition{
				reader.Where("at", reader.GreaterOrEqual, dayNumber(day)), reader.Where("at", reader.Less, dayNumber(day+1)),
			}})
			check(t, err)
			if found, err := p.Slices(ctx); err != nil || len(found) != 1 {
				t.Fatalf("a day has %d slices, %v", len(found), err)
			}
		})
		for i, n := range []int64{get, load, plan} {
			costs[i] += float64(n) / rounds
		}
	}
	return costs
}

func wantLevelRequests(t *testing.T, newStore func() storage.Store, days int) {
	few, many := dailyCosts(t, newStore(), 10), dailyCosts(t, newStore(), days)
	for i, what := range []string{"a get", "a one-row load", "the plan of a one-day scan"} {
		t.Logf("%s makes %.1f requests at 10 partitions, and %.1f at %d", what, few[i], many[i], days)
		if many[i] > 1.5*few[i] {
			t.Errorf("%s makes too many", what)
		}
	}
}

func wantFewGlobalRequests(t *testing.T, store storage.Store, layout table.Layout, days int) {
	layout.Global = true
	d := newDailyTable(t, store, layout, days)
	var most, sum int64
	const rounds = 40 // the last ones archive
	for round := range rounds {
		moved := eventOf(round*7919%days, 0, int64(2+round))
		moved.At = dayNumber(round * 31 % days)
		requests := requestsOf(t.Context(), func(ctx context.Context) { d.load(ctx, moved) })
		most = max(most, requests)
		sum += requests
	}
	t.Logf("a one-row load into %d partitions makes %d requests on average, and at most %d", days, sum/rounds, most)
	if most > 120 {
		t.Error("that is too many")
	}
	tabletest.Verify(t, store)
}

func TestRequestsDoNotGrowWithThePartitions(t *testing.T) {
	wantLevelRequests(t, storage.NewMemory, testenv.Pick(t, 400, 2000))
}

func TestAGlobalWriteMakesFewRequests(t *testing.T) {
	wantFewGlobalRequests(t, storage.NewMemory(), table.Layout{Buckets: 2}, testenv.Pick(t, 150, 1000))
}
