package parquet

import "github.com/klauspost/compress/snappy"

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

func TestDecimalsFromIntegersAreThoseOfTheGeneralConversion(t *testing.T) {
	for seed := range 400 {
		rng := seeded(seed)
		to := schema.DecimalOf(1+rng.IntN(18), 0)
		src := &column.Vector{Shape: column.Shape{Width: 4 + 4*(seed%2), MaxDef: 1}}
		want := &column.Vector{Shape: column.Shape{Width: to.Width(), MaxDef: 1}}
		got, fits := &column.Vector{Shape: want.Shape}, true
		for range 1 + rng.IntN(6) {
			value := scalar.AppendInt64(nil, int64(rng.Uint64())>>max(63-8*to.Width()+rng.IntN(5), 0))[:src.Width]
			decimal, err := toDecimal(to, true)(nil, value)
			if rng.IntN(6) == 0 {
				value, decimal, err = nil, nil, nil
			}
			fits = fits && err == nil
			src.AppendOrNull(value)
			want.AppendOrNull(decimal)
		}
		if ok := appendDecimals(got, src); ok != fits || ok && !columntest.Same(got, want) {
			t.Fatalf("seed %d: %x as %s gives %x, %t", seed, src.Data, to, got.Data, ok)
		}
	}
}
