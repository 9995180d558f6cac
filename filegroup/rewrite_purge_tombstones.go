package filegroup

import (
	"bytes"
	"context"
	"io"
	"iter"

	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/timeline"
)

// writeTombstones writes the tombstones that stay and, in key order among them, one for each row that
// becomes a delete. That has no ordering value, so it hides earlier rows and keeps no later one out.
func (p *purgedCopy) writeTombstones(ctx context.Context, out io.Writer) error {
	if p.oldTombstones == nil && p.BecomesDelete == nil {
		return nil
	}
	columns, err := tombstoneSchema(p.Format.Key, p.Format.Ordering)
	if err != nil {
		return err
	}
	kept, added := &keyCursor{codec: p.Format.Key}, &keyCursor{codec: p.Format.Key}
	defer kept.close()
	defer added.close()
	if p.oldTombstones != nil {
		rows := p.passed
		stays := func(row int) bool { return !p.Drops(rows + row) }
		if err := kept.start(Batches(ctx, p.oldTombstones, columns, tombstoneReadBytes), stays); err != nil {
			return err
		}
	}
	var deletedAt []byte
	if p.BecomesDelete != nil {
		if deletedAt, err = p.startNewDeletes(ctx, added); err != nil {
			return err
		}
	}
	if !kept.valid() && !added.valid() {
		return nil
	}
	w := parquet.NewWriter(out, columns, parquet.Snappy)
	batch := column.NewBatch(columns)
	for kept.valid() || added.valid() {
		from := kept
		if !kept.valid() || added.valid() && bytes.Compare(added.key(), kept.key()) < 0 {
			from = added
		}
		from.appendTombstone(batch, deletedAt)
		if err := from.advance(); err != nil {
			return err
		}
		if batch.Size() >= tombstoneBatchBytes || !kept.valid() && !added.valid() {
			if err := w.WriteBatch(batch); err != nil {
				return err
			}
			batch.Reset()
		}
	}
	return w.Close()
}

// startNewDeletes sets c to the keys of the rows that become deletes, and returns the time that those get.
func (p *purgedCopy) startNewDeletes(ctx context.Context, c *keyCursor) (deletedAt []byte, _ error) {
	at, err := timeline.ParseTime(p.to.Instant)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, part := range p.Format.Key.Columns {
		names = append(names, part.Name)
	}
	columns, err := p.Format.Stored.Select(names...)
	if err != nil {
		return nil, err
	}
	return scalar.AppendInt64(nil, at.UnixMicro()), c.start(Batches(ctx, p.file, columns, tombstoneReadBytes), p.BecomesDelete)
}

// keyCursor passes some rows of batches that start with the key's columns. Until it is started it has none.
type keyCursor struct {
	codec *key.Codec
	next  func() (*column.Batch, error, bool)
	stop  func()
	takes func(row int) bool

	// batch is nil at the end.
	batch  *column.Batch
	keys   *column.Vector
	keyBuf column.Vector
	// at is the current row's place in batch, and row its place in all batches together.
	at, row int
}

func (c *keyCursor) start(all iter.Seq2[*column.Batch, error], takes func(row int) bool) error {
	c.next, c.stop = iter.Pull2(all)
	c.takes = takes
	c.row = -1
	return c.advance()
}

func (c *keyCursor) close() {
	if c.stop != nil {
		c.stop()
	}
}

func (c *keyCursor) valid() bool { return c.batch != nil }
func (c *keyCursor) key() []byte { return c.keys.Value(c.at) }

func (c *keyCursor) advance() (err error) {
	for {
		c.at++
		c.row++
		for c.batch == nil || c.at >= c.batch.Rows() {
			c.batch, err, _ = c.next()
			if c.batch == nil {
				return err
			}
			c.at = 0
			if c.keys, err = c.codec.SortKeys(&c.keyBuf, keyParts(c.codec, c.batch)); err != nil {
				return err
			}
		}
		if c.takes(c.row) {
			return nil
		}
	}
}

// appendTombstone adds the current row to a batch of tombstones. A row that is
// only a key gets no ordering value, and the given time.
func (c *keyCursor) appendTombstone(dst *column.Batch, deletedAt []byte) {
	from, to := c.batch.Vectors(), dst.Vectors()
	for i := range to {
		switch {
		case i < len(from):
			to[i].AppendOrNull(from[i].ValueOrNil(c.at))
		case i == len(to)-1:
			to[i].AppendOrNull(deletedAt)
		default:
			to[i].AppendOrNull(nil)
		}
	}
}
