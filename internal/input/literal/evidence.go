package literal

import "bytes"

// Evidence gathers what a sample of a column's cells proves of its style.
type Evidence struct {
	notPoint, notComma   bool // some cell is no number by that mark
	HasPoint, HasComma   bool
	dayFirst, monthFirst bool
}

// Add notes a cell that is not null.
func (e *Evidence) Add(cell []byte) {
	if e.IsNumbers() {
		var buf [48]byte
		_, isPoint := ungroup(buf[:0], cell, '.')
		_, isComma := ungroup(buf[:0], cell, ',')
		e.notPoint, e.notComma = e.notPoint || !isPoint, e.notComma || !isComma
		e.HasPoint = e.HasPoint || bytes.IndexByte(cell, '.') >= 0
		e.HasComma = e.HasComma || bytes.IndexByte(cell, ',') >= 0
	}
	if parts, _, ok := cutNumericDate(cell); ok && parts.yearIsLast() {
		order := parts.provenOrder()
		e.dayFirst, e.monthFirst = e.dayFirst || order == DayFirst, e.monthFirst || order == MonthFirst
	}
}

// IsNumbers reports whether one mark reads all the cells.
func (e *Evidence) IsNumbers() bool { return !e.notPoint || !e.notComma }

// Mark returns the only mark that reads all the cells, or EitherMark.
func (e *Evidence) Mark() Mark {
	switch {
	case e.notComma && !e.notPoint:
		return Point
	case e.notPoint && !e.notComma && e.HasComma: // 10.200.100.150 proves nothing
		return Comma
	}
	return EitherMark
}

// Order returns the only order that reads all the cells, or UnknownOrder.
func (e *Evidence) Order() Order {
	switch {
	case e.dayFirst == e.monthFirst:
		return UnknownOrder
	case e.dayFirst:
		return DayFirst
	}
	return MonthFirst
}
