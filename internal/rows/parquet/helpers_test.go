package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"runtime/metrics"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/testutil/columntest"
)

const ampleMemory = 64 << 20

var writableCodecs = []Codec{Snappy, Zstd, Gzip}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

func parseSchema(t testing.TB, sql string) *schema.Schema {
	t.Helper()
	s, err := schema.ParseSQL(sql)
	must(t, err)
	return s
}

// columnOf returns a batch with the one column v. The text "null" is a null.
func columnOf(t testing.TB, sqlType string, texts ...string) *column.Batch {
	t.Helper()
	b := column.NewBatch(parseSchema(t, "v "+sqlType))
	n := b.Schema().Column("v")
	for _, text := range texts {
		if text == "null" {
			b.AppendNull(n, 0)
			continue
		}
		value, err := scalar.Parse(nil, n.Type, []byte(text))
		must(t, err)
		b.Leaf(n).Append(value, 0)
	}
	return b
}

// write returns a file with a row group for each batch.
func write(t testing.TB, codec Codec, batches ...*column.Batch) []byte {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out, batches[0].Schema(), codec)
	for _, b := range batches {
		must(t, w.WriteBatch(b))
	}
	must(t, w.Close())
	return out.Bytes()
}

func openBytes(data []byte) (*File, error) {
	return Open(bytes.NewReader(data), int64(len(data)), "test.parquet")
}

func open(t testing.TB, data []byte) *File {
	t.Helper()
	f, err := openBytes(data)
	must(t, err)
	return f
}

// eachBatch reads every row group as target, until use returns false.
func eachBatch(f *File, target *schema.Schema, memory int, use func(*column.Batch) bool) error {
	for group := range f.RowGroups() {
		r, err := f.NewReader(group, target, memory)
		if err != nil {
			return err
		}
		var b *column.Batch
		for b, err = r.Next(); err == nil && use(b); {
			b, err = r.Next()
		}
		if r.Close(); !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

func readLines(f *File, target *schema.Schema, memory int) (lines []string, err error) {
	err = eachBatch(f, target, memory, func(b *column.Batch) bool {
		lines = append(lines, columntest.Lines(b)...)
		return true
	})
	return lines, err
}

func wantLines(t testing.TB, f *File, target *schema.Schema, memory int, want ...string) {
	t.Helper()
	got, err := readLines(f, target, memory)
	must(t, err)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("row %d:\n got %.2000s\nwant %.2000s", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}

func wantBatches(t testing.TB, f *File, memory int, batches ...*column.Batch) {
	t.Helper()
	var want []string
	for _, b := range batches {
		want = append(want, columntest.Lines(b)...)
	}
	wantLines(t, f, batches[0].Schema(), memory, want...)
}

// allocated returns about how many bytes run allocates. No test here is parallel.
func allocated(run func()) uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	run()
	metrics.Read(sample)
	return sample[0].Value.Uint64() - before
}

// withFooter returns a copy of a file whose footer has been through change, and which has no seal.
func withFooter(t testing.TB, data []byte, change func(*format.FileMetaData)) []byte {
	t.Helper()
	footer := open(t, data).footer
	footer.Schema = slices.Clone(footer.Schema) // other files share it
	change(&footer)
	return appendFooter(t, slices.Clone(bytes.TrimSuffix(data[:footerStart(data)], []byte(sealMagic))), &footer)
}

func footerStart(data []byte) int {
	end := len(data) - trailerLen
	return end - int(binary.LittleEndian.Uint32(data[end:]))
}

func appendFooter(t testing.TB, body []byte, footer *format.FileMetaData) []byte {
	t.Helper()
	encoded, err := encodeThrift(footer)
	must(t, err)
	return append(binary.LittleEndian.AppendUint32(append(body, encoded...), uint32(len(encoded))), magic...)
}

// page is a page as it is stored. Its header's compressed size is filled in.
type page struct {
	header format.PageHeader
	stored []byte
}

// fileOfPages returns a file like model, which has one chunk, with other pages.
func fileOfPages(t testing.TB, model *column.Batch, codec format.CompressionCodec, pages ...page) []byte {
	t.Helper()
	return withPages(t, write(t, Snappy, model), codec, pages...)
}

// withPages is fileOfPages for a file.
func withPages(t testing.TB, data []byte, codec format.CompressionCodec, pages ...page) []byte {
	t.Helper()
	footer, body := open(t, data).footer, []byte(magic)
	for _, p := range pages {
		p.header.CompressedPageSize = int32(len(p.stored))
		header, err := encodeThrift(&p.header)
		must(t, err)
		body = slices.Concat(body, header, p.stored)
	}
	m := &footer.RowGroups[0].Columns[0].MetaData
	m.Codec, m.DictionaryPageOffset, m.DataPageOffset, m.TotalCompressedSize = codec, 0, int64(len(magic)), int64(len(body)-len(magic))
	return appendFooter(t, body, &footer)
}

// sameEntries compares two vectors bit for bit.
func sameEntries(a, b *column.Vector) bool {
	same := a.Len == b.Len && bytes.Equal(a.Data, b.Data) && slices.Equal(a.Offsets, b.Offsets) && slices.Equal(a.Starts, b.Starts)
	for e := 0; same && e < a.Len; e++ {
		same = a.DefAt(e) == b.DefAt(e) && a.RepAt(e) == b.RepAt(e)
	}
	return same
}
