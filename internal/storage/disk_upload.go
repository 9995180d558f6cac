package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// diskUpload writes a hidden file beside its target, syncs it, gives it its
// name and syncs the folder. A crash leaves at most the hidden file.
type diskUpload struct {
	ctx  context.Context
	disk *disk
	path string
	temp *os.File // nil once the upload has ended
	// tempPath is where the temporary file is now.
	tempPath string
	err      error // a failed write, after which the content is not whole
	// behind, if set, takes what is written: see [Buffers].
	behind *writeBehind
}

func (d *disk) create(ctx context.Context, name string) (*diskUpload, error) {
	path, err := d.path(ctx, name)
	if err != nil {
		return nil, err
	}
	folder := filepath.Dir(path)
	temp := filepath.Join(folder, tempStem(path)+rand.Text())
	u := &diskUpload{ctx: ctx, disk: d, path: path, tempPath: temp}
	err = d.inFolder(folder, func() error {
		return d.call(DiskCall{Op: DiskCreate, Path: temp}, func() (err error) {
			u.temp, err = os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, d.fileMode)
			return err
		})
	})
	if err != nil {
		u.Abort()
		return nil, u.failure(err)
	}
	return u, nil
}

func (d *disk) Create(ctx context.Context, name string) (Upload, error) {
	u, err := d.create(ctx, name)
	if err != nil {
		return nil, err
	}
	return u, nil
}

// errDiscarded is the failure of an upload whose temporary file another has removed.
var errDiscarded = errors.New("the upload was discarded")

// Put starts over if it was taken for stalled.
func (d *disk) Put(ctx context.Context, name string, data []byte, cond Condition) (err error) {
	const tries = 5
	for range tries {
		if err = d.putOnce(ctx, name, data, cond); !errors.Is(err, errDiscarded) {
			break
		}
	}
	return err
}

func (d *disk) putOnce(ctx context.Context, name string, data []byte, cond Condition) error {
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
	if u.behind == nil {
		n, err = u.append(p)
	} else if err = u.behind.write(p); err == nil {
		n = len(p)
	}
	u.err = u.failure(err)
	return n, u.err
}

func (u *diskUpload) append(p []byte) (n int, err error) {
	err = u.disk.call(DiskCall{Op: DiskWrite, Path: u.temp.Name(), Data: p}, func() (err error) {
		n, err = u.temp.Write(p)
		return err
	})
	return n, err
}

// endBehind waits until no write is under way.
func (u *diskUpload) endBehind() error {
	behind := u.behind
	if behind == nil {
		return nil
	}
	u.behind = nil
	return behind.finish()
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

func (u *diskUpload) Commit() error    { return u.commit(Condition{}) }
func (u *diskUpload) CommitNew() error { return u.commit(Condition{Absent: true}) }

func (u *diskUpload) commit(cond Condition) error {
	defer u.Abort()
	if err := u.usable(); err != nil {
		return err
	}
	u.disk.count(u.ctx, putRequest)
	err := u.check(cond) // a Put that is bound to fail need not sync its data
	if err == nil {
		err = u.syncAndClose()
	}
	if err == nil {
		err = u.publish(cond)
	}
	if err == nil {
		u.temp = nil
	} else if !errors.Is(err, ErrPrecondition) {
		return u.failure(err)
	}
	// After a failed condition the caller relies on another process's write, which may not be synced yet.
	if err := u.disk.syncFolder(filepath.Dir(u.path)); err != nil {
		return u.failure(err)
	}
	return err
}

// check tests cond against the object as it is now.
func (u *diskUpload) check(cond Condition) error {
	switch cond {
	case Condition{}:
		return nil
	case Condition{Absent: true}: // the object may be too large to read
		if _, err := statObject(u.path); err != nil {
			return ignoreMissing(err)
		}
		return preconditionFailed(u.path)
	}
	_, version, err := readObject(u.path)
	if err != nil && !missing(err) {
		return err
	}
	if !cond.holds(version) {
		return preconditionFailed(u.path)
	}
	return nil
}

// syncAndClose makes the temporary file durable and closes it.
func (u *diskUpload) syncAndClose() error {
	if err := u.endBehind(); err != nil {
		return err
	}
	if !u.disk.scratch {
		if err := u.disk.call(DiskCall{Op: DiskSync, Path: u.temp.Name()}, u.temp.Sync); err != nil {
			return err
		}
	}
	return u.disk.call(DiskCall{Op: DiskClose, Path: u.temp.Name()}, u.temp.Close)
}

// publish gives the temporary file its name if cond holds.
func (u *diskUpload) publish(cond Condition) error {
	d := u.disk
	folder := filepath.Dir(u.path)
	temp := u.tempPath
	switch cond {
	case Condition{}:
		return d.lockedIfMatched(u.ctx, folder, temp, func() error { return d.rename(temp, u.path) })
	case Condition{Absent: true}:
		switch err := d.lockedIfMatched(u.ctx, folder, temp, func() error { return d.link(temp, u.path) }); {
		case err == nil:
			_ = d.remove(temp) // the object is in place, and a leftover is hidden
			return nil
		case errors.Is(err, fs.ErrExist):
			return preconditionFailed(u.path)
		case missing(err), errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EIO):
			return err
		}
		// Some file systems have no hard links; there every racer takes the lock.
	}
	return d.locked(u.ctx, folder, temp, func() error { return u.replaceIf(cond) })
}

// replaceIf renames the temporary file over the object if cond holds. It is safe without a lock; see candidateFolder.
func (u *diskUpload) replaceIf(cond Condition) error {
	d := u.disk
	candidates := filepath.Join(filepath.Dir(u.path), candidateFolder)
	if _, err := os.Lstat(candidates); err != nil {
		if err := d.mkdir(candidates); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	candidate := filepath.Join(candidates, filepath.Base(u.tempPath))
	if err := d.rename(u.tempPath, candidate); err != nil {
		return err
	}
	u.tempPath = candidate
	if err := d.removeTemporaries(candidates, candidate); err != nil {
		return err
	}
	if err := u.check(cond); err != nil {
		return err
	}
	return d.rename(candidate, u.path)
}

// failure names the object, where err may name only the temporary file.
func (u *diskUpload) failure(err error) error {
	switch {
	case err == nil:
		return nil
	case u.temp != nil && missing(err):
		return fmt.Errorf("write %s: %w", u.path, errDiscarded)
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok && strings.HasPrefix(filepath.Base(e.Path), tempPrefix) {
		err = e.Err
	}
	return fmt.Errorf("write %s: %w", u.path, err)
}

func (u *diskUpload) Abort() {
	if u.temp == nil {
		return
	}
	if u.behind != nil {
		u.behind.fail(fs.ErrClosed)
	}
	_ = u.endBehind()
	_ = u.temp.Close()
	_ = u.disk.remove(u.tempPath)
	u.temp = nil
	u.disk.prune(filepath.Dir(u.path))
}
