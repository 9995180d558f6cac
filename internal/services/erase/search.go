package erase

import (
	"context"
	"errors"
	"hash/maphash"
	"io/fs"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/bitset"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/read/condition"
	"github.com/bucketlake/bucketlake/internal/read/filter"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/timeline"
)

// role is what a file is to the table.
type role uint8

const (
	old     role = iota // superseded, or left by a write that was given up
	current             // changes only by a commit
	pending             // belongs to its writer
	logged              // part of a current slice with logs, which a commit must supersede
)

// file is a base file or a log, and what must go from it. Its entries are its rows and
// then its tombstones.
type file struct {
	filegroup.File
	role role
	// committed is whether it was part of the table at some time.
	committed bool
	// compactionOf is set, and the file has no path, if this is the temporary base file of a slice with logs.
	compactionOf *loggedSlice
	// err is why the file could not be read or rewritten.
	err           error
	rows, entries int
	// matching has the entries that meet the conditions.
	matching bitset.Set
	// related has other entries that must go: the versions of a key that is erased
	// altogether, and late rows that would become visible without a match that they lost to.
	related bitset.Set
	// becomesDelete has the matches in a log that hide an earlier row, and so must be replaced by deletes.
	becomesDelete bitset.Set
	// staleBound is whether the footer's key range is left over from a key to erase.
	staleBound bool
}

func (f *file) drops(entry int) bool { return f.matching.Has(entry) || f.related.Has(entry) }

func (f *file) hasMatch() bool   { return len(f.matching) > 0 }
func (f *file) hasRelated() bool { return len(f.related) > 0 || f.staleBound }
func (f *file) dirty() bool      { return f.hasMatch() || f.hasRelated() }

// dropped counts what must go.
func (f *file) dropped() (rows, tombstones int) {
	rows = f.matching.Below(f.rows) + f.related.Below(f.rows)
	return rows, f.matching.Below(f.entries) + f.related.Below(f.entries) - rows
}

// partition is the files of one folder that can hold a matching key.
type partition struct {
	path  string
	files []*file
	// loggedSlices has the current slices with logs.
	loggedSlices []*loggedSlice
	// elsewhere is whether the folder also has files in buckets that the conditions rule out.
	elsewhere bool
	// joined, in a global table, has all the partitions. This one then stands for them together.
	joined []*partition
}

func (p *partition) forget() { p.files, p.loggedSlices = nil, nil }

// partitions lists every file that can hold a matching key, whatever its role.
func (t *target) partitions(ctx context.Context, tl *timeline.Timeline) ([]*partition, error) {
	wide := t.place.AnyBucket()
	live, err := wide.Slices(ctx, t.snapshot)
	if err != nil {
		return nil, err
	}
	groups := make(map[[2]string]*loggedSlice, len(live))
	for _, slice := range live {
		groups[[2]string{slice.Partition, slice.FileID}] = &loggedSlice{slice: slice}
	}
	folder, _ := t.place.Folder()
	all, err := t.snapshot.Files(ctx, folder)
	if err != nil {
		return nil, err
	}
	// A current file that is lost would be passed over, and its keys taken for absent.
	held := slices.DeleteFunc(slices.Clone(live), func(s filegroup.Slice) bool { return !t.place.Admits(s.Partition, s.Bucket) })
	if err := t.snapshot.CheckAmong(ctx, held, all); err != nil {
		return nil, err
	}
	var newest string
	for _, in := range tl.Instants() {
		newest = max(newest, in.Time)
	}
	var found []*partition
	for _, stored := range slices.DeleteFunc(all, func(s filegroup.File) bool { return !wide.Admits(s.Partition, s.Bucket) }) {
		if len(found) == 0 || found[len(found)-1].path != stored.Partition {
			found = append(found, &partition{path: stored.Partition})
		}
		p := found[len(found)-1]
		f := &file{File: stored, committed: stored.Foreign() || tl.Committed(stored.Instant)}
		group := groups[[2]string{stored.Partition, stored.FileID}]
		switch {
		case group != nil && !t.place.Admits(stored.Partition, stored.Bucket): // a retired group may be of another bucket count
			p.elsewhere = true
			continue
		case group != nil && group.has(stored) && len(group.slice.Logs) == 0:
			f.role = current
		case group != nil && group.has(stored):
			f.role = logged
			group.files = append(group.files, f)
			if len(group.files) == 1 {
				p.loggedSlices = append(p.loggedSlices, group)
			}
		case tl.Pending(stored.Instant) || stored.Instant > newest:
			f.role = pending
		}
		p.files = append(p.files, f)
	}
	if t.format.Global && len(found) > 0 {
		return together(found), nil
	}
	return found, nil
}

// search finds what must go from each file of a partition. It fails only if a
// current file cannot be read, as then nobody knows which keys are live.
func (t *target) search(ctx context.Context, p *partition) (err error) {
	temporaries := t.newTemporaries(p)
	defer func() { err = errors.Join(err, temporaries.close()) }()
	if err := t.each(ctx, p.files, t.findMatches); err != nil {
		return err
	}
	if err := t.findRelated(ctx, p, temporaries); err != nil {
		return err
	}
	return temporaries.add(ctx, func(_ context.Context, f *file) (bool, error) { return f.dirty() || f.err != nil, nil })
}

