//go:build integration

package view_test

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/s3test"
	"github.com/bucketlake/bucketlake/internal/testutil/tabletest"
)

func TestPyIcebergReadsEachSnapshotOnDiskAndOnMinIO(t *testing.T) {
	judge := startPyIceberg(t)
	for _, name := range []string{"cow", "mor", "mor 9 by iceberg"} {
		t.Run(name+"/disk", func(t *testing.T) { newStory(t, storage.NewDisk(t.TempDir()), layouts[name], *seed, judge).play(1) })
	}
	for _, name := range []string{"cow", "mor"} {
		t.Run(name+"/MinIO", func(t *testing.T) {
			s := newStory(t, s3test.NewProxy(t).Store("view/"+rand.Text()), layouts[name], *seed, judge)
			if !*long {
				s.stride = 24
			}
			s.play(1)
		})
	}
}

func startPyIceberg(t *testing.T) judge {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "python", "testdata/read_snapshots.py")
	cmd.Stderr = os.Stderr
	requests, err := cmd.StdinPipe()
	tabletest.Check(t, err)
	replies, err := cmd.StdoutPipe()
	tabletest.Check(t, err)
	tabletest.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	decoder := json.NewDecoder(replies)
	return func(t *testing.T, _ storage.Store, m *metadata, s snapshot) (rows []string) {
		t.Helper()
		request := struct {
			Location string
			Snapshot int64
			Columns  []string
		}{m.Location, s.ID, columnNames}
		tabletest.Check(t, json.NewEncoder(requests).Encode(request))
		tabletest.Check(t, decoder.Decode(&rows))
		slices.Sort(rows)
		return rows
	}
}
