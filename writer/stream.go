package writer

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/internal/write/stream"
	"github.com/bucketlake/bucketlake/record"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

var (
	// ErrStreamClosed is returned by a stream after Close.
	ErrStreamClosed = stream.ErrClosed
	// ErrStreamAborted is returned by a stream after one of its transactions was aborted.
	ErrStreamAborted = errors.New("a transaction of the stream was aborted")
	// ErrStreamTakenOver is returned by a stream with [StreamOptions.Standby] after another replica
	// has taken its place. What it had not committed is left to that one. To become its standby,
	// call [Writer.Stream] again.
	ErrStreamTakenOver = stream.ErrTakenOver
)

// StreamOptions say when a stream commits. The zero value and nil are valid.
type StreamOptions struct {
	// Interval is how long a change waits for others to commit with; ten seconds by
	// default. A position that comes with no change waits ten times as long.
	Interval time.Duration
	// Durable is called after each commit, in order, with the position that the source
	// can now forget up to. The next commit waits for it, so it must not wait for the stream.
	Durable func(position string, res Result)
	// Standby is for a service that has several replicas, which must all set it. [Writer.Stream] then
	// waits until no other replica has a stream of the source, and only then reads the position.
	//
	// The active replica holds a lease in the table, and gives it up when its stream ends. A standby
	// takes over within half a second of that, or of the death of a process on the same machine.
	// From any other replica that has died or stalled, it takes over after 20 seconds.
	Standby bool
}

// Stream applies a source's transactions exactly once. It gathers them into commits
// by time and by size, and stores the source's position with each. One commit fills
// while the last is written, and both share [Options.Memory].
//
// If the storage fails, a commit is tried again for a minute. After that or any other
// failure the stream has ended: open another, and go on from its Position.
//
// A Stream is safe for concurrent use, and must end with Close.
type Stream struct {
	writer *Writer
	inner  *stream.Stream
}

// Stream starts a stream from the named source's checkpoint. Of two that start from
// one position, the second to commit fails with [table.ErrCheckpointMoved]. That holds
// with [StreamOptions.Standby] too, should a stalled replica still commit as it is replaced.
//
// ctx bounds the wait of a standby. The stream itself outlasts ctx.
func (w *Writer) Stream(ctx context.Context, source string, opts *StreamOptions) (*Stream, error) {
	o := *cmp.Or(opts, &StreamOptions{})
	if source == "" || commit.IsOwnSource(source) || o.Interval < 0 {
		return nil, fault.BadInput("a stream needs a source with a name of its own, and an interval that is not negative")
	}
	rowOptions, err := w.rowOptions()
	if err := cmp.Or(err, w.refuseDryRun("a stream")); err != nil {
		return nil, err
	}
	lease, from, err := w.streamStart(ctx, source, o.Standby)
	if err != nil {
		return nil, err
	}
	return &Stream{w, stream.Start(ctx, w.Engine(), rowOptions.Stored, stream.Options{
		Source: source, From: from, Interval: cmp.Or(o.Interval, stream.DefaultInterval),
		Budget: stream.Share(rowOptions, 1, 1), Turn: w.turn, Lease: lease,
		Committed: func(c stream.Commit) {
			res := w.report(c.Result)
			if o.Durable != nil {
				o.Durable(c.Position, res)
			}
		},
	})}, nil
}

// streamStart returns the position that a stream starts from. For a standby it first waits for the lease.
func (w *Writer) streamStart(ctx context.Context, source string, standby bool) (lease *stream.Lease, from string, err error) {
	if !standby {
		from, err = w.Checkpoint(ctx, source)
		return nil, from, err
	}
	tbl := w.session.Table()
	if tbl.Settings().SingleWriter {
		return nil, "", fault.Unsupported("a standby needs a store that keeps writers apart, and %s has %s",
			tbl.URL(), fault.Option("table.Settings.SingleWriter"))
	}
	lease = stream.NewLease(tbl.Store(), source)
	err = stream.AwaitTurn(ctx, lease.TryAcquire, func() {
		w.opts.Logger.Info("another replica has the stream; waiting as a standby", "table", tbl.URL(), "source", source)
	})
	if err == nil {
		from, err = w.Checkpoint(ctx, source)
	}
	if err != nil {
		lease.Release(ctx)
		return nil, "", err
	}
	return lease, from, nil
}

// Position returns that of the last commit, or "" for a new source. Read the source from there.
func (s *Stream) Position() string { return s.inner.Durable() }

