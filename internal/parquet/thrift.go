package parquet

import (
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

var compact = new(thrift.CompactProtocol)

type thriftMessage interface {
	format.FileMetaData | format.PageHeader
}

// decodeThrift decodes the message at the start of data, which the result
// refers to, and returns its length.
func decodeThrift[T thriftMessage](data []byte, message *T) (int, error) {
	r := boundedReader{compact.NewReaderFromBytes(data), len(data)}
	err := thrift.NewDecoder(r).Decode(message)
	return r.BytesRead(), err
}

func encodeThrift[T thriftMessage](message *T) ([]byte, error) {
	return thrift.Marshal(compact, message)
}

// boundedReader keeps a damaged list length from becoming a huge allocation.
type boundedReader struct {
	thrift.BytesReader
	size int
}

func (r boundedReader) ReadList() (thrift.List, error) {
	list, err := r.BytesReader.ReadList()
	if err == nil && int(list.Size) > r.size-r.BytesRead() {
		err = io.ErrUnexpectedEOF
	}
	return list, err
}
