package view_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/reader/verify"
	"github.com/bucketlake/bucketlake/table"
	"github.com/bucketlake/bucketlake/writer"
)

func TestAMovedTableMendsItsPaths(t *testing.T) {
	from, to := filepath.Join(t.TempDir(), "from"), filepath.Join(t.TempDir(), "to")
	f := newFixture(t, storage.NewDisk(from), table.Layout{Type: table.MergeOnRead, Buckets: 1}, table.Settings{})
	w := f.open(f.store)
	f.publish(w, span(0, 10)...)
	f.publish(w, 3)
	before := hinted(t, f.store)
	tabletest.Check(t, os.Rename(from, to))
	f.store = storage.NewDisk(to)
	if got := f.findings(); !slices.Equal(got, []verify.Kind{verify.StaleView}) {
		t.Errorf("verify finds %q", got)
	}
	_, err := f.open(f.store).Publish(t.Context())
	tabletest.Check(t, err)
	f.wantCurrent()
	if after := hinted(t, f.store); after.UUID == before.UUID || len(after.Snapshots) != 1 || len(f.findings()) > 0 {
		t.Errorf("the view is %+v, with the findings %q", after, f.findings())
	}
}

func TestDamageToAnyFileOfTheViewIsFoundAndRepaired(t *testing.T) {
	for _, part := range []string{"metadata.json", "list.avro", "manifest.avro", "groups.gz", "changes.parquet", "deletes.parquet"} {
		for _, lost := range []bool{false, true} {
			if lost && part == "metadata.json" { // the view is then only behind
				continue
			}
			t.Run(fmt.Sprint(part, " lost ", lost), func(t *testing.T) {
				f := oneBucket(t, table.Settings{})
				w := f.open(f.store)
				f.publish(w, span(0, 10)...)
				f.publish(w, 3)
				names := slices.DeleteFunc(tabletest.Objects(t, f.store, folder), func(name string) bool { return !strings.HasSuffix(name, part) })
				name := slices.Max(names)
				data := tabletest.Get(t, f.store, name)
				data[20] ^= 1
				if tabletest.Put(t, f.store, name, data); lost {
					tabletest.Check(t, f.store.Delete(t.Context(), name))
				}
				res, err := f.open(f.store).Repair(t.Context())
				tabletest.Check(t, err)
				if found := res.Before.Findings; len(found) != 1 || found[0].Kind != verify.WrongView || len(res.After.Findings) > 0 {
					t.Errorf("the repair found %v, and left %v", found, res.After.Findings)
				}
				f.wantCurrent()
			})
		}
	}
}

func TestVerifyComparesTheViewsRowsWithTheTables(t *testing.T) {
	f := oneBucket(t, table.Settings{})
	w := f.open(f.store)
	f.publish(w, span(0, 10)...)
	f.publish(w, 3)
	f.publish(w, 3)
	// Both files are sound, and as long as each other.
	changes := slices.DeleteFunc(tabletest.Objects(t, f.store, folder+"/data"), func(name string) bool { return !strings.Contains(name, "changes") })
	tabletest.Put(t, f.store, changes[1], tabletest.Get(t, f.store, changes[0]))
	report, err := verify.Table(t.Context(), w.Reader(), verify.Options{})
	tabletest.Check(t, err)
	if len(report.Findings) != 1 || !strings.Contains(report.Findings[0].Detail, "rows have other values") {
		t.Errorf("verify finds %v", report.Findings)
	}
}

func TestAWriterReplacesAVersionThatAnotherEngineCommitted(t *testing.T) {
	f := oneBucket(t, table.Settings{})
	var log bytes.Buffer
	w := f.openWith(f.store, slog.New(slog.NewTextHandler(&log, nil)))
	f.publish(w, 1, 2)
	ours := hinted(t, f.store).number
	theirs := bytes.Replace(tabletest.Get(t, f.store, versionFile(ours)), []byte(`"gc.enabled":"false"`), []byte(`"gc.enabled":"true"`), 1)
	tabletest.Put(t, f.store, versionFile(ours+1), theirs)
	f.publish(w, 2, 3)
	f.wantCurrent()
	if got := hinted(t, f.store).number; got != ours+2 || !strings.Contains(log.String(), "another engine wrote it") {
		t.Errorf("the hint is %d, and the log has %q", got, &log)
	}
}

func TestALostOrWrongHintIsMended(t *testing.T) {
	for _, hint := range []string{"", "the one before", "900", "x"} {
		f := oneBucket(t, table.Settings{})
		f.publish(f.open(f.store), 1, 2)
		last := hinted(t, f.store).number
		if hint == "the one before" {
			hint = fmt.Sprint(last - 1)
		}
		if tabletest.Put(t, f.store, folder+"/metadata/version-hint.text", []byte(hint)); hint == "" {
			tabletest.Check(t, f.store.Delete(t.Context(), folder+"/metadata/version-hint.text"))
		}
		f.publish(f.open(f.store), 2, 3)
		f.wantCurrent()
		if m := hinted(t, f.store); m.number != last+1 || len(m.Snapshots) != 3 {
			t.Errorf("after the hint %q the view is %+v", hint, m)
		}
	}
}

