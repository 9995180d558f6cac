package filegroup

import (
	"bytes"
	"context"
	"io"
	"iter"
	"strconv"
	"time"

	"github.com/bucketlake/bucketlake/internal/change"
	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/parquet"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// tombstoneBatchBytes is how much of the tombstones is in memory at a time.
const tombstoneBatchBytes = 512 << 10

// tombstones carries a group's remembered deletes from its old base file to its
// new one, in key order. Each is a key, the ordering value that it died with,
// and the time of its commit. A key never has both a row and a tombstone.
type tombstones struct {
	work    *change.Work
	expired int64 // tombstones from this time or before, in microseconds, are forgotten

	next    func() (*column.Batch, error, bool)
	stop    func()
	old     *column.Batch // nil at the end
	oldKeys *column.Vector
	keyBuf  column.Vector
	at      int

	kept *column.Batch
	// overflow takes the kept ones that pass a batch, as they are found before
	// the base file has a place for them.
	overflow       *parquet.Writer
	overflowUpload storage.Upload
	overflowName   string
}

func tombstoneSchema(format *change.Format) (*schema.Schema, error) {
	var fields []schema.Field
	for i, c := range format.Key.Columns {
		fields = append(fields, schema.Field{Name: "key" + strconv.Itoa(i), Type: c.Type})
	}
	if format.Ordering != nil {
		fields = append(fields, schema.Field{Name: "ordering", Type: format.Ordering.Type})
	}
	return schema.New(append(fields, schema.Field{Name: "deleted_at", Type: schema.Type{Kind: schema.Timestamp}})...)
}

// keyParts returns the key's columns in a batch of tombstones.
func keyParts(format *change.Format, b *column.Batch) []*column.Vector {
	parts := make([]*column.Vector, len(format.Key.Columns))
	for i := range parts {
		parts[i] = &b.Vectors()[i]
	}
	return parts
}

func newTombstones(ctx context.Context, work *change.Work, base *baseFile, keep time.Duration) (*tombstones, error) {
	s, err := tombstoneSchema(work.Format)
	if err != nil {
		return nil, err
	}
	t := &tombstones{work: work, expired: work.Now.Add(-keep).UnixMicro(), kept: column.NewBatch(s), stop: func() {}}
	if base == nil || base.note.Tombstones.Length == 0 {
		return t, nil
	}
	file, err := openTombstones(base.File, base.note)
	if err != nil {
		return nil, err
	}
	t.next, t.stop = iter.Pull2(batches(ctx, file, s, 4*tombstoneBatchBytes))
	if err := t.load(); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *tombstones) close() {
	if t.stop(); t.overflowUpload != nil {
		t.overflowUpload.Abort()
	}
}

func (t *tombstones) load() (err error) {
	if t.old, err, _ = t.next(); t.old == nil {
		return err
	}
	t.at = 0
	t.oldKeys, err = t.work.Format.Key.SortKeys(&t.keyBuf, keyParts(t.work.Format, t.old))
	return err
}

// oldValue returns a value of the current old tombstone, counting from the last column.
func (t *tombstones) oldValue(fromEnd int) []byte {
	vectors := t.old.Vectors()
	return vectors[len(vectors)-fromEnd].ValueOrNil(t.at)
}

func (t *tombstones) oldExpired() bool { return scalar.Int(t.oldValue(1)) <= t.expired }

// seek keeps the old tombstones before key, or all if it is nil. It returns the
// ordering value of key's own, or nil; unless drop follows, that one is kept too.
func (t *tombstones) seek(ctx context.Context, key []byte) ([]byte, error) {
	for t.old != nil {
		if t.at == t.old.Rows() {
			if err := t.load(); err != nil {
				return nil, err
			}
			continue
		}
		if !t.oldExpired() {
			if order := bytes.Compare(t.oldKeys.Value(t.at), key); key != nil && order > 0 {
				break
			} else if key != nil && order == 0 {
				return t.oldValue(2), nil
			}
			for i := range t.old.Vectors() {
				t.kept.Vectors()[i].AppendOrNull(t.old.Vectors()[i].ValueOrNil(t.at))
			}
			if err := t.flushIfFull(ctx); err != nil {
				return nil, err
			}
		}
		t.at++
	}
	return nil, nil
}

// drop forgets the tombstone that seek just found.
func (t *tombstones) drop() { t.at++ }

// add remembers that a staged row deleted its key.
func (t *tombstones) add(ctx context.Context, row column.Ref, ordering []byte) error {
	vectors, columns := t.kept.Vectors(), t.work.Format.Key.Columns
	for i, c := range columns {
		vectors[i].AppendOrNull(t.work.Rows.Value(row, c.Leaf))
	}
	var now [8]byte
	vectors[len(columns)].Append(ordering, 0)
	vectors[len(columns)+1].Append(scalar.AppendInt64(now[:0], t.work.Now.UnixMicro()), 0)
	return t.flushIfFull(ctx)
}

func (t *tombstones) flushIfFull(ctx context.Context) (err error) {
	if t.kept.Size() < tombstoneBatchBytes {
		return nil
	}
	if t.overflow == nil {
		t.overflowName = t.work.Scratch.NewName()
		if t.overflowUpload, err = t.work.Scratch.Create(ctx, t.overflowName); err != nil {
			return err
		}
		t.overflow = parquet.NewWriter(t.overflowUpload, t.kept.Schema(), parquet.Snappy)
	}
	defer t.kept.Reset()
	return t.overflow.WriteBatch(t.kept)
}

// writeTo writes all that are kept as a Parquet file, or nothing if none are.
func (t *tombstones) writeTo(ctx context.Context, out io.Writer) error {
	if _, err := t.seek(ctx, nil); err != nil || (t.overflow == nil && t.kept.Rows() == 0) {
		return err
	}
	w := t.overflow
	if w == nil {
		w = parquet.NewWriter(out, t.kept.Schema(), parquet.Snappy)
	}
	if err := w.WriteBatch(t.kept); err != nil {
		return err
	}
	if err := w.Close(); err != nil || t.overflow == nil {
		return err
	}
	if err := t.overflowUpload.Commit(); err != nil {
		return err
	}
	file, err := t.work.Scratch.Open(ctx, t.overflowName)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(out, io.NewSectionReader(file, 0, w.Size()))
	return err
}
