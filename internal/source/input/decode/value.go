package decode

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/names"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input/infer"
	"github.com/bucketlake/bucketlake/internal/source/input/jsonscan"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
)

// maxDecodedBytes bounds a batch. Batches are cut at a far smaller size, so only one huge row
// can reach it: two bytes of text, {}, can decode to thousands of nulls.
const maxDecodedBytes = 128 << 20

var errLargeRow = fmt.Errorf("the row is larger than %d MiB when decoded", maxDecodedBytes>>20)

// slot appends the values of one schema node to a batch.
type slot struct {
	node     *schema.Node
	kind     schema.Kind
	batch    *column.Batch
	children []*slot
	opts     *Options
	found    *findings

	// For a scalar:
	numeric bool
	column  Column
	checked bool // whether column.Check may refuse a value
	vector  *column.Vector
	parser  literal.Parser
	numbers literal.Parser // for JSON's, which have one spelling
	parsed  []byte
	// routineText says that any text of a STRING can be stored as it is, with no check or tally.
	routineText bool

	// For a column: tally, if set, is told of its values, except those that are routine. It lasts
	// for one block. In JSON it is that of the key as tallyKey spells it.
	tally    *infer.Tally
	tallyKey string

	// For a struct. Objects counts those read, and a field's lastObject is the
	// number of the last that had it, so no marks need clearing between objects.
	fieldIndex          map[string]int
	key                 jsonscan.KnownKey
	objects, lastObject uint64
	// survey is set only for a row of JSON.
	survey *infer.Survey
	// objectsBefore counts those of earlier blocks.
	objectsBefore uint64
	// fieldNames matches the keys that fieldIndex does not know yet, and alias is
	// the last such key that a field got.
	fieldNames *names.Set
	alias      string

	// For a list or a map: how many entries it has read.
	repeats uint
	// For a map: its keys' entries, to be sorted.
	entries []int
}

// leftOut stands in fieldIndex for a key that is passed over.
const leftOut = -1

func newSlot(b *column.Batch, n *schema.Node, opts *Options, found *findings) *slot {
	s := &slot{node: n, kind: n.Type.Kind, batch: b, opts: opts, found: found}
	if !s.kind.Nested() {
		if opts.Column != nil {
			s.column = opts.Column(n.Path)
		}
		style := s.column.Style
		s.numeric = s.kind.Numeric()
		s.vector = b.Leaf(n)
		s.parser = literal.NewParser(n.Type, style)
		s.numbers = literal.NewParser(n.Type, literal.Style{Guessed: style.Guessed})
		s.checked = s.column.Untyped || s.column.OrdersAsText
		found.scalars = append(found.scalars, s)
		return s
	}
	s.fieldIndex = make(map[string]int, len(n.Children))
	for i, child := range n.Children {
		field := newSlot(b, child, opts, found)
		s.children = append(s.children, field)
		if _, _, rule := opts.Shaping.Apply(n.Path, child.Name); rule == "" {
			s.fieldIndex[child.Name] = i
			field.key = jsonscan.NewKnownKey(child.Name)
		}
	}
	return s
}

func (s *slot) check(text []byte) error {
	if err := s.column.Check(s.node.Path, text); err != nil {
		return columnError(s.node, err)
	}
	return nil
}

// isText reports whether any text is a value, so that none is taken for null.
func (s *slot) isText() bool { return s.kind == schema.String || s.kind == schema.Bytes }

func (s *slot) appendParsed(parser *literal.Parser, text []byte, rep uint8) (err error) {
	s.parsed, err = parser.Parse(s.parsed[:0], text)
	switch {
	case err == nil:
		s.vector.Append(s.parsed, rep)
		s.learnForm(parser)
	case errors.Is(err, literal.ErrUndecided):
		s.found.undecided = true
		s.batch.AppendNull(s.node, rep)
	default:
		return columnError(s.node, err)
	}
	return nil
}

