package glue

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/services/catalogs"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// plain opens a writer that has no service.
func (f fixture) plain() *writer.Writer {
	return f.open(writer.Options{Storage: *f.storage, Catalogs: writer.CatalogAccess{AWS: f.Config}, Logger: slog.New(slog.DiscardHandler)})
}

func (f fixture) registerAs(name Name, opts *Options) *Result {
	f.t.Helper()
	res, err := f.Register(f.t.Context(), reader.Of(f.table), name, opts)
	check(f.t, err)
	return res
}

func (f fixture) current() *iceberg.Version {
	v, err := iceberg.Current(f.t.Context(), f.table.Store())
	check(f.t, err)
	return v
}

func (f fixture) wantCurrent(entry string) {
	f.t.Helper()
	if have, want := f.tables[entry].Parameters["metadata_location"], f.current().Location; have != want {
		f.t.Errorf("%s points to %q, want %q", entry, have, want)
	}
}

func (f fixture) wantEntries(want ...string) {
	f.t.Helper()
	if have := slices.Sorted(maps.Keys(f.tables)); !slices.Equal(have, want) {
		f.t.Errorf("Glue has %q, want %q", have, want)
	}
}

func (f fixture) turnView(w *writer.Writer, to table.Switch) writer.CatalogStatus {
	check(f.t, w.Alter(f.t.Context(), func(s *table.Settings) { s.Iceberg = to }))
	return w.AwaitCatalogs(f.t.Context())
}

func TestAWriterWithNoServiceKeepsBothKindsOfEntryCurrent(t *testing.T) {
	f := newFixtureOf(t, table.CopyOnWrite, table.On)
	w := f.plain()
	f.upsert(w, 0)
	if s := w.AwaitCatalogs(t.Context()); s.State() != "" || len(f.calls) > 0 {
		t.Errorf("a table that is not registered has the status %+v, after the calls %v", s, f.calls)
	}
	f.register()
	f.upsert(w, 1)
	check(t, w.Close(t.Context()))
	f.wantCurrent("orders_iceberg")
	f.want(Entry{Name: orders.String()}, Entry{}, 0, 2)
}

func TestAnIdleWriterFindsARegistrationThatCameAfterItsLastLook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixtureOf(t, table.MergeOnRead, table.On)
		w := f.plain()
		f.upsert(w, 0)
		time.Sleep(time.Second)
		f.registerAs(orders, nil)
		f.upsert(w, 1)
		time.Sleep(11 * time.Second)
		synctest.Wait()
		f.wantCurrent("orders")

		clear(f.calls)
		w.CatchUp(t.Context())
		if s := w.AwaitCatalogs(t.Context()); s.State() != "synced" || len(f.calls) > 0 {
			t.Errorf("with no news the status is %+v, after the calls %v", s, f.calls)
		}
	})
}

func TestTheIcebergEntryCatchesUpAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixtureOf(t, table.MergeOnRead, table.On)
		f.registerAs(orders, nil)
		w := f.plain()
		clear(f.calls)
		f.outage = "AccessDeniedException"
		f.upsert(w, 0)
		time.Sleep(10 * time.Minute)
		if s := w.AwaitCatalogs(t.Context()); s.State() != "failed" || f.calls["GetTable"] > 30 {
			t.Errorf("the status is %+v, after the calls %v", s, f.calls)
		}
		f.mu.Lock()
		f.outage = ""
		f.mu.Unlock()
		time.Sleep(time.Minute)
		synctest.Wait()
		f.wantCurrent("orders")
	})
}

func TestASlowWriterDoesNotMoveTheEntryBack(t *testing.T) {
	for _, action := range []string{"GetTable", "UpdateTable"} {
		f := newFixtureOf(t, table.MergeOnRead, table.On)
		f.registerAs(orders, nil)
		slow, fast := f.plain(), f.plain()
		f.before[action] = func() {
			f.upsert(fast, 1)
			fast.AwaitCatalogs(t.Context())
		}
		f.upsert(slow, 0)
		check(t, slow.AwaitCatalogs(t.Context()).Err)
		f.wantCurrent("orders")
	}
}

func TestAVersionOfAViewThatWasMadeAnewDoesNotWinByItsNumber(t *testing.T) {
	f := newFixtureOf(t, table.MergeOnRead, table.On)
	f.write(change.Upsert, 0, 1)
	old := f.current()
	f.registerAs(orders, nil)
	w := f.plain()
	f.turnView(w, table.Off)
	f.turnView(w, table.On)
	old.Number = f.current().Number + 1
	late := catalogs.NewFollower(catalogs.Settings{Access: f.access(), Observe: w.Engine().Observe})
	late.Follow(t.Context(), f.table, old)
	check(t, late.Close(t.Context()))
	f.wantCurrent("orders")
}

