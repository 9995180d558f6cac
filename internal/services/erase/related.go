package erase

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/index"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

var errTooManyKeys = errors.New("too many keys")

// keySearch finds the other versions of the keys that match in a partition. It takes a share of
// the keys that fits in memory.
type keySearch struct {
	*target
	takes func(recordKey []byte) bool

	mu sync.Mutex
	// keys is true for those that are erased altogether. It is false for those that are spared,
	// because their live row does not match. Of these only the matching versions go.
	keys  map[string]bool
	bytes int64
}

// run marks the entries that do not match, but must go with those that do.
func (k *keySearch) run(ctx context.Context, p *partition, temporaries *temporaries) error {
	if err := k.each(ctx, p.files, k.collect); err != nil {
		return err
	}
	if err := temporaries.add(ctx, k.mayHold); err != nil {
		return err
	}
	for _, step := range []func(context.Context, *file) error{k.spare, k.mark} {
		if err := k.each(ctx, p.files, step); err != nil {
			return err
		}
	}
	if !slices.Contains(slices.Collect(maps.Values(k.keys)), false) {
		return nil
	}
	return parallel.Each(ctx, k.opts.Parallel, p.chains(), k.keepHidden)
}

// visitKeys passes the record keys of a file's entries that are in the share.
func (k *keySearch) visitKeys(ctx context.Context, c filegroup.Contents, visit func(entry int, key []byte)) (entries int, err error) {
	err = c.Keys(ctx, k.format, func(v *column.Vector, _ bool) {
		k.mu.Lock()
		defer k.mu.Unlock()
		for row := range v.Len {
			if key := v.ValueOrNil(row); key != nil && k.takes(key) {
				visit(entries+row, key)
			}
		}
		entries += v.Len
	})
	return entries, err
}

func (k *keySearch) eachKey(ctx context.Context, f *file, visit func(entry int, key []byte)) error {
	return k.with(ctx, f, func(c filegroup.Contents) error {
		_, err := k.visitKeys(ctx, c, visit)
		return err
	})
}

// collect takes the keys that match. A pending file may never be committed, so its matches do not count.
func (k *keySearch) collect(ctx context.Context, f *file) error {
	if !f.hasMatch() || f.role == pending {
		return nil
	}
	const entryBytes = 64
	var overflow error
	err := k.eachKey(ctx, f, func(entry int, key []byte) {
		switch {
		case !f.matching.Has(entry) || k.keys[string(key)]:
		case k.bytes > memory.ForPurge(k.opts.Memory, k.opts.Parallel).Keys:
			overflow = errTooManyKeys
		default:
			k.keys[string(key)] = true
			k.bytes += entryBytes + int64(len(key))
		}
	})
	return errors.Join(err, overflow)
}

// mayHold reports whether a file may have one of the keys.
func (k *keySearch) mayHold(ctx context.Context, f *file) (holds bool, err error) {
	holds = f.hasMatch() || f.err != nil
	if !holds && len(k.keys) > 0 {
		err = k.eachKey(ctx, f, func(_ int, key []byte) { holds = holds || k.keys[string(key)] })
	}
	return holds, err
}

// spare notes the keys whose live row does not match.
func (k *keySearch) spare(ctx context.Context, f *file) error {
	if f.role != current {
		return nil
	}
	return k.eachKey(ctx, f, func(entry int, key []byte) {
		if entry < f.rows && !f.matching.Has(entry) && k.keys[string(key)] {
			k.keys[string(key)] = false
		}
	})
}

// mark notes a file's other versions of the keys that are erased, and whether its footer's key range still has one.
func (k *keySearch) mark(ctx context.Context, f *file) error {
	return k.with(ctx, f, func(c filegroup.Contents) (err error) {
		var stale []string
		if keys := c.Indexed(k.format); keys != nil {
			stale = index.KeyRange(keys)
		}
		f.entries, err = k.visitKeys(ctx, c, func(entry int, key []byte) {
			if k.keys[string(key)] && !f.matching.Has(entry) {
				f.related.Add(entry)
			}
			stale = slices.DeleteFunc(stale, func(bound string) bool { return bound == string(key) })
		})
		// stale now has the bounds whose keys the file no longer holds. A bound is only text, and cannot be tested
		// against the conditions. So if those are on the key alone, any such bound must go.
		f.staleBound = f.staleBound || slices.ContainsFunc(stale, func(bound string) bool {
			return k.takes([]byte(bound)) && (k.keys[bound] || k.matchesKeys(f.Partition))
		})
		return err
	})
}
