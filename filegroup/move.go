package filegroup

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/key"
	"github.com/bucketlake/bucketlake/internal/parquet"
	"github.com/bucketlake/bucketlake/internal/schema"
)

type outputBuffers struct {
	moved, stamps column.Vector
	sources       []*column.Vector
	stampRefs     []column.Ref
	// recordKeys is the encoded _hoodie_record_key. A plain key's own column
	// has the same bytes.
	recordKeys parquet.Chunk
}

// moveLeaf writes one leaf of a plan's rows.
func (o *output) moveLeaf(p *plan, leaf int) error {
	format := o.work.Format
	staged := leaf - schema.MetaLeaves
	isKey := leaf == schema.RecordKeyLeaf || slices.ContainsFunc(format.Key.Columns, func(c *schema.Node) bool { return c.Leaf == staged })
	copyable := p.inPlace() && o.canCopy(o.base.group, leaf)
	switch {
	case copyable && isKey:
		return o.copyChunk(leaf)
	case staged >= 0 && !isKey && o.partitionText(staged) != nil:
		return o.writeConstant(p, string(o.partitionText(staged)))
	case leaf == schema.PartitionPathLeaf:
		return o.writeConstant(p, o.slice.Partition)
	case leaf == schema.FileNameLeaf:
		return o.writeConstant(p, path.Base(o.slice.Path))
	case leaf == schema.RecordKeyLeaf && format.Key.Plain():
		leaf, staged = schema.MetaLeaves+format.RecordKey, format.RecordKey
	case leaf == schema.RecordKeyLeaf:
		staged = format.RecordKey
	case isKey && format.Key.Plain() && !(p.inPlace() && o.canCopy(o.base.group, schema.RecordKeyLeaf)):
		if len(p.refs) == 0 {
			return nil
		}
		return o.w.WriteChunk(&o.recordKeys)
	}

	// Stored rows are read even if none is kept, unless nothing follows them.
	var stored *column.Vector
	if p.stored > 0 && (p.keepsStored() || copyable || !p.whole) {
		var err error
		if stored, err = o.base.next(leaf, p.stored); err != nil {
			return err
		}
	}
	if len(p.refs) == 0 {
		return nil
	}
	if staged < 0 {
		return o.writeStamps(p, leaf, stored)
	}
	o.sources = o.work.Rows.AppendSources(append(o.sources[:0], stored), staged)
	if copyable && stored.Matches(o.sources, p.refs, p.staged) {
		return o.copyChunk(leaf)
	}
	o.moved.Reset(format.Shapes[staged])
	if err := o.moved.Gather(o.sources, p.refs); err != nil {
		return err
	}
	if isKey && format.Key.Plain() {
		return o.w.WriteAndKeep(&o.recordKeys, &o.moved)
	}
	return o.w.WriteVector(&o.moved)
}

// partitionText returns the value that all rows have in a string partition
// column, or nil for any other leaf.
func (o *output) partitionText(leaf int) []byte {
	for level, c := range o.work.Format.PartitionColumns {
		if c.Leaf == leaf && c.Type.Kind == schema.String {
			return key.FolderText(strings.Split(o.slice.Partition, "/")[level])
		}
	}
	return nil
}

func (o *output) copyChunk(leaf int) error {
	return o.w.CopyChunk(o.base.File, o.base.group, o.base.mapping[leaf].From.Leaf)
}

func (o *output) writeConstant(p *plan, value string) error {
	if len(p.refs) == 0 {
		return nil
	}
	return o.w.WriteConstant(value, len(p.refs))
}

// writeStamps writes the commit time or the sequence number: this commit's for
// staged rows, and their own for rows that are carried over.
func (o *output) writeStamps(p *plan, leaf int, stored *column.Vector) error {
	if leaf == schema.CommitTimeLeaf && !p.keepsStored() {
		return o.writeConstant(p, o.work.Instant)
	}
	o.stamps.Reset(column.Text)
	step := uint32(0)
	if leaf == schema.CommitTimeLeaf {
		o.stamps.Append([]byte(o.work.Instant), 0)
		o.stamps.Data = append(o.stamps.Data, make([]byte, column.ShortValue)...) // so that it moves as a short value
	} else {
		step = 1
		o.appendSeqnos(len(p.staged))
	}
	if !p.keepsStored() {
		return o.w.WriteVector(&o.stamps)
	}
	o.stampRefs = append(o.stampRefs[:0], p.refs...)
	for n, place := range p.staged {
		o.stampRefs[place] = column.Ref{Source: 1, Row: uint32(n) * step}
	}
	o.moved.Reset(column.Text)
	if err := o.moved.Gather([]*column.Vector{stored, &o.stamps}, o.stampRefs); err != nil {
		return err
	}
	return o.w.WriteVector(&o.moved)
}

// appendSeqnos numbers n more rows, formatting only every tenth number.
func (o *output) appendSeqnos(n int) {
	prefix := append(make([]byte, 0, 64), o.work.Instant+"_"+strconv.Itoa(o.work.Task)+"_"...)
	var seqno []byte
	for i := range n {
		if i == 0 || o.stamped%10 == 0 {
			seqno = strconv.AppendInt(prefix, o.stamped, 10)
		} else {
			seqno[len(seqno)-1]++
		}
		o.stamps.Append(seqno, 0)
		o.stamped++
	}
}