// Begin starts the source's next transaction. Transactions apply in the order of their
// Begin calls, so call it in the source's order; any goroutines may then fill and end them.
//
// It waits while the memory budget is spent. That takes earlier transactions to
// end, so a goroutine must not call it while one of them depends on it.
func (s *Stream) Begin(ctx context.Context) (*StreamTx, error) {
	tx, err := s.inner.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return &StreamTx{writer: s.writer, inner: tx}, nil
}

// Flush commits the transactions that have begun, once they have ended, and returns
// when they are durable.
func (s *Stream) Flush(ctx context.Context) error { return s.inner.Flush(ctx) }

// Done is closed when the stream has ended.
func (s *Stream) Done() <-chan struct{} { return s.inner.Done() }

// Err returns why the stream has ended, or nil.
func (s *Stream) Err() error { return s.inner.Err() }

// Close flushes the stream, waits for the Iceberg view and the catalogs, and ends it.
// If ctx ends first, what is not yet
// committed is dropped, and the next stream's Position says so. A standby then takes over.
func (s *Stream) Close(ctx context.Context) error {
	defer s.inner.Close()
	if err := s.inner.Flush(ctx); err != nil {
		return err
	}
	s.writer.AwaitCatalogs(ctx) // if that fails the rows are still committed, and the next writer publishes them
	return nil
}

// StreamTx is one transaction of a source, or several in a row. It is never divided
// between commits, and spills to disk if it passes the memory budget. It is safe for
// concurrent use, and must end with End, Drop or Abort.
type StreamTx struct {
	writer *Writer
	mu     sync.Mutex
	inner  *stream.Tx // nil once ended
}

// Put adds rows to a transaction as upserts. After [table.ErrBadInput] it has added none of
// them, and the transaction can go on; after any other error the stream has ended.
func Put[T any](ctx context.Context, tx *StreamTx, rows ...T) error {
	return writeRows(ctx, tx, OpUpsert, rows)
}

// PutPartial is Put for rows that have only some columns, as [Patch] takes them.
func PutPartial[T any](ctx context.Context, tx *StreamTx, rows ...T) error {
	return writeRows(ctx, tx, OpPatch, rows)
}

// Remove is Put for deletes. T is as for [Delete].
func Remove[T any](ctx context.Context, tx *StreamTx, rows ...T) error {
	return writeRows(ctx, tx, OpDelete, rows)
}

// writeRows holds the transaction throughout, so that it can take back its own rows and no others.
func writeRows[T any](ctx context.Context, tx *StreamTx, op Op, rows []T) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.inner == nil {
		return ErrTxDone
	}
	mark, call := tx.inner.Mark(), new(staging.Call)
	err := inBatches(ctx, tx.writer, op, rows, func(b *record.Batch) error { return tx.inner.Write(ctx, tx.writer.entries(op, b, call)) })
	if errors.Is(err, fault.ErrBadInput) {
		tx.inner.DiscardSince(mark)
	} else if err != nil {
		tx.inner.Abort(err)
	}
	return err
}

// Write copies a batch into the transaction. op cannot be an overwrite. After
// [table.ErrBadInput] the transaction is as it was; after any other error the stream has ended.
func (tx *StreamTx) Write(ctx context.Context, op Op, batch *record.Batch) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	switch {
	case tx.inner == nil:
		return ErrTxDone
	case !isKnown(op) || op.Replaces() || batch.Schema() == nil:
		return fault.BadInput("a stream's Write needs OpUpsert, OpPatch, OpInsert or OpDelete, and a batch")
	}
	return tx.inner.Write(ctx, tx.writer.entries(op, batch, new(staging.Call)))
}

// End completes the transaction, and does not wait for its commit. position is where
// the source goes on after it: any text but "", and not that of an earlier transaction
// unless this one has no rows.
func (tx *StreamTx) End(position string) error { return tx.end(position, false) }

// Drop is End for a transaction that is to be skipped, such as one that went to a queue of
// bad messages. None of its rows is applied, and the stream goes on. A column that they added stays.
func (tx *StreamTx) Drop(position string) error { return tx.end(position, true) }

func (tx *StreamTx) end(position string, drop bool) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.inner == nil {
		return ErrTxDone
	} else if position == "" {
		return fault.BadInput("a transaction must end with a position")
	}
	if drop {
		tx.inner.DiscardSince(0)
	}
	inner := tx.inner
	tx.inner = nil
	return inner.End(position, time.Time{})
}

// Abort ends the whole stream with [ErrStreamAborted], since no later transaction may
// commit without this one. To skip a transaction on purpose, use Drop. Abort does nothing
// after End or Drop, so it can be deferred.
func (tx *StreamTx) Abort() {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.inner != nil {
		tx.inner.Abort(ErrStreamAborted)
		tx.inner = nil
	}
}
