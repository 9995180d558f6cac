package erase

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// chains groups the stored files into chains: a base file, and then the logs that followed it. A file
// group as of any time is the start of one of its chains. A file that was never committed is a chain by itself.
func (p *partition) chains() (chains [][]*file) {
	files := slices.DeleteFunc(slices.Clone(p.files), func(f *file) bool { return f.compactionOf != nil })
	// A group's commits follow one another. The sort is stable, so a base file stays before a log of the same instant.
	slices.SortStableFunc(files, func(a, b *file) int {
		return cmp.Or(cmp.Compare(a.FileID, b.FileID), cmp.Compare(a.Instant, b.Instant))
	})
	last := -1
	for _, f := range files {
		switch {
		case !f.committed:
			chains = append(chains, []*file{f})
		case f.IsLog() && last >= 0 && chains[last][0].FileID == f.FileID:
			chains[last] = append(chains[last], f)
		default:
			last = len(chains)
			chains = append(chains, []*file{f})
		}
	}
	return chains
}

func hasHudiLog(chain []*file) bool { return slices.ContainsFunc(chain, (*file).Foreign) }

var errHudiLog = errors.New("a log that Hudi wrote cannot be rewritten")

func hudiLogError() error {
	return fmt.Errorf("%w, nor can the other files of its slice; clean deletes them once %s has passed and no savepoint holds them; "+
		"then purge again", errHudiLog, fault.Option("table.Settings.KeepHistory"))
}

// holdBackForHudi keeps the files with some roles from being rewritten if they share a slice with a log
// of Hudi's. Such a log may name the base file's rows by their places. And its own rows
// would become visible if a later log lost the entries that replace them.
func (p *partition) holdBackForHudi(roles ...role) {
	for _, chain := range slices.DeleteFunc(p.chains(), func(chain []*file) bool { return !hasHudiLog(chain) }) {
		for _, f := range chain {
			if slices.Contains(roles, f.role) && f.err == nil && f.dirty() {
				f.err = hudiLogError()
			}
		}
	}
}

// version is the row that a key has at some point of a chain.
type version struct {
	ordering []byte
	matches  bool
}

// keepHidden makes sure that a spared key has no row at the times when it had a matching one. If only the match
// were removed, a read of such a time would return the row before it, or a late row that had lost to it.
func (k *keySearch) keepHidden(ctx context.Context, _ int, chain []*file) error {
	if len(chain) == 1 || hasHudiLog(chain) || !slices.ContainsFunc(chain, (*file).hasMatch) {
		return nil
	}
	names := []string{k.format.Stored.Names()[schema.RecordKeyLeaf]}
	if k.format.Ordering != nil {
		names = append(names, k.format.Ordering.Name)
	}
	columns, err := k.format.Stored.Select(names...)
	if err != nil {
		return err
	}
	visible := make(map[string]version)
	follow := func(ctx context.Context, f *file) error {
		return k.with(ctx, f, func(c filegroup.Contents) error { return k.follow(ctx, f, c, columns, visible) })
	}
	for _, f := range chain {
		if err := f.try(ctx, follow); err != nil {
			return err
		}
	}
	return nil
}

// follow applies a file to the visible rows of the spared keys, and marks the entries that keepHidden
// is about. columns are the record key and the ordering column.
func (k *keySearch) follow(ctx context.Context, f *file, c filegroup.Contents, columns *schema.Schema, visible map[string]version) error {
	entry := -1
	if err := c.Rows(ctx, columns, func(b *column.Batch) error {
		for row := range b.Rows() {
			key := b.Vectors()[0].ValueOrNil(row)
			entry++
			if erased, found := k.keys[string(key)]; !found || erased {
				continue
			}
			next := version{matches: f.matching.Has(entry)}
			if k.format.Ordering != nil {
				next.ordering = bytes.Clone(b.Vectors()[1].ValueOrNil(row))
			}
			earlier, hasRow := visible[string(key)]
			overEarlier := hasRow && f.IsLog()
			if overEarlier && !k.format.Replaces(next.ordering, earlier.ordering) {
				if earlier.matches && !next.matches {
					f.related.Add(entry)
				}
				continue
			}
			visible[string(key)] = next
			// A rollup is read without the logs that it repeats, so it cannot rely on a delete in one of those.
			if next.matches && (overEarlier && !earlier.matches || f.IsRollup()) {
				f.becomesDelete.Add(entry)
			}
		}
		return nil
	}); err != nil || !f.IsLog() {
		return err
	}
	var buf column.Vector
	return c.Tombstones(ctx, k.format, func(parts []*column.Vector, _, _ *column.Vector) error {
		texts := k.format.Key.Texts(&buf, parts)
		for row := range texts.Len {
			delete(visible, string(texts.Value(row)))
		}
		return nil
	})
}
