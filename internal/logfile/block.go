// Package logfile frames the blocks of Hudi's log files, which also hold the
// archived timeline. It does no I/O.
package logfile

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/bucketlake/bucketlake/internal/fault"
)

const (
	magic         = "#HUDI#"
	formatVersion = 1
)

// Type says how a block's content is coded.
type Type uint32

// AvroData is the type of a block whose content is that of AppendRecords.
const AvroData Type = 3

// Key names an entry of a block's header. Hudi fails on one that it does not know.
type Key uint32

// Schema is the key of the Avro schema that a data block was written with.
const Schema Key = 2

// Block is one unit of a log file.
type Block struct {
	Type    Type
	Header  map[Key]string
	Content []byte
}

// Append adds a block to the end of a file.
func Append(file []byte, b Block) []byte {
	start := len(file)
	file = append(file, magic...)
	file = binary.BigEndian.AppendUint64(file, 0)
	body := len(file)
	file = binary.BigEndian.AppendUint32(file, formatVersion)
	file = binary.BigEndian.AppendUint32(file, uint32(b.Type))
	file = binary.BigEndian.AppendUint32(file, uint32(len(b.Header)))
	for _, key := range slices.Sorted(maps.Keys(b.Header)) {
		file = binary.BigEndian.AppendUint32(file, uint32(key))
		file = binary.BigEndian.AppendUint32(file, uint32(len(b.Header[key])))
		file = append(file, b.Header[key]...)
	}
	file = binary.BigEndian.AppendUint64(file, uint64(len(b.Content)))
	file = append(file, b.Content...)
	file = binary.BigEndian.AppendUint32(file, 0) // the footer has no entries
	file = binary.BigEndian.AppendUint64(file, uint64(len(file)-start))
	binary.BigEndian.PutUint64(file[start+len(magic):], uint64(len(file)-body))
	return file
}

// Blocks yields a file's blocks, whose contents alias it. It ends with an error
// at the first damaged one, where Hudi would search for the next.
func Blocks(file []byte) iter.Seq2[Block, error] {
	return func(yield func(Block, error) bool) {
		for c := (cursor{rest: file}); len(c.rest) > 0; {
			offset := len(file) - len(c.rest)
			b, ok := readBlock(&c)
			if !ok {
				yield(Block{}, fault.Corrupt("the log block at byte %d is cut short or malformed", offset))
				return
			}
			if !yield(b, nil) {
				return
			}
		}
	}
}

func readBlock(file *cursor) (b Block, ok bool) {
	if string(file.take(uint64(len(magic)))) != magic {
		return b, false
	}
	size := file.uint64()
	c := cursor{rest: file.take(size)}
	if c.uint32() != formatVersion {
		return b, false
	}
	b.Type = Type(c.uint32())
	b.Header = readEntries(&c)
	b.Content = c.take(c.uint64())
	readEntries(&c)
	return b, c.uint64() == size+uint64(len(magic)) && c.finished()
}

// readEntries reads a header or a footer.
func readEntries(c *cursor) map[Key]string {
	entries := make(map[Key]string)
	for n := c.uint32(); n > 0 && !c.short; n-- {
		key := Key(c.uint32())
		entries[key] = string(c.take(uint64(c.uint32())))
	}
	return entries
}
