package spill

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/columntest"
)

// FuzzRun spills two blocks of values, and reads them back after an overwrite and a cut.
func FuzzRun(f *testing.F) {
	f.Add([]byte("a,,bc"), uint16(0), []byte{}, uint8(0))
	f.Add([]byte("a"), uint16(0), make([]byte, blockHeaderLen), uint8(0))
	f.Add([]byte("a"), uint16(0), []byte{}, uint8(9))
	f.Add([]byte("a"), uint16(30), []byte{1}, uint8(0))
	f.Fuzz(func(t *testing.T, values []byte, at uint16, with []byte, cut uint8) {
		format := &merge.Format{Shapes: []column.Shape{column.Text}}
		var want, got merge.Block
		want.Reset(format)
		for value := range bytes.SplitSeq(values, []byte(",")) {
			want.Vectors[0].AppendOrNull(append([]byte(nil), value...))
		}
		whole := appendBlock(appendBlock(nil, &want), &want)
		data := slices.Clone(whole)
		copy(data[int(at)%len(data):], with)
		data = data[:max(len(data)-int(cut), 0)]
		dir := &Dir{Store: storage.NewMemory()}
		if err := dir.Put(t.Context(), "the-run", data, storage.Condition{}); err != nil {
			t.Fatal(err)
		}
		run := extent{name: "the-run", end: int64(len(whole)), largest: want.Footprint()}.read(t.Context(), dir, format, nil)
		for block := range 3 {
			ok, err := run(&got)
			if errors.Is(err, fault.ErrCorrupt) && strings.Contains(err.Error(), "the-run") && !bytes.Equal(data, whole) {
				return
			}
			if err != nil || ok != (block < 2) || (ok && !columntest.Same(&got.Vectors[0], &want.Vectors[0])) {
				t.Fatalf("block %d: other values, or %t, %v", block, ok, err)
			}
		}
	})
}
