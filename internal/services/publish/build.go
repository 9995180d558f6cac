package publish

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// build is one try at the next version.
type build struct {
	round    *round
	snapshot *filegroup.Snapshot
	reader   *filegroup.Reader
	store    storage.Store
	design   *design
	draft    iceberg.Draft
	files    *fileNames
	// millis is the version's time, and retained the oldest instant that a snapshot must reach.
	millis   int64
	retained string

	// needed is set if the version gets a new snapshot.
	needed bool
	// earlier has the shards that it builds on.
	earlier []iceberg.Shard
	// changed has the only file groups that can differ from those, or is nil if any can.
	changed map[iceberg.GroupID]bool
	// gap has those that the commits since then name.
	gap iceberg.Changes

	// room is the memory of the work that reads rows. A file group takes at most whole of it, divided as in memory.
	room   *semaphore.Weighted
	whole  int64
	memory memory.Flattening

	mu sync.Mutex
	// shards has the groups of some shards that were written, by the name of their file.
	shards map[string][]iceberg.Group
}

func newBuild(r *round, snapshot *filegroup.Snapshot, d *design) *build {
	opts := r.table.Options()
	parts := memory.ForPublishing(opts.Memory, opts.Parallel)
	r.keys.limit = parts.Cache
	b := &build{
		round: r, snapshot: snapshot, reader: filegroup.NewReader(snapshot), store: r.tbl.Store(), design: d,
		draft: iceberg.Draft{
			TableURL: d.metadata.TableURL(), Schema: d.metadata.Schema(), Sequence: r.number, ID: 1 + rand.Int64N(math.MaxInt64),
		},
		millis:   r.nextMillis(&d.metadata),
		retained: max(r.retained, snapshot.Timeline().Cleaned()),
		room:     semaphore.NewWeighted(int64(parts.Groups.Workers) * parts.Groups.Each), whole: parts.Groups.Each,
		memory: memory.ForFlattening(parts.Groups.Each),
		shards: make(map[string][]iceberg.Group),
	}
	b.files = newFileNames(b.store, b.draft.Sequence)
	return b
}

// plan finds out whether a snapshot is needed, and where it can differ from the current one.
func (b *build) plan(ctx context.Context) error {
	r, tl := b.round, b.snapshot.Timeline()
	retry := r.wanted != nil
	if !retry {
		r.wanted = new(iceberg.CoverageOf(tl))
	}
	if !b.design.continues {
		r.keys.forgetAll()
		b.needed = true
		return nil
	}
	root := r.known.root
	b.earlier = root.Shards
	b.draft.ParentID = b.design.metadata.CurrentID
	sameSchema := b.draft.Schema.ID == r.known.version.Metadata.CurrentSchemaID
	gap, err := root.GapTo(ctx, tl)
	if err != nil {
		return err
	}
	// Chasing the newest commit after each lost race could go on for ever.
	if retry && sameSchema && !gap.Unknown && r.satisfies(root.Coverage) {
		return nil
	}
	b.needed = !gap.Empty() || !sameSchema
	if b.gap, err = gap.Changes(ctx, tl); err != nil {
		return err
	}
	if b.gap.Complete && !r.compareAll {
		b.changed = b.gap.Named
	} else {
		cleanedByHudi, err := tl.Retained(ctx)
		if err != nil && !iceberg.Broken(err) { // no row depends on the record of a clean
			return err
		}
		b.retained = max(b.retained, cleanedByHudi)
	}
	if !b.needed && r.compareAll {
		b.needed, err = b.anyGroupDiffers(ctx)
	}
	return err
}

// writeSnapshot stores the files of the new snapshot.
func (b *build) writeSnapshot(ctx context.Context) (*iceberg.Root, *iceberg.Snapshot, error) {
	root := &iceberg.Root{Coverage: iceberg.CoverageOf(b.snapshot.Timeline())}
	var err error
	if root.Shards, err = b.writeShards(ctx); err != nil {
		return nil, nil, err
	}
	data, err := b.draft.EncodeList(root)
	if err != nil {
		return nil, nil, err
	}
	list := iceberg.ObjectOf(b.files.next(iceberg.ManifestFolder, "list.avro"), data)
	b.files.put(ctx, list.Path, data)
	if err := b.files.flush(); err != nil {
		return nil, nil, err
	}
	b.round.shards = b.shards
	b.round.keys.endRound()
	return root, &iceberg.Snapshot{
		Sequence: b.draft.Sequence, ID: b.draft.ID, ParentID: b.draft.ParentID, Millis: b.millis,
		Summary: root.Summary(list), ManifestList: b.draft.TableURL + "/" + list.Path, SchemaID: b.draft.Schema.ID,
	}, nil
}
