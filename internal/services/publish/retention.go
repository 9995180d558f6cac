package publish

import (
	"slices"
	"strconv"
	"time"

	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/iceberg"
)

const (
	// Each version repeats all its snapshots, and each query reads them. So a version lists at most
	// mostSnapshots, and beyond the newest few only one for each snapshotPeriod that they reach back.
	fewSnapshots, mostSnapshots = 10, 100
	snapshotPeriod              = time.Minute
	// longestGrace bounds how long the files of a snapshot stay for the queries that are reading it, once
	// a newer snapshot is published. A commit a second leaves several files a second in each bucket.
	longestGrace = time.Hour
	// sweepsPerGrace is how often old files are looked for.
	sweepsPerGrace = 8
	// sweptProperty has the time of the last version whose writer was to look for them.
	sweptProperty = "bucketlake.swept-ms"
)

func keptFor(tbl *hoodie.Table) time.Duration { return max(tbl.Settings().KeepHistory, 0) }

func graceOf(tbl *hoodie.Table) time.Duration { return min(keptFor(tbl), longestGrace) }

func sweptAt(m *iceberg.Metadata) int64 {
	millis, _ := strconv.ParseInt(m.Properties[sweptProperty], 10, 64)
	return millis
}

// kept returns the newest of some snapshots, and those before it that can still be read.
func (r *round) kept(b *build, snapshots []iceberg.Snapshot) []iceberg.Snapshot {
	first := len(snapshots) - 1
	for ; first > 0 && !r.onlyCurrent; first-- {
		replacedFor := time.Duration(b.millis-snapshots[first].Millis) * time.Millisecond
		room := min(fewSnapshots+int(replacedFor/snapshotPeriod), mostSnapshots)
		if len(snapshots)-first >= room || replacedFor >= keptFor(r.tbl) || !snapshots[first-1].Reaches(b.retained) {
			break
		}
	}
	return snapshots[first:]
}

// expires reports whether the current version has a snapshot that must go.
func (r *round) expires(b *build) bool {
	snapshots := b.design.metadata.Snapshots
	return len(r.kept(b, snapshots)) < len(snapshots)
}

// nextMetadata adds a snapshot, unless that is nil, and drops those that have expired.
func (r *round) nextMetadata(b *build, root *iceberg.Root, added *iceberg.Snapshot) *iceberg.Metadata {
	d := b.design
	for _, shard := range root.Shards {
		if slices.ContainsFunc(shard.Manifests, func(m iceberg.Manifest) bool { return m.Spec == d.mixed.ID }) {
			d.listSpec(d.mixed.Spec)
		}
	}
	m := &d.metadata
	if !d.continues {
		m.Snapshots = nil
	}
	if added != nil {
		m.Snapshots = append(slices.Clip(m.Snapshots), *added)
	}
	m.SetSnapshots(r.kept(b, m.Snapshots), b.millis)
	if b.millis-sweptAt(m) >= graceOf(r.tbl).Milliseconds()/sweepsPerGrace {
		m.Properties[sweptProperty] = strconv.FormatInt(b.millis, 10)
	}
	return m
}
