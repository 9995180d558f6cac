package storage

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// The clock in these tests is synctest's, which moves only while all wait.

func TestDelayIsAddedToEachCountedRequest(t *testing.T) {
	store, scratch := AsRemote(NewDisk(t.TempDir())), NewScratch(t.TempDir())
	if !store.Remote() {
		t.Error("the store is not remote")
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, start := WithDelay(t.Context(), time.Second), time.Now()
		for _, s := range []Store{store, scratch} {
			if err := s.Put(ctx, "a", nil, Condition{}); err != nil {
				t.Fatal(err)
			}
			if err := s.Move(ctx, "a", "b"); err != nil {
				t.Fatal(err)
			}
		}
		if got := time.Since(start); got != 3*time.Second {
			t.Errorf("a put, a copy and a delete waited %s", got)
		}
	})
}

func TestDelayEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(WithDelay(t.Context(), time.Hour), time.Second)
		defer cancel()
		start := time.Now()
		if delay(ctx); time.Since(start) != time.Second {
			t.Errorf("waited %s", time.Since(start))
		}
	})
}
