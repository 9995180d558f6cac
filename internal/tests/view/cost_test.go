package view_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/table"
)

func TestCopyOnWriteCopiesNoRow(t *testing.T) {
	f := newFixture(t, storage.NewMemory(), table.Layout{Buckets: 3}, table.Settings{})
	w := f.open(f.store)
	f.publish(w, span(0, 100)...)
	f.publish(w, span(50, 150)...)
	f.wantCurrent()
	if copies := tabletest.Objects(t, f.store, folder+"/data"); len(copies) > 0 {
		t.Errorf("the view has %q", copies)
	}
}

func TestAReaderOpensFewFilesAndARowIsCopiedFewTimes(t *testing.T) {
	const keys, changes = 40_000, 400
	commits := testenv.Pick(t, 45, 150)
	f := oneBucket(t, table.Settings{})
	w := f.open(f.store)
	f.publish(w, span(0, keys)...)
	random := rand.New(rand.NewPCG(1, 1))
	copied, most := make(map[string]int64), 0
	for range commits {
		ids := make([]int64, changes)
		for i := range ids {
			ids[i] = random.Int64N(keys + 100)
		}
		f.publish(w, ids...)
		entries := f.entries()
		most = max(most, len(entries))
		for _, e := range entries {
			if e.File.Content == dataContent && strings.Contains(e.File.Path, folder) {
				copied[e.File.Path] = e.File.Rows
			}
		}
	}
	f.wantCurrent()
	tabletest.Verify(t, f.store)
	var rows int64
	for _, n := range copied {
		rows += n
	}
	// Copying all the logs each time would be half as many times as there are commits.
	if times := rows / int64(commits*changes); most < 6 || most > 18 || times > 9 {
		t.Errorf("the bucket had up to %d files, and a change was copied %d times", most, times)
	}
}

func TestSmallCommitsAddLittleToTheView(t *testing.T) {
	const keys, changes = 20_000, 20
	commits := testenv.Pick(t, 30, 300)
	f := newFixture(t, storage.NewMemory(), table.Layout{Type: table.MergeOnRead, Buckets: 4}, table.Settings{})
	w := f.open(f.store)
	f.publish(w, span(0, keys)...)
	random := rand.New(rand.NewPCG(1, 1))
	for range commits {
		ids := make([]int64, changes)
		for i := range ids {
			ids[i] = random.Int64N(keys)
		}
		f.publish(w, ids...)
	}
	names, size := tabletest.Objects(t, f.store, folder), 0
	for _, name := range names {
		size += len(tabletest.Get(t, f.store, name))
	}
	t.Logf("a commit adds %d bytes in %.1f files", size/commits, float64(len(names))/float64(commits))
	if size/commits > 50_000 {
		t.Error("that is too much")
	}
}

// reads notes the objects that are read from a store.
type reads struct {
	storage.Store
	mu    sync.Mutex
	names []string
}

func watch(store storage.Store) *reads {
	r := new(reads)
	r.Store = storagetest.Intercept(store, func(c storagetest.Call, do func() error) error {
		if c.Op == "read" || c.Op == "get" {
			r.mu.Lock()
			r.names = append(r.names, c.Name)
			r.mu.Unlock()
		}
		return do()
	})
	return r
}

// take returns the different names that have a part, and forgets all.
func (r *reads) take(part string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := slices.DeleteFunc(r.names, func(name string) bool { return !strings.Contains(name, part) })
	r.names = nil
	slices.Sort(names)
	return slices.Compact(names)
}

func TestAnOpenWriterDoesNotReadTheBaseFileForEachCommit(t *testing.T) {
	f := oneBucket(t, table.Settings{})
	store := watch(f.store)
	w := f.open(store)
	f.publish(w, span(0, 1000)...)
	base := tabletest.Current(t, f.store)[0].Base.Path
	store.take("")
	f.publish(w, 1, 500)
	if len(store.take(base)) == 0 {
		t.Fatal("the first change read nothing of the base file")
	}
	f.publish(w, 2, 500, 999, 2000)
	if read := store.take(base); len(read) > 0 {
		t.Errorf("the second change read %q", read)
	}
	f.wantCurrent()
}

func TestACommitRewritesOnlyTheManifestsOfItsFileGroups(t *testing.T) {
	f := newFixture(t, storage.NewMemory(), table.Layout{Partition: []string{"part"}, Buckets: 1}, table.Settings{})
	f.partOf = func(id int64) string { return fmt.Sprintf("%04d", id) }
	f.publish(f.open(f.store), span(100, 400)...)
	manifests := func() (paths []string) {
		m := hinted(t, f.store)
		for _, manifest := range decodeAvro[manifestFile](t, files{t, f.store, m}.get(m.current().List)) {
			paths = append(paths, manifest.Path)
		}
		return paths
	}
	// One partition is before all others, one among them, and one after them.
	for _, id := range []int64{5, 250, 900} {
		before, store := manifests(), watch(f.store)
		f.publish(f.open(store), id)
		added := slices.DeleteFunc(manifests(), func(path string) bool { return slices.Contains(before, path) })
		if shards := store.take("groups"); len(before) != 3 || len(added) != 1 || len(shards) != 1 {
			t.Errorf("a commit to partition %d read %q, and added %q to %q", id, shards, added, before)
		}
	}
	f.wantCurrent()
}
