package storage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// tempLife is how long a temporary file may go unwritten before it counts as
// abandoned, whatever its target.
const tempLife = 24 * time.Hour

// tempStem returns how the names of the temporary files for path begin: all
// up to their last dash. A hash keeps them short, however long the target's is.
func tempStem(path string) string {
	sum := sha256.Sum256([]byte(filepath.Base(path)))
	return tempPrefix + hex.EncodeToString(sum[:12]) + "-"
}

func (d *disk) Discard(ctx context.Context, names ...string) error {
	stems := map[string]map[string]bool{} // by folder
	for _, name := range names {
		path, err := d.path(ctx, name)
		if err != nil {
			return err
		}
		d.count(ctx, listRequest)
		folder := filepath.Dir(path)
		if stems[folder] == nil {
			stems[folder] = map[string]bool{}
		}
		stems[folder][tempStem(path)] = true
	}
	var errs []error
	for folder := range stems {
		errs = append(errs, d.discardIn(folder, func(stem string) bool { return stems[folder][stem] }))
	}
	return errors.Join(errs...)
}

func (d *disk) DiscardIn(ctx context.Context, dir string) error {
	folder, err := d.path(ctx, dir)
	if err != nil {
		return err
	}
	d.count(ctx, listRequest)
	return d.discardIn(folder, func(string) bool { return true })
}

func (d *disk) discardIn(folder string, wanted func(stem string) bool) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return ignoreMissing(err)
	}
	var errs []error
	removed := false
	for _, e := range entries {
		name := e.Name()
		if !strings.HasPrefix(name, tempPrefix) || name == lockName || e.IsDir() {
			continue
		}
		if !wanted(name[:strings.LastIndexByte(name, '-')+1]) {
			if info, err := e.Info(); err != nil || time.Since(info.ModTime()) < tempLife {
				continue
			}
		}
		errs = append(errs, ignoreMissing(d.remove(filepath.Join(folder, name))))
		removed = true
	}
	stays := d.prune(folder)
	if removed {
		errs = append(errs, d.syncFolder(stays))
	}
	return errors.Join(errs...)
}
