package parquet

import (
	"bytes"
	"io"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
)

// Options say how to take the values of a file that a user gave as input. The
// errors for values that need one of them name the field of load.Input that sets it.
type Options struct {
	// TruncateNanos drops what is finer than a microsecond. A
	// timestamp moves to the earlier time, and a duration toward zero.
	TruncateNanos bool
	// Epoch, if not zero, lets whole numbers be read as TIMESTAMP. It is the
	// unit that they count from 1970: a second, millisecond, microsecond or nanosecond.
	Epoch time.Duration
	// AsHex names top-level columns, as the file does. Their binary
	// parts are STRING, in lower-case hex.
	AsHex []string
	// Column, if set, returns the name that a table would give a top-level column. Messages use
	// that name, and AsHex may have it in place of the file's.
	Column func(name string) string
	// Calendar is that of a file whose footer leaves it in doubt.
	Calendar Calendar
	// AllowExpansion lifts the limits on what a file may expand to.
	AllowExpansion bool
}

// The options that messages name.
const (
	truncateNanosOption  = fault.Option("load.Input.TruncateNanos")
	epochOption          = fault.Option("load.Input.Epoch")
	asHexOption          = fault.Option("load.Input.AsHex")
	calendarOption       = fault.Option("load.Input.Calendar")
	allowExpansionOption = fault.Option("load.Input.AllowExpansion")
	schemaOption         = fault.Option("load.Job.Schema")
)

// Open reads the footer of a table's file. Errors start with name.
func Open(src io.ReaderAt, size int64, name string) (*File, error) {
	f := &File{src: src, name: name, size: size}
	if err := f.open(); err != nil {
		return nil, err
	}
	return f, nil
}

// OpenBytes is Open for a file in memory. The result and all that it says of the file refer to data.
func OpenBytes(data []byte, name string) (*File, error) {
	f := &File{src: bytes.NewReader(data), name: name, size: int64(len(data)), tail: extent{0, data}}
	if err := f.open(); err != nil {
		return nil, err
	}
	return f, nil
}

// OpenInput is Open for a file that a user gave. It also reads what Arrow and
// pandas note in the footer, converts between more types, and limits expansion.
func OpenInput(src io.ReaderAt, size int64, name string, opts Options) (*File, error) {
	f := &File{src: src, name: name, size: size, input: true, opts: opts}
	if err := f.open(); err != nil {
		return nil, err
	}
	if err := f.limitExpansion(); err != nil {
		return nil, err
	}
	if err := f.addRangeIndex(); err != nil {
		return nil, err
	}
	return f, nil
}

func (o *Options) column(name string) string {
	if o.Column == nil {
		return name
	}
	return o.Column(name)
}

// Declare names, as the file does, the top-level columns whose type the user gave
// in a schema. Any of their values can then be read as STRING, and timestamps as
// BIGINT. It comes before any reader is made.
func (f *File) Declare(columns ...string) { f.declared = columns }
