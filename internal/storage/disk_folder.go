package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// folderTries bounds how often a write remakes a folder that was pruned under it.
const folderTries = 20

// inFolder runs add, which puts an entry into folder, once the folder exists.
// Any process may prune the folder until then, so add may run again.
func (d *disk) inFolder(folder string, add func() error) (err error) {
	for range folderTries {
		if err = d.makeFolder(folder); err == nil {
			err = add()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if _, statErr := os.Stat(folder); statErr != nil {
			for path := folder; len(path) > len(d.root); path = filepath.Dir(path) {
				d.folders.Delete(path)
			}
			d.folders.Delete(d.root)
		}
	}
	return err
}

// makeFolder makes folder and its parents durable. Within the root that takes
// a sync even if the folder exists, as its maker may not have got that far.
func (d *disk) makeFolder(folder string) error {
	if _, known := d.folders.Load(folder); known {
		return nil
	}
	parent := filepath.Dir(folder)
	if len(folder) <= len(d.root) {
		if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) || parent == folder {
			return err
		}
	}
	if err := d.makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(folder, d.folderMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := d.syncFolder(parent); err != nil {
		return err
	}
	if len(folder) >= len(d.root) {
		d.folders.Store(folder, struct{}{})
	}
	return nil
}

// prune removes folder and its parents below the root as far as they are
// empty, so that listings do not slow down with age. It returns the first that
// stays.
func (d *disk) prune(folder string) string {
	for len(folder) > len(d.root) {
		// Rmdir on Windows would also remove a link to a folder.
		if info, err := os.Lstat(folder); err != nil || !info.IsDir() || syscall.Rmdir(folder) != nil {
			break
		}
		d.folders.Delete(folder)
		folder = filepath.Dir(folder)
	}
	return folder
}

// syncFolder makes changes to the entries of folder durable, where the system
// offers that.
func (d *disk) syncFolder(folder string) error {
	if d.scratch || runtime.GOOS == "windows" {
		return nil
	}
	f, err := os.Open(folder)
	if err != nil {
		return ignoreMissing(err)
	}
	err = f.Sync()
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		err = nil
	}
	return errors.Join(err, f.Close())
}
