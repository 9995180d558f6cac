package glue

import (
	"errors"
	"strings"
	"testing"

	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
)

func TestARegistrationIsSyncedReplacedAndForgotten(t *testing.T) {
	f := newFixture(t)
	ctx, r := t.Context(), reader.Of(f.table)
	if _, err := f.Sync(ctx, r, nil); !errors.Is(err, ErrNotRegistered) {
		t.Fatalf("before the registration, got %v", err)
	}
	f.register()
	delete(f.tables, "orders")
	res, err := f.Sync(ctx, r, nil)
	check(t, err)
	if !res.Tables[0].Created {
		t.Errorf("the deleted entry was not made again: %+v", res)
	}

	res, err = f.Register(ctx, r, Name{"Shop", "Sales"}, nil)
	check(t, err)
	if res.Superseded == nil || res.Superseded.Name != orders {
		t.Errorf("the new name superseded %+v, want %s", res.Superseded, orders)
	}
	if name, err := NameOf(ctx, r); err != nil || name != (Name{"shop", "sales"}) {
		t.Errorf("the table is named %s, %v", name, err)
	}

	for i, c := range []struct{ dryRun, had bool }{{true, true}, {false, true}, {false, false}} {
		if had, err := Forget(ctx, r, &Options{DryRun: c.dryRun}); err != nil || had != c.had {
			t.Errorf("call %d of Forget gave %t, %v", i, had, err)
		}
	}
}

func TestANameFromAProgramIsCheckedLikeAParsedOne(t *testing.T) {
	f := newFixture(t)
	for _, name := range []Name{{}, {"shop", "my`orders"}, {"shop", strings.Repeat("x", 256)}} {
		if _, err := DDL(t.Context(), reader.Of(f.table), name); !errors.Is(err, table.ErrBadInput) {
			t.Errorf("DDL for %q gave %v", name, err)
		}
		if _, err := f.Register(t.Context(), reader.Of(f.table), name, nil); !errors.Is(err, table.ErrBadInput) {
			t.Errorf("Register as %q gave %v", name, err)
		}
	}
}
