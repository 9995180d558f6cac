package hugepage

import "golang.org/x/sys/unix"

// advise is a hint, for memory that has not been touched yet.
func advise(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }

// drop takes the pages from memory that is all zeros, and leaves it so.
func drop(memory []byte) {
	_ = unix.Madvise(memory[:len(memory)/pageBytes*pageBytes], unix.MADV_DONTNEED)
}
