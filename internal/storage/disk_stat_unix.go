//go:build linux || darwin

package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// statEntry describes name within the open folder, following links. Unlike
// os.Stat, it spares the system a walk of the whole path.
func statEntry(folder *os.File, name string) (Entry, error) {
	var st unix.Stat_t
	for {
		switch err := unix.Fstatat(int(folder.Fd()), name, &st, 0); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return Entry{}, &fs.PathError{Op: "stat", Path: filepath.Join(folder.Name(), name), Err: err}
		case st.Mode&unix.S_IFMT == unix.S_IFDIR:
			return Entry{Name: name, Dir: true}, nil
		default:
			return Entry{Name: name, Size: st.Size, Modified: time.Unix(st.Mtim.Unix())}, nil
		}
	}
}
