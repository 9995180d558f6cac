package storage

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
)

// Resolve returns a location as other programs must be told it, whatever folder they
// run in. On disk that is a file: URL with no link in it. The folder need not exist yet.
// As in Hadoop, nothing in it is escaped.
func Resolve(location string) (string, error) {
	if strings.Contains(location, "://") {
		return location, nil
	}
	path, err := filepath.Abs(location)
	if err == nil {
		path, err = followLinks(path)
	}
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/"), err
}

func followLinks(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		resolved, err = followLinks(parent)
		return filepath.Join(resolved, filepath.Base(path)), err
	}
	return resolved, err
}
