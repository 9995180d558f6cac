package filegroup

import (
	"bytes"
	"cmp"
	"context"
	"hash/crc32"
	"io"
	"maps"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/hudi/logfile"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
)

// CheckLog checks the parts of one of our logs that only Hudi's readers use. They have no
// checksum, so they are compared with the sealed block that they repeat.
func (r *Reader) CheckLog(ctx context.Context, f File, format *change.Format) error {
	return r.WithParquet(ctx, f, 0, func(block *parquet.File) error {
		var want, got crc
		var texts column.Vector
		if err := eachTombstones(ctx, block, format.Key, nil, tombstoneReadBytes, func(parts []*column.Vector, _, _ *column.Vector) error {
			want.add(format.Key.Texts(&texts, parts))
			return nil
		}); err != nil {
			return err
		}
		note, err := readNote(block)
		if err != nil {
			return err
		}
		isRight := func(b logfile.Extent) bool { return maps.Equal(b.Header, wantedHeader(f, block, note, b)) }
		err = cmp.Or(checkMagic(block, note), r.eachDeleteBlock(ctx, f, isRight, got.add))
		if err == nil && got != want {
			err = fault.Corrupt("its delete blocks do not have the keys that it deletes")
		}
		return r.nameIn(f, err)
	})
}

// wantedHeader returns the header that block b of a log must have. If the footer has the
// schema, each header repeats it. Otherwise the footer has its checksum, and only the first header has it.
func wantedHeader(f File, block *parquet.File, note *footerNote, b logfile.Extent) map[logfile.Key]string {
	header := map[logfile.Key]string{logfile.Instant: f.Instant}
	inFooter, inHeader := block.Metadata(avroSchemaKey), b.Header[logfile.Schema]
	switch {
	case inFooter == "" && b.Type != logfile.ParquetData:
	case inFooter == "" && note != nil && crc32.ChecksumIEEE([]byte(inHeader)) == note.SchemaChecksum:
		header[logfile.Schema] = inHeader
	default:
		header[logfile.Schema] = inFooter
	}
	return header
}

// checkMagic reads the first bytes of a Parquet block and of its tombstones, which no seal covers.
func checkMagic(block *parquet.File, note *footerNote) error {
	if note == nil {
		return nil
	}
	for _, at := range []int64{0, note.Tombstones.Offset} {
		var magic [4]byte
		if _, err := block.ReadAt(magic[:], at); err != nil {
			return err
		}
		if string(magic[:]) != "PAR1" {
			return fault.Corrupt("no Parquet file starts at byte %d of its first block", at)
		}
	}
	return nil
}

// crc is a checksum of texts in their order.
type crc uint32

func (c *crc) add(texts *column.Vector) {
	*c = crc(crc32.Update(uint32(*c), crc32.IEEETable, texts.Data))
}

// eachDeleteBlock checks the type and header of each block of one of our logs, and passes the keys of its deletes.
func (r *Reader) eachDeleteBlock(ctx context.Context, f File, hasRightHeader func(logfile.Extent) bool, visit func(recordKeys *column.Vector)) error {
	src, err := r.store.Open(ctx, f.Path)
	if err != nil {
		return err
	}
	defer src.Close()
	wantType := logfile.ParquetData
	for b, err := range logfile.Scan(src, f.Bytes) {
		if err != nil {
			return err
		}
		if b.Type != wantType || !hasRightHeader(b) {
			return fault.Corrupt("the block at byte %d has a wrong type or header", b.Offset)
		}
		wantType = logfile.Delete
		if b.Type == logfile.ParquetData {
			continue
		}
		content := make([]byte, b.Length)
		if _, err := io.ReadFull(io.NewSectionReader(src, b.Offset, b.Length), content); err != nil {
			return err
		}
		keys, _, err := logfile.Deletes(content, nil, false)
		if err != nil {
			return err
		}
		if !bytes.Equal(content, logfile.AppendDeletes(nil, f.Partition, keys)) {
			return fault.Corrupt("the delete block at byte %d is not as it was written", b.Offset)
		}
		visit(keys)
	}
	return nil
}
