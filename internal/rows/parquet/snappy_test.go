package parquet

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
)

// The library's strict decoder is the judge of the blocks that we assemble.
func TestPackedPagesAreSnappyThatOthersDecode(t *testing.T) {
	for seed := range 200 {
		rng := seeded(seed)
		v, pack := &column.Vector{Shape: column.Shape{Width: 8}}, packCloseIntegers
		if seed%2 == 0 {
			v.Reset(column.Text)
			pack = packNumbered
		}
		alike := seed%4 < 2
		n, counts := rng.Int64()>>rng.IntN(64), [3]int{0, 95, 99_990}
		for range 200 + rng.IntN(3000) {
			switch commit := rng.IntN(len(counts)); {
			case v.Width > 0 && alike:
				n += rng.Int64N(40) + rng.Int64N(500)/499<<rng.IntN(63)
				v.Append(scalar.AppendInt64(nil, n), 0)
			case v.Width > 0:
				v.Append(scalar.AppendInt64(nil, rng.Int64()>>rng.IntN(32)), 0)
			case alike:
				counts[commit]++
				v.Append(fmt.Appendf(nil, "2024010112000%d000_7_%d", commit, counts[commit]), 0)
			case commit == 0:
				v.AppendNull(0, 0)
			default:
				v.Append(fmt.Appendf(nil, "%0*d", 1+rng.IntN(90), rng.Uint64()), 0)
			}
		}
		levels := bytes.Repeat([]byte{7}, rng.IntN(100))
		want := slices.Concat(levels, v.Data)
		block, ok := pack(startSnappy(nil, levels, len(want)), v.Data)
		if ok != alike {
			t.Fatalf("seed %d: packed %t in %d bytes of %d", seed, ok, len(block), len(want))
		}
		if got, err := snappy.DecodeStrict(nil, block); ok && (err != nil || !bytes.Equal(got, want)) {
			t.Fatalf("seed %d: other bytes, or %v", seed, err)
		}
	}
}
