// Package input reads the files given to a load: CSV, TSV, JSON and Parquet.
//
// Files are cut into splits, which workers decode in parallel. A split is a
// Parquet row group or a block of whole rows of a text file. Splits are numbered
// in input order, so (split, row) orders rows however the work was shared out.
package input

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/text/encoding"

	"github.com/bucketlake/bucketlake/internal/rows/names"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/source/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// Spelling says how files are written, and what is to be taken of them. What it leaves
// open is found from the files, and from the table's earlier loads.
type Spelling struct {
	Delimiter   byte
	DecimalMark byte
	Escape      csvscan.Escape
	// Nulls are the bare cells that are null in any column.
	Nulls []string
	// DateLayout is from literal.DateLayout.
	DateLayout string
	// Zone is that of times that name none.
	Zone *time.Location
	// NoHeader says that the first row is data. CellNames, if set, then names the cells.
	NoHeader  bool
	CellNames []string
	// Encoding is UTF-8 by default. AllowReplacements lets text in another hold U+FFFD.
	Encoding          encoding.Encoding
	AllowReplacements bool

	Shaping names.Shaping
	// Epoch lets numbers spell times, and TruncateNanos drops what is finer than a microsecond.
	Epoch         literal.Epoch
	TruncateNanos bool
	// AsNumber names the columns in which 007 and +5 are numbers, and AsHex the binary
	// columns of Parquet files that are read as hex text.
	AsNumber, AsHex []string
	// Calendar and AllowExpansion are as in parquet.Options.
	Calendar       parquet.Calendar
	AllowExpansion bool
}

// Options are the settings for reading. The zero value is valid.
type Options struct {
	// Format is csv, tsv, jsonl, json or parquet. If empty, each file's extension decides.
	Format string
	Spelling
	Table
	// Stdin is what the name "-" reads. The default is os.Stdin.
	Stdin io.Reader
	// TempDir holds the copies of pipes. The default is the system's.
	TempDir string
	// AllowCodes lets batches have coded vectors, which a stage takes as they are.
	AllowCodes bool
	// Parallel is the most workers to use. The default is GOMAXPROCS.
	Parallel int
	// Memory is the bytes for all decoding buffers together; the default is 256 MiB.
	// Only a single row that is larger than its buffer goes past it.
	Memory int64
	// Progress is told, concurrently, of input bytes that Read has consumed. Over
	// one Read they add up to Size.
	Progress func(bytes int64)
	// AllowEmpty lets a folder, prefix or glob have no files.
	AllowEmpty bool
	// Partial asks for Rows.Present.
	Partial bool
	// Reject, if set, is given each bad row, concurrently, and reading goes on
	// unless it returns an error. Infer passes over such rows.
	Reject func(Rejected) error
	// Columns names the cells of a file with no header. A change file may have
	// Mark, the column that marks deletes, in front of them.
	Columns []string
	Mark    string
	// KeyList, if set, names the cells of such a file instead, if it has that many.
	KeyList []string
	// Storage holds the settings for s3:// inputs.
	Storage storage.Config
}

// Input is an ordered list of files. It may be read any number of times.
type Input struct {
	files  []file
	spools []*spool
	budget budget
	opts   Options
	notes  notes
	// found is the conventions that finished passes have seen, and pending those of the current pass.
	found   Conventions
	pending Findings
	// final is whether found covers the whole input.
	final bool
	// isPart is whether these are only some pieces of an input, for which another process combines the findings.
	isPart bool
	// sampleBytes, unless 0, is how much text a pass reads.
	sampleBytes int
}

// Open finds the files that names stand for: files, folders, globs, s3://
// objects or prefixes, and "-". Folders are read to any depth in sorted order,
// without the names that start with "." or "_". Pipes are copied to temporary
// files, which Close removes.
func Open(ctx context.Context, names []string, opts Options) (*Input, error) {
	f, err := newFinder(opts)
	if err != nil {
		return nil, err
	}
	err = f.addAll(ctx, names)
	in := &Input{files: f.files, spools: f.spools, budget: newBudget(opts), opts: opts}
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

// Close removes the copies of pipes.
func (in *Input) Close() error {
	var err error
	for _, s := range in.spools {
		err = errors.Join(err, s.remove())
	}
	in.spools = nil
	return err
}

// Size returns the bytes in all files.
func (in *Input) Size() int64 {
	var size int64
	for _, f := range in.files {
		size += f.size
	}
	return size
}
