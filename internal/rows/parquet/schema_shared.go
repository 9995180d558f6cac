package parquet

import (
	"bytes"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// sharedSchema is what the start of a footer stands for. The files of a table mostly
// start theirs with the same bytes, and share one of these, which nobody changes.
type sharedSchema struct {
	start    []byte // the footer up to the end of its schema
	version  int32
	elements []format.SchemaElement
	// The rest is what readSchema made of the elements, with this clock.
	clock  legacyClock
	schema *schema.Schema
	leaves []storedLeaf
}

// recentSchemas has the latest first. A reader meets a few in turn: a table's, and that of its tombstones.
type recentSchemas [4]*sharedSchema

// recentSchemasPool lets the garbage collector drop the schemas of tables that are no longer read.
var recentSchemasPool = sync.Pool{New: func() any { return new(recentSchemas) }}

// decodeOwnFooter sets the footer, the schema and the leaves of a table's file that a Writer
// wrote. It reports false for anything else, and leaves it to the caller to say what is wrong.
func (f *File) decodeOwnFooter(footer []byte) bool {
	shared := findSchema(footer)
	if shared == nil {
		return false
	}
	f.footer = format.FileMetaData{Version: shared.version, Schema: shared.elements}
	r := ownThrift{data: footer[len(shared.start):]}
	r.footerAfterSchema(&f.footer, len(shared.leaves))
	if r.failed || f.legacyClock() != shared.clock {
		f.footer = format.FileMetaData{}
		return false
	}
	f.schema, f.leaves = shared.schema, shared.leaves
	return true
}

// findSchema returns the schema that a footer starts with, or nil if that cannot be read.
func findSchema(footer []byte) *sharedSchema {
	recent := recentSchemasPool.Get().(*recentSchemas)
	defer recentSchemasPool.Put(recent)
	for _, s := range recent {
		if s != nil && bytes.HasPrefix(footer, s.start) {
			return s
		}
	}
	s := newSharedSchema(footer)
	if s != nil {
		copy(recent[1:], recent[:])
		recent[0] = s
	}
	return s
}

func newSharedSchema(footer []byte) *sharedSchema {
	r := ownThrift{data: footer}
	start := fields{r: &r}
	version := start.need(1, thriftInt32).int32()
	start.need(2, thriftList)
	at := len(footer) - len(r.data)
	var elements thrift.Slice[format.SchemaElement]
	length, err := decodeThrift(r.data, &elements)
	if r.failed || err != nil {
		return nil
	}
	// Names refer to the bytes that they are decoded from, so they are decoded again from a copy that lasts.
	s := &sharedSchema{start: slices.Clone(footer[:at+length]), version: version}
	var alone File
	if _, err := decodeThrift(s.start[at:], &alone.footer.Schema); err != nil || alone.readSchema() != nil {
		return nil
	}
	s.elements, s.clock = alone.footer.Schema, alone.legacyClock()
	s.schema, s.leaves = alone.schema, alone.leaves
	return s
}
