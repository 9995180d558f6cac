// Package hugepage allocates large buffers that the system may back with huge pages. Those
// spare faults and TLB misses, and a disk can move one with a single transfer.
package hugepage

import "unsafe"

// Align is what the address of every buffer is a multiple of. It suits direct I/O.
const Align = 4096

// Make returns a buffer of zeros.
func Make(size int) []byte {
	memory := make([]byte, size+Align)
	memory = memory[-uintptr(unsafe.Pointer(&memory[0]))%Align:][:size:size]
	if size >= 4<<20 { // a smaller one may hold no whole huge page
		advise(memory)
	}
	return memory
}
