package parquet

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

var compact = new(thrift.CompactProtocol)

type thriftMessage interface {
	format.FileMetaData | format.PageHeader | thrift.Slice[format.SchemaElement]
}

// decodeThrift decodes the message at the start of data, which the result
// refers to, and returns its length.
func decodeThrift[T thriftMessage](data []byte, message *T) (int, error) {
	if header, ok := any(message).(*format.PageHeader); ok {
		own := ownThrift{data: data}
		own.pageHeader(header)
		if !own.failed {
			return len(data) - len(own.data), nil
		}
		*header = format.PageHeader{}
	}
	return decodeAnyThrift(data, message)
}

// decodeAnyThrift is decodeThrift for all that the format allows.
func decodeAnyThrift[T thriftMessage](data []byte, message *T) (int, error) {
	r := &boundedReader{BytesReader: compact.NewReaderFromBytes(data), size: len(data)}
	err := thrift.NewDecoder(r).Decode(message)
	return r.BytesRead(), err
}

func encodeThrift[T thriftMessage](message *T) ([]byte, error) {
	return thrift.Marshal(compact, message)
}

var errNesting = errors.New("its Thrift nests as Parquet's does not")

// boundedReader keeps a damaged list length from becoming a huge allocation, and
// damaged nesting from overflowing the decoder's stack.
type boundedReader struct {
	thrift.BytesReader
	size int
	// open has, for each depth within the message, the structs that are yet to end.
	open  [16]int32
	depth int
}

func (r *boundedReader) enter(structs int32) error {
	if r.depth == len(r.open) {
		return errNesting
	}
	r.open[r.depth] = structs
	r.depth++
	return nil
}

func (r *boundedReader) ReadField() (thrift.Field, error) {
	field, err := r.BytesReader.ReadField()
	switch {
	case err != nil:
	case field.Type == thrift.STRUCT:
		err = r.enter(1)
	case field.Type == thrift.SET, field.Type == thrift.MAP:
		err = errNesting
	case field.Type == thrift.STOP && r.depth > 0:
		r.open[r.depth-1]--
		if r.open[r.depth-1] == 0 {
			r.depth--
		}
	}
	return field, err
}

func (r *boundedReader) ReadList() (thrift.List, error) {
	list, err := r.BytesReader.ReadList()
	switch {
	case err != nil, list.Size == 0:
	case list.Size < 0 || int(list.Size) > r.size-r.BytesRead():
		err = io.ErrUnexpectedEOF
	case list.Type == thrift.STRUCT:
		err = r.enter(list.Size)
	case list.Type == thrift.LIST, list.Type == thrift.SET, list.Type == thrift.MAP:
		err = errNesting
	}
	return list, err
}
