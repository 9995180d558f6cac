package column_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bucketlake/bucketlake/internal/rows/column"
)

// repeated draws from a few values, among them ones that differ only in their length or past their sixteenth byte.
func repeated(rng *rand.Rand, shape column.Shape, rows int, nulls bool) *column.Vector {
	long := strings.Repeat("x", 60)
	values := []string{"", "\x00", "a", "a\x00", "fifteen letters", "fifteen letters!", "fifteen letters?", long + "a", long + "b"}
	for i := 0; shape.Width > 0 && i < len(values); i++ {
		values[i] = strings.Repeat("\x00", shape.Width-1) + string(rune(i))
	}
	v := new(column.Vector)
	v.Reset(shape)
	for range rows {
		if nulls && rng.IntN(5) == 0 {
			v.AppendNull(0, 0)
		} else {
			v.Append([]byte(values[rng.IntN(len(values))]), 0)
		}
	}
	return v
}

func wantSame(t *testing.T, what string, got, want *column.Vector) {
	t.Helper()
	for e := range max(got.Len, want.Len) {
		if got.Len != want.Len || got.IsNull(e) != want.IsNull(e) || !bytes.Equal(got.ValueOrNil(e), want.ValueOrNil(e)) || got.RowSize(e) != want.RowSize(e) {
			t.Fatalf("%s: entry %d of %d differs", what, e, want.Len)
		}
	}
}

func TestCodedVectorsReadAsPlainOnes(t *testing.T) {
	var d column.Dictionary
	for seed := range uint64(30) {
		rng, nulls := seeded(seed), seed%2 == 0
		shape := column.Shape{Width: []int{0, 7, 16}[seed%3], MaxDef: 1}
		empty := func() *column.Vector { return repeated(rng, shape, 0, false) }
		plain := []*column.Vector{repeated(rng, shape, 200, nulls), nil, repeated(rng, shape, 200, false)}
		coded := []*column.Vector{empty(), nil, empty()}
		if !d.Code(coded[0], plain[0]) || !d.Code(coded[2], plain[2]) {
			t.Fatal("repeated values are not coded")
		}
		wantSame(t, "coded", coded[0], plain[0])
		refs, own, all := make([]column.Ref, 150), make([]column.Ref, 150), make([]uint32, 150)
		spans := make([]column.Span, len(refs))
		for i := range refs {
			refs[i] = column.Ref{Source: 2 * rng.Uint32N(2), Row: rng.Uint32N(200)}
			own[i], all[i], spans[i] = column.Ref{Row: refs[i].Row}, uint32(i), column.Span{Source: refs[i].Source, First: refs[i].Row, End: refs[i].Row + 1}
		}
		got, want := empty(), empty()
		if err := errors.Join(got.Permute(coded[0], own), want.Gather(plain, own)); err != nil {
			t.Fatal(err)
		}
		wantSame(t, "permuted", got, want)
		if !got.Matches(plain, own, all) || !want.Matches(coded, own, all) || got.Matches(coded, refs, all) {
			t.Fatal("Matches is wrong")
		}
		if err := errors.Join(got.Gather(coded, refs), want.Gather(plain, refs)); err != nil {
			t.Fatal(err)
		}
		wantSame(t, "gathered", got, want)
		if err := got.Splice(coded, spans); err != nil || !got.Patch(coded, refs, all) {
			t.Fatal("cannot splice or patch", err)
		}
		wantSame(t, "spliced", got, want)
		if d.Gather(coded, refs) == nulls {
			t.Fatalf("with nulls %t, Gather gives %t", nulls, nulls)
		} else if !nulls {
			wantIndexed(t, &d, want)
		}
	}
}

func wantIndexed(t *testing.T, d *column.Dictionary, v *column.Vector) {
	t.Helper()
	distinct, indexes := map[string]bool{}, d.Indexes
	for e := range v.Len {
		if v.IsNull(e) {
			continue
		}
		if !bytes.Equal(d.Values.Value(int(indexes[0])), v.Value(e)) {
			t.Fatalf("entry %d is %x, not %x", e, d.Values.Value(int(indexes[0])), v.Value(e))
		}
		distinct[string(v.Value(e))], indexes = true, indexes[1:]
	}
	if len(indexes) > 0 || len(distinct) != d.Values.Len {
		t.Fatalf("%d indexes too many, and %d values for %d", len(indexes), d.Values.Len, len(distinct))
	}
}

func TestADictionaryHasEachNumberOnce(t *testing.T) {
	var d column.Dictionary // reused, so that what is left of another vector would show
	for seed := range uint64(300) {
		rng := seeded(seed)
		width := 1 + rng.IntN(16)
		first := []int64{0, -100, 65_500, math.MaxInt32 - 100, math.MaxInt64 - 100, math.MinInt64}[rng.IntN(6)]
		step := []int64{1, 1, 3, 1 << 16, 1 << 40}[rng.IntN(5)]
		v := &column.Vector{Shape: column.Shape{Width: width, MaxDef: 1}}
		for range 300 + rng.IntN(3000) {
			value := binary.BigEndian.AppendUint64(make([]byte, 8), uint64(first+step*rng.Int64N(200)))[16-width:]
			if width == 4 || width == 8 {
				slices.Reverse(value)
			}
			if seed%5 == 0 && rng.IntN(9) == 0 {
				value = nil
			}
			v.AppendOrNull(value)
		}
		if !d.Build(v) {
			t.Fatalf("seed %d: 200 values are too many", seed)
		}
		wantIndexed(t, &d, v)
	}
}
