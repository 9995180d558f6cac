package filegroup

import (
	"path"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/parquet"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

type outputBuffers struct {
	// gathered is the leaf that is being written, and made the values of a meta column that the staged rows get.
	gathered, made column.Vector
	keyParts       []column.Vector
	sources        []*column.Vector
	refs           []column.Ref
	// recordKeys is plainKeys encoded.
	plainKeys  column.Vector
	recordKeys parquet.Chunk
}

// leafOrigin is where a leaf of a new file gets its values.
type leafOrigin struct {
	// constant, if it is not nil, is the value in every row.
	constant []byte
	// staged is the vector of the changes that has the leaf, or one of the constants below.
	staged int
	// column is the table's column that decides which row the value comes from.
	column int
	// isKey is whether updates leave the leaf as it is.
	isKey bool
}

const (
	// newStamps stands for the commit time or the sequence number that this commit gives to its rows.
	newStamps = -1
	// spelledKey stands for the record key, which is spelled from the key's columns.
	spelledKey = -2
)

func leafOrigins(format *change.Format, file File) []leafOrigin {
	origins := make([]leafOrigin, len(format.Stored.Leaves()))
	origins[schema.CommitTimeLeaf].staged, origins[schema.CommitSeqnoLeaf].staged = newStamps, newStamps
	if format.Stamped() {
		origins[schema.CommitTimeLeaf].staged, origins[schema.CommitSeqnoLeaf].staged = format.Stamps, format.Stamps+1
	}
	origins[schema.RecordKeyLeaf] = leafOrigin{staged: spelledKey, isKey: true}
	origins[schema.PartitionPathLeaf].constant = append([]byte{}, file.Partition...)
	origins[schema.FileNameLeaf].constant = []byte(path.Base(file.Path))
	if file.IsLog() { // as in Hudi's logs
		origins[schema.FileNameLeaf].constant = []byte(file.FileID)
	}
	own := origins[schema.MetaLeaves:]
	for leaf := range own {
		own[leaf] = leafOrigin{staged: leaf, column: format.ColumnOf[leaf]}
	}
	for _, c := range format.Key.Columns {
		own[c.Leaf].isKey = true
	}
	folders := format.Paths.Split(file.Partition)
	for level, c := range format.PartitionColumns {
		if c.Type.Kind == schema.String && !own[c.Leaf].isKey {
			own[c.Leaf].constant = format.Paths.Text(level, folders[level])
		}
	}
	return origins
}

// writeColumns writes each leaf of a plan that has rows.
func (o *output) writeColumns(p *plan) (err error) {
	// A plain key's column has the bytes of _hoodie_record_key, so they are encoded once.
	plainKey := schema.MetaLeaves + o.work.Format.Key.Columns[0].Leaf
	keysEncoded := false
	for leaf, origin := range o.origins {
		copyable := p.inPlace() && o.w.canCopy(o.base.File, o.base.group, o.base.mapping[leaf])
		switch {
		case origin.constant != nil:
			err = o.w.WriteConstant(string(origin.constant), len(p.refs))
		case origin.staged == newStamps:
			err = o.writeStamps(p, leaf)
		case origin.isKey && copyable:
			err = o.copyChunk(leaf)
		case origin.staged == spelledKey && o.work.Format.Key.Plain():
			err = o.writePlainKeys(p, plainKey)
			keysEncoded = true
		case origin.staged == spelledKey:
			err = o.writeSpelledKeys(p)
		case leaf == plainKey && keysEncoded:
			err = o.w.WriteChunk(&o.recordKeys)
		default:
			err = o.writeLeaf(p, leaf, copyable)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writePlainKeys writes the values of the key's leaf, and keeps the encoded chunk in o.recordKeys.
func (o *output) writePlainKeys(p *plan, leaf int) error {
	refs, err := o.findSources(p, leaf, false)
	if err != nil {
		return err
	}
	o.plainKeys.Reset(column.Text)
	if err := o.plainKeys.Gather(o.sources, refs); err != nil {
		return err
	}
	return o.w.WriteAndKeep(&o.recordKeys, &o.plainKeys)
}

// writeLeaf encodes a leaf's new values, or copies the stored chunk if that is possible and has the same ones.
func (o *output) writeLeaf(p *plan, leaf int, copyable bool) error {
	refs, err := o.findSources(p, leaf, copyable)
	switch {
	case err != nil:
		return err
	case copyable && o.sources[0].Matches(o.sources, refs, p.staged):
		return o.copyChunk(leaf)
	default:
		return o.w.WriteGathered(&o.gathered, o.sources, refs)
	}
}

// findSources returns where a leaf's new values are in o.sources, and gives o.gathered their
// shape. The first source is the stored rows, if they are needed or are to be compared.
func (o *output) findSources(p *plan, leaf int, compare bool) (refs []column.Ref, err error) {
	var stored *column.Vector
	if o.storedRows != nil {
		stored = &o.storedRows.Vectors()[leaf]
	} else if p.stored() > 0 && (compare || p.keepsStored() || len(p.partial) > 0) {
		if stored, err = o.base.read(leaf, p.first, p.stored()); err != nil {
			return nil, err
		}
	}
	origin := o.origins[leaf]
	o.sources = o.work.Rows.AppendSources(append(o.sources[:0], stored), origin.staged)
	o.work.Rows.PrefetchFor(origin.staged, len(p.staged))
	o.gathered.Reset(o.work.Format.Shapes[origin.staged])
	return p.refsOf(origin.column, &o.refs), nil
}

func (o *output) copyChunk(leaf int) error {
	return o.w.CopyChunk(o.base.File, o.base.group, o.base.mapping[leaf].From.Leaf)
}
