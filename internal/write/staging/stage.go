// Package staging gathers the rows of a commit. A [Router] checks each row and hashes it to
// its partition and bucket, with no I/O. A [Stage] sorts the rows by file group, and spills
// those that pass its budget. A [Buffer] is a stage whose schema can change between rows.
// An [Attempt] checks the staged rows against the table, and refuses those that would lose data.
package staging

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/index"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/rows/spill"
	"github.com/bucketlake/bucketlake/timeline/commit"
)

// Stage holds the rows of one commit. Its routers may run concurrently. It is committed
// once they are all done, and closed last.
type Stage struct {
	Checkpoints

	table   *hoodie.Table
	layout  hoodie.Layout
	opts    Options
	scratch *spill.Dir
	format  *change.Format
	rows    *change.Staged
	count   atomic.Int64
	// separators is whether any key holds a ':' or a ',', and puts whether any row is not a delete.
	separators, puts atomic.Bool
	// zeroIsBlank is set if a delete's zero partition value may be a struct field that nobody set.
	zeroIsBlank bool
	// zeroOrdering is set if such a delete has the zero ordering value.
	zeroOrdering bool
	// recounts is whether the commit gives the table the stage's bucket counts.
	recounts bool
	// addDependent, if set, is [Stage.AddDependentRows].
	addDependent func(context.Context, *commit.Write) (undo func(), _ error)

	// identityNeeded and identityNamed are whether any row needed, and named, each column of identity.
	identity                      []key.Partition
	identityNeeded, identityNamed []atomic.Bool

	mu       sync.Mutex
	segments []*segment
}

// NewStage starts a commit's staging for a table with the given schema. The
// table need not be stored yet. opts must be complete.
func NewStage(tbl *hoodie.Table, s *schema.Schema, opts Options) (*Stage, error) {
	if err := tbl.Writable(); err != nil {
		return nil, err
	}
	layout := tbl.Layout()
	format, err := change.NewFormat(s, layout)
	if err != nil {
		return nil, err
	}
	if err := index.Check(layout, s); err != nil {
		return nil, err
	}
	if opts.Partial {
		format.AllowPartial()
	}
	scratch := spill.NewDir(opts.SpillDir)
	sorter := spill.NewSorter(&format.Format, scratch, opts.Parts().Rows, opts.Parallel).AllowCodes()
	identity := identifying(format)
	return &Stage{
		table: tbl, layout: layout, opts: opts, scratch: scratch, format: format, rows: change.NewStaged(format, sorter),
		identity: identity, identityNeeded: make([]atomic.Bool, len(identity)), identityNamed: make([]atomic.Bool, len(identity)),
	}, nil
}

// Table returns the table as it was when the stage was made.
func (s *Stage) Table() *hoodie.Table { return s.table }

// Layout returns the table's, with the bucket counts that the rows are routed by.
func (s *Stage) Layout() hoodie.Layout { return s.layout }

// Index returns the index of that layout.
func (s *Stage) Index() index.Index { return index.For(s.layout) }

// Options returns those that the stage was made with.
func (s *Stage) Options() Options { return s.opts }

// Schema returns the columns of the staged rows.
func (s *Stage) Schema() *schema.Schema { return s.format.Schema }

// Rows returns the staged rows. Routing them again replaces the set.
func (s *Stage) Rows() *change.Staged { return s.rows }

// Scratch returns the folder of the stage's spills.
func (s *Stage) Scratch() *spill.Dir { return s.scratch }

// HasPuts reports whether any staged row is not a delete.
func (s *Stage) HasPuts() bool { return s.puts.Load() }

// Staged returns what is known of the result before the commit.
func (s *Stage) Staged() Result { return Result{Rows: s.count.Load(), Separators: s.separators.Load()} }

// Scope returns all that a commit of the rows reads.
func (s *Stage) Scope(op change.Op) commit.Scope {
	scope := s.Index().Scope(s.rows.Groups())
	scope.Table = op == change.OverwriteTable
	scope.Checkpoints = len(s.moves) > 0
	if op == change.Overwrite {
		for partition := range scope.Partitions {
			scope.Partitions[partition] = nil
		}
	}
	return scope
}

// MayRefuse reports whether the staged rows could be refused even by an empty table.
func (s *Stage) MayRefuse() bool {
	return s.opts.Mirror || s.findOmissions(s.format, s.format.Schema) != nil || slices.ContainsFunc(s.rows.Partitions(), s.ListsMisses)
}

// Close removes the spills.
func (s *Stage) Close() {
	if err := s.scratch.Remove(); err != nil {
		s.opts.Logger.Warn("spill files could not be removed", "error", err)
	}
}

// Stats is what a stage has learnt of its rows, in a form that can come from another machine.
type Stats struct {
	Rows                          int64
	Separators, Deletes, Puts     bool
	Segments                      []*segment
	IdentityNeeded, IdentityNamed []bool
}

// Stats returns what the stage has learnt. Call it once all routers are done.
func (s *Stage) Stats() Stats {
	stats := Stats{
		Rows: s.count.Load(), Separators: s.separators.Load(), Deletes: s.rows.Deletes.Load(), Puts: s.puts.Load(), Segments: s.segments,
	}
	for i := range s.identity {
		stats.IdentityNeeded = append(stats.IdentityNeeded, s.identityNeeded[i].Load())
		stats.IdentityNamed = append(stats.IdentityNamed, s.identityNamed[i].Load())
	}
	return stats
}

// AddStats takes in what another stage of the same table has learnt.
func (s *Stage) AddStats(other Stats) {
	s.count.Add(other.Rows)
	s.separators.CompareAndSwap(false, other.Separators)
	s.rows.Deletes.CompareAndSwap(false, other.Deletes)
	s.puts.CompareAndSwap(false, other.Puts)
	s.segments = append(s.segments, other.Segments...)
	for i := range s.identity {
		s.identityNeeded[i].CompareAndSwap(false, other.IdentityNeeded[i])
		s.identityNamed[i].CompareAndSwap(false, other.IdentityNamed[i])
	}
}
