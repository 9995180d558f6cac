package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/testutil/columntest"
)

// pageHeaders walks the pages of a chunk.
func pageHeaders(t *testing.T, data []byte, m *format.ColumnMetaData) (headers []format.PageHeader) {
	t.Helper()
	for rest := data[chunkStart(m):][:m.TotalCompressedSize]; len(rest) > 0; {
		var h format.PageHeader
		n, err := decodeThrift(rest, &h)
		must(t, err)
		headers, rest = append(headers, h), rest[n+int(h.CompressedPageSize):]
	}
	return headers
}

func TestPagesAreOfTheKindsThatEveryEngineReads(t *testing.T) {
	data := write(t, Snappy, columntest.Random(seeded(1), columntest.AllTypes(), 500))
	f := open(t, data)
	seen := map[format.Encoding]bool{}
	for leaf, n := range f.Schema().Leaves() {
		for _, h := range pageHeaders(t, data, f.chunk(0, leaf)) {
			if h.CRC == 0 || (h.Type != format.DataPage && h.Type != format.DictionaryPage) {
				t.Errorf("%s has a %s with the checksum %d", n.Path, h.Type, h.CRC)
			}
			if h.Type == format.DataPage {
				seen[h.DataPageHeader.V.Encoding] = true
			}
		}
	}
	if len(seen) != 2 || !seen[format.Plain] || !seen[format.RLEDictionary] {
		t.Errorf("the encodings are %v, want plain and dictionary", seen)
	}
}

func TestStatisticsAreInTypedOrderOrAbsent(t *testing.T) {
	long := strings.Repeat("z", maxBoundLen)
	for _, c := range []struct {
		sqlType string
		values  []string
		want    string
	}{
		{"DECIMAL(4,2)", []string{"-2.50", "7.00"}, `"-2.50" to "7.00"`},
		{"DECIMAL(38,2)", []string{"-0.01", "7.00", "null", "-2.50"}, `"-2.50" to "7.00"`},
		{"INT", []string{"null", "5", "3", "9"}, `"3" to "9"`},
		{"BIGINT", []string{"-5", "null", "-9223372036854775808"}, `"-9223372036854775808" to "-5"`},
		{"DATE", []string{"2024-01-15", "1900-01-01"}, `"1900-01-01" to "2024-01-15"`},
		{"BOOLEAN", []string{"true", "null"}, `"true" to "true"`},
		{"BOOLEAN", []string{"true", "false"}, `"false" to "true"`},
		{"DOUBLE", []string{"1", "NaN", "2"}, "none"},
		{"FLOAT", []string{"NaN", "1"}, "none"},
		{"DOUBLE", []string{"Infinity", "-Infinity"}, `"-Infinity" to "Infinity"`},
		{"DOUBLE", []string{"0"}, `"-0" to "0"`},
		{"FLOAT", []string{"-0.0"}, `"-0" to "0"`},
		{"STRING", []string{"é", "z", "a"}, `"a" to "é"`},
		{"STRING", []string{"a", ""}, `"" to "a"`},
		{"STRING", []string{"", "null"}, `"" to ""`},
		{"STRING", []string{"a", long}, `"a" to "` + long + `"`},
		{"STRING", []string{"a", long + "z"}, "none"},
		{"STRING", []string{"null"}, "none"},
		{"INT", []string{"null"}, "none"},
	} {
		for _, copies := range []int{1, 100} { // plain, and from the dictionary
			values := slices.Repeat(c.values, copies)
			b := columnOf(t, c.sqlType, values...)
			stats, typ := open(t, write(t, Snappy, b)).chunk(0, 0).Statistics, b.Schema().Column("v").Type
			got := "none"
			if stats.MinValue != nil && stats.MaxValue != nil {
				got = fmt.Sprintf("%q to %q", scalar.Format(nil, typ, stats.MinValue), scalar.Format(nil, typ, stats.MaxValue))
			} else if stats.MinValue != nil || stats.MaxValue != nil {
				got = "one bound"
			}
			nulls := len(slices.DeleteFunc(values, func(v string) bool { return v != "null" }))
			if got != c.want || stats.NullCount != int64(nulls) {
				t.Errorf("%s %.40q × %d: %.80s with %d nulls, want %.80s with %d", c.sqlType, c.values, copies, got, stats.NullCount, c.want, nulls)
			}
		}
	}
}

