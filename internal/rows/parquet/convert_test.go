package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	oracle "github.com/parquet-go/parquet-go"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/testutil/columntest"
)

// fileWithBadValues has 100 rows, of which 40, 41, 42 and 99 do not fit the schema.
func fileWithBadValues(t *testing.T) (*File, *schema.Schema) {
	type row struct {
		N    int64   `parquet:"n"`
		At   int64   `parquet:"at,timestamp(nanosecond)"`
		List []int64 `parquet:"list,list"`
	}
	rows := make([]row, 100)
	rows[40].List = []int64{1, 1 << 40, 1 << 41, 2}
	rows[41].At = 1
	rows[42].N, rows[42].At = 1<<40, 1
	rows[99].N = 1 << 40
	var out bytes.Buffer
	must(t, oracle.Write(&out, rows))
	return open(t, out.Bytes()), parseSchema(t, "n INT, at TIMESTAMP, list ARRAY<INT>")
}

func TestEarliestBadRowIsBlamedWhateverTheBatchSize(t *testing.T) {
	f, target := fileWithBadValues(t)
	for _, memory := range []int{0, 1000, ampleMemory} {
		_, err := readLines(f, target, memory)
		if bad, ok := errors.AsType[*fault.RowError](err); !ok || bad.Row != 40 || bad.Column != "list.element" {
			t.Errorf("with %d bytes: got %v", memory, err)
		}
	}
}

// readPastBadValues returns the rows of the first row group, and the row and column of each report.
func readPastBadValues(t *testing.T, f *File, target *schema.Schema, memory int) (lines, reports []string) {
	t.Helper()
	r, err := f.NewReader(0, target, memory)
	must(t, err)
	defer r.Close()
	r.OnBadValue = func(e *fault.RowError) { reports = append(reports, fmt.Sprint(e.Row, " ", e.Column)) }
	for {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return lines, reports
		}
		must(t, err)
		lines = append(lines, columntest.Lines(b)...)
	}
}

func TestBadValuesAreReportedInOrderAndBecomeNull(t *testing.T) {
	f, target := fileWithBadValues(t)
	want := slices.Repeat([]string{"n=0 at=1970-01-01T00:00:00Z list=[]"}, 100)
	want[40] = "n=0 at=1970-01-01T00:00:00Z list=[1 null null 2]"
	want[41] = "n=0 at=null list=[]"
	want[42] = "n=null at=null list=[]"
	want[99] = "n=null at=1970-01-01T00:00:00Z list=[]"
	for _, memory := range []int{0, ampleMemory} {
		lines, reports := readPastBadValues(t, f, target, memory)
		if !slices.Equal(lines, want) || !slices.Equal(reports, []string{"40 list.element", "41 at", "42 n", "99 n"}) {
			t.Errorf("with %d bytes: got the reports %q and rows %q", memory, reports, lines)
		}
	}
}

func TestBadValueInAFieldThatIsNotReadDoesNotMatter(t *testing.T) {
	type inner struct {
		At int64 `parquet:"at,timestamp(nanosecond)"`
	}
	type row struct {
		S *inner `parquet:"s"`
	}
	var out bytes.Buffer
	must(t, oracle.Write(&out, []row{{&inner{1}}, {}}))
	wantLines(t, open(t, out.Bytes()), parseSchema(t, "s STRUCT<other: INT>"), ampleMemory, "s={other=null}", "s=null")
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
