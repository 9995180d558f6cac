// Package logfile frames the blocks of Hudi's log files, which also hold the
// archived timeline, and codes the contents that are not Parquet files.
package logfile

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"
)

const (
	magic         = "#HUDI#"
	formatVersion = 1
)

// Type says how a block's content is coded.
type Type uint32

// The types of block.
const (
	Command     Type = iota // no content: the header says which instant to undo
	Delete                  // see AppendDeletes
	Corrupt                 // what Hudi's reader calls a damaged block
	AvroData                // see AppendRecords and AvroRows
	HFileData               // of the metadata table
	ParquetData             // a whole Parquet file
	CDCData                 // images of changed rows, in files of their own
)

// Key names an entry of a block's header. Hudi fails on one that it does not know.
type Key uint32

// The keys of a header.
const (
	Instant         Key = iota // that wrote the block
	TargetInstant              // that a command undoes
	Schema                     // in Avro, with the meta columns
	CommandType                // RollbackCommand
	CompactedTimes             // the instants that this block stands in for, between commas
	RecordPositions            // of the block's rows in a base file
	BlockIdentifier            // tells the attempts of a task apart
	IsPartial                  // "true" if the rows hold only the columns that changed
	PositionsBase              // the instant of the base file that RecordPositions refers to
)

// RollbackCommand is the only CommandType.
const RollbackCommand = "0"

// Block is one unit of a log file.
type Block struct {
	Type    Type
	Header  map[Key]string
	Content []byte
}

// Frame returns what goes around a content of the given length to make a block.
func Frame(t Type, header map[Key]string, length int64) (before, after []byte) {
	before = binary.BigEndian.AppendUint64([]byte(magic), 0)
	before = binary.BigEndian.AppendUint32(before, formatVersion)
	before = binary.BigEndian.AppendUint32(before, uint32(t))
	before = binary.BigEndian.AppendUint32(before, uint32(len(header)))
	for _, key := range slices.Sorted(maps.Keys(header)) {
		before = binary.BigEndian.AppendUint32(before, uint32(key))
		before = binary.BigEndian.AppendUint32(before, uint32(len(header[key])))
		before = append(before, header[key]...)
	}
	before = binary.BigEndian.AppendUint64(before, uint64(length))
	after = binary.BigEndian.AppendUint32(nil, 0) // the footer has no entries
	beforeTrailer := uint64(len(before)) + uint64(length) + uint64(len(after))
	binary.BigEndian.PutUint64(before[len(magic):], beforeTrailer-uint64(len(magic)))
	return before, binary.BigEndian.AppendUint64(after, beforeTrailer)
}

// Append adds a block to the end of a file.
func Append(file []byte, b Block) []byte {
	before, after := Frame(b.Type, b.Header, int64(len(b.Content)))
	return append(append(append(file, before...), b.Content...), after...)
}

// Blocks is Scan for a file in memory, which the contents alias.
func Blocks(file []byte) iter.Seq2[Block, error] {
	return func(yield func(Block, error) bool) {
		for e, err := range ScanBytes(file) {
			if err != nil {
				yield(Block{}, err)
				return
			}
			if end := e.Offset + e.Length; !yield(Block{e.Type, e.Header, file[e.Offset:end:end]}, nil) {
				return
			}
		}
	}
}
