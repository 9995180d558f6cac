package verify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/table"
)

// usualLag is how far the Iceberg view may be behind before it counts as abandoned.
const usualLag = time.Minute

// errViewDiffers is the kind of what a check of the view finds, beside damaged and missing files.
var errViewDiffers = errors.New("it differs from the table")

// checkView adds at most one finding, as the cure is the same for all of the view. It is
// left out while the table itself cannot be read.
func (r *Report) checkView(ctx context.Context, tbl *hoodie.Table, opts Options) error {
	if opts.ListOnly || tbl.Writable() != nil || slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Lost() || f.Role == Timeline }) {
		return nil
	}
	add := func(kind Kind, remedy, format string, args ...any) {
		r.Findings = append(r.Findings, Finding{Kind: kind, Role: Idle, File: iceberg.Folder, Detail: fmt.Sprintf(format, args...), Remedy: remedy})
	}
	publish := "run " + fault.Option("writer.Writer.Publish").String()
	if tbl.Settings().Iceberg != table.On {
		left, err := tbl.Store().List(ctx, iceberg.MetadataFolder)
		if len(left) > 0 {
			add(StaleView, repairWhich("deletes it"), "the view is off, and nothing keeps this one up to date")
		}
		return err
	}
	status, wrong, err := compareCurrentView(ctx, tbl, opts)
	switch {
	case err != nil:
		return err
	case wrong != nil:
		add(WrongView, repairWhich("makes the view anew"), "%s", wrong.Error())
	case status.Moved:
		add(StaleView, publish, "it names the files in %s, as the table was moved or copied", status.Version.Metadata.TableURL())
	case status.Lag > usualLag && status.Version == nil:
		add(StaleView, publish, "engines find no version of it")
	case status.Lag > usualLag:
		add(StaleView, publish, "it is %s behind the table", status.Lag.Truncate(time.Second))
	}
	return nil
}

// compareCurrentView returns as wrong what is wrong with the view. A file that cannot be read may
// have been deleted with its snapshot, so that counts only if the snapshot is still listed afterwards.
func compareCurrentView(ctx context.Context, tbl *hoodie.Table, opts Options) (status iceberg.Status, wrong, err error) {
	for range maxRounds {
		if status, err = iceberg.Inspect(ctx, tbl); err != nil || status.Version == nil || status.Moved {
			return status, status.Damage, err
		}
		err = compareView(ctx, tbl, status, opts)
		if errors.Is(err, fault.ErrExpired) {
			continue
		} else if !iceberg.Broken(err) && !errors.Is(err, errViewDiffers) {
			return status, nil, err
		}
		now, _, _ := iceberg.Hinted(ctx, tbl.Store())
		if now.Lists(status.Version.Metadata.Current()) {
			return status, err, nil
		}
	}
	return status, nil, errKeptChanging(tbl)
}

// viewCheck compares the view's current snapshot with the table, which may have later commits.
type viewCheck struct {
	tbl      *hoodie.Table
	snapshot *filegroup.Snapshot
	opts     Options
	later    iceberg.Changes
}

func compareView(ctx context.Context, tbl *hoodie.Table, status iceberg.Status, opts Options) (err error) {
	c := viewCheck{tbl: tbl, opts: opts}
	c.opts.Memory = memory.Each(opts.Memory, opts.Parallel)
	if c.snapshot, err = filegroup.NewSnapshot(ctx, tbl, status.Timeline); err != nil {
		return err
	}
	if c.later, err = status.Gap.Changes(ctx, status.Timeline); err != nil {
		return err
	}
	current, err := c.snapshot.Slices(ctx, "")
	if err != nil {
		return err
	}
	unmatched := make(map[iceberg.GroupID]filegroup.Slice, len(current))
	for _, slice := range current {
		unmatched[iceberg.IDOf(slice)] = slice
	}
	for _, shard := range status.Root.Shards {
		groups, err := c.readShard(ctx, shard)
		if err != nil {
			return err
		}
		if err := parallel.Each(ctx, opts.Parallel, groups, func(ctx context.Context, _ int, g iceberg.Group) error {
			return c.compareGroup(ctx, g, unmatched[g.GroupID])
		}); err != nil {
			return err
		}
		for _, g := range groups {
			delete(unmatched, g.GroupID)
		}
	}
	for _, slice := range unmatched { // the view need not list a group that has no rows
		if g := iceberg.GroupOf(slice); c.unchanged(g) {
			if err := c.compareGroup(ctx, g, slice); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c viewCheck) readShard(ctx context.Context, shard iceberg.Shard) ([]iceberg.Group, error) {
	for _, m := range shard.Manifests {
		if _, err := m.Read(ctx, c.tbl.Store()); err != nil {
			return nil, err
		}
	}
	return shard.ReadGroups(ctx, c.tbl.Store())
}

func (c viewCheck) unchanged(g iceberg.Group) bool {
	return c.later.Complete && !c.later.Named[g.GroupID]
}

// compareGroup compares a group's rows with the slice's, unless the table no longer has that as it was published.
func (c viewCheck) compareGroup(ctx context.Context, g iceberg.Group, slice filegroup.Slice) error {
	differs := func(format string, args ...any) error {
		return fmt.Errorf("%w in file group %s: %s", errViewDiffers, path.Join(g.Partition, g.FileID), fmt.Sprintf(format, args...))
	}
	if c.unchanged(g) && (g.Logs != len(slice.Logs) || !g.Precedes(slice)) {
		return differs("it was made from other files than the table has")
	}
	if !c.unchanged(g) && (!g.Precedes(slice) || slices.ContainsFunc(slice.Logs, filegroup.File.Foreign)) {
		return nil
	}
	if len(g.Files) == 1 && g.Files[0].Path == g.Base && g.Logs == 0 {
		_, closer, err := g.Files[0].Open(ctx, c.tbl.Store())
		if err != nil {
			return unlessCleaned(err)
		}
		return closer.Close()
	}
	var inView, inTable rowSum
	slice.Logs = slice.Logs[:g.Logs]
	want := filegroup.Selection{Columns: c.snapshot.Schema(), Memory: c.opts.Memory, SpillDir: c.opts.SpillDir}
	if err := inTable.add(filegroup.NewReader(c.snapshot).Select(ctx, slice, want)); err != nil {
		return unlessCleaned(err)
	}
	for _, f := range g.Files {
		if err := inView.add(f.LiveRows(ctx, c.tbl.Store(), c.snapshot.Schema(), c.opts.Memory)); err != nil {
			return err
		}
	}
	switch {
	case inView.rows != inTable.rows || inView.rows != g.Live():
		return differs("it has %d rows and states %d, and the table has %d", inView.rows, g.Live(), inTable.rows)
	case inView.sum != inTable.sum:
		return differs("some of its %d rows have other values", inView.rows)
	}
	return nil
}

// unlessCleaned is for the error of reading one of the table's own files. All current ones have just been read, so one that is missing has been replaced.
func unlessCleaned(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
