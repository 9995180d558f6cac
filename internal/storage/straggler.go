package storage

import (
	"context"
	"sync/atomic"
)

type stragglerKey struct{}

// WatchStragglers returns a context under which a Put or an upload sets found if it
// gives up on a request that may yet take effect. A retry that succeeds does not
// rule that out, so the object may come back after it is deleted.
func WatchStragglers(ctx context.Context, found *atomic.Bool) context.Context {
	return context.WithValue(ctx, stragglerKey{}, found)
}

func noteStraggler(ctx context.Context) {
	if found, ok := ctx.Value(stragglerKey{}).(*atomic.Bool); ok {
		found.Store(true)
	}
}
