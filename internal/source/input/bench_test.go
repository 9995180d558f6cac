package input

import (
	"os"
	"testing"
)

// BenchmarkFile measures one worker on the file that BUCKETLAKE_BENCH_INPUT names.
func BenchmarkFile(b *testing.B) {
	name := os.Getenv("BUCKETLAKE_BENCH_INPUT")
	if name == "" {
		b.Skip("set BUCKETLAKE_BENCH_INPUT to a file")
	}
	in, err := Open(b.Context(), []string{name}, Options{Parallel: 1, Partial: true})
	if err != nil {
		b.Fatal(err)
	}
	defer in.Close()
	inferred, err := in.Infer(b.Context(), nil)
	if err != nil {
		b.Fatal(err)
	}
	in.SetTable(Table{Guessed: inferred.Order})
	measure := func(name string, step func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(in.Size())
			b.ReportAllocs()
			for b.Loop() {
				if err := step(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	measure("infer", func() error { _, err := in.Infer(b.Context(), nil); return err })
	measure("read", func() error { return in.Read(b.Context(), inferred.Schema, discard) })
	measure("both", func() error {
		_, err := in.InferWith(b.Context(), nil, &Trial{Sample: in, Target: inferred.Schema, NewSink: discard})
		return err
	})
}
