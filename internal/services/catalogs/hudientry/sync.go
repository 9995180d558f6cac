// Package hudientry keeps the entries by which engines read a table as Hudi, in the form that Hudi's own
// sync gives them in Glue, and spells them as SQL.
package hudientry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
)

const tries = 5

// errAgain marks a failure that another try may not meet: a race with another sync, or a
// transient failure within a batch, which the SDK does not retry.
var errAgain = errors.New("Glue was busy") //nolint:staticcheck // a name

// Job is one sync of a table's entries.
type Job struct {
	Client *glueapi.Client
	Table  *hoodie.Table
	Name   glueapi.Name
	DryRun bool
	// Incremental is for a sync after a commit. It looks only at the commits since the
	// last sync, and creates no entry: a missing one was deleted on purpose, or is
	// in another account.
	Incremental bool
	// Vacant, if set, tells an entry that a dry run takes as absent, because a real run would have deleted it.
	Vacant func(glueapi.Name) bool
}

// Result is what a sync changed, or would change.
type Result struct {
	// Instant is the commit as of which the entries are current.
	Instant         string
	DatabaseCreated bool
	Entries         []Entry
}

// Entry is what a sync changed in one Glue table.
type Entry struct {
	Name               string
	Created, Redefined bool
	// Added, Updated and Dropped count partitions.
	Added, Updated, Dropped int
}

// Names returns those of a table's entries.
func Names(tbl *hoodie.Table, name glueapi.Name) (names []glueapi.Name, _ error) {
	views, err := viewsOf(tbl, name)
	for _, v := range views {
		names = append(names, v.Name)
	}
	return names, err
}

type syncer struct {
	Job
	// since has each entry's synced commit as it was first seen. A try that lost a
	// race may have undone the winner's work, so the next one goes back as far.
	since  map[string]string
	result Result
}

// Run brings the entries up to date. A sync that fails may have changed something too.
func (j Job) Run(ctx context.Context) (Result, error) {
	views, err := viewsOf(j.Table, j.Name)
	if err != nil {
		return Result{}, err
	}
	y := &syncer{Job: j}
	y.since = make(map[string]string)
	for _, v := range views {
		y.result.Entries = append(y.result.Entries, Entry{Name: v.String()})
	}
	pauses := backoff.Backoff{First: 100 * time.Millisecond, Max: time.Second}
	for try := 1; ; try++ {
		err := y.try(ctx, views)
		if !errors.Is(err, errAgain) || try == tries {
			return y.result, err
		}
		if err := pauses.Wait(ctx); err != nil {
			return y.result, err
		}
	}
}

// try reads the entries before the table, and updates each only at the version
// that it read. So an older state of the table never replaces a newer one.
func (y *syncer) try(ctx context.Context, views []view) (err error) {
	entries := make([]*glueapi.Table, len(views))
	for i, v := range views {
		if entries[i], err = y.Client.Table(ctx, v.Name); err != nil {
			return err
		}
		if y.Vacant != nil && y.Vacant(v.Name) {
			entries[i] = nil
		}
	}
	src, err := readSource(ctx, y.Table)
	if err != nil {
		return err
	}
	y.result.Instant = src.snapshot.Instant()
	for i, v := range views {
		if entries[i] != nil {
			err = src.checkOwn(v, entries[i])
		} else if y.Incremental {
			err = fmt.Errorf("%s is not in this account's Glue catalog in %s", v, y.Client.Region())
		}
		if err != nil {
			return err
		}
	}
	// A failure in one entry does not stop the sync of the others.
	for i, v := range views {
		err = cmp.Or(err, y.syncView(ctx, src, v, entries[i], &y.result.Entries[i]))
	}
	return err
}

// create makes an entry with no partitions, and returns it with its version.
func (y *syncer) create(ctx context.Context, src *source, v view) (*glueapi.Table, error) {
	if err := y.Client.CreateTable(ctx, v.Name, src.define(v, glueapi.Table{})); err != nil {
		return nil, againIfRaced(err)
	}
	entry, err := y.Client.Table(ctx, v.Name)
	if err == nil && (entry == nil || entry.Parameters[paramSynced] != "") {
		err = fmt.Errorf("%w: another process is changing %s", errAgain, v)
	}
	return entry, err
}

func (y *syncer) syncView(ctx context.Context, src *source, v view, entry *glueapi.Table, done *Entry) (err error) {
	if entry == nil {
		created, err := y.Client.EnsureDatabase(ctx, v.Database, y.DryRun)
		if err != nil {
			return err
		}
		y.result.DatabaseCreated = y.result.DatabaseCreated || created
		if y.DryRun {
			partitions, err := src.allPartitions(ctx)
			done.Created = true
			done.Added = len(partitions)
			return err
		}
		if entry, err = y.create(ctx, src, v); err != nil {
			return err
		}
		done.Created = true
	}
	want := src.define(v, *entry)
	redefined := !sameDefinition(*entry, want)
	if _, seen := y.since[v.Table]; !seen {
		y.since[v.Table] = entry.Parameters[paramSynced]
	}
	// Each partition has its own copy of the columns, which engines compare with the table's.
	// So a change of columns needs a look at every partition.
	if !y.Incremental || !sameFormat(entry.StorageDescriptor, want.StorageDescriptor) {
		y.since[v.Table] = ""
	}

	ps := &partitionSync{client: y.Client, view: v, root: glueapi.Canonical(src.location), storage: want.StorageDescriptor}
	failure := ps.plan(ctx, src, y.since[v.Table])
	if y.DryRun {
		done.Redefined = redefined
		done.Added, done.Updated, done.Dropped = len(ps.add), len(ps.update), len(ps.drop)
		return failure
	}
	if failure == nil {
		failure = ps.apply(ctx, done)
	}
	switch synced := src.timeline.LastFinal(); {
	case failure == nil:
		want.Parameters[paramSynced] = synced
		want.Parameters[paramHudiSynced] = synced
		if !redefined && ps.empty() && entry.Parameters[paramSynced] == synced {
			return nil
		}
	case redefined && !errors.Is(failure, errAgain):
		// The schema is updated despite a bad partition. With no synced commit, the next sync looks at all of them.
		delete(want.Parameters, paramSynced)
	default:
		return failure
	}
	if err := y.Client.UpdateTable(ctx, v.Name, want, redefined); err != nil {
		return againIfRaced(err)
	}
	done.Redefined = done.Redefined || redefined
	return failure
}

func againIfRaced(err error) error {
	if glueapi.Is(err, glueapi.AlreadyExists) || glueapi.Is(err, glueapi.Overtaken) {
		return fmt.Errorf("%w: %w", errAgain, err)
	}
	return err
}
