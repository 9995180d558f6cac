package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// setDirect turns direct I/O on or off for an open file. It fails if the file system has none.
func setDirect(file *os.File, on bool) error {
	flags, err := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	flags &^= unix.O_DIRECT
	if on {
		flags |= unix.O_DIRECT
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags)
	return err
}

// mostlyCached reports whether the page cache has at least half of a range. Linux can tell from version 6.5 on.
func mostlyCached(file *os.File, offset int64, size int) bool {
	var stat unix.Cachestat_t
	err := unix.Cachestat(uint(file.Fd()), &unix.CachestatRange{Off: uint64(offset), Len: uint64(size)}, &stat, 0)
	return err == nil && 2*stat.Cache*uint64(os.Getpagesize()) >= uint64(size)
}
