package storage_test

import (
	"context"
	"errors"
	"testing"

	"github.com/bucketlake/bucketlake/internal/storage"
)

type withoutConditions struct{ storage.Store }

func (s withoutConditions) Put(ctx context.Context, name string, data []byte, cond storage.Condition) error {
	if cond != always {
		return errors.ErrUnsupported
	}
	return s.Store.Put(ctx, name, data, cond)
}

func TestUnconditionalChecksByReading(t *testing.T) {
	ctx, s := t.Context(), storage.Unconditional(withoutConditions{storage.NewMemory()})
	must(t, s.Put(ctx, "head", []byte("1"), absent))
	wantError(t, s.Put(ctx, "head", []byte("2"), absent), storage.ErrPrecondition)
	first := storage.Condition{Match: wantContent(t, s, "head", "1")}
	must(t, s.Put(ctx, "head", []byte("3"), first))
	wantError(t, s.Put(ctx, "head", []byte("4"), first), storage.ErrPrecondition)
	wantError(t, s.Put(ctx, "none", []byte("5"), first), storage.ErrPrecondition)
	wantContent(t, s, "head", "3")
}
