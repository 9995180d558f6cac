package hash

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"unicode/utf16"
)

func TestStringHashFoldsUTF16Units(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		runes := make([]rune, rng.IntN(40))
		for i := range runes {
			runes[i] = []rune{rng.Int32N(0x80), 0x7F}[rng.IntN(2)]
			if rng.IntN(20) == 0 {
				runes[i] = []rune{0x80, 'é', '日', 0xFFFD, 0xFFFF, 0x10000, '😀', 0x10FFFF}[rng.IntN(8)]
			}
		}
		var want int32
		for _, unit := range utf16.Encode(runes) {
			want = 31*want + int32(unit)
		}
		if got := stringHash([]byte(string(runes))); got != want {
			t.Fatalf("%q hashes to %d, want %d", string(runes), got, want)
		}
	}
}

func TestAnIntegerHashesAsItsText(t *testing.T) {
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for n := int64(1); n < 1e18; n *= 10 {
		numbers = append(numbers, n-1, n, 7*n+3, -n, 1-n)
	}
	for _, n := range numbers {
		if got, want := ListHash(-5).WithInteger(n), ListHash(-5).With(strconv.AppendInt(nil, n, 10)); got != want {
			t.Errorf("%d: got %d, want %d", n, got, want)
		}
	}
}
