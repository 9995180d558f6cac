package verify

import (
	"hash/maphash"
	"iter"

	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// rowSum is a checksum of some rows that does not depend on their order.
type rowSum struct {
	rows int64
	sum  uint64
}

var rowSeed = maphash.MakeSeed()

func (s *rowSum) add(batches iter.Seq2[*column.Batch, error]) error {
	var hashes []uint64
	for b, err := range batches {
		if err != nil {
			return err
		}
		hashes = column.Resize(hashes, b.Rows())
		clear(hashes)
		for leaf := range b.Vectors() {
			mixIn(hashes, &b.Vectors()[leaf])
		}
		for _, hash := range hashes {
			s.sum += hash
		}
		s.rows += int64(b.Rows())
	}
	return nil
}

// mixIn changes each row's hash by its values in one leaf.
func mixIn(hashes []uint64, v *column.Vector) {
	for row := range hashes {
		for entry := v.Start(row); entry < v.Start(row+1); entry++ {
			levels := uint64(v.DefAt(entry))<<8 | uint64(v.RepAt(entry))
			hashes[row] = maphash.Comparable(rowSeed, [3]uint64{hashes[row], levels, maphash.Bytes(rowSeed, v.ValueOrNil(entry))})
		}
	}
}
