package literal

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
)

var types = []schema.Type{
	{Kind: schema.Boolean}, {Kind: schema.Int}, {Kind: schema.BigInt}, {Kind: schema.Float}, {Kind: schema.Double},
	{Kind: schema.Date}, {Kind: schema.Timestamp},
	schema.DecimalOf(2, 2), schema.DecimalOf(9, 0), schema.DecimalOf(18, 2), schema.DecimalOf(38, 4), schema.DecimalOf(38, 30),
}

func checkAgainstScalar(t *testing.T, text string) {
	t.Helper()
	for _, typ := range types {
		p := NewParser(typ, Style{})
		got, err := p.Parse([]byte("kept"), []byte(text))
		want, wantErr := scalar.Parse([]byte("kept"), typ, []byte(text))
		// The parser takes more spellings, but a number that is only digits has no other.
		plainNumber := typ.Kind.Numeric() && strings.Trim(text, "0123456789") == ""
		if (wantErr == nil && (err != nil || !bytes.Equal(got, want))) || (wantErr != nil && err == nil && plainNumber) {
			t.Fatalf("%q as %s: got %x, %v; want %x, %v", text, typ, got, err, want, wantErr)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"true", "-0", "-12.50", "2147483648", "-2147483648", "9007199254740993", "0.30000000000000004", "1.", "-",
		"2024-02-29", "1900-02-29", "0000-01-01", "2024-01-15 10:30:00.123456-02:30", "2024-01-15T23:59:60Z",
	} {
		f.Add(seed)
	}
	f.Fuzz(checkAgainstScalar)
}

func TestRandomNumbers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	digits := func() string { return fmt.Sprintf("%020d", rng.Uint64())[rng.IntN(20):] }
	for range testenv.Pick(t, 1000, 5000) {
		whole := []string{"", "-"}[rng.IntN(2)] + digits()
		checkAgainstScalar(t, whole)
		checkAgainstScalar(t, whole+"."+digits())
	}
}

func TestDatesWithTheYearLastAreReadAsWhenRespelled(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range testenv.Pick(t, 2000, 50_000) {
		text := fmt.Appendf(nil, "%d/%02d/%04d", rng.IntN(33), rng.IntN(33), []int{0, 1900, 2000, 2023, 2024}[rng.IntN(5)])
		p := NewParser(schema.Type{Kind: schema.Date}, Style{Order: Order(rng.IntN(3))})
		general := p
		got, err := p.Parse(nil, text)
		want, wantErr := general.parseRespelled(nil, text)
		if !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) || p.Seen != general.Seen {
			t.Fatalf("%s in order %d: got %x, %v, %b; want %x, %v, %b", text, p.style.Order, got, err, p.Seen, want, wantErr, general.Seen)
		}
	}
}

func TestRandomTimes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	layouts := []string{time.DateOnly, time.DateTime, time.RFC3339Nano, "2006-01-02 15:04:05.999Z07", "2006-01-02T15:04:05.999999Z07:00"}
	for range testenv.Pick(t, 1000, 5000) {
		at := time.Unix(rng.Int64N(315e9)-62e9, rng.Int64N(1e9)).In(time.FixedZone("", (rng.IntN(49)-24)*1800))
		text := []byte(at.Format(layouts[rng.IntN(len(layouts))]))
		checkAgainstScalar(t, string(text))
		text[rng.IntN(len(text))] = "0123456789-:. x"[rng.IntN(15)]
		checkAgainstScalar(t, string(text))
	}
}
