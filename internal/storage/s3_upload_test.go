package storage

import "testing"

func TestPartSizesReachFiveTebibytes(t *testing.T) {
	var total int64
	for n := range maxParts {
		size := partSize(n)
		if size < 5<<20 || size > 5<<30 {
			t.Fatalf("part %d has %d bytes, which S3 refuses", n+1, size)
		}
		total += size
	}
	if total < 5<<40 {
		t.Errorf("all parts hold only %d bytes", total)
	}
}
