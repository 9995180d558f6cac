package merge

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bucketlake/bucketlake/internal/rows/column"
)

var testFormat = &Format{Shapes: []column.Shape{column.Text, ArrivalShape}, Arrival: 1}

type testRow struct {
	key     []byte
	arrival uint64
}

// randomBlocks makes keys that share long prefixes, end in zeros and repeat.
func randomBlocks(rng *rand.Rand) (spans []Span, rows []testRow) {
	prefix, letters := bytes.Repeat([]byte("p"), rng.IntN(20)), []byte{0, 1, 0x7F, 0xFF}[:1+rng.IntN(4)]
	for range 1 + rng.IntN(12) {
		b := new(Block)
		b.Reset(testFormat)
		for range 1 + rng.IntN(400) {
			row := testRow{slices.Clone(prefix), rng.Uint64()}
			for range rng.IntN(14) {
				row.key = append(row.key, letters[rng.IntN(len(letters))])
			}
			b.Vectors[0].Append(row.key, 0)
			b.Vectors[1].Append(binary.LittleEndian.AppendUint64(nil, row.arrival), 0)
			rows = append(rows, row)
		}
		spans = append(spans, Span{b, 0, uint32(b.Rows())})
	}
	slices.SortFunc(rows, func(a, b testRow) int { return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(a.arrival, b.arrival)) })
	return spans, rows
}

func TestSortAndMergeOrderByKeyThenArrival(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		spans, want := randomBlocks(rng)
		var runs []Run
		for _, span := range spans {
			runs = append(runs, Sort(testFormat, []Span{span}).Blocks(1+rng.IntN(2000)))
		}
		merged, err := Runs(testFormat, runs)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range []*Cursor{Sort(testFormat, spans), merged} {
			for i, row := range want {
				if !c.Valid() || !bytes.Equal(c.Key(), row.key) || binary.LittleEndian.Uint64(c.Value(c.Ref(), 1)) != row.arrival {
					t.Fatalf("seed %d: row %d is not %v", seed, i, row)
				}
				ref, singles := c.Ref(), c.Singles(1)
				if err := c.Advance(); err != nil {
					t.Fatal(err)
				}
				repeats := i+1 < len(want) && bytes.Equal(want[i+1].key, row.key)
				if c.Continues(ref) != repeats || repeats && len(singles) > 0 {
					t.Fatalf("seed %d: the key of row %d repeats: %t", seed, i, repeats)
				}
				c.Release()
			}
			if c.Valid() {
				t.Fatalf("seed %d: more than %d rows", seed, len(want))
			}
		}
	}
}

// Sorted input reaches a sorter in batches that several goroutines add in any order.
func TestSortedSpansAreOrderedWhetherOrNotTheyOverlap(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 1))
		var spans []Span
		var want []uint64 // the arrivals
		key := rng.Uint64N(1 << rng.IntN(60))
		for range 1 + rng.IntN(6) {
			b := new(Block)
			b.Reset(testFormat)
			key -= seed % 2 // in every other case, a batch starts with the last key of the one before
			for range 1 + rng.IntN(40) {
				key++
				want = append(want, uint64(len(want)))
				b.Vectors[0].Append(binary.BigEndian.AppendUint64([]byte{1}, key+9), 0)
				b.Vectors[1].Append(binary.LittleEndian.AppendUint64(nil, want[len(want)-1]), 0)
			}
			spans = append(spans, Span{b, 0, uint32(b.Rows())})
		}
		rng.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
		c := Sort(testFormat, spans)
		var got []uint64
		for _, ref := range c.Rest() {
			got = append(got, binary.LittleEndian.Uint64(c.Value(ref, 1)))
		}
		if repeats := slices.Contains(c.repeats, true); !slices.Equal(got, want) || repeats != (seed%2 == 1 && len(spans) > 1) {
			t.Fatalf("seed %d: got %v, with repeats %t", seed, got, repeats)
		}
	}
}

func TestSinglesEndBeforeTheFirstKeyThatRepeats(t *testing.T) {
	for seed := range uint64(20) {
		spans, rows := randomBlocks(rand.New(rand.NewPCG(seed, 2)))
		c := Sort(testFormat, spans)
		for at := 0; at < len(rows); {
			want := 0
			for i := at; want < 5 && i < len(rows) && (i+1 == len(rows) || !bytes.Equal(rows[i].key, rows[i+1].key)); i++ {
				want++
			}
			if got := c.Singles(5); len(got) != want {
				t.Fatalf("seed %d, row %d: %d singles, want %d", seed, at, len(got), want)
			}
			for more := true; more; {
				ref := c.Ref()
				c.Skip(1)
				at++
				more = c.Continues(ref)
				if more != (at < len(rows) && bytes.Equal(rows[at].key, rows[at-1].key)) {
					t.Fatalf("seed %d: row %d continues its key: %t", seed, at, more)
				}
			}
		}
	}
}
