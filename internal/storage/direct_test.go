package storage_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/internal/storage"
)

const mib = 1 << 20

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// lent starts an upload with buffers. It skips the test where the file system has no direct I/O.
func lent(t *testing.T, s storage.Store, buffers *storage.Buffers, name string) storage.Upload {
	t.Helper()
	u, err := s.Create(t.Context(), name)
	must(t, err)
	t.Cleanup(u.Abort)
	buffers.Lend(u)
	if !storage.Buffered(u) {
		t.Skip("this file system has no direct I/O")
	}
	return u
}

func writeInPieces(u storage.Upload, data []byte) error {
	for piece := range slices.Chunk(data, 70_001) {
		if _, err := u.Write(piece); err != nil {
			return err
		}
	}
	return u.Commit()
}

func TestDirectUploadsShareFewBuffersAndKeepEveryByte(t *testing.T) {
	s, buffers := storage.NewDisk(t.TempDir()), storage.NewBuffers(mib, 1)
	sizes := []int{0, 1, 4095, 4096, 4097, mib/4 - 1, mib / 4, mib/4 + 1, mib, 3*mib + 4096, 3*mib + 5}
	var g errgroup.Group
	for _, size := range sizes {
		u := lent(t, s, buffers, strconv.Itoa(size))
		g.Go(func() error { return writeInPieces(u, noise(size)) })
	}
	must(t, g.Wait())
	for _, size := range sizes {
		wantContent(t, s, strconv.Itoa(size), string(noise(size)))
	}
}

func TestADirectUploadIsSyncedAfterItsLastWriteAndBeforeItsName(t *testing.T) {
	var ops []storage.DiskOp
	s := storage.NewObservedDisk(t.TempDir(), func(c storage.DiskCall, do func() error) error {
		ops = append(ops, c.Op)
		return do()
	})
	must(t, writeInPieces(lent(t, s, storage.NewBuffers(mib, 1), "x"), noise(mib+5)))
	got := slices.Compact(ops[slices.Index(ops, storage.DiskCreate):])
	want := []storage.DiskOp{storage.DiskCreate, storage.DiskWrite, storage.DiskSync, storage.DiskClose, storage.DiskRename, storage.DiskSyncFolder}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestADirectWriteThatFailsIsRepeatedOnlyIfItWasRefusedAsDirect(t *testing.T) {
	data := noise(mib + 5)
	buffers := storage.NewBuffers(mib, 1) // shared, so that buffers that are not given back would run out
	for _, failure := range []error{syscall.EINVAL, syscall.ENOSPC} {
		for failing := 1; failing <= 4; failing++ {
			root, writes := t.TempDir(), 0
			s := storage.NewObservedDisk(root, func(c storage.DiskCall, do func() error) error {
				if c.Op == storage.DiskWrite {
					writes++
				}
				if c.Op == storage.DiskWrite && writes == failing {
					return failure
				}
				return do()
			})
			u := lent(t, s, buffers, "x")
			err := writeInPieces(u, data)
			u.Abort()
			if errors.Is(failure, syscall.EINVAL) {
				must(t, err)
				wantContent(t, s, "x", string(data))
				continue
			}
			wantError(t, err, failure)
			if left, _ := os.ReadDir(root); len(left) > 0 {
				t.Errorf("write %d failed, and left %v", failing, left)
			}
		}
	}
}

func TestAWindowReadsTheFileThatWasOpened(t *testing.T) {
	s, data := storage.NewDisk(t.TempDir()), noise(mib+5)
	var window storage.Window
	for _, replaced := range []bool{false, true} {
		must(t, writeInPieces(lent(t, s, storage.NewBuffers(mib, 1), "x"), data))
		file, err := s.Open(t.Context(), "x")
		must(t, err)
		if replaced {
			must(t, s.Put(t.Context(), "x", make([]byte, len(data)), always))
		}
		for _, r := range [][2]int{{0, 1}, {1, 4096}, {4095, 2}, {300_001, 500_000}, {mib - 9000, 9005}, {0, len(data)}} {
			if got, err := window.Read(file, int64(r[0]), r[1], true); err != nil || !bytes.Equal(got, data[r[0]:r[0]+r[1]]) {
				t.Errorf("%v: got other bytes, or %v", r, err)
			}
		}
		if got, err := window.Read(file, mib, 6, true); !errors.Is(err, io.EOF) || !bytes.Equal(got, data[mib:]) {
			t.Errorf("past the end: got %v, %v", got, err)
		}
		must(t, file.Close())
	}
}
