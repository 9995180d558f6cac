package hugepage

import "golang.org/x/sys/unix"

// advise is a hint, for memory that has not been touched yet.
func advise(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
