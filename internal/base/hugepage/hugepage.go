// Package hugepage allocates large buffers that the system may back with huge pages. Those
// spare faults and TLB misses, and a disk can move one with a single transfer.
package hugepage

import "unsafe"

// Align is what the address of every buffer is a multiple of. It suits direct I/O.
const Align = 4096

// A huge page has pageBytes on the usual systems. A buffer of less than leastHuge would gain little from them.
const pageBytes, leastHuge = 2 << 20, 4 << 20

// Make returns a buffer of zeros.
func Make(size int) []byte {
	memory := aligned(size, Align)
	if size >= leastHuge {
		advise(memory)
	}
	return memory
}

// ForDisk is Make for a buffer that should have only huge pages. It takes up to one more.
func ForDisk(size int) []byte {
	if size < leastHuge {
		return Make(size)
	}
	memory := aligned(size, pageBytes)
	drop(memory) // the allocator may have reused memory that has small pages
	advise(memory)
	return memory
}

func aligned(size int, to uintptr) []byte {
	memory := make([]byte, size+int(to))
	return memory[-uintptr(unsafe.Pointer(&memory[0]))%to:][:size:size]
}
