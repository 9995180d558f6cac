package soak_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/timeline/head"
)

const (
	victimVariable = "BUCKETLAKE_TEST_VICTIM"
	victimSource   = "victim"
)

func TestMain(m *testing.M) {
	if location := os.Getenv(victimVariable); location != "" {
		tabletest.PublishInBackground()
		fmt.Fprintln(os.Stderr, writeUntilKilled(location))
		os.Exit(1)
	}
	if location := os.Getenv(rescaledVariable); location != "" {
		if err := playInRescale(location, os.Args[1]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// writeUntilKilled goes on from its checkpoint, and prints each batch that it has committed.
func writeUntilKilled(location string) error {
	ctx := context.Background()
	w, err := openArchivingSoon(ctx, location)
	if err != nil {
		return err
	}
	fmt.Println(0)
	for from, err := w.Checkpoint(ctx, victimSource); ; {
		if err != nil {
			return err
		}
		n, _ := strconv.Atoi(from)
		if _, err = writeOnce(ctx, w, n+1, victimSource, from); err == nil {
			from = strconv.Itoa(n + 1)
			_, err = fmt.Println(from)
		}
	}
}

// killOnce lets a writer report some commits and kills it a while later. It returns
// the last batch reported, and the time that the first reports took.
func killOnce(t *testing.T, location string, reports int, after time.Duration) (last int, took time.Duration) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), victimVariable+"="+location), t.Output()
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	var start time.Time
	for lines, seen := bufio.NewScanner(out), 0; lines.Scan(); seen++ {
		last, err = strconv.Atoi(lines.Text())
		if check(t, err); seen == 0 {
			start = time.Now()
		}
		if seen == reports {
			took = time.Since(start)
			time.AfterFunc(after, func() { _ = cmd.Process.Kill() })
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.Exited() {
		t.Fatalf("the writer ended by itself: %v", err)
	}
	return last, took
}

func kills(t *testing.T, k kind, location string) {
	store, err := storage.Open(t.Context(), location, storage.Config{})
	check(t, err)
	alter(t, k.create(t, store, time.Millisecond), func(s *table.Settings) { s.CompactAfter = time.Millisecond })
	random, interrupted, compacting := randomFor(t), 0, 0
	known, commitTime := killOnce(t, location, 1, 0)
	for range amount(4, 200) {
		// Half of the kills come while the last victim is being rolled back.
		reports := random.IntN(2)
		last, took := killOnce(t, location, reports, time.Duration(random.Float64()*float64(commitTime)))
		if reports > 0 {
			commitTime = took
		}
		found, err := read(t.Context(), store)
		check(t, err)
		// Unreported are at most the commit that this victim made last, and one of the victim before.
		if known = max(known, last); len(found) < known || len(found) > known+2 || !slices.Equal(found.batches(), span(1, len(found))) {
			t.Fatalf("batch %d was reported or seen, and the table has %v", known, found.batches())
		}
		known = len(found)
		h, err := head.Read(t.Context(), store)
		if check(t, err); len(h.Pending) > 0 {
			interrupted++
		}
		compacting += len(h.Compactors)
	}
	w := open(t, store)
	position, err := w.Checkpoint(t.Context(), victimSource)
	check(t, err)
	check(t, compact(t.Context(), w))
	check(t, upkeep(t.Context(), w)) // a process that died on this machine needs no lease to pass
	found, err := read(t.Context(), store)
	if check(t, err); position != strconv.Itoa(len(found)) {
		t.Errorf("the checkpoint is %q, and the table has %d batches", position, len(found))
	}
	wantTidy(t, store)
	t.Logf("%d batches were committed, and %d kills left a write pending and %d a compaction", len(found), interrupted, compacting)
}

func TestKillsOnDiskLoseNoReportedCommit(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) { kills(t, k, t.TempDir()) })
}
