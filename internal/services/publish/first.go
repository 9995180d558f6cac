package publish

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"strconv"

	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/timeline"
)

// firstFile has the number that publishers have agreed on for a view's first version, until there is one.
const firstFile = iceberg.MetadataFolder + "/first"

// firstNumber returns the number of a new view's first version.
//
// Trino and ClickHouse cache a version by its name, and would take that of an earlier view for the new one. The head has
// changed at least twice for each commit, so twice its sequence is past the versions that those commits have led to.
// The count starts at a number of the table's own, as another table may have been in the same place.
func firstNumber(ctx context.Context, store storage.Store, tl *timeline.Timeline) (int64, error) {
	const starts, limit = 10_000_000, 1 << 30 // Java's readers hold the number in an int
	start := int64(crc32.ChecksumIEEE([]byte(tl.Head().First)) % starts)
	number := (start+2*tl.Head().Sequence)%limit + 1
	err := store.Put(ctx, firstFile, strconv.AppendInt(nil, number, 10), storage.Condition{Absent: true})
	if storage.LostRace(err) {
		number, err = agreedNumber(ctx, store)
	}
	if err != nil {
		return 0, err
	}
	// The files of a view whose versions were lost may have numbers that no sweep would reach.
	leftovers, err := numbered(ctx, store, func(_ string, version int64) bool { return version > number })
	if err != nil {
		return 0, err
	}
	if v, err := iceberg.Current(ctx, store); v != nil {
		return 0, cmp.Or(store.Delete(ctx, firstFile), errOvertaken)
	} else if err != nil {
		return 0, err
	}
	return number, store.Delete(ctx, leftovers...)
}

func agreedNumber(ctx context.Context, store storage.Store) (int64, error) {
	text, _, err := store.Get(ctx, firstFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	number, _ := strconv.ParseInt(string(text), 10, 32)
	if number <= 0 { // it is damaged, or another publisher has used it
		return 0, cmp.Or(store.Delete(ctx, firstFile), errOvertaken)
	}
	return number, nil
}
