package spill

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/merge"
	"github.com/bucketlake/bucketlake/internal/storage"
)

// The sizes are those of a large sorter, made small: spills bypass the page cache, start early, and are read ahead.
func TestRowsComeBackInOrderFromDirectSpills(t *testing.T) {
	const workers, batches, batchRows, groups = 3, 12, 500, 2
	format := &merge.Format{Shapes: []column.Shape{column.Text, merge.ArrivalShape, column.Text, column.Text}, Arrival: 1}
	valuesOf := func(arrival uint64) [][]byte {
		key := strconv.AppendUint(nil, rand.New(rand.NewPCG(arrival, 0)).Uint64N(9000), 10)
		return [][]byte{key, binary.LittleEndian.AppendUint64(nil, arrival), []byte("status " + string(key[:1])), fmt.Appendf(nil, "%0*d", 1+arrival%900, arrival)}
	}
	dir := NewDir(t.TempDir())
	defer func() { _ = dir.Remove() }()
	s := NewSorter(format, dir, 3<<20, workers).AllowCodes()
	s.sizes.AfterSpill = 2 << 20
	s.direct = storage.NewBuffers(2<<20, workers)
	var g errgroup.Group
	for worker := range workers {
		g.Go(func() (err error) {
			var scatter Scatter
			var b merge.Block
			for batch := 0; batch < batches && err == nil; batch++ {
				b.Reset(format)
				numbers := make([]int32, batchRows)
				for row := range numbers {
					arrival := uint64((worker*batches+batch)*batchRows + row)
					numbers[row] = int32(arrival % groups)
					for i, value := range valuesOf(arrival) {
						b.Vectors[i].Append(value, 0)
					}
				}
				err = s.Add(t.Context(), &scatter, column.Pointers(b.Vectors), numbers)
			}
			return err
		})
	}
	if err := g.Wait(); err != nil || !s.Spilled() {
		t.Fatal("nothing was spilled, or", err)
	}
	s.Seal()
	for group := range uint64(groups) {
		var want [][][]byte
		for arrival := group; arrival < workers*batches*batchRows; arrival += groups {
			want = append(want, valuesOf(arrival))
		}
		slices.SortStableFunc(want, func(a, b [][]byte) int { return bytes.Compare(a[0], b[0]) })
		// With the first budget some runs are merged beforehand, and with the others all are read ahead, in parts or whole.
		for _, budget := range []int64{16 << 10, int64(len(s.extents[int32(group)])+1) * 270 << 10, 32 << 20} {
			c, err := s.Cursor(t.Context(), int32(group), budget)
			for i := 0; err == nil && i < len(want); i++ {
				for vector, value := range want[i] {
					if !c.Valid() || !bytes.Equal(c.Value(c.Ref(), vector), value) {
						t.Fatalf("group %d within %d bytes: row %d differs", group, budget, i)
					}
				}
				err = c.Advance()
				c.Release()
			}
			if err != nil || c.Valid() {
				t.Fatal("rows are left, or", err)
			}
		}
	}
}
