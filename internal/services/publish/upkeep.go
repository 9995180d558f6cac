package publish

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/table"
)

// Expire implements [write.View]. A clean follows a commit, so it waits for a round only if the view is further behind than retained.
func (p *Publisher) Expire(ctx context.Context, retained string) error {
	if done, err := p.expireListed(ctx, retained); done || err != nil {
		return err
	}
	_, err := p.runOrRemove(ctx, request{retained: retained})
	return err
}

// expireListed drops snapshots with a version that has no new one. It reports false if that is not enough, or another version came first.
func (p *Publisher) expireListed(ctx context.Context, retained string) (bool, error) {
	tbl := p.table.Session().Table()
	v, hint, err := iceberg.Hinted(ctx, tbl.Store())
	switch {
	case iceberg.Broken(err):
		return false, nil
	case err != nil:
		return false, err
	case v == nil:
		return tbl.Settings().Iceberg != table.On, nil
	}
	m := *v.Metadata
	first := slices.IndexFunc(m.Snapshots, func(s iceberg.Snapshot) bool { return s.Reaches(retained) })
	if first <= 0 {
		return first == 0, nil
	}
	m.Properties = maps.Clone(m.Properties)
	m.SetSnapshots(m.Snapshots[first:], p.nextMillis(&m))
	if v, err = iceberg.Create(ctx, tbl.Store(), v.Number+1, &m); err == nil {
		err = moveHint(ctx, tbl.Store(), hint, v)
	}
	if storage.LostRace(err) || errors.Is(err, errOvertaken) {
		return false, nil
	}
	return err == nil, err
}

// runOrRemove is for work that cannot wait until the table is mended. If the view cannot
// follow because a file of the table's is unreadable, it is deleted, so that it holds on to no old file.
func (p *Publisher) runOrRemove(ctx context.Context, req request) (*iceberg.Version, error) {
	v, err := p.run(ctx, req)
	if !errors.Is(err, fault.ErrCorrupt) && !errors.Is(err, fault.ErrUnsupported) {
		return v, err
	}
	p.warn("deleting the Iceberg view, which cannot follow the table; once that is mended, the next commit makes it again", err)
	return nil, p.remove(ctx, p.table.Session().Table().Store())
}

// Clean implements [write.View].
func (p *Publisher) Clean(ctx context.Context, now time.Time) error {
	v, err := p.runOrRemove(ctx, request{})
	if v == nil || err != nil {
		return err
	}
	return p.sweepOrRemake(ctx, sweep{version: v, now: now, grace: graceOf(p.table.Session().Table()), always: true})
}

// MakeRoom implements [write.View].
func (p *Publisher) MakeRoom(ctx context.Context, keep time.Duration) error {
	v, _, err := iceberg.Hinted(ctx, p.table.Session().Table().Store())
	if v != nil && err == nil {
		err = p.sweep(ctx, sweep{version: v, now: time.Now(), grace: min(max(keep, 0), longestGrace), always: true})
	}
	if errors.Is(err, errBroken) {
		return nil
	}
	return unlessBroken(err)
}

// Erase implements [write.View].
func (p *Publisher) Erase(ctx context.Context) error {
	v, err := p.runOrRemove(ctx, request{onlyCurrent: true})
	if v == nil || err != nil {
		return err
	}
	store := p.table.Session().Table().Store()
	return errors.Join(p.sweepOrRemake(ctx, sweep{version: v, always: true}),
		store.DiscardIn(ctx, iceberg.DataFolder), store.DiscardIn(ctx, iceberg.ManifestFolder))
}

// sweepOrRemake mends damage in shards that no commit has made a round read.
func (p *Publisher) sweepOrRemake(ctx context.Context, s sweep) error {
	err := p.sweep(ctx, s)
	if !errors.Is(err, errBroken) {
		return err
	}
	p.warn(remakingMessage, err)
	if s.version, err = p.runOrRemove(ctx, request{remake: true}); s.version == nil {
		return err
	}
	return p.sweep(ctx, s)
}
