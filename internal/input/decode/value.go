package decode

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input/jsonscan"
	"github.com/bucketlake/bucketlake/internal/input/literal"
	"github.com/bucketlake/bucketlake/internal/input/names"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// maxDecodedBytes bounds a batch, which is far smaller but for its last rows. Two
// bytes of text, {}, can be thousands of nulls.
const maxDecodedBytes = 128 << 20

var errLargeRow = fmt.Errorf("the row is larger than %d MiB when decoded", maxDecodedBytes>>20)

// slot appends the values of one schema node to a batch.
type slot struct {
	node     *schema.Node
	kind     schema.Kind
	batch    *column.Batch
	children []*slot

	// For a scalar:
	vector  *column.Vector
	parser  literal.Parser
	numbers literal.Parser // for JSON's, which have one spelling
	parsed  []byte

	// For a struct. Objects counts those read, and a field's lastObject is the
	// number of the last that had it, so no marks need clearing between objects.
	fieldIndex          map[string]int
	key                 jsonscan.KnownKey
	objects, lastObject uint64
	// fieldNames matches the keys that fieldIndex does not know yet, and alias is
	// the last such key that a field got.
	fieldNames *names.Set
	alias      string
	mapped     func(key, column string)

	// For a list or a map: how many entries it has read.
	repeats uint
	// For a map: its keys' entries, to be sorted.
	entries []int
}

func newSlot(b *column.Batch, n *schema.Node, style literal.Style, mapped func(key, column string)) *slot {
	s := &slot{node: n, kind: n.Type.Kind, batch: b, key: jsonscan.NewKnownKey(n.Name), mapped: mapped}
	if !s.kind.Nested() {
		s.vector, s.parser = b.Leaf(n), literal.NewParser(n.Type, style)
		s.numbers = literal.NewParser(n.Type, literal.Style{})
		return s
	}
	s.fieldIndex = make(map[string]int, len(n.Children))
	for i, child := range n.Children {
		s.children = append(s.children, newSlot(b, child, style, mapped))
		s.fieldIndex[child.Name] = i
	}
	return s
}

// isText reports whether any text is a value, so that none is taken for null.
func (s *slot) isText() bool { return s.kind == schema.String || s.kind == schema.Bytes }

func (s *slot) appendParsed(parser *literal.Parser, text []byte, rep uint8) (err error) {
	if s.parsed, err = parser.Parse(s.parsed[:0], text); err != nil {
		return columnError(s.node, err)
	}
	s.vector.Append(s.parsed, rep)
	return nil
}

// appendJSON appends the scanner's next value.
func (s *slot) appendJSON(in *jsonscan.Scanner, rep uint8) error {
	var err error
	switch kind := in.Peek(); {
	case kind == jsonscan.Object && s.kind == schema.Struct:
		err = s.appendStruct(in, rep)
	case kind == jsonscan.Object && s.kind == schema.Map:
		err = s.appendMap(in, rep)
	case kind == jsonscan.Array && s.kind == schema.List:
		err = s.appendList(in, rep)
	default:
		var text []byte
		switch text, err = in.Text(kind); {
		case err != nil:
		case kind == jsonscan.Null:
			s.batch.AppendNull(s.node, rep)
		case s.kind == schema.String:
			s.vector.Append(text, rep)
		case kind == jsonscan.Number && s.parses(kind):
			return s.appendParsed(&s.numbers, text, rep)
		case s.parses(kind):
			return s.appendParsed(&s.parser, text, rep)
		default:
			return columnError(s.node, fmt.Errorf("the value is %s, but the column is %s", kind, s.node.Type))
		}
	}
	if err != nil {
		return within(s.node, err)
	}
	return nil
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
		if err := s.children[0].appendJSON(in, rep); err != nil {
			return err
		}
		if s.repeats++; s.repeats%256 == 0 && s.batch.Size() > maxDecodedBytes {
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
		s.entries = append(s.entries, keys.Len)
		keys.Append(key, rep)
		if err := s.children[1].appendJSON(in, rep); err != nil {
			return err
		}
		if s.repeats++; s.repeats%256 == 0 && s.batch.Size() > maxDecodedBytes {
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
		if next == len(s.children) || !in.Accept(s.children[next].key) {
			key, err := in.Key()
			if err != nil {
				return err
			}
			index, known := s.fieldIndex[string(key)]
			if !known {
				if index, known, err = s.learn(string(key)); err != nil {
					return err
				}
			}
			if !known {
				if err := s.skipUnknown(in, key); err != nil {
					return err
				}
				continue
			}
			next = index
		}
		field := s.children[next]
		if field.lastObject == s.objects {
			return field.doubled()
		}
		field.lastObject = s.objects
		if err := field.appendJSON(in, rep); err != nil {
			return err
		}
		next, found = next+1, found+1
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

// learn finds the field that a key spells in another way.
func (s *slot) learn(key string) (index int, known bool, err error) {
	if s.node.Def == 0 && schema.IsMeta(key) {
		return 0, false, nil
	}
	if s.fieldNames == nil {
		s.fieldNames = names.NewSet(slices.Sorted(maps.Keys(s.fieldIndex))...)
	}
	matched, err := s.fieldNames.Match(key)
	if err != nil {
		return 0, false, fault.Errorf(ErrUnknownColumn, "%w", err)
	}
	if index, known = s.fieldIndex[matched[0]]; known {
		field := s.children[index]
		s.fieldIndex[key], field.alias, field.key = index, key, jsonscan.NewKnownKey(key)
		if s.mapped != nil {
			s.mapped(strings.TrimSuffix(field.node.Path, field.node.Name)+key, field.node.Path)
		}
	}
	return index, known, nil
}

// doubled is the error for a field that an object has twice. If once was by
// another spelling, that is a column of its own.
func (s *slot) doubled() error {
	if s.alias == "" {
		return doubledKey([]byte(s.node.Name))
	}
	return fmt.Errorf("%w beside %s", UnknownColumn(s.alias), s.node.Path)
}

// skipUnknown passes the value of one of Hudi's meta columns, and refuses any other.
func (s *slot) skipUnknown(in *jsonscan.Scanner, key []byte) error {
	if isRow := s.node.Def == 0; isRow && schema.IsMeta(string(key)) {
		_, err := in.Text(in.Peek())
		return err
	}
	return &fault.RowError{Cause: UnknownColumn(strings.TrimPrefix(s.node.Path+"."+string(key), "."))}
}

func doubledKey(key []byte) error {
	return fmt.Errorf("the key %s appears twice", scalar.Quote(key))
}
