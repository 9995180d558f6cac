package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// diskUpload writes a hidden file beside its target, syncs it, gives it its
// name and syncs the folder. A crash leaves at most the hidden file.
type diskUpload struct {
	ctx  context.Context
	disk *disk
	path string
	temp *os.File // nil once the upload has ended
	err  error    // a failed write, after which the content is not whole
}

func (d *disk) create(ctx context.Context, name string) (*diskUpload, error) {
	path, err := d.path(ctx, name)
	if err != nil {
		return nil, err
	}
	u := &diskUpload{ctx: ctx, disk: d, path: path}
	folder := filepath.Dir(path)
	err = d.inFolder(folder, func() (err error) {
		u.temp, err = os.OpenFile(filepath.Join(folder, tempStem(path)+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, d.fileMode)
		return err
	})
	return u, err
}

func (d *disk) Create(ctx context.Context, name string) (Upload, error) {
	u, err := d.create(ctx, name)
	if err != nil {
		return nil, err
	}
	return u, nil
}

func (d *disk) Put(ctx context.Context, name string, data []byte, cond Condition) error {
	u, err := d.create(ctx, name)
	if err != nil {
		return err
	}
	defer u.Abort()
	if _, err := u.Write(data); err != nil {
		return err
	}
	return u.commit(cond)
}

func (u *diskUpload) Write(p []byte) (n int, err error) {
	if err := u.usable(); err != nil {
		return 0, err
	}
	n, u.err = u.temp.Write(p)
	return n, u.err
}

func (u *diskUpload) usable() error {
	switch {
	case u.temp == nil:
		return fs.ErrClosed
	case u.err != nil:
		return u.err
	}
	return u.ctx.Err()
}

func (u *diskUpload) Commit() error { return u.commit(Condition{}) }

func (u *diskUpload) commit(cond Condition) error {
	defer u.Abort()
	if err := u.usable(); err != nil {
		return err
	}
	u.disk.count(u.ctx, putRequest)
	if !u.disk.scratch {
		if err := u.temp.Sync(); err != nil {
			return err
		}
	}
	if err := u.temp.Close(); err != nil {
		return err
	}
	if err := u.publish(cond); missing(err) {
		return fmt.Errorf("write %s: the upload was discarded", u.path)
	} else if err != nil {
		return err
	}
	u.temp = nil
	return u.disk.syncFolder(filepath.Dir(u.path))
}

// publish gives the temporary file its name if cond holds.
func (u *diskUpload) publish(cond Condition) error {
	folder, temp := filepath.Dir(u.path), u.temp.Name()
	switch cond {
	case Condition{}:
		return besideMatches(u.ctx, folder, func() error { return os.Rename(temp, u.path) })
	case Condition{Absent: true}:
		err := besideMatches(u.ctx, folder, func() error { return os.Link(temp, u.path) })
		if err == nil {
			_ = os.Remove(temp) // the object is in place, and a leftover is hidden
			return nil
		}
		if errors.Is(err, fs.ErrExist) {
			return preconditionFailed(u.path)
		}
		if missing(err) {
			return err
		}
		// Some file systems have no hard links; there every racer takes the lock.
	}
	return locked(u.ctx, folder, func() error {
		_, version, err := readObject(u.path)
		if err != nil && !missing(err) {
			return err
		}
		if !cond.holds(version) {
			return preconditionFailed(u.path)
		}
		return os.Rename(temp, u.path)
	})
}

func (u *diskUpload) Abort() {
	if u.temp == nil {
		return
	}
	_ = u.temp.Close()
	_ = os.Remove(u.temp.Name())
	u.temp = nil
	u.disk.prune(filepath.Dir(u.path))
}
