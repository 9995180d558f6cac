//go:build unix

package main

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/iceberg"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// published is a snapshot of the Iceberg view, and when a reader could first have found it.
type published struct {
	commit string
	seen   time.Time
	// files counts those that a query of the whole snapshot opens.
	files float64
}

// watchView follows the view's hint, as an engine would, until ctx ends.
func watchView(ctx context.Context, store storage.Store) (snapshots []published, _ error) {
	for number := int64(0); backoff.Sleep(ctx, 50*time.Millisecond); {
		hint, err := iceberg.ReadHint(ctx, store)
		if err == nil && hint.Number == number {
			continue
		}
		var v *iceberg.Version
		if err == nil {
			v, err = iceberg.ReadVersion(ctx, store, hint.Number)
		}
		if ctx.Err() != nil {
			break
		} else if err != nil {
			return nil, err
		}
		number = v.Number
		current := v.Metadata.Current()
		data, _ := strconv.ParseFloat(current.Summary["total-data-files"], 64)
		deletes, _ := strconv.ParseFloat(current.Summary["total-delete-files"], 64)
		snapshots = append(snapshots, published{current.Commit(), time.Now(), data + deletes})
	}
	return snapshots, nil
}

// firstWith returns when the first snapshot that has a commit was seen.
func firstWith(snapshots []published, commit string) (time.Time, bool) {
	i, _ := slices.BinarySearchFunc(snapshots, commit, func(p published, commit string) int { return strings.Compare(p.commit, commit) })
	if i == len(snapshots) {
		return time.Time{}, false
	}
	return snapshots[i].seen, true
}

// countStored returns the number of files in the view's folder.
func countStored(ctx context.Context, store storage.Store) (files float64, _ error) {
	for _, folder := range []string{iceberg.MetadataFolder, iceberg.ManifestFolder, iceberg.DataFolder} {
		entries, err := store.List(ctx, folder)
		if err != nil {
			return 0, err
		}
		files += float64(len(entries))
	}
	return files, nil
}
