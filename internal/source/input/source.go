package input

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/names"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// headSize is how much of a text file is read on opening it, ahead of its turn.
const headSize = 64 * kib

// source is a file that a pass has open.
type source struct {
	*file
	index int

	parquet   *parquet.File
	head      []byte
	text      text
	header    *header         // of CSV and TSV
	csv       csvscan.Table   // header, as matched to columns
	styles    []literal.Style // of the cells, during inference
	escapes   *escapeCheck
	rowEnd    byte // of JSON
	constants []constant
	// columns is the schema of Read's batches, and spelled the same under a
	// Parquet file's own names.
	columns, spelled *schema.Schema
	// declared is a Parquet file's own types, under the names of the columns.
	declared *schema.Schema
	// fields is a Parquet file's [Rows.Fields].
	fields map[string]bool

	data     storage.File
	users    atomic.Int32
	progress func(bytes int64)
	reported atomic.Int64
}

func (o *Options) parquet() parquet.Options {
	opts := parquet.Options{
		TruncateNanos: o.TruncateNanos, AsHex: slices.Concat(o.AsHex, o.Earlier.Hex), Calendar: o.Calendar, AllowExpansion: o.AllowExpansion,
	}
	opts.Column = func(given string) string {
		name, _, _ := o.Shaping.Apply("", given)
		return names.Legal(name)
	}
	if o.Epoch != literal.Spreadsheet {
		opts.Epoch = o.Epoch.Unit()
	}
	return opts
}

// openSource returns a source with one user.
func openSource(ctx context.Context, f *file, index int, opts parquet.Options, progress func(bytes int64)) (*source, error) {
	data, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	s := &source{file: f, index: index, data: data, progress: progress}
	s.users.Store(1)
	if f.format == formatParquet {
		s.parquet, err = parquet.OpenInput(data, f.size, f.name, opts)
		if err == nil {
			s.parquet.Remote = f.remote
		}
	} else {
		s.head = make([]byte, min(f.size, headSize))
		_, err = io.ReadFull(&rangeReader{file: f, src: data}, s.head)
	}
	if err != nil {
		_ = data.Close() // it was only read
		return nil, s.asBadInput(err)
	}
	return s, nil
}

// asBadInput reports an input file that is damaged or gone as bad input. Reporting it as
// corruption would send the user to repair a table that is sound.
func (s *source) asBadInput(err error) error {
	switch {
	case errors.Is(err, fault.ErrCorrupt), errors.Is(err, column.ErrTooLarge):
		return fault.BadInput("%s", err.Error())
	case errors.Is(err, fs.ErrNotExist):
		return changed(s.name)
	}
	return err
}

func (s *source) consumed(bytes int64) {
	s.reported.Add(bytes)
	s.progress(bytes)
}

// release drops a user. The last one closes the file, and reports the bytes
// that belong to no split.
func (s *source) release() {
	if s.users.Add(-1) > 0 {
		return
	}
	_ = s.data.Close() // it was only read
	if left := s.size - s.reported.Load(); left > 0 {
		s.progress(left)
	}
}
