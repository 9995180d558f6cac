package filegroup

import (
	"bytes"
	"context"
	"io"
	"iter"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
)

// tombstoneWriter collects the tombstones of a new file in key order: those of the old base file
// that stay, and those of new deletes. A key never has both a row and a tombstone.
type tombstoneWriter struct {
	work   *change.Work
	expiry expiry

	// old is a batch of the old file's tombstones, or nil at their end. Its row at is the current one.
	old     *column.Batch
	at      int
	oldKeys *column.Vector
	keyBuf  column.Vector
	next    func() (*column.Batch, error, bool)
	stop    func()

	kept *column.Batch
	// spool takes the kept ones a batch at a time, as they can go into the file only after its last row group.
	spool *spill.Spool
	w     *parquet.Writer
}

// newTombstoneWriter starts with the tombstones of base, which may be nil.
func newTombstoneWriter(ctx context.Context, tbl *hoodie.Table, work *change.Work, base *baseFile) (*tombstoneWriter, error) {
	columns, err := tombstoneSchema(work.Format.Key, work.Format.Ordering)
	if err != nil {
		return nil, err
	}
	t := &tombstoneWriter{
		work: work, expiry: expiryAt(tbl, work.Now), stop: func() {},
		kept: column.NewBatch(columns), spool: spill.NewSpool(ctx, work.Scratch, tombstoneBatchBytes),
	}
	if base == nil || base.note.Tombstones.Length == 0 {
		return t, nil
	}
	file, err := openTombstones(base.File, base.note)
	if err != nil {
		return nil, err
	}
	t.next, t.stop = iter.Pull2(Batches(ctx, file, columns, tombstoneReadBytes))
	if err := t.load(); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *tombstoneWriter) close() {
	t.stop()
	t.spool.Close()
}

// hasOld reports whether any of the old file's tombstones may be left.
func (t *tombstoneWriter) hasOld() bool { return t.old != nil }

func (t *tombstoneWriter) load() (err error) {
	t.old, err, _ = t.next()
	if t.old == nil {
		return err
	}
	t.at = 0
	t.oldKeys, err = t.work.Format.Key.SortKeys(&t.keyBuf, keyParts(t.work.Format.Key, t.old))
	return err
}

// seek keeps the old tombstones before key, or all if it is nil, unless they have expired. It returns
// the ordering value of key's own tombstone, or nil. That one is kept too, unless drop is called next.
func (t *tombstoneWriter) seek(key []byte) ([]byte, error) {
	for t.old != nil {
		if t.at == t.old.Rows() {
			if err := t.load(); err != nil {
				return nil, err
			}
			continue
		}
		vectors := t.old.Vectors()
		ordering, deletedAt := &vectors[len(vectors)-2], &vectors[len(vectors)-1]
		if t.expiry.covers(deletedAt.ValueOrNil(t.at)) {
			t.at++
			continue
		}
		if key != nil {
			switch order := bytes.Compare(t.oldKeys.Value(t.at), key); {
			case order > 0:
				return nil, nil
			case order == 0:
				return ordering.ValueOrNil(t.at), nil
			}
		}
		for i := range vectors {
			t.kept.Vectors()[i].AppendOrNull(vectors[i].ValueOrNil(t.at))
		}
		if err := t.flush(tombstoneBatchBytes); err != nil {
			return nil, err
		}
		t.at++
	}
	return nil, nil
}

// drop forgets the tombstone that seek just found.
func (t *tombstoneWriter) drop() { t.at++ }

// add remembers that a staged row deleted its key. A delete that is replayed from a log keeps its time.
func (t *tombstoneWriter) add(row column.Ref, ordering []byte) error {
	format, vectors := t.work.Format, t.kept.Vectors()
	var buf [8]byte
	at := scalar.AppendInt64(buf[:0], t.work.Now.UnixMicro())
	if format.Stamped() && t.work.Rows.Value(row, format.DeletedAt) != nil {
		at = t.work.Rows.Value(row, format.DeletedAt)
		if t.expiry.covers(at) {
			return nil
		}
	}
	for i, c := range format.Key.Columns {
		vectors[i].AppendOrNull(t.work.Rows.Value(row, c.Leaf))
	}
	if format.Ordering != nil {
		vectors[len(vectors)-2].AppendOrNull(ordering)
	}
	vectors[len(vectors)-1].Append(at, 0)
	return t.flush(tombstoneBatchBytes)
}

// flush moves the kept ones to the spool, if there are some and they have at least size bytes.
func (t *tombstoneWriter) flush(size int) error {
	if t.kept.Size() < size || t.kept.Rows() == 0 {
		return nil
	}
	if t.w == nil {
		t.w = parquet.NewWriter(t.spool, t.kept.Schema(), parquet.Snappy)
	}
	defer t.kept.Reset()
	return t.w.WriteBatch(t.kept)
}

// writeTo writes all that are kept as a Parquet file, or nothing if none are.
func (t *tombstoneWriter) writeTo(out io.Writer) error {
	if _, err := t.seek(nil); err != nil {
		return err
	}
	if err := t.flush(0); err != nil || t.w == nil {
		return err
	}
	if err := t.w.Close(); err != nil {
		return err
	}
	content, err := t.spool.Content()
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return err
}
