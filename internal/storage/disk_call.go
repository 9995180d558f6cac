package storage

import (
	"os"
	"syscall"
)

// DiskOp is a kind of system call by which the disk store changes the disk.
type DiskOp string

// The kinds of DiskCall.
const (
	DiskMkdir      DiskOp = "mkdir"
	DiskCreate     DiskOp = "create"
	DiskWrite      DiskOp = "write"
	DiskSync       DiskOp = "sync"
	DiskClose      DiskOp = "close"
	DiskLink       DiskOp = "link"
	DiskRename     DiskOp = "rename"
	DiskRemove     DiskOp = "remove" // a file or an empty folder
	DiskSyncFolder DiskOp = "sync folder"
)

// DiskCall is one such call. Lock files, which hold nothing, are made without one.
type DiskCall struct {
	Op   DiskOp
	Path string // absolute
	To   string // the new path, for a link or a rename
	Data []byte // what a write appends; valid only during the call
}

// NewObservedDisk is NewDisk for tests of crashes and full disks. Each call goes
// through around, and takes effect when that runs do.
func NewObservedDisk(root string, around func(c DiskCall, do func() error) error) Store {
	d := newDisk(root, false)
	d.around = around
	return d
}

func (d *disk) call(c DiskCall, do func() error) error {
	if d.around == nil {
		return do()
	}
	return d.around(c, do)
}

func (d *disk) rename(from, to string) error {
	return d.call(DiskCall{Op: DiskRename, Path: from, To: to}, func() error { return os.Rename(from, to) })
}

func (d *disk) link(from, to string) error {
	return d.call(DiskCall{Op: DiskLink, Path: from, To: to}, func() error { return os.Link(from, to) })
}

func (d *disk) remove(path string) error {
	return d.call(DiskCall{Op: DiskRemove, Path: path}, func() error { return os.Remove(path) })
}

func (d *disk) mkdir(path string) error {
	return d.call(DiskCall{Op: DiskMkdir, Path: path}, func() error { return os.Mkdir(path, d.folderMode) })
}

func (d *disk) rmdir(path string) error {
	return d.call(DiskCall{Op: DiskRemove, Path: path}, func() error { return syscall.Rmdir(path) })
}