func (t *target) findRelated(ctx context.Context, p *partition, temporaries *temporaries) error {
	// A key may be left only as a bound of a footer's key range.
	inRange := t.summarizesKeys() && t.matchesKeys(p.path)
	if !inRange && !slices.ContainsFunc(p.files, (*file).hasMatch) {
		return nil
	}
	// Keys are taken a share at a time, with as many shares as it takes to fit in memory.
	seed := maphash.MakeSeed()
	for shares, share := uint64(1), uint64(0); share < shares; {
		inShare := func(key []byte) bool { return maphash.Bytes(seed, key)%shares == share }
		k := &keySearch{target: t, keys: make(map[string]bool), takes: inShare}
		switch err := k.run(ctx, p, temporaries); {
		case errors.Is(err, errTooManyKeys):
			shares, share = 2*shares, 0
		case err != nil:
			return err
		default:
			share++
		}
	}
	return nil
}

func (t *target) each(ctx context.Context, files []*file, do func(context.Context, *file) error) error {
	return parallel.Each(ctx, t.opts.Parallel, files, func(ctx context.Context, _ int, f *file) error { return f.try(ctx, do) })
}

// try calls do unless the file has failed before. It notes an error in the file, and returns only one that ends the purge.
func (f *file) try(ctx context.Context, do func(context.Context, *file) error) error {
	if f.err != nil {
		return nil
	}
	err := do(ctx, f)
	if err != nil && (f.role == current || ctx.Err() != nil || errors.Is(err, errTooManyKeys) || errors.Is(err, errLockLost)) {
		return err
	}
	f.err = err
	return nil
}

// gone reports whether the file was cleaned or rolled back meanwhile.
func (f *file) gone() bool { return errors.Is(f.err, fs.ErrNotExist) }

func (t *target) with(ctx context.Context, f *file, use func(filegroup.Contents) error) error {
	if f.compactionOf != nil {
		return use(f.compactionOf.contents)
	}
	return filegroup.NewReader(t.snapshot).WithFile(ctx, f.File, t.fileMemory(), use)
}

func (t *target) findMatches(ctx context.Context, f *file) error {
	columns, err := t.format.Stored.Select(t.where.Extend(nil)...)
	if err != nil {
		return err
	}
	return t.with(ctx, f, func(c filegroup.Contents) error {
		if err := c.Rows(ctx, columns, func(b *column.Batch) error {
			for _, ref := range t.where.Rows(b) {
				f.matching.Add(f.rows + int(ref.Row))
			}
			f.rows += b.Rows()
			return nil
		}); err != nil || !t.matchesKeys(f.Partition) {
			return err
		}
		entry := f.rows
		var buf column.Vector
		return c.Tombstones(ctx, t.format, func(parts []*column.Vector, _, _ *column.Vector) error {
			texts := t.format.Key.Texts(&buf, parts)
			for row := range texts.Len {
				if t.keyMatches(parts, texts, row) {
					f.matching.Add(entry + row)
				}
			}
			entry += texts.Len
			return nil
		})
	})
}

func position(columns []*schema.Node, name string) int {
	return slices.IndexFunc(columns, func(n *schema.Node) bool { return n.Name == name })
}

func (t *target) isRecordKey(name string) bool {
	return name == t.format.Stored.Columns()[schema.RecordKeyLeaf].Name
}

// matchesKeys reports whether, in a partition, the key alone tells if a row matches.
func (t *target) matchesKeys(partition string) bool {
	beyondKey := func(c filter.Condition) bool {
		return position(t.format.Key.Columns, c.Column().Name) < 0 && !t.isRecordKey(c.Column().Name)
	}
	if t.format.Global && !slices.ContainsFunc(t.where, beyondKey) {
		return true // a tombstone need not be in the partition that its key names
	}
	_, admits := t.folderMatches(partition)
	return admits && !slices.ContainsFunc(t.where, func(c filter.Condition) bool {
		inFolder := position(t.format.PartitionColumns, c.Column().Name) >= 0 && !t.format.Paths.Timed()
		return !inFolder && beyondKey(c)
	})
}

func (t *target) keyMatches(parts []*column.Vector, texts *column.Vector, row int) bool {
	return !slices.ContainsFunc(t.where, func(c filter.Condition) bool {
		if part := position(t.format.Key.Columns, c.Column().Name); part >= 0 {
			return !c.Takes(parts[part].ValueOrNil(row))
		}
		return t.isRecordKey(c.Column().Name) && !c.Takes(texts.Value(row))
	})
}

// folderMatches reports whether a partition meets the conditions on partition
// columns, and whether its name spells a value that one of them takes.
func (t *target) folderMatches(partition string) (spells, admits bool) {
	folders := t.format.Paths.Split(partition)
	for _, c := range t.where {
		level := position(t.format.PartitionColumns, c.Column().Name)
		if level < 0 || level >= len(folders) || t.format.Paths.Timed() {
			continue
		}
		text := t.format.Paths.Text(level, folders[level])
		if !takesFolder(c, text) {
			return false, false
		}
		spells = spells || text != nil && c.Operator() != condition.IsNotNull
	}
	return spells, true
}

// takesFolder reports whether the rows of a folder meet a condition on its column. text is nil
// for the folder that null and "" share, which only a condition that names one of them takes:
// "!= 'eu'" takes the empty string, and must not erase the history of rows that have a null.
func takesFolder(c filter.Condition, text []byte) bool {
	value, err := scalar.Parse([]byte{}, c.Column().Type, text)
	takes := err == nil && c.Takes(value)
	if text == nil {
		return c.Lists() && (takes || c.Takes(nil))
	}
	return takes
}
