package parquet

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/testutil/columntest"
)

// withAllFields returns a file whose footer has all that a Writer can put there.
func withAllFields(t testing.TB, batches ...*column.Batch) []byte {
	var out bytes.Buffer
	w := NewWriter(&out, batches[0].Schema(), Snappy)
	w.SortedBy([]int{0})
	w.SetMetadata("note", "text")
	w.SetMetadata("empty", "")
	for _, b := range batches {
		must(t, w.WriteBatch(b))
	}
	must(t, w.Close())
	return out.Bytes()
}

func footerOf(data []byte) []byte { return data[footerStart(data) : len(data)-trailerLen] }

// ownDecoders reports whether the decoders without reflection take data as a footer
// and as a page header. What they take, the general one must decode to the same.
func ownDecoders(t *testing.T, data []byte) (footer bool, headerLen int) {
	t.Helper()
	var own, general File
	if footer = own.decodeOwnFooter(data); footer {
		must(t, general.decodeFooter(data, false))
		got, _ := encodeThrift(&own.footer)
		want, _ := encodeThrift(&general.footer)
		if !bytes.Equal(got, want) || !reflect.DeepEqual(own.schema.Fields(), general.schema.Fields()) {
			t.Fatalf("the footer is\n%+v, want\n%+v", own.footer, general.footer)
		}
	}
	var got, want format.PageHeader
	r := ownThrift{data: data}
	r.pageHeader(&got)
	if r.failed {
		return footer, 0
	}
	n, err := decodeAnyThrift(data, &want)
	if err != nil || n != len(data)-len(r.data) || !reflect.DeepEqual(got, want) {
		t.Fatalf("the header is %+v, want %+v in %d bytes (%v)", got, want, n, err)
	}
	return footer, n
}

// The general decoder would hide it if a Writer gained a field that the others do not know.
func TestAllThatAWriterWritesIsDecodedWithoutReflection(t *testing.T) {
	s := columntest.AllTypes()
	for seed, rows := range []int{0, 1, 300} {
		b := columntest.Random(seeded(seed), s, rows)
		for _, data := range [][]byte{write(t, Snappy, b), withAllFields(t, b, b, b, b, b)} {
			if taken, _ := ownDecoders(t, footerOf(data)); !taken {
				t.Errorf("the footer of %d rows was not taken", rows)
			}
			f := open(t, data)
			for leaf := 0; leaf < len(f.leaves) && rows > 0; leaf++ {
				for _, start := range []int64{chunkStart(f.chunk(0, leaf)), f.chunk(0, leaf).DataPageOffset} {
					if _, n := ownDecoders(t, data[start:]); n == 0 {
						t.Errorf("a page header of %s was not taken", s.Leaves()[leaf].Path)
					}
				}
			}
		}
	}
}

func TestADamagedFooterIsLeftToTheGeneralDecoderOrDecodedAlike(t *testing.T) {
	data := withAllFields(t, columnOf(t, "STRING", "a", "a", "a", "b"))
	for _, message := range [][]byte{footerOf(data), data[len(magic):][:40]} {
		for at := range message {
			ownDecoders(t, message[:at])
			for bit := range 8 {
				damaged := bytes.Clone(message)
				damaged[at] ^= 1 << bit
				ownDecoders(t, damaged)
			}
		}
	}
}

func FuzzOwnThrift(f *testing.F) {
	data := withAllFields(f, smallBatch(f))
	f.Add(footerOf(data))
	f.Add(data[len(magic):][:40])
	f.Fuzz(func(t *testing.T, data []byte) { ownDecoders(t, data) })
}

func TestASharedSchemaOutlastsTheFileThatItCameFrom(t *testing.T) {
	b := columntest.Random(seeded(1), parseSchema(t, "only_in_this_test STRING"), 3)
	data := write(t, Snappy, b)
	first := bytes.Clone(data)
	_, err := OpenBytes(first, "first")
	must(t, err)
	clear(first)
	wantBatches(t, open(t, data), 1<<20, b)
}

func TestAWholeReaderFollowsEachFilesSchema(t *testing.T) {
	target := parseSchema(t, "a BIGINT, b ARRAY<STRING>, c STRING")
	whole, got := NewWholeReader(target), column.NewBatch(target)
	for seed, columns := range []string{"a BIGINT, b ARRAY<STRING>, c STRING", "c STRING, a INT", "x DOUBLE, b ARRAY<STRING>"} {
		f := open(t, write(t, Snappy, columntest.Random(seeded(seed), parseSchema(t, columns), 500)))
		must(t, whole.Read(got.Vectors(), f, 0, 1<<20))
		wantLines(t, f, target, 1<<20, columntest.Lines(got)...)
		if size, err := whole.Size(f); err != nil || size < int64(got.Size())*3/4 || size > 2*int64(got.Size()) {
			t.Errorf("%s: %d bytes were foreseen, and %d read (%v)", columns, size, got.Size(), err)
		}
	}
}
