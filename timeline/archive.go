package timeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"sort"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/avrometa"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// Table version 6 has archive files. They are numbered from 1 in the order of their
// commits, so a binary search finds a commit without listing them all.
const archiveName = metaFolder + "/archived/.commits_.archive.%d_1-0-1"

func archivedInstant(entry avrometa.Archived) Instant {
	return Instant{Time: entry.Time, Action: Action(entry.Action), State: Completed}
}

// archiveEntries returns what an archive file holds. The cache keeps only one file, which another goroutine may replace at any time.
func (t *Timeline) archiveEntries(ctx context.Context, number int) (_ []avrometa.Archived, found bool, _ error) {
	c := t.files
	if err := c.readingArchive.Acquire(ctx); err != nil {
		return nil, false, err
	}
	defer c.readingArchive.Release()
	if c.archiveNumber != number {
		name := fmt.Sprintf(archiveName, number)
		data, _, err := t.store.Get(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, false, nil
		} else if err != nil {
			return nil, false, err
		}
		entries, err := avrometa.DecodeArchive(data)
		if err != nil {
			return nil, false, t.damaged(name, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.archive = entries
		c.archiveNumber = number
	}
	return c.archive, true, nil
}

// archivedCommits returns the commits in an archive file, oldest first.
func (t *Timeline) archivedCommits(ctx context.Context, number int) (commits []Instant, found bool, err error) {
	entries, found, err := t.archiveEntries(ctx, number)
	for _, entry := range entries {
		if in := archivedInstant(entry); in.Writes() {
			commits = append(commits, in)
		}
	}
	slices.SortFunc(commits, compareTimes)
	return commits, found, err
}

// newestArchived returns the time of the last commit in an archive file, or "". It reads each file once, as searches try the same ones.
func (t *Timeline) newestArchived(ctx context.Context, number int) (newest string, found bool, _ error) {
	if known, ok := t.files.newestArchived.Load(number); ok {
		return known.(string), true, nil
	}
	commits, found, err := t.archivedCommits(ctx, number)
	if len(commits) > 0 {
		newest = commits[len(commits)-1].Time
	}
	if found {
		t.files.newestArchived.Store(number, newest)
	}
	return newest, found, err
}

// lastArchive returns the number of the last archive file. The head may not know it, if
// Hudi wrote the file, or a writer that then crashed.
func (t *Timeline) lastArchive(ctx context.Context) (int, error) {
	last := t.head.Archives
	if last == 0 {
		entries, err := t.store.List(ctx, path.Dir(archiveName))
		for _, e := range entries {
			var number int
			if _, err := fmt.Sscanf(e.Name, path.Base(archiveName), &number); err == nil {
				last = max(last, number)
			}
		}
		return last, err
	}
	for ; ; last++ {
		if _, found, err := t.archivedCommits(ctx, last+1); err != nil || !found {
			return last, err
		}
	}
}

// findArchive returns the number of the first file with a commit after time,
// which is last+1 if none has.
func (t *Timeline) findArchive(ctx context.Context, time string) (number, last int, err error) {
	last, err = t.lastArchive(ctx)
	number = 1 + sort.Search(last, func(i int) bool {
		var newest string
		for found := true; err == nil && found && newest == "" && i >= 0; i-- { // Hudi's may hold only cleans
			newest, found, err = t.newestArchived(ctx, i+1)
		}
		return newest > time
	})
	return number, last, err
}

// reachesBack reports whether every commit after time is active.
func (t *Timeline) reachesBack(time string) bool { return t.start <= max(time, t.head.First) }

// Back returns the commits at or before time, newest first, on into the archive.
func (t *Timeline) Back(ctx context.Context, time string) iter.Seq2[Instant, error] {
	active := slices.DeleteFunc(t.Commits(), func(in Instant) bool { return in.Time > time })
	slices.Reverse(active)
	return func(yield func(Instant, error) bool) {
		active := active
		for ; len(active) > 0 && active[0].Time >= t.start; active = active[1:] {
			if !yield(active[0], nil) {
				return
			}
		}
		earlier := t.archivedBack
		if t.Partial() {
			earlier = t.beforeTail
		}
		interleave(active, earlier(ctx, time), -1, yield)
	}
}

// After returns the commits after time, oldest first, archived ones included.
func (t *Timeline) After(ctx context.Context, time string) iter.Seq2[Instant, error] {
	return func(yield func(Instant, error) bool) {
		t, err := t.Reach(ctx, time)
		if err != nil {
			yield(Instant{}, err)
			return
		}
		active := slices.DeleteFunc(t.Commits(), func(in Instant) bool { return in.Time <= time })
		interleave(active, t.archivedAfter(ctx, time), +1, yield)
	}
}

// interleave merges two sequences of commits, both ascending (direction +1) or both
// descending (-1). A commit that is in both is yielded once.
func interleave(active []Instant, archived iter.Seq2[Instant, error], direction int, yield func(Instant, error) bool) {
	for in, err := range archived {
		if err != nil {
			yield(Instant{}, err)
			return
		}
		for ; len(active) > 0 && compareTimes(active[0], in) != direction; active = active[1:] {
			if active[0].Time != in.Time && !yield(active[0], nil) {
				return
			}
		}
		if !yield(in, nil) {
			return
		}
	}
	for _, in := range active {
		if !yield(in, nil) {
			return
		}
	}
}

func (t *Timeline) archivedBack(ctx context.Context, time string) iter.Seq2[Instant, error] {
	return func(yield func(Instant, error) bool) {
		before := t.start
		if t.reachesBack("") {
			return
		} else if t.completions {
			historyInstants(t.history.Before(ctx, before, justAfter(time)), yield)
			return
		}
		number, last, err := t.findArchive(ctx, min(time, before))
		for number, found := min(number, last), true; err == nil && found && number > 0; number-- {
			var commits []Instant
			commits, found, err = t.archivedCommits(ctx, number)
			for _, in := range slices.Backward(commits) {
				if in.Time <= time && in.Time < before {
					before = in.Time
					if !yield(in, nil) {
						return
					}
				}
			}
		}
		if err != nil {
			yield(Instant{}, err)
		}
	}
}

func (t *Timeline) archivedAfter(ctx context.Context, time string) iter.Seq2[Instant, error] {
	return func(yield func(Instant, error) bool) {
		after := time
		if t.reachesBack(after) {
			return
		} else if t.completions {
			historyInstants(t.history.After(ctx, t.start, after), yield)
			return
		}
		number, last, err := t.findArchive(ctx, after)
		for ; err == nil && number <= last; number++ {
			var commits []Instant
			commits, _, err = t.archivedCommits(ctx, number)
			for _, in := range commits {
				if in.Time > after && in.Time < t.start {
					after = in.Time
					if !yield(in, nil) {
						return
					}
				}
			}
		}
		if err != nil {
			yield(Instant{}, err)
		}
	}
}

// Unpin prepares to remove the savepoint at a time. If Hudi has archived past it, Unpin archives
// the savepoint's commit too. Otherwise that commit would become [Timeline.Start], and
// the archived commits after it would no longer count as committed.
func (t *Timeline) Unpin(ctx context.Context, time string) error {
	held := slices.DeleteFunc(t.Commits(), func(in Instant) bool { return in.Time != time })
	for _, err := range t.archivedAfter(ctx, time) {
		if err == nil && len(held) > 0 && t.completions { // version 6 has no place for it out of order
			err = t.appendHistory(ctx, held)
		}
		if err != nil {
			return err
		}
		return t.Remove(ctx, held)
	}
	return nil
}

// readArchived finds the file of a commit that is no longer active.
func (t *Timeline) readArchived(ctx context.Context, in Instant) ([]byte, error) {
	if t.completions {
		return t.readHistory(ctx, in)
	}
	number, last, err := t.findArchive(ctx, in.Time)
	for number, found := min(number, last), true; err == nil && found && number > 0; number-- {
		var entries []avrometa.Archived
		entries, found, err = t.archiveEntries(ctx, number)
		if entry, ok := findArchived(entries, in); ok {
			return entry.Content, nil
		}
		if slices.ContainsFunc(entries, func(e avrometa.Archived) bool { return archivedInstant(e).Writes() && e.Time < in.Time }) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, fault.InFile(fault.ErrCorrupt, t.store.URL()+"/"+t.Path(in), " is missing, and is not in the archive")
}

// Archive copies completed instants to the archive. In table version 6 it returns the number of the last
// archive file. If another writer stores that file first, the error is [storage.ErrPrecondition].
func (t *Timeline) Archive(ctx context.Context, instants []Instant) (int, error) {
	reading := parallel.Start(func() error {
		t.ReadAhead(ctx, instants...)
		return nil
	})
	if t.completions {
		_ = reading.Wait()
		return 0, t.appendHistory(ctx, instants)
	}
	last, err := t.lastArchive(ctx)
	_ = reading.Wait()
	if err != nil {
		return 0, err
	}
	var done []Instant // archived by a writer that stopped before it could update the head
	if last > t.head.Archives {
		if done, _, err = t.archivedCommits(ctx, last); err != nil {
			return 0, err
		}
	}
	var entries []avrometa.Archived
	for _, in := range instants {
		if len(done) > 0 && in.Time <= done[len(done)-1].Time {
			continue
		}
		content, err := t.readChecked(ctx, in)
		if err != nil {
			return 0, err
		}
		entries = append(entries, avrometa.Archived{Time: in.Time, Action: string(in.Action), Completed: t.Changed(in), Content: content})
	}
	if len(entries) == 0 {
		return last, nil
	}
	data, err := avrometa.EncodeArchive(entries)
	if err != nil {
		return 0, err
	}
	return last + 1, t.store.Put(ctx, fmt.Sprintf(archiveName, last+1), data, storage.Condition{Absent: true})
}

// readChecked reads a file that is to be archived, and checks it. Once in the
// archive, damage would be hidden by a new checksum.
func (t *Timeline) readChecked(ctx context.Context, in Instant) ([]byte, error) {
	content, err := t.read(ctx, in)
	if err == nil && in.Writes() {
		_, err = t.Metadata(ctx, in)
	}
	return content, err
}

// Leftovers returns the completed writes that are archived and still have files
// on the active timeline, oldest first.
func (t *Timeline) Leftovers() (instants []Instant) {
	for in := range t.listed {
		if in.Writes() && in.State == Completed && in.Time < t.head.Archived {
			instants = append(instants, in)
		}
	}
	slices.SortFunc(instants, compareTimes)
	return instants
}
