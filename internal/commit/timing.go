package commit

import (
	"context"
	"time"
)

// Timing is a writer's sense of time, which tests change.
type Timing struct {
	// Lease is how long a writer may be silent before others take it for dead.
	Lease time.Duration
	Now   func() time.Time
}

type timingKey struct{}

// WithTiming returns a context whose writes follow t.
func WithTiming(ctx context.Context, t Timing) context.Context {
	return context.WithValue(ctx, timingKey{}, t)
}

func timingOf(ctx context.Context) Timing {
	if t, ok := ctx.Value(timingKey{}).(Timing); ok {
		return t
	}
	return Timing{Lease: time.Minute, Now: time.Now}
}

// beat is the time between heartbeats, and the longest that a writer waits for
// another to give up Hudi's lock.
func (t Timing) beat() time.Duration { return t.Lease / 6 }
