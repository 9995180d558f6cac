//go:build !linux

package main

// directFlag is 0, as only Linux opens a file for direct I/O with a flag.
const directFlag = 0
