package storage

import (
	"context"
	"sync/atomic"
)

type requestKind int

const (
	getRequest requestKind = iota
	putRequest
	listRequest
	copyRequest
	deleteRequest
)

var requestNames = [...]string{"get", "put", "list", "copy", "delete"}

// Meter counts the requests made under a context. On S3 that is every HTTP
// request, retries included. Disk and memory count what S3 would be asked for
// a small object: a Move is a copy and a delete, and an upload is one put.
type Meter struct {
	outer  *Meter
	counts [len(requestNames)]atomic.Int64
}

type meterKey struct{}

// WithMeter returns a context whose requests the new meter counts. Meters
// already in ctx count them too.
func WithMeter(ctx context.Context) (context.Context, *Meter) {
	m := &Meter{outer: meterOf(ctx)}
	return context.WithValue(ctx, meterKey{}, m), m
}

// Requests returns the counts so far under the keys "get", "put", "list",
// "copy" and "delete", all of which are always present.
func (m *Meter) Requests() map[string]int64 {
	requests := make(map[string]int64, len(requestNames))
	for kind, name := range requestNames {
		requests[name] = m.counts[kind].Load()
	}
	return requests
}

func meterOf(ctx context.Context) *Meter {
	m, _ := ctx.Value(meterKey{}).(*Meter)
	return m
}

func count(ctx context.Context, kind requestKind) {
	delay(ctx)
	for m := meterOf(ctx); m != nil; m = m.outer {
		m.counts[kind].Add(1)
	}
}
