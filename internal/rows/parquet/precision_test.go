package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/column"
)

func TestAnInputsDecimalWithMoreDigitsThanItsTypeIsABadValue(t *testing.T) {
	// Each pair of precisions has values of one width.
	for _, precisions := range [][2]int{{5, 6}, {15, 16}, {20, 21}} {
		nines, tooLong := strings.Repeat("9", precisions[0]), "1"+strings.Repeat("0", precisions[0])
		texts := slices.Repeat([]string{nines, tooLong, "-" + nines, "-" + tooLong}, 100)
		b := columnOf(t, fmt.Sprintf("DECIMAL(%d,0)", precisions[1]), texts...)
		declared := column.NewBatch(parseSchema(t, fmt.Sprintf("v DECIMAL(%d,0)", precisions[0])))
		copy(declared.Vectors(), b.Vectors())
		data := write(t, Snappy, declared)
		f, err := OpenInput(bytes.NewReader(data), int64(len(data)), "in", Options{})
		must(t, err)
		r, err := f.NewReader(0, f.Schema(), 1<<20)
		must(t, err)
		r.AllowCodes()
		var bad []int
		r.OnBadValue = func(e *fault.RowError) { bad = append(bad, e.Row) }
		for err == nil {
			_, err = r.Next()
		}
		if !errors.Is(err, io.EOF) || len(bad) != len(texts)/2 || slices.ContainsFunc(bad, func(row int) bool { return row%2 == 0 }) {
			t.Errorf("precision %d: got the rows %v, and %v", precisions[0], bad, err)
		}
	}
}
