package filegroup

import (
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// plan lists the rows of one new row group. Source 0 is the stored rows from first
// on, and source i+1 is block i of the staged changes.
type plan struct {
	refs   []column.Ref
	staged []uint32 // the places in refs of the changes
	// partial has, for each of staged in turn, the row that each column comes
	// from. It is empty if changes replace their rows whole.
	partial []column.Ref
	// weight sums the weights of the rows, and stagedBytes the sizes of the changes.
	weight, stagedBytes int
	// The old file's current row group has groupRows rows. The plan keeps, replaces or
	// deletes those from first up to next. All three are 0 if there is no old file.
	groupRows, first, next int
	// reshaped is whether any row is inserted or deleted. If none is, each row
	// keeps its place, so columns that stay the same need no encoding.
	reshaped bool
}

// fromStored stands for the stored row among the staged rows of a key.
var fromStored = column.Ref{Source: ^uint32(0)}

// start empties the plan for a stored row group that has the given number of rows.
func (p *plan) start(groupRows int) {
	*p = plan{refs: p.refs[:0], staged: p.staged[:0], partial: p.partial[:0], groupRows: groupRows}
}

// clear empties the plan, which then goes on with the next stored row.
func (p *plan) clear() {
	next := p.next
	p.start(p.groupRows)
	p.first, p.next = next, next
}

func (p *plan) storedRef(row int) column.Ref { return column.Ref{Row: uint32(row - p.first)} }

func stagedRef(row column.Ref) column.Ref { return column.Ref{Source: row.Source + 1, Row: row.Row} }

// keepStored adds the next stored row as it is.
func (p *plan) keepStored(weight int) {
	p.refs = append(p.refs, p.storedRef(p.next))
	p.next++
	p.weight += weight
}

// addStaged adds a change that has size bytes. replaces is whether it takes the place of a stored row.
func (p *plan) addStaged(row column.Ref, replaces bool, size int) {
	p.staged = append(p.staged, uint32(len(p.refs)))
	p.refs = append(p.refs, stagedRef(row))
	p.reshaped = p.reshaped || !replaces
	p.weight += max(size, leastWeight)
	p.stagedBytes += size
}

// addColumns says where each column of one staged row comes from. columns is empty for a whole row.
func (p *plan) addColumns(columns []column.Ref, storedRow int) {
	for _, row := range columns {
		if row == fromStored {
			p.partial = append(p.partial, p.storedRef(storedRow))
		} else {
			p.partial = append(p.partial, stagedRef(row))
		}
	}
}

// refsOf returns the rows of one top-level column, in buf if they differ from refs.
func (p *plan) refsOf(col int, buf *[]column.Ref) []column.Ref {
	if len(p.partial) == 0 {
		return p.refs
	}
	*buf = append((*buf)[:0], p.refs...)
	columns := len(p.partial) / len(p.staged)
	for n, place := range p.staged {
		(*buf)[place] = p.partial[n*columns+col]
	}
	return *buf
}

// stored returns how many stored rows the plan accounts for.
func (p *plan) stored() int { return p.next - p.first }

// untouched reports whether the plan starts with its stored row group, and changes nothing in it.
func (p *plan) untouched() bool { return p.first == 0 && len(p.staged) == 0 && !p.reshaped }

// inPlace reports whether the new row group has exactly the stored one's keys.
func (p *plan) inPlace() bool { return p.stored() == p.groupRows && !p.reshaped }

// keepsStored reports whether any stored row is carried over unchanged.
func (p *plan) keepsStored() bool { return len(p.refs) > len(p.staged) }
