package filegroup

import "github.com/bucketlake/bucketlake/internal/column"

// plan lists the rows of one new row group. Source 0 is the next stored rows of
// the base's row group, and source i+1 is block i of the staged changes.
type plan struct {
	refs []column.Ref
	// The plan accounts for this many stored rows, from first on; whole is
	// whether those are all that the row group has.
	first, stored int
	whole         bool
	staged        []uint32 // the places in refs of the changes
	// reshaped is whether any row is inserted or deleted. If none is, each row
	// keeps its place, so columns that stay the same need no encoding.
	reshaped bool
}

func (p *plan) reset(first int) { *p = plan{refs: p.refs[:0], staged: p.staged[:0], first: first} }

func (p *plan) addStored(row int) {
	p.refs = append(p.refs, column.Ref{Row: uint32(row - p.first)})
}

func (p *plan) addStaged(row column.Ref, replaces bool) {
	p.staged = append(p.staged, uint32(len(p.refs)))
	p.refs = append(p.refs, column.Ref{Source: row.Source + 1, Row: row.Row})
	p.reshaped = p.reshaped || !replaces
}

// untouched reports whether the plan changes nothing, and continues no cut.
func (p *plan) untouched() bool { return p.first == 0 && len(p.staged) == 0 && !p.reshaped }

// inPlace reports whether the new row group has the stored one's keys.
func (p *plan) inPlace() bool { return p.whole && !p.reshaped }

// keepsStored reports whether any stored row is carried over.
func (p *plan) keepsStored() bool { return len(p.refs) > len(p.staged) }