// appendJSON appends the scanner's next value.
func (s *slot) appendJSON(in *jsonscan.Scanner, rep uint8) error {
	var err error
	kind := in.Peek()
	rest := in.Rest()
	switch {
	case kind == jsonscan.Object && s.kind == schema.Struct:
		err = s.appendStruct(in, rep)
	case kind == jsonscan.Object && s.kind == schema.Map:
		err = s.appendMap(in, rep)
	case kind == jsonscan.Array && s.kind == schema.List:
		err = s.appendList(in, rep)
	default:
		return s.appendScalar(in, kind, rep)
	}
	if err != nil {
		return within(s.node, err)
	}
	if s.tally != nil {
		s.tally.AddJSON(kind, rest[:len(rest)-len(in.Rest())])
	}
	return nil
}

// appendScalar is appendJSON for a value that is taken as its text.
func (s *slot) appendScalar(in *jsonscan.Scanner, kind jsonscan.Kind, rep uint8) error {
	text, err := in.Text(kind)
	if err != nil {
		return within(s.node, err)
	}
	if s.tally != nil {
		s.tally.AddJSON(kind, text)
	}
	switch {
	case kind == jsonscan.Null:
		s.batch.AppendNull(s.node, rep)
		return nil
	case s.kind == schema.String:
		s.appendText(text, rep)
		return s.check(text)
	case kind == jsonscan.Number && (s.kind == schema.Date || s.kind == schema.Timestamp):
		return s.appendCount(text, rep)
	case kind == jsonscan.Number && s.parses(kind):
		return s.appendParsed(&s.numbers, text, rep)
	case s.parses(kind):
		return s.appendParsed(&s.parser, text, rep)
	}
	return columnError(s.node, &literal.MismatchError{Cause: fmt.Errorf("the value is %s, but the column is %s", kind, s.node.Type)})
}

// appendCount appends the time that a JSON number counts.
func (s *slot) appendCount(text []byte, rep uint8) error {
	if s.column.Style.Epoch == "" {
		return columnError(s.node, literal.NoEpoch(text))
	}
	return s.appendParsed(&s.parser, text, rep)
}

// parses reports whether values of a kind may spell the slot's type. Without
// it, 1234 and true would pass for base64.
func (s *slot) parses(kind jsonscan.Kind) bool {
	switch kind {
	case jsonscan.String:
		return !s.kind.Nested()
	case jsonscan.Number:
		return s.kind.Numeric() || s.kind == schema.Boolean
	default:
		return kind == jsonscan.Boolean && s.kind == schema.Boolean
	}
}

func (s *slot) appendList(in *jsonscan.Scanner, rep uint8) (err error) {
	if !in.Enter(jsonscan.Array) {
		s.batch.AppendEmpty(s.node, rep)
		return nil
	}
	for more := true; more; more, err = in.More(jsonscan.Array) {
		if err := s.children[0].appendElement(in, rep); err != nil {
			return err
		}
		s.repeats++
		if s.repeats%256 == 0 && s.batch.Size() > maxDecodedBytes {
			return errLargeRow
		}
		rep = s.node.Rep + 1
	}
	return err
}

func (s *slot) appendMap(in *jsonscan.Scanner, rep uint8) (err error) {
	if !in.Enter(jsonscan.Object) {
		s.batch.AppendEmpty(s.node, rep)
		return nil
	}
	keys := s.children[0].vector
	s.entries = s.entries[:0]
	for more := true; more; more, err = in.More(jsonscan.Object) {
		key, err := in.Key()
		if err != nil {
			return err
		}
		if s.children[0].checked {
			return s.children[0].check(key)
		}
		s.entries = append(s.entries, keys.Len)
		keys.Append(key, rep)
		if err := s.children[1].appendElement(in, rep); err != nil {
			return err
		}
		s.repeats++
		if s.repeats%256 == 0 && s.batch.Size() > maxDecodedBytes {
			return errLargeRow
		}
		rep = s.node.Rep + 1
	}
	if err != nil {
		return err
	}
	slices.SortFunc(s.entries, func(a, b int) int { return bytes.Compare(keys.Value(a), keys.Value(b)) })
	for i, entry := range s.entries[1:] {
		if key := keys.Value(entry); bytes.Equal(key, keys.Value(s.entries[i])) {
			return doubledKey(key)
		}
	}
	return nil
}

