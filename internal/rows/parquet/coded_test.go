package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	other "github.com/parquet-go/parquet-go"

	"github.com/bucketlake/bucketlake/internal/testutil/columntest"
)

// Another library writes the file, with a dictionary that fills up, so that plain pages follow indexed ones.
func TestCodedBatchesHaveTheRowsAndSizesOfPlainOnes(t *testing.T) {
	type row struct {
		Status  *string  `parquet:"status,dict,optional"`
		Growing string   `parquet:"growing,dict"`
		Price   int64    `parquet:"price,dict,decimal(2:15)"`
		Small   int32    `parquet:"small,dict,decimal(1:5)"`
		Wide    [16]byte `parquet:"wide,dict,decimal(2:38)"`
	}
	rng := seeded(1)
	var file bytes.Buffer
	w := other.NewGenericWriter[row](&file, other.PageBufferSize(2<<10), other.DictionaryMaxBytes(2<<10))
	for i := range 6000 {
		r := row{Growing: fmt.Sprint("value ", rng.IntN(5+max(i-4000, 0))), Price: rng.Int64N(20) - 10, Small: rng.Int32N(20) - 10}
		r.Wide[15] = byte(rng.IntN(20))
		if i/700 != 3 && rng.IntN(4) > 0 {
			r.Status = new([]string{"", "paid", "a value of more than 16 bytes"}[rng.IntN(3)])
		}
		_, err := w.Write([]row{r})
		must(t, err)
	}
	must(t, w.Close())
	f := open(t, file.Bytes())
	wasCoded := make([]bool, len(f.Schema().Leaves()))
	for _, budget := range []int{64 << 10, 512 << 10, 64 << 20} {
		plain, err := f.NewReader(0, f.Schema(), budget)
		must(t, err)
		coded, err := f.NewReader(0, f.Schema(), budget)
		must(t, err)
		coded.AllowCodes()
		for {
			want, err := plain.Next()
			got, codedErr := coded.Next()
			if errors.Is(err, io.EOF) && errors.Is(codedErr, io.EOF) {
				break
			}
			must(t, errors.Join(err, codedErr))
			if !slices.Equal(columntest.Lines(got), columntest.Lines(want)) || got.Size() != want.Size() {
				t.Fatalf("within %d bytes, a batch of %d rows differs", budget, want.Rows())
			}
			for leaf, v := range got.Vectors() {
				wasCoded[leaf] = wasCoded[leaf] || len(v.Codes) > 0
			}
		}
	}
	if slices.Contains(wasCoded, false) {
		t.Errorf("the columns that were ever coded are %v", wasCoded)
	}
}
