package mirror

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/cdc"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/internal/write/stream"
	"github.com/bucketlake/bucketlake/load"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

// target is one table of a feed. It implements [cdc.Table].
type target struct {
	feed   *feed
	cfg    Table
	store  storage.Store
	url    string
	gauges *tableGauges
	opened

	stream  atomic.Pointer[stream.Stream]
	tx      atomic.Pointer[stream.Tx] // set from a change to the next mark
	copying atomic.Bool               // whether tx is a copy's
	durable atomic.Pointer[string]
	// failure is why the table could not be opened.
	failure atomic.Pointer[error]

	warnOfSeparators sync.Once
}

// opened is the part of a target that Open resets.
type opened struct {
	// writer and table are nil until the table is opened or defined.
	writer *writer.Writer
	table  *hoodie.Table
	// stored is false while the table is only defined.
	stored bool
	// schema is the table's once the changes so far are committed, and staged is the stream's.
	schema, staged *schema.Schema
	view           *view

	// from is the stored checkpoint, and resume the source's part of it.
	from, resume string
	// suffix is appended to each position. A resync changes it, so that the resync commits even if it ends at the
	// stored position.
	suffix string
	// foreign is whether the table has rows and no position.
	foreign bool
	// empty is whether the next transaction must first empty the table.
	empty bool
	// earlier has a copy's other open transactions. They end together with tx.
	earlier []*stream.Tx
}

var resyncSuffix = regexp.MustCompile(` \(resync (\d+)\)$`)

// withoutResync returns the source's part of a checkpoint.
func withoutResync(checkpoint string) string { return resyncSuffix.ReplaceAllString(checkpoint, "") }

func (t *target) Open(ctx context.Context) error {
	t.Discard()
	t.opened = opened{}
	err := classify(t.open(ctx))
	t.failure.Store(&err)
	return err
}

func (t *target) writerOptions() writer.Options {
	opts := t.feed.cfg.writerOptions()
	opts.Storage = t.cfg.Storage
	return opts
}

func (t *target) open(ctx context.Context) error {
	opts := t.writerOptions()
	w, err := writer.Open(ctx, t.cfg.Location, &opts)
	if errors.Is(err, table.ErrNotFound) {
		t.schema = t.cfg.declared()
		return nil
	} else if err != nil {
		return err
	}
	tbl := w.Reader().HudiTable()
	t.writer = w
	t.table = tbl
	t.stored = true
	from, err := w.Checkpoint(ctx, t.feed.source.Name())
	if err != nil {
		return err
	}
	snapshot, err := filegroup.Latest(ctx, tbl)
	if err != nil {
		return err
	}
	t.schema = snapshot.Schema()
	asserted := load.Design{Layout: t.resolve(t.cfg.Layout), Settings: t.cfg.Settings}
	if snapshot.Layout().Counts().Since != "" { // it was rescaled since this config created it
		asserted.Layout.Buckets = 0
	}
	if err := asserted.Check(tbl); err != nil {
		return err
	}
	if declared := t.cfg.declared(); declared != nil {
		if t.schema, err = t.schema.Union(declared); err != nil {
			return fault.Errorf(fault.ErrLayoutMismatch, "%s does not match %s: %s", cdc.SchemaOption, t.url, err.Error())
		}
	}
	t.from = from
	t.resume = withoutResync(t.from)
	t.suffix = resyncSuffix.FindString(t.from)
	_, resynced := t.feed.resynced.Load(t.url)
	switch {
	case t.cfg.Resync && !resynced:
		count := 0
		if parts := resyncSuffix.FindStringSubmatch(t.from); parts != nil {
			count, _ = strconv.Atoi(parts[1])
		}
		t.resume = ""
		t.suffix = fmt.Sprintf(" (resync %d)", count+1)
		t.empty = true
	case t.from == "":
		slices, err := snapshot.Slices(ctx, "")
		if err != nil {
			return err
		}
		t.foreign = len(slices) > 0
	}
	t.durable.Store(new(t.resume))
	t.gauges.watch(t.writer)
	return nil
}

