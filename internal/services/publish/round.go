package publish

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/table"
)

// request says what a round must do beyond catching up.
type request struct {
	// compareAll does not rely on the commits to name the file groups that changed, and remake relies on nothing of the view.
	compareAll, remake bool
	// retained expires the snapshots that do not reach it, and onlyCurrent all but the newest.
	retained    string
	onlyCurrent bool
}

// state is the view as it was last read or written.
type state struct {
	// version has only its number, which may be 0, if it is damaged or there is none.
	version *iceberg.Version
	root    *iceberg.Root
	// damage says why there is a version and no root.
	damage error
}

// round is the work of one [Publisher.run].
type round struct {
	*Publisher
	request
	tbl *hoodie.Table
	// wanted has the commits that the first try found. Another publisher's snapshot will do if it has them.
	wanted *iceberg.Coverage
	// number is that of the version that the latest try is for, and written has its files once it is created.
	number  int64
	written []string
	// sweepDue is set if the round's version says that it is this writer's turn to delete old files.
	sweepDue bool
}

var (
	// errOvertaken ends a try whose work another writer has made useless.
	errOvertaken = fault.Errorf(fault.ErrConflict, "other writers kept changing the Iceberg view")
	// errBroken marks the failure to read one of the view's own files.
	errBroken = errors.New("the Iceberg view is damaged")
)

// ownFile marks the error of reading a file of the view's own, if remaking the view would cure it.
func ownFile(err error) error {
	if iceberg.Broken(err) {
		return fmt.Errorf("%w: %s", errBroken, err.Error())
	}
	return err
}

const (
	maxTries        = 20
	remakingMessage = "making the Iceberg view anew; no row is affected"
)

func (r *round) run(ctx context.Context) (*iceberg.Version, error) {
	for tries := 1; ; tries++ {
		start := time.Now()
		v, err := r.try(ctx)
		if errors.Is(err, errBroken) {
			err = r.judgeDamage(ctx, err)
		}
		if tries == maxTries || !errors.Is(err, errOvertaken) && !errors.Is(err, fault.ErrExpired) {
			return v, err
		}
		r.known = nil
		if err := backoff.AfterRace(ctx, time.Since(start), tries-1); err != nil {
			return nil, err
		}
	}
}

// judgeDamage has the next try remake the view, unless the file was deleted because its version has been replaced.
func (r *round) judgeDamage(ctx context.Context, damage error) error {
	v, err := iceberg.Current(ctx, r.tbl.Store())
	switch {
	case v == nil && err != nil:
		return err
	case v == nil || v.Number != r.known.version.Number:
	case r.remake:
		return damage
	default:
		r.warn(remakingMessage, damage)
		r.remake = true
	}
	return errOvertaken
}

func (r *round) try(ctx context.Context) (*iceberg.Version, error) {
	var hint iceberg.Hint
	if err := parallel.Together(
		func() (err error) {
			r.tbl, err = r.table.Session().Table().Reload(ctx)
			return err
		},
		func() (err error) {
			hint, err = r.readView(ctx)
			return err
		},
	); err != nil {
		return nil, err
	}
	if r.tbl.Settings().Iceberg != table.On || r.tbl.Adopting() {
		r.known = nil
		return nil, r.remove(ctx, r.tbl.Store())
	}
	if r.table.Session().Table().Layout().Index == "" { // it was opened before its adoption, and would merge logs in another order
		if _, err := r.table.Session().Reload(ctx); err != nil {
			return nil, err
		}
	}
	snapshot, err := r.table.Session().Latest(ctx)
	if err != nil || snapshot.Instant() == "" {
		return nil, err
	}
	r.number = r.known.version.Number + 1
	isFirst := r.known.version.Number == 0
	if isFirst {
		if r.number, err = firstNumber(ctx, r.tbl.Store(), snapshot.Timeline()); err != nil {
			return nil, err
		}
	}
	r.written = nil
	next, err := r.nextVersion(ctx, snapshot)
	if err != nil {
		return nil, snapshot.Explain(ctx, err)
	}
	if err = moveHint(ctx, r.tbl.Store(), hint, next.version); errors.Is(err, errOvertaken) {
		err = cmp.Or(discardUnused(ctx, r.tbl.Store(), next.version.Number, r.written), err)
	}
	if err == nil && isFirst {
		err = r.tbl.Store().Delete(ctx, firstFile)
	}
	if err != nil {
		return nil, err
	}
	r.known = next
	// Otherwise the hint's condition has shown that the view was not deleted meanwhile.
	if hint.Number != next.version.Number && (hint.Number == 0 || !storage.MatchNeedsObject(r.tbl.Store())) {
		return r.unlessTurnedOff(ctx)
	}
	return next.version, nil
}

