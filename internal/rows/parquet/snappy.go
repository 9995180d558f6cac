package parquet

import (
	"bytes"
	"encoding/binary"
)

// literalWithFourLengthBytes is the tag of a Snappy literal whose length follows in four bytes.
const literalWithFourLengthBytes = 63 << 2

// appendSnappyLiteralHeader starts a Snappy block that is size bytes of one literal.
func appendSnappyLiteralHeader(dst []byte, size int) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(size)), literalWithFourLengthBytes)
	return binary.LittleEndian.AppendUint32(dst, uint32(size-1))
}

// snappyLiteral returns the content of a Snappy block if that is one literal of the given size, and otherwise nil.
func snappyLiteral(block []byte, size int) []byte {
	var buf [binary.MaxVarintLen64 + maxSnappyTag]byte
	content, ok := bytes.CutPrefix(block, appendSnappyLiteralHeader(buf[:0], size))
	if !ok || size == 0 || len(content) != size {
		return nil
	}
	return content
}
