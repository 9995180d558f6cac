//go:build !linux && !darwin

package storage

import (
	"os"
	"path/filepath"
)

// statEntry describes name within the open folder, following links.
func statEntry(folder *os.File, name string) (Entry, error) {
	info, err := os.Stat(filepath.Join(folder.Name(), name))
	switch {
	case err != nil:
		return Entry{}, err
	case info.IsDir():
		return Entry{Name: name, Dir: true}, nil
	}
	return Entry{Name: name, Size: info.Size(), Modified: info.ModTime()}, nil
}