func TestDictionaryIsUsedOnlyWhileItPays(t *testing.T) {
	// distinct values of a given length, each repeated in place
	values := func(distinct, repeats, length int) (texts []string) {
		for i := range distinct {
			texts = append(texts, slices.Repeat([]string{fmt.Sprintf("%0*d", length, i)}, repeats)...)
		}
		return texts
	}
	for name, c := range map[string]struct {
		sqlType string
		texts   []string
		indexed bool
	}{
		"one value":                  {"STRING", values(1, 50, 3), true},
		"all distinct":               {"STRING", values(100, 1, 20), false},
		"only nulls":                 {"STRING", []string{"null", "null"}, false},
		"booleans":                   {"BOOLEAN", slices.Repeat([]string{"true"}, 50), false},
		"one-byte values":            {"DECIMAL(2,0)", values(8, 50, 1), true},
		"long values, interleaved":   {"STRING", slices.Repeat(values(9, 1, 17), 9), true},
		"distinct up to the trial":   {"STRING", slices.Repeat(values(column.DictionaryTrial, 1, 9), 4), true},
		"distinct past the trial":    {"STRING", slices.Repeat(values(column.DictionaryTrial+1, 1, 9), 4), false},
		"the most values":            {"BIGINT", values(column.MaxDictionaryValues, 3, 1), true},
		"a value too many":           {"BIGINT", values(column.MaxDictionaryValues+1, 3, 1), false},
		"nearly the most bytes":      {"STRING", values(15, 2, column.MaxDictionaryBytes/16), true},
		"more bytes than are useful": {"STRING", values(17, 2, column.MaxDictionaryBytes/16), false},
	} {
		t.Run(name, func(t *testing.T) {
			b := columnOf(t, c.sqlType, c.texts...)
			data := write(t, Snappy, b, b) // the second finds what the first left behind
			for group := range 2 {
				if indexed := open(t, data).chunk(group, 0).DictionaryPageOffset > 0; indexed != c.indexed {
					t.Errorf("row group %d has a dictionary: %t", group, indexed)
				}
			}
			wantBothToRead(t, data, b, b)
		})
	}
}

func TestCopiedChunksKeepTheirBytesAndStatistics(t *testing.T) {
	s := columntest.AllTypes()
	batches := []*column.Batch{columntest.Random(seeded(1), s, 300), columntest.Random(seeded(2), s, 40)}
	original := write(t, Gzip, batches...)
	from := open(t, original)
	var out bytes.Buffer
	w := NewWriter(&out, s, Zstd)
	for _, group := range []int{1, 0} {
		_, err := io.WriteString(w, "bytes that readers pass over")
		must(t, err)
		for leaf := range s.Leaves() {
			if leaf%3 == 0 {
				must(t, w.WriteVector(&batches[group].Vectors()[leaf]))
			} else {
				must(t, w.CopyChunk(from, group, leaf))
			}
		}
		w.EndRowGroup(batches[group].Rows())
	}
	must(t, w.Close())
	wantBothToRead(t, out.Bytes(), batches[1], batches[0])
	for leaf, to := 1, open(t, out.Bytes()); leaf < len(s.Leaves()); leaf += 3 {
		a, b := from.chunk(0, leaf), to.chunk(1, leaf)
		if !bytes.Equal(original[chunkStart(a):][:a.TotalCompressedSize], out.Bytes()[chunkStart(b):][:b.TotalCompressedSize]) ||
			fmt.Sprint(a.Statistics) != fmt.Sprint(b.Statistics) || to.Codec(1, leaf) != Gzip {
			t.Errorf("%s changed in the copy", s.Leaves()[leaf].Path)
		}
	}
}

func TestConstantAndKeptChunksReadAsOrdinaryOnes(t *testing.T) {
	kept := columnOf(t, "STRING", "a", "null", "b")
	var out bytes.Buffer
	var chunk Chunk
	w := NewWriter(&out, kept.Schema(), Snappy)
	must(t, w.WriteAndKeep(&chunk, &kept.Vectors()[0]))
	w.EndRowGroup(3)
	must(t, w.WriteConstant("", 70))
	w.EndRowGroup(70)
	must(t, w.WriteChunk(&chunk))
	w.EndRowGroup(3)
	must(t, w.WriteConstant("x", 1))
	w.EndRowGroup(1)
	must(t, w.Close())
	wantBothToRead(t, out.Bytes(), kept, columnOf(t, "STRING", make([]string, 70)...), kept, columnOf(t, "STRING", "x"))
}

func TestFooterKeepsMetadataAndOrder(t *testing.T) {
	b := columnOf(t, "INT", "1")
	var out bytes.Buffer
	w := NewWriter(&out, b.Schema(), Snappy)
	w.SortedBy([]int{0})
	w.SetMetadata("k", strings.Repeat("v", 2*tailLen))
	must(t, errors.Join(w.WriteBatch(column.NewBatch(b.Schema())), w.WriteBatch(b), w.Close()))
	f := open(t, out.Bytes())
	if len(f.Metadata("k")) != 2*tailLen || f.Metadata("other") != "" || !f.Native() || w.Size() != int64(out.Len()) {
		t.Errorf("metadata of %d bytes, native %t, size %d of %d", len(f.Metadata("k")), f.Native(), w.Size(), out.Len())
	}
	if f.RowGroups() != 1 || !slices.Equal(f.footer.RowGroups[0].SortingColumns, []format.SortingColumn{{NullsFirst: true}}) {
		t.Errorf("the row groups are %+v", f.footer.RowGroups)
	}
}

func TestFileWithNoRowsKeepsItsSchema(t *testing.T) {
	f := open(t, write(t, Snappy, column.NewBatch(columntest.AllTypes())))
	if f.RowGroups() != 0 || !f.Schema().Equal(columntest.AllTypes()) {
		t.Errorf("%d row groups of %s", f.RowGroups(), f.Schema())
	}
}

func TestFailedOutputIsReported(t *testing.T) {
	r, out := io.Pipe()
	must(t, r.Close())
	b := columnOf(t, "INT", "1")
	w := NewWriter(out, b.Schema(), Snappy)
	if err := errors.Join(w.WriteBatch(b), w.Close()); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
