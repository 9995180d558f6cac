package logfile

import (
	"encoding/binary"
	"iter"

	"github.com/bucketlake/bucketlake/internal/fault"
)

// contentVersion is the one that Hudi writes. Its earlier ones frame records alike.
const contentVersion = 3

// AppendRecords appends the content of an AvroData block. Each record is a bare Avro datum.
func AppendRecords(content []byte, records [][]byte) []byte {
	content = binary.BigEndian.AppendUint32(content, contentVersion)
	content = binary.BigEndian.AppendUint32(content, uint32(len(records)))
	for _, record := range records {
		content = binary.BigEndian.AppendUint32(content, uint32(len(record)))
		content = append(content, record...)
	}
	return content
}

// Records yields the records in the content of an AvroData block, which they
// alias. It ends with an error unless they fill the content exactly.
func Records(content []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		c := cursor{rest: content}
		if version := c.uint32(); version < 1 || version > contentVersion {
			yield(nil, fault.Corrupt("an Avro log block has the unknown version %d", version))
			return
		}
		for n := c.uint32(); n > 0 && !c.short; n-- {
			if record := c.take(uint64(c.uint32())); !c.short && !yield(record, nil) {
				return
			}
		}
		if !c.finished() {
			yield(nil, fault.Corrupt("the records of an Avro log block do not add up to its length"))
		}
	}
}
