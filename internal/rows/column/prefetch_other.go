//go:build !amd64 || purego

package column

// prefetch brings the first, middle and last bytes of each value into the cache. A loop that
// does nothing else waits for many cache misses at once. The result keeps the reads.
//
//go:noinline
func prefetch(values [][]byte) (sum byte) {
	for _, value := range values {
		if len(value) > 0 {
			sum += value[0] + value[len(value)/2] + value[len(value)-1]
		}
	}
	return sum
}

// prefetchAll does so for all of some memory.
//
//go:noinline
func prefetchAll(memory []byte) (sum byte) {
	const cacheLine = 64
	for at := 0; at < len(memory); at += cacheLine {
		sum += memory[at]
	}
	return sum
}
