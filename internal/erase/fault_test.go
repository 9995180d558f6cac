package erase_test

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/storage/storagetest"
	"github.com/bucketlake/bucketlake/internal/tabletest"
	"github.com/bucketlake/bucketlake/table"
)

var errInjected = errors.New("injected failure")

func changesStore(c storagetest.Call) bool {
	return slices.Contains([]string{"put", "commit", "move", "delete"}, c.Op)
}

func TestAPurgeThatMeetsAFaultIsFinishedByTheNext(t *testing.T) {
	seeded := newPeople(t, storage.NewMemory(), table.BucketIndex)
	want := seeded.withSecrets()
	deleted := seeded.clone(t)
	deleted.remove(is("id", secretKey))
	for name, fault := range map[string]struct {
		strikes              func(storagetest.Call) bool
		takesEffect, crashes bool
		// oldest matches only the key's first version, by which the others are found.
		oldest bool
	}{
		// A crash at any other call leaves what one at the next change does.
		"crash":                {strikes: changesStore, crashes: true},
		"crash after a delete": {strikes: changesStore, crashes: true, oldest: true},
		"lost reply":           {strikes: changesStore, takesEffect: true},
		"failure":              {strikes: func(c storagetest.Call) bool { return c.Op == "list" || isData(c.Name) && c.Op != "write" }, oldest: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start, where := seeded, is("email", secretEmail)
			if fault.oldest {
				start, where = deleted, is("email", formerEmail)
			}
			for n, struck := int64(1), true; struck; n++ {
				var calls atomic.Int64
				p := start.clone(t)
				var at string
				res, err := p.through(func(c storagetest.Call, do func() error) error {
					if fault.strikes(c) && calls.Add(1) == n {
						if at = fmt.Sprint(c); fault.takesEffect {
							_ = do()
						}
						return errInjected
					} else if fault.crashes && calls.Load() >= n {
						return errInjected
					}
					return do()
				}).job(where).Purge(t.Context())
				if struck = calls.Load() >= n; !struck && err != nil {
					t.Fatal(err)
				}
				t.Run(at, func(t *testing.T) {
					p := people{t, p.store}
					if err != nil || len(res.Left) > 0 {
						p.purge(where)
					}
					p.wantErased(secrets...)
					p.wantHistory(want)
					tabletest.Verify(t, p.store)
				})
			}
		})
	}
}