func (s *slot) appendStruct(in *jsonscan.Scanner, rep uint8) (err error) {
	s.objects++
	next, found := 0, 0
	for more := in.Enter(jsonscan.Object); more; more, err = in.More(jsonscan.Object) {
		routine, afterValue := s.appendRoutineFields(in, next, rep)
		next += routine
		found += routine
		if afterValue {
			continue
		}
		if next == len(s.children) || !in.Accept(&s.children[next].key) {
			key, err := in.Key()
			if err != nil {
				return err
			}
			index, known := s.fieldIndex[string(key)]
			if !known {
				if index, err = s.learn(string(key)); err != nil {
					return err
				}
			}
			if index == leftOut {
				if err := s.skipValue(in, key); err != nil {
					return err
				}
				continue
			}
			next = index
			if s.survey != nil {
				s.children[next].useTallyOf(key, s.survey)
			}
		}
		field := s.children[next]
		if field.lastObject == s.objects {
			return field.doubled()
		}
		field.lastObject = s.objects
		if err := field.appendJSON(in, rep); err != nil {
			return err
		}
		next++
		found++
	}
	if found < len(s.children) {
		for _, field := range s.children {
			if field.lastObject != s.objects {
				s.batch.AppendNull(field.node, rep)
			}
		}
	}
	return err
}

// useTallyOf makes a column of JSON expect a key. A survey tells the spellings of a key apart.
func (s *slot) useTallyOf(key []byte, survey *infer.Survey) {
	if s.tally == nil || s.tallyKey != string(key) {
		s.tallyKey = string(key)
		s.key = jsonscan.NewKnownKey(s.tallyKey)
		s.setTally(new(survey.Key(key)))
	}
}

// skipValue passes the value of a key that is left out.
func (s *slot) skipValue(in *jsonscan.Scanner, key []byte) error {
	var tally infer.Tally
	if s.survey != nil {
		tally = s.survey.Key(key)
	}
	kind := in.Peek()
	text, err := in.Text(kind)
	if err == nil && s.survey != nil {
		tally.AddJSON(kind, text)
	}
	return err
}

// learn finds the field that a key spells in another way, or returns leftOut.
func (s *slot) learn(key string) (index int, err error) {
	name, kept, rule := s.opts.Shaping.Apply(s.node.Path, key)
	if isRow := s.node.Def == 0; isRow && rule == "" && schema.IsMeta(key) {
		s.fieldIndex[key] = leftOut
		return leftOut, nil
	}
	index, path := leftOut, ""
	if kept {
		if index, err = s.match(name); err != nil {
			return 0, err
		}
		field := s.children[index]
		field.alias = key
		field.key = jsonscan.NewKnownKey(key)
		path = field.node.Path
	}
	s.fieldIndex[key] = index
	if s.opts.Named != nil {
		s.opts.Named(names.Path(s.node.Path, key), path, rule)
	}
	return index, nil
}

func (s *slot) match(name string) (int, error) {
	if s.fieldNames == nil {
		var all []string
		for _, field := range s.children {
			all = append(all, field.node.Name)
		}
		s.fieldNames = names.NewSet(all...)
	}
	matched, err := s.fieldNames.Match(name)
	if err != nil {
		return 0, fault.Errorf(ErrUnknownColumn, "%w", err)
	}
	index := slices.IndexFunc(s.children, func(field *slot) bool { return field.node.Name == matched[0] })
	if index < 0 {
		return 0, &fault.RowError{Cause: UnknownColumn(names.Path(s.node.Path, name))}
	}
	return index, nil
}

// doubled is the error for a field that an object has twice. If one of the two keys
// is another spelling of the name, the error treats it as a column that the table lacks.
func (s *slot) doubled() error {
	if s.alias == "" {
		return doubledKey([]byte(s.node.Name))
	}
	from := strings.TrimSuffix(s.node.Path, s.node.Name) + s.alias
	return fmt.Errorf("%w beside %s: give %s '%s=other_name'", UnknownColumn(s.alias), s.node.Path, option.Rename, from)
}

func doubledKey(key []byte) error {
	return fmt.Errorf("the key %s appears twice", scalar.Quote(key))
}
