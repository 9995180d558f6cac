//go:build !purego

package column

// prefetch starts to bring the first, middle and last bytes of each value into the cache, and does not wait for them.
//
//go:noescape
func prefetch(values [][]byte)

// prefetchAll does so for all of some memory.
//
//go:noescape
func prefetchAll(memory []byte)