func TestTheEntryGoesAndComesWithTheViewButOnlyInItsOwnAccount(t *testing.T) {
	f := newFixtureOf(t, table.MergeOnRead, table.On)
	f.account = "1"
	f.registerAs(orders, nil)
	w := f.plain()
	check(t, f.turnView(w, table.Off).Err)
	f.wantEntries()
	f.account = "2"
	if err := f.turnView(w, table.On).Err; err == nil || !strings.Contains(err.Error(), "not in this account's") {
		t.Errorf("in another account, got %v", err)
	}
	f.wantEntries()
	f.account = "1"
	f.upsert(w, 0)
	check(t, w.Close(t.Context()))
	f.wantCurrent("orders")
}

func TestAMergeOnReadTableGetsHudisEntriesOnlyOnRequest(t *testing.T) {
	f := newFixtureOf(t, table.MergeOnRead, table.On)
	for _, c := range []struct {
		stated  table.Switch
		entries []string
		iceberg string
	}{
		{"", []string{"orders"}, "orders"},
		{table.On, []string{"orders", "orders_iceberg", "orders_ro", "orders_rt"}, "orders_iceberg"},
		{"", []string{"orders", "orders_iceberg", "orders_ro", "orders_rt"}, "orders_iceberg"},
		{table.Off, []string{"orders"}, "orders"},
	} {
		before := slices.Sorted(maps.Keys(f.tables))
		planned := f.registerAs(orders, &Options{HudiEntries: c.stated, DryRun: true})
		f.wantEntries(before...)
		done := f.registerAs(orders, &Options{HudiEntries: c.stated})
		f.wantEntries(c.entries...)
		f.wantCurrent(c.iceberg)
		if *planned.Iceberg != *done.Iceberg || !slices.Equal(planned.Removed, done.Removed) || !slices.Equal(planned.Tables, done.Tables) {
			t.Errorf("with %q the dry run gave %+v, and the run %+v", c.stated, planned, done)
		}
		if warned := len(done.Warnings) > 0; warned != (len(c.entries) > 1) {
			t.Errorf("with the entries %q, the warnings are %q", c.entries, done.Warnings)
		}
	}
}

func TestAMergeOnReadTableIsRefusedWhereItWouldKeepOrGetHudisEntriesUnasked(t *testing.T) {
	f := newFixtureOf(t, table.MergeOnRead, table.Off)
	refused := func(cure string) {
		t.Helper()
		_, err := f.Register(t.Context(), reader.Of(f.table), orders, nil)
		if !errors.Is(err, table.ErrBadInput) || !strings.Contains(err.Error(), cure) {
			t.Errorf("got %v, want the cure %s", err, cure)
		}
	}
	refused(`table.Settings.Iceberg "on"`)
	f.wantEntries()

	f.registerAs(orders, &Options{HudiEntries: table.On})
	_, err := f.Forget(t.Context(), reader.Of(f.table), nil)
	check(t, err)
	f.turnView(f.plain(), table.On)
	refused(`glue.Options.HudiEntries "off"`)
	f.wantEntries("orders", "orders_ro", "orders_rt")
}

func TestNoIcebergEntryOutlivesItsRegistration(t *testing.T) {
	f := newFixtureOf(t, table.CopyOnWrite, table.On)
	ctx, r := t.Context(), reader.Of(f.table)
	f.register()
	if res := f.registerAs(Name{"shop", "sales"}, nil); !slices.Equal(res.Removed, []string{"shop.orders_iceberg"}) {
		t.Errorf("a new name removed %q", res.Removed)
	}
	f.wantEntries("orders", "sales", "sales_iceberg")

	// A writer that has already read the registration does not bring the entry back.
	delete(f.tables, "sales_iceberg")
	w := f.plain()
	f.before["GetDatabase"] = func() {
		_, err := f.Forget(context.Background(), r, nil)
		check(t, err)
	}
	f.upsert(w, 0)
	check(t, w.Close(ctx))
	f.wantEntries("orders", "sales")

	f.register()
	f.outage = "AccessDeniedException"
	if had, err := f.Forget(ctx, r, nil); !had || !errors.Is(err, ErrEntryLeft) {
		t.Errorf("with no access, Forget gave %t, %v", had, err)
	}
	if reg, err := Registered(ctx, r); reg != nil || err != nil {
		t.Errorf("the registration is still %+v, %v", reg, err)
	}
}

func TestAnotherTablesIcebergEntryIsNeitherMovedNorRemoved(t *testing.T) {
	f := newFixtureOf(t, table.MergeOnRead, table.On)
	f.registerAs(orders, nil)
	theirs := f.current().Metadata.Location + "2/metadata/v1.metadata.json"
	f.tables["orders"].Parameters["metadata_location"] = theirs
	w := f.plain()
	f.upsert(w, 0)
	if err := w.AwaitCatalogs(t.Context()).Err; err == nil || !strings.Contains(err.Error(), "points to") {
		t.Errorf("the sync gave %v", err)
	}
	f.turnView(w, table.Off)
	check(t, w.Close(t.Context()))
	_, err := f.Forget(t.Context(), reader.Of(f.table), nil)
	check(t, err)
	if have := f.tables["orders"].Parameters["metadata_location"]; have != theirs {
		t.Errorf("their entry points to %q", have)
	}
}
