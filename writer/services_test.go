package writer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline"
	"github.com/bucketlake/bucketlake/writer"
)

// noter is a service that lists the commits that it follows, and fails.
type noter struct {
	mu       sync.Mutex
	instants []string
}

func (*noter) Name() string { return "noter" }

func (n *noter) AfterCommit(_ context.Context, _ *writer.Writer, instant string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.instants = append(n.instants, instant)
	return errors.New("out of order")
}

func TestAServiceFollowsEveryKindOfCommitAndFailsNone(t *testing.T) {
	ctx, store, service := t.Context(), storage.NewMemory(), new(noter)
	layout := itemLayout
	layout.Type = table.MergeOnRead
	create[item](t, store, layout, table.Settings{})
	var log bytes.Buffer
	w := openWith(t, store, writer.Options{Services: []writer.Service{service}, Logger: slog.New(slog.NewTextHandler(&log, nil))})

	first := upsert(t, w, item{1, "eu", 1, "a"}, item{2, "eu", 1, "b"}, item{3, "eu", 1, "c"}).Instant
	s, err := w.Stream(ctx, "source", nil)
	check(t, err)
	tx, err := s.Begin(ctx)
	check(t, err)
	check(t, errors.Join(
		writer.Put(ctx, tx, item{1, "eu", 2, "A"}), tx.End("1"), s.Close(ctx), errorOf(w.Compact(ctx)),
		errorOf(w.DeleteWhere(ctx, reader.Where("id", reader.Equal, 2))), errorOf(w.Rescale(ctx, 2, "")),
		errorOf(w.ChangeColumnTypes(ctx, "id STRING")), errorOf(w.Restore(ctx, first)),
	))

	tl, err := timeline.Load(ctx, w.Reader())
	check(t, err)
	var want []string
	for _, in := range tl.Commits()[1:] { // after the one that created the table
		want = append(want, in.Time)
	}
	if len(want) != 7 || !slices.Equal(service.instants, want) {
		t.Errorf("the service followed %q, and the commits are %q", service.instants, want)
	}
	if !strings.Contains(log.String(), "service=noter") {
		t.Errorf("the log is %s", &log)
	}
}

func TestAListenerSeesEachActivityWithinItsParent(t *testing.T) {
	type parentKey struct{}
	var mu sync.Mutex
	var ended []string
	var last writer.Event
	var written atomic.Int64
	listener := writer.Listener{
		Begin: func(ctx context.Context, e writer.Event) context.Context {
			parent, _ := ctx.Value(parentKey{}).(string)
			return context.WithValue(ctx, parentKey{}, parent+"/"+e.Activity)
		},
		End: func(ctx context.Context, e writer.Event) {
			mu.Lock()
			defer mu.Unlock()
			ended = append(ended, fmt.Sprint(ctx.Value(parentKey{}), " ", e.Err != nil))
			last = e
		},
		Progress: func(step writer.Step, _, _ int) {
			if step == writer.StepWriting {
				written.Add(1)
			}
		},
	}
	rival, store := newItems(t)
	var overtake sync.Once
	w := openWith(t, storagetest.Intercept(store, func(call storagetest.Call, do func() error) error {
		if strings.HasSuffix(call.Name, ".parquet") {
			overtake.Do(func() { upsert(t, rival, item{1, "eu", 1, "a"}) })
		}
		return do()
	}), writer.Options{Listener: listener, Services: []writer.Service{new(noter)}, Logger: slog.New(slog.DiscardHandler)})

	res := upsert(t, w, item{1, "eu", 2, "A"})
	if last.Result != res || last.Attempts != 2 || last.Table != w.Reader().Location() || written.Load() != 2 {
		t.Errorf("the commit's event is %+v, after %d file groups; its result is %+v", last, written.Load(), res)
	}
	_, err := writer.Delete(t.Context(), w, []itemKey{{ID: 1}})
	wantRefusal(t, err, "region")
	check(t, errorOf(w.Clean(t.Context())))
	if want := []string{"/commit/noter true", "/commit false", "/commit true", "/clean/iceberg false", "/clean false"}; !slices.Equal(ended, want) {
		t.Errorf("got %q, want %q", ended, want)
	}
}