// start creates the table if need be, and starts its stream.
func (t *target) start(ctx context.Context) error {
	f := t.feed
	if !t.stored {
		if err := t.writer.Engine().Create(ctx, write.Creation{}); err != nil {
			return err
		}
		t.stored = true
		f.log.Info("created the table", "table", t.url, "key", t.table.Layout().Key, "buckets", t.table.Layout().Buckets)
		t.gauges.watch(t.writer)
	}
	t.staged = t.schema
	t.stream.Store(stream.Start(ctx, t.writer.Engine(), t.schema, stream.Options{
		Source: f.source.Name(), From: t.from, Interval: f.cfg.Interval, Committed: t.committed,
		Budget: f.shares().stream, SharesMemory: true, Turn: f.turn, Patience: f.patience(),
	}))
	return nil
}

// begin makes sure of an open transaction that has the current schema.
func (t *target) begin(ctx context.Context) (err error) {
	if t.table == nil {
		return fault.BadInput("the source sent changes for %s before its columns", t.url)
	}
	if t.stream.Load() == nil {
		if err := t.start(ctx); err != nil {
			return err
		}
	}
	tx := t.tx.Load()
	if tx == nil {
		if tx, err = t.stream.Load().Begin(ctx); err != nil {
			return err
		}
		t.tx.Store(tx)
	}
	if t.staged != t.schema {
		if err := tx.Evolve(ctx, t.schema); err != nil {
			return err
		}
		t.staged = t.schema
	}
	if t.empty {
		t.empty = false
		return tx.Truncate()
	}
	return nil
}

func (t *target) Discard() {
	if s := t.stream.Swap(nil); s != nil {
		s.Close()
	}
	t.tx.Store(nil)
	t.copying.Store(false)
	if t.stored { // the next run finishes a compaction that is stopped here
		ended, end := context.WithCancel(context.Background())
		end()
		_ = t.writer.Close(ended)
	}
}

func (t *target) Err() error {
	if err := t.failure.Load(); err != nil && *err != nil {
		return *err
	}
	if s := t.stream.Load(); s != nil && !errors.Is(s.Err(), stream.ErrClosed) {
		return classify(s.Err())
	}
	return nil
}

func (t *target) Source() string       { return t.cfg.SourceTable }
func (t *target) URL() string          { return t.url }
func (t *target) Store() storage.Store { return t.store }
func (t *target) Previous() string     { return withoutResync(t.from) }
func (t *target) Resume() string       { return t.resume }
func (t *target) Durable() string      { return *t.durable.Load() }

func (t *target) Write(ctx context.Context, changes *cdc.Changes) error {
	if changes.Len() == 0 {
		return nil
	}
	if t.view == nil {
		return fault.BadInput("the source sent changes for %s before its columns", t.url)
	}
	if err := t.begin(ctx); err != nil {
		return classify(err)
	}
	return classify(t.tx.Load().Write(ctx, t.view.entries(changes)))
}

func (t *target) Truncate(ctx context.Context) error {
	if t.table == nil {
		return nil
	}
	t.empty = true
	return classify(t.begin(ctx))
}

func (t *target) Mark(ctx context.Context, position string, sent time.Time) error {
	if t.table == nil {
		return nil // there is nothing to keep the position in, nor anything to skip by it
	}
	if err := t.begin(ctx); err != nil {
		return classify(err)
	}
	t.gauges.marked(sent)
	var err error
	for _, tx := range append(t.earlier, t.tx.Swap(nil)) {
		err = tx.End(position+t.suffix, sent)
	}
	t.earlier = nil
	t.copying.Store(false)
	return classify(err)
}

func (t *target) Create(ctx context.Context) error {
	if t.stream.Load() != nil {
		return nil
	}
	return classify(t.start(ctx))
}

func (t *target) Due() bool {
	s := t.stream.Load()
	return s != nil && s.Due()
}

func (t *target) CommitSoon() {
	if s := t.stream.Load(); s != nil {
		s.Hasten()
	}
}
