package filegroup

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bucketlake/bucketlake/internal/rows/column"
)

func TestSeekingKeysAgreesWithABinarySearch(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		// Few letters make long ties, and a zero is what a short key is padded with.
		letters := func(most int) (text string) {
			for range random.IntN(most + 1) {
				text += []string{"\x00", "\x00", "a", "\xff"}[random.IntN(4)]
			}
			return text
		}
		shared := letters(20)
		keys := make([]string, 1+random.IntN(30))
		for i := range keys {
			keys[i] = shared + letters(12)
		}
		slices.Sort(keys)
		var v column.Vector
		v.Reset(column.Text)
		for _, key := range keys {
			v.Append([]byte(key), 0)
		}
		sorted := newSortedKeys(&v)
		for range 20 {
			from := random.IntN(len(keys))
			for _, key := range []string{keys[random.IntN(len(keys))], shared + letters(12), shared[:len(shared)/2] + letters(3)} {
				want, found := slices.BinarySearch(keys[from:], key)
				if got, equal := sorted.seek(from, []byte(key)); got != from+want || equal != found {
					t.Fatalf("seed %d: from row %d, %q is at %d (%t), want %d (%t)", seed, from, key, got, equal, from+want, found)
				}
			}
		}
	}
}

func TestATinyLogIsNotHeldInTheMemoryOfALargeOne(t *testing.T) {
	large := takeBlock(1 << 20)
	large.Vectors = []column.Vector{{Data: make([]byte, 1<<20)}}
	heldBlocks.Put(large)
	if takeBlock(100) == large {
		t.Error("a block of 1 MiB was given out for 100 bytes")
	}
}
