package decode

import (
	"bytes"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/source/input/infer"
	"github.com/bucketlake/bucketlake/internal/source/input/jsonscan"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
)

// A value is routine if its column has had others like it, so that it can neither be refused nor
// show anything new of the column's spelling or type. Nearly all are, and they are only converted.
// The functions here that meet any other value leave it, untouched, to the general code.

// setTally starts a column on a tally, to which nothing is routine yet.
func (s *slot) setTally(t *infer.Tally) {
	s.tally = t
	s.routineText = false
	s.forgetForms()
}

func (s *slot) forgetForms() {
	s.parser.Routine = literal.FormSet{}
	s.numbers.Routine = literal.FormSet{}
}

// learnForm follows a value that parser has taken, and the tally has been given.
func (s *slot) learnForm(parser *literal.Parser) {
	switch {
	case s.tally != nil && s.tally.IsText():
		s.forgetForms()
	case s.tally == nil || s.tally.IsSettled(parser):
		parser.Routine.Add(parser.Form)
	}
}

// appendText appends a value of a STRING, which the tally has been given.
func (s *slot) appendText(text []byte, rep uint8) {
	s.vector.Append(text, rep)
	s.routineText = !s.checked && (s.tally == nil || s.tally.IsDone())
}

// appendRoutineCell reports whether a cell, which is valid UTF-8 and no marker of null, was routine.
func (s *slot) appendRoutineCell(text []byte) bool {
	switch {
	case s.routineText:
		if len(text) == 0 || string(text) == "NULL" || string(text) == csvscan.DumpNull {
			return false
		}
		s.vector.Append(text, 0)
		return true
	case s.numeric:
		if s.parser.CutRoutineNumber(&s.vector.Data, text, false) == 0 {
			return false
		}
	case s.vector == nil || !s.parser.AppendRoutine(&s.vector.Data, text):
		return false
	}
	s.vector.EndValue(0)
	return true
}

// cutRoutineJSON appends the value that data starts with, if it is routine. It returns the
// value's length, or 0.
func (s *slot) cutRoutineJSON(data []byte, rep uint8) (length int) {
	switch {
	case len(data) == 0:
		return 0
	case data[0] == '"':
		text, ok := jsonscan.CutPlainString(data)
		if ok && s.routineText {
			s.vector.Append(text, rep)
			return len(text) + len(`""`)
		}
		isTime := s.kind == schema.Date || s.kind == schema.Timestamp
		if ok && isTime && s.parser.AppendRoutine(&s.vector.Data, text) {
			length = len(text) + len(`""`)
		}
	case bytes.HasPrefix(data, []byte("null")):
		s.batch.AppendNull(s.node, rep)
		return len("null")
	case s.numeric:
		length = s.numbers.CutRoutineNumber(&s.vector.Data, data, true)
	case s.kind == schema.Boolean:
		word := len("false")
		if data[0] == 't' {
			word = len("true")
		}
		if s.parser.AppendRoutine(&s.vector.Data, data[:min(word, len(data))]) {
			length = word
		}
	}
	if length > 0 {
		s.vector.EndValue(rep)
	}
	return length
}

// appendElement is appendJSON for an entry of a list or a map.
func (s *slot) appendElement(in *jsonscan.Scanner, rep uint8) error {
	in.Peek()
	if length := s.cutRoutineJSON(in.Rest(), rep); length > 0 {
		in.Skip(length)
		return nil
	}
	return s.appendJSON(in, rep)
}

// appendRoutineFields appends an object's members for as long as they are the fields from next on,
// in order, and have routine values. It returns how many that was. It leaves the scanner before
// a key or, with afterValue, before what follows a value and is no comma.
func (s *slot) appendRoutineFields(in *jsonscan.Scanner, next int, rep uint8) (count int, afterValue bool) {
	data := in.Rest()
	pos, size := 0, 0
	for _, field := range s.children[next:] {
		start := field.key.End(data, skipSpace(data, pos))
		if start == 0 || field.lastObject == s.objects {
			break
		}
		start = skipSpace(data, start)
		length := field.cutRoutineJSON(data[start:], rep)
		if length == 0 {
			break
		}
		field.lastObject = s.objects
		count++
		size += length + 1
		if data[start] == '"' {
			size -= len(`""`)
		}
		pos = start + length
		if afterValue = pos == len(data) || data[pos] != ','; afterValue {
			break
		}
		pos++
	}
	in.Skip(pos)
	if s.survey != nil {
		s.survey.Bytes += int64(size)
	}
	return count, afterValue
}

// skipSpace passes the one space that many programs write after a comma or a colon.
func skipSpace(data []byte, pos int) int {
	if pos < len(data) && data[pos] == ' ' {
		return pos + 1
	}
	return pos
}