func TestAViewThatNobodyCatchesUpIsAFinding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := oneBucket(t, table.Settings{})
		f.publish(f.unpublished(), 1)
		if got := f.findings(); len(got) > 0 {
			t.Errorf("verify finds %q at once", got)
		}
		time.Sleep(2 * time.Minute)
		if got := f.findings(); !slices.Equal(got, []verify.Kind{verify.StaleView}) {
			t.Errorf("verify finds %q", got)
		}
		s, err := f.open(f.store).Stream(t.Context(), "any", nil)
		tabletest.Check(t, err)
		time.Sleep(time.Second)
		f.wantCurrent()
		tabletest.Check(t, s.Close(t.Context()))
	})
}

func TestSnapshotsAreBoundedAndTheirFilesStayForTheGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := oneBucket(t, table.Settings{})
		w := f.open(f.store)
		f.publish(w, span(0, 10)...)
		type seen struct {
			*metadata
			rows []string
		}
		var old seen
		var counts []int
		const period, perHour = 30 * time.Second, 120
		commits := testenv.Pick(t, int64(perHour+40), 3*perHour)
		for i := range commits {
			time.Sleep(period)
			f.publish(w, i%10)
			if i%10 == 0 {
				counts = append(counts, len(tabletest.Objects(t, f.store, folder+"/metadata")))
			}
			if i == commits-perHour {
				old = seen{hinted(t, f.store), f.rows()}
			}
		}
		if got := readAsSpecified(t, f.store, old.metadata, old.current()); !slices.Equal(got, old.rows) {
			t.Errorf("a query that began an hour ago gets %q, want %q", got, old.rows)
		}
		if got := len(hinted(t, f.store).Snapshots); got > 20 || slices.Max(counts) > perHour*5/4 {
			t.Errorf("the view has %d snapshots, and had up to %d versions", got, slices.Max(counts))
		}
	})
}

func TestSlowCommitsKeepAHundredSnapshots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, storage.NewMemory(), table.Layout{Buckets: 1}, table.Settings{})
		w := f.open(f.store)
		for range 102 {
			time.Sleep(2 * time.Minute)
			f.publish(w, 1)
		}
		if got := len(hinted(t, f.store).Snapshots); got != 100 {
			t.Errorf("the view has %d snapshots", got)
		}
	})
}

func TestAPurgeErasesWhatAKilledPublisherWasWriting(t *testing.T) {
	dir := t.TempDir()
	f := newFixture(t, storage.NewDisk(dir), table.Layout{Type: table.MergeOnRead, Buckets: 1}, table.Settings{})
	f.publish(f.open(f.store), 1, 2)
	secret := []byte(f.notes[1])
	prefix := fmt.Sprintf("%s/data/%08d-dead", folder, hinted(t, f.store).number+1)
	upload, err := f.store.Create(t.Context(), prefix+"-0-changes.parquet")
	tabletest.Check(t, err)
	defer upload.Abort()
	_, err = upload.Write(secret)
	tabletest.Check(t, err)
	tabletest.Put(t, f.store, prefix+"-1-changes.parquet", secret)
	_, err = f.open(f.store).Purge(t.Context(), reader.Where("id", reader.Equal, 1))
	tabletest.Check(t, err)
	tabletest.Check(t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, secret) {
			t.Errorf("%s has the erased value", path)
		}
		return err
	}))
}

func TestTheViewIsLeftOutOnRequest(t *testing.T) {
	f := oneBucket(t, table.Settings{Iceberg: table.Off})
	store := watch(f.store)
	w := f.open(store)
	f.publish(w, 1)
	published, err := f.open(f.store).Publish(t.Context())
	if read, stored := store.take(folder), tabletest.Objects(t, f.store, folder); len(read)+len(stored) > 0 || published != (writer.Published{}) || err != nil {
		t.Errorf("a writer read %q and stored %q, and Publish gives %+v, %v", read, stored, published, err)
	}
}

func TestAViewThatIsMadeAgainRepeatsNoVersionsName(t *testing.T) {
	f := oneBucket(t, table.Settings{})
	w := f.open(f.store)
	for commits := range 4 {
		for range commits {
			f.publish(w, 1)
		}
		last := hinted(t, f.store).number
		tabletest.Check(t, f.store.Delete(t.Context(), tabletest.Objects(t, f.store, folder)...))
		f.publish(w, 2)
		f.wantCurrent()
		if got := hinted(t, f.store).number; got <= last {
			t.Errorf("version %d follows %d", got, last)
		}
	}
}

func TestAnotherTableHasOtherNamesForItsVersions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		earlier := oneBucket(t, table.Settings{})
		time.Sleep(time.Second)
		later := oneBucket(t, table.Settings{})
		if number := hinted(t, later.store).number; number == hinted(t, earlier.store).number {
			t.Errorf("both views are at version %d", number)
		}
	})
}

func TestPublishersAgreeOnTheFirstVersionsNumber(t *testing.T) {
	f := oneBucket(t, table.Settings{})
	tabletest.Check(t, f.store.Delete(t.Context(), tabletest.Objects(t, f.store, folder)...))
	stalled := f.stallAt("put", "metadata.json")
	defer stalled.release()
	late := f.open(stalled)
	f.commit(late, 1)
	<-stalled.reached
	f.publish(f.open(f.store), 2)
	stalled.release()
	tabletest.Check(t, late.Close(t.Context()))
	f.wantCurrent()
	if left := tabletest.Objects(t, f.store, folder+"/metadata"); len(left) != 2 {
		t.Errorf("the view has %q, want one version and the hint", left)
	}
}
