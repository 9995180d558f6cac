package event

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/cdc"
	"github.com/bucketlake/bucketlake/internal/source/cdc/connect"
	"github.com/bucketlake/bucketlake/internal/source/input/jsonscan"
)

// row is the JSON of an object's values, by a plan's columns. An absent one is nil.
type row [][]byte

// notSent stands in a row for a value that is to be left out. No JSON is empty.
var notSent = []byte{}

// plan reads the rows of one shape.
type plan struct {
	table cdc.Table
	// sent is the rows' schema, or nil.
	sent    *connect.Schema
	columns *schema.Schema
	// sentKey has the fields of the messages' keys.
	sentKey []string
	// index has each column's place by the events' name for it. A field that is no column has one of the negative
	// values below.
	index   map[string]int
	known   []jsonscan.KnownKey
	readers []*connect.Reader
	// identity has the columns that find a row, and key those that the source finds it by.
	identity, key []int
	// beyondKey has the columns of identity that are not in key.
	beyondKey []int
	// places has those of identity that only decide the partition.
	places []int
	// surrogateOf has the columns that the last one spells, if that is a surrogate key.
	surrogateOf []int
	surrogate   []byte
	// ambiguousNulls has the columns in which null may stand for a large value that did not change.
	ambiguousNulls []int
	changes        *cdc.Changes
	// marker is how the row that was split last says that it is a delete.
	marker marker
	in     jsonscan.Scanner
}

const (
	// ignored is a field that is excluded or Hudi's own.
	ignored = -1 - iota
	// untyped is a field that has only been null.
	untyped
	// hudiFlag and debeziumFlag are the fields by which a plain row says that it is a delete.
	hudiFlag
	debeziumFlag
)

// errNoColumn reports a field that the plan has no column for.
var errNoColumn = errors.New("the row has a field that its schema lacks")

// split takes an object apart. After errNoColumn, it has still found the other fields.
func (p *plan) split(into row, object []byte) (row, error) {
	into = slices.Grow(into[:0], len(p.readers))[:len(p.readers)]
	clear(into)
	p.marker = unmarked
	if object == nil {
		return into, nil
	}
	in, next := &p.in, 0
	in.Reset(object)
	if in.Peek() != jsonscan.Object {
		return into, fmt.Errorf("the row is %s, not an object", in.Peek())
	}
	var err, unknownField error
	for more := in.Enter(jsonscan.Object); more; more, err = in.More(jsonscan.Object) {
		i, listed := next, true
		if next == len(p.known) || !in.Accept(&p.known[next]) {
			name, err := in.Key()
			if err != nil {
				return into, err
			}
			i, listed = p.index[string(name)]
			if !listed && p.sent == nil {
				i, listed = p.learn(string(name))
			}
		}
		value, err := in.Raw()
		switch {
		case err != nil:
			return into, err
		case !listed, i == untyped && !isNull(value):
			unknownField = errNoColumn
		case i == hudiFlag, i == debeziumFlag:
			if err := p.readMarker(i, value); err != nil {
				return into, err
			}
		case i >= 0 && into[i] != nil:
			return into, connect.DoubledKey([]byte(p.columns.Columns()[i].Name))
		case i >= 0:
			into[i] = value
			next = i + 1
		}
	}
	if err != nil {
		return into, err
	}
	return into, unknownField
}

// learn finds the column for a name that is spelled differently, and remembers it.
func (p *plan) learn(name string) (int, bool) {
	stored, ok := p.table.Stored(name)
	if !ok {
		return 0, false
	}
	for i, c := range p.columns.Columns() {
		if own, _ := p.table.Stored(c.Name); own.Name == stored.Name {
			p.index[name] = i
			return i, true
		}
	}
	return 0, false
}

// splitKey reads a message's key: an object, or the value of the one key column.
func (p *plan) splitKey(into row, key []byte) row {
	if len(key) > 0 && key[0] != '{' && len(p.key) == 1 {
		into, _ = p.split(into, nil)
		into[p.key[0]] = key
		return into
	}
	into, _ = p.split(into, key) // what is missing shows later
	return into
}

// knowsKey reports false if a message's key has other fields than the table was told of.
func (p *plan) knowsKey(key []byte) bool {
	if len(key) == 0 || key[0] != '{' {
		return true
	}
	fields, same := 0, true
	p.in.Reset(key)
	_ = p.in.Members(func(name []byte) error { // it ends where fieldNames would
		same = same && fields < len(p.sentKey) && p.sentKey[fields] == string(name)
		fields++
		_, err := p.in.Raw()
		return err
	})
	return same && fields == len(p.sentKey)
}

func (p *plan) hash(seed maphash.Seed, r row) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	for _, i := range p.key {
		h.Write(r[i])
		h.WriteByte(0)
	}
	return h.Sum64()
}

// identifies refuses a row with no key, before it can add columns to the table.
func (p *plan) identifies(r row) error {
	if slices.ContainsFunc(p.key, func(i int) bool { return !isNull(r[i]) }) {
		return nil
	}
	return &fault.RowError{Column: p.name(p.key[0]), Cause: errors.New("the key has no value")}
}

func (p *plan) name(i int) string { return p.columns.Columns()[i].Name }

// add appends a row, leaving out the columns whose value is the placeholder, if one is given.
func (p *plan) add(r row, op change.Op, placeholder *connect.Placeholder) error {
	for i, value := range r {
		switch {
		case i == len(r)-1 && p.surrogateOf != nil:
			p.appendSurrogate()
		case value == nil:
			p.changes.Rows.AppendNull(p.columns.Columns()[i], 0)
		case len(value) == 0:
			p.changes.LeaveOut(i)
		case placeholder != nil && placeholder.Is(value):
			if slices.Contains(p.identity, i) {
				return &fault.RowError{
					Column: p.name(i), Cause: errors.New("it finds the row, but Debezium did not send its value" + useFullIdentity),
				}
			}
			p.changes.LeaveOut(i)
		default:
			p.in.Reset(value)
			if err := p.readers[i].Append(p.changes.Rows, &p.in); err != nil {
				return err
			}
		}
	}
	p.changes.End(op)
	return nil
}

// addDelete appends what finds a row.
func (p *plan) addDelete(r row) error {
	for i := range r {
		if !slices.Contains(p.identity, i) {
			r[i] = nil
		}
	}
	return p.add(r, change.Delete, nil)
}

// addMove is addDelete for a row whose key or partition changes. Its upsert must be added next.
func (p *plan) addMove(r row) error {
	if err := p.addDelete(r); err != nil {
		return err
	}
	p.changes.MarkMove()
	return nil
}

const useFullIdentity = ": run ALTER TABLE ... REPLICA IDENTITY FULL in the source"

// checkOld refuses an old row if the table needs more than the source's key to find it, and Postgres may have sent
// only that key. Debezium then makes up the other values: null, zero or the default.
func (p *plan) checkOld(old row) error {
	if len(p.beyondKey) == 0 {
		return nil
	}
	isFiller := func(i int) bool { return p.isFiller(old, i) }
	if !slices.ContainsFunc(p.beyondKey, isFiller) {
		return nil
	}
	for i := range old {
		// With no schema, the value of another column may be its default.
		if p.sent != nil && !slices.Contains(p.key, i) && !isFiller(i) {
			return nil
		}
	}
	return p.needsOldValue(p.beyondKey[0])
}

func (p *plan) needsOldValue(i int) error {
	return fmt.Errorf("the table finds a row by %s, which is not in the source's key, and the event lacks the row's old value%s, "+
		"or use a table that needs only the key",
		scalar.Quote([]byte(p.name(i))), useFullIdentity)
}
