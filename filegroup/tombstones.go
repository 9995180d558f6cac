package filegroup

import (
	"context"
	"io"
	"strconv"
	"time"

	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Tombstones are written in batches of tombstoneBatchBytes, and read within tombstoneReadBytes.
const (
	tombstoneBatchBytes = 512 << 10
	tombstoneReadBytes  = 4 * tombstoneBatchBytes
)

// tombstoneSchema returns the columns of a file of tombstones: the key's, the ordering
// value unless ordering is nil, and the time of the delete.
func tombstoneSchema(codec *key.Codec, ordering *schema.Node) (*schema.Schema, error) {
	var fields []schema.Field
	for i, c := range codec.Columns {
		fields = append(fields, schema.Field{Name: "key" + strconv.Itoa(i), Type: c.Type})
	}
	if ordering != nil {
		fields = append(fields, schema.Field{Name: "ordering", Type: ordering.Type})
	}
	return schema.New(append(fields, schema.Field{Name: "deleted_at", Type: schema.Type{Kind: schema.Timestamp}})...)
}

// keyParts returns the key's columns in a batch of tombstones.
func keyParts(codec *key.Codec, b *column.Batch) []*column.Vector {
	parts := make([]*column.Vector, len(codec.Columns))
	for i := range parts {
		parts[i] = &b.Vectors()[i]
	}
	return parts
}

func openTombstones(base *parquet.File, note *footerNote) (*parquet.File, error) {
	place := note.Tombstones
	return openSealed(io.NewSectionReader(base, place.Offset, place.Length), place.Length, base.Name()+" (its tombstones)")
}

// tombstoneVisitor takes a batch of tombstones. ordering is nil if they have no ordering values.
type tombstoneVisitor = func(key []*column.Vector, ordering, deletedAt *column.Vector) error

// eachTombstones passes a file's tombstones a batch at a time. ordering may be nil.
func eachTombstones(ctx context.Context, base *parquet.File, codec *key.Codec, ordering *schema.Node, budget int64,
	visit tombstoneVisitor,
) error {
	note, err := readNote(base)
	if err != nil || note == nil || note.Tombstones.Length == 0 {
		return err
	}
	file, err := openTombstones(base, note)
	if err != nil {
		return err
	}
	columns, err := tombstoneSchema(codec, ordering)
	if err != nil {
		return err
	}
	for b, err := range Batches(ctx, file, columns, budget) {
		if err != nil {
			return err
		}
		var values *column.Vector
		if ordering != nil {
			values = &b.Vectors()[len(codec.Columns)]
		}
		if err := visit(keyParts(codec, b), values, &b.Vectors()[len(b.Vectors())-1]); err != nil {
			return err
		}
	}
	return nil
}

// remembersDeletes reports whether a table's base files keep tombstones.
func remembersDeletes(tbl *hoodie.Table) bool {
	return tbl.Settings().KeepDeletes > 0 && tbl.Layout().Ordering != ""
}

// expiry is the time, in microseconds, up to which deletes are no longer remembered.
type expiry int64

func expiryAt(tbl *hoodie.Table, now time.Time) expiry {
	return expiry(now.Add(-max(tbl.Settings().KeepDeletes, 0)).UnixMicro())
}

// covers reports whether a tombstone of the given time has expired.
func (e expiry) covers(deletedAt []byte) bool { return scalar.Int(deletedAt) <= int64(e) }
