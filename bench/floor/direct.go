package main

import (
	"errors"
	"os"
	"syscall"
	"unsafe"
)

const (
	// blockSize is a multiple of what disks ask of a direct write's address, offset and length.
	blockSize  = 4 << 10
	bufferSize = 4 << 20
)

// output writes one file after another, past the page cache where the file system allows it.
type output struct {
	file   *os.File
	buffer []byte
	// cached is set once a file had to go through the page cache.
	cached bool
}

func newOutput() *output {
	room := make([]byte, bufferSize+blockSize)
	start := int(-uintptr(unsafe.Pointer(&room[0])) % blockSize)
	return &output{buffer: room[start : start : start+bufferSize], cached: directFlag == 0}
}

func (o *output) create(name string) (err error) {
	o.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|directFlag, 0o666)
	if errors.Is(err, syscall.EINVAL) {
		o.cached = true
		o.file, err = os.Create(name)
	}
	return err
}

func (o *output) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), bufferSize-len(o.buffer))
		o.buffer = append(o.buffer, rest[:n]...)
		rest = rest[n:]
		if len(o.buffer) == bufferSize {
			if err := o.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// flush writes whole blocks, so a file may end in padding. Nothing reads it.
func (o *output) flush() error {
	padded := (len(o.buffer) + blockSize - 1) / blockSize * blockSize
	_, err := o.file.Write(o.buffer[:padded])
	o.buffer = o.buffer[:0]
	return err
}

func (o *output) close() error {
	return errors.Join(o.flush(), o.file.Sync(), o.file.Close())
}
