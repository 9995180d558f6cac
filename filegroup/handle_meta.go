package filegroup

import (
	"strconv"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// writeStamps writes the commit time or the sequence number: this commit's for
// staged rows, and their own for rows that are carried over.
func (o *output) writeStamps(p *plan, leaf int) error {
	o.made.Reset(column.Text)
	switch {
	case leaf == schema.CommitSeqnoLeaf:
		o.makeSeqnos(len(p.staged))
		return o.writeMade(p, leaf, 1)
	case p.keepsStored():
		o.gathered.Reset(column.Text)
		o.gathered.Append([]byte(o.work.Instant), 0)
		o.made.SetDistinct(&o.gathered)
		o.made.Codes = append(o.made.Codes, 0)
		o.made.Expanded = len(o.gathered.Data)
		o.made.Len = 1
		return o.writeMade(p, leaf, 0)
	default:
		return o.w.WriteConstant(o.work.Instant, len(p.refs))
	}
}

// makeSeqnos puts the next n sequence numbers in o.made. It formats only every
// hundredth, and gets the others by counting up the last two digits.
func (o *output) makeSeqnos(n int) {
	prefix := o.work.Instant + "_" + strconv.Itoa(o.work.Task) + "_"
	var last []byte
	o.made.AppendEach(n, func(dst []byte, i int) []byte {
		number := o.seqnos + int64(i)
		if i == 0 || number < 100 || number%100 == 0 {
			last = strconv.AppendInt(append(last[:0], prefix...), number, 10)
			return append(dst, last...)
		}
		dst = append(dst, last...)
		dst[len(dst)-2] = '0' + byte(number%100/10)
		dst[len(dst)-1] = '0' + byte(number%10)
		return dst
	})
	o.seqnos += int64(n)
}

// writeSpelledKeys writes the record keys of a key that is not plain. Rows that are carried over keep theirs.
func (o *output) writeSpelledKeys(p *plan) error {
	format := o.work.Format
	o.refs = o.refs[:0]
	for _, place := range p.staged {
		o.refs = append(o.refs, p.refs[place])
	}
	o.keyParts = column.Resize(o.keyParts, len(format.Key.Columns))
	for i, c := range format.Key.Columns {
		o.sources = o.work.Rows.AppendSources(append(o.sources[:0], nil), c.Leaf)
		o.keyParts[i].Reset(format.Shapes[c.Leaf])
		if err := o.keyParts[i].Gather(o.sources, o.refs); err != nil {
			return err
		}
	}
	format.Key.Texts(&o.made, column.Pointers(o.keyParts))
	return o.writeMade(p, schema.RecordKeyLeaf, 1)
}

// writeMade writes a meta column in which staged row n has value n*step of o.made, and the others their stored values.
func (o *output) writeMade(p *plan, leaf int, step uint32) error {
	if !p.keepsStored() {
		return o.w.WriteVector(&o.made)
	}
	stored, err := o.base.read(leaf, p.first, p.stored())
	if err != nil {
		return err
	}
	o.refs = append(o.refs[:0], p.refs...)
	for n, place := range p.staged {
		o.refs[place] = column.Ref{Source: 1, Row: uint32(n) * step}
	}
	o.gathered.Reset(column.Text)
	return o.w.WriteGathered(&o.gathered, []*column.Vector{stored, &o.made}, o.refs)
}