func (r *round) unlessTurnedOff(ctx context.Context) (*iceberg.Version, error) {
	now, err := r.tbl.Reload(ctx)
	if err == nil && now.Settings().Iceberg != table.On {
		err = errOvertaken
	}
	return r.known.version, err
}

// readView sets known, unless that is still what the hint names.
func (r *round) readView(ctx context.Context) (hint iceberg.Hint, _ error) {
	store := r.table.Session().Table().Store()
	var stored []byte
	// The number alone may be that of another view, such as one that was copied over this.
	reading := parallel.Start(func() (err error) {
		if r.known != nil && r.known.root != nil {
			stored, _, err = store.Get(ctx, iceberg.VersionFile(r.known.version.Number))
		}
		return err
	})
	hint, err := iceberg.ReadHint(ctx, store)
	unchanged := reading.Wait() == nil && stored != nil && hint.Number == r.known.version.Number && bytes.Equal(stored, r.known.version.Raw)
	if err != nil || unchanged && !r.compareAll {
		return hint, err
	}
	v, err := iceberg.Newest(ctx, store, hint)
	found := &state{version: cmp.Or(v, new(iceberg.Version))}
	if err == nil && v != nil {
		found.root, err = v.Metadata.Current().ReadRoot(ctx, store)
	}
	if iceberg.Broken(err) {
		found.damage = ownFile(err)
	} else if err != nil {
		return hint, err
	}
	r.known = found
	return hint, nil
}

// nextVersion returns the known state if that needs no change.
func (r *round) nextVersion(ctx context.Context, snapshot *filegroup.Snapshot) (*state, error) {
	if r.known.damage != nil && !r.remake {
		return nil, r.known.damage
	}
	d, err := newDesign(ctx, r.tbl, snapshot, r.known.version.Metadata, r.remake)
	if err != nil {
		return nil, err
	}
	b := newBuild(r, snapshot, d)
	if err := b.plan(ctx); err != nil {
		return nil, err
	}
	if !b.needed && !r.expires(b) {
		return r.known, nil
	}
	var next *state
	err = r.table.Observe(ctx, Activity, func(ctx context.Context) (err error) {
		next, err = r.create(ctx, b)
		if errors.Is(err, errOvertaken) {
			return nil // which is no failure of this writer's
		}
		return err
	})
	if next == nil && err == nil {
		err = errOvertaken
	}
	return next, err
}

func (r *round) create(ctx context.Context, b *build) (*state, error) {
	root := r.known.root
	var added *iceberg.Snapshot
	if b.needed {
		var err error
		if root, added, err = b.writeSnapshot(ctx); err != nil {
			b.files.discard(ctx)
			return nil, err
		}
	}
	m := r.nextMetadata(b, root, added)
	v, err := iceberg.Create(ctx, r.tbl.Store(), b.draft.Sequence, m)
	switch {
	case errors.Is(err, storage.ErrPrecondition):
		b.files.discard(ctx)
		return nil, errOvertaken
	case errors.Is(err, storage.ErrOvertaken): // the version may have taken effect, and been built on
		return nil, cmp.Or(discardUnused(ctx, r.tbl.Store(), b.draft.Sequence, b.files.given), errOvertaken)
	case err != nil:
		return nil, err
	}
	r.written = b.files.given
	r.sweepDue = r.sweepDue || sweptAt(m) == m.UpdatedMillis && r.known.version.Number > 0
	return &state{version: v, root: root}, nil
}

// moveHint brings the hint, as it was read before the version, up to that version.
func moveHint(ctx context.Context, store storage.Store, hint iceberg.Hint, v *iceberg.Version) error {
	for hint.Number != v.Number {
		if err := hint.Replace(ctx, store, v.Number); !storage.LostRace(err) {
			return err
		}
		now, err := iceberg.ReadHint(ctx, store)
		switch {
		case err != nil:
			return err
		case now.Number > v.Number:
			// The version may have taken the name of one that was deleted while this writer stalled.
			return errOvertaken
		case now.Number < hint.Number && hint.Number < v.Number:
			// The view was deleted meanwhile, and the version must not pass for one of the next view's.
			return cmp.Or(store.Delete(ctx, iceberg.VersionFile(v.Number)), errOvertaken)
		}
		hint = now
	}
	return nil
}

// satisfies reports whether a snapshot has all the commits that the round first found.
func (r *round) satisfies(published iceberg.Coverage) bool {
	lacks := func(write string) bool {
		return write <= r.wanted.Commit() && !slices.Contains(r.wanted.Pending, write)
	}
	return published.Commit() >= r.wanted.Commit() && !slices.ContainsFunc(published.Pending, lacks)
}
