// Package storage puts local disk, S3 and memory behind one small interface.
//
// Names are slash-separated and relative to the store's root; "" is the root.
// Folders exist only as far as they hold objects. A missing object is reported
// as [io/fs.ErrNotExist].
package storage

import (
	"context"
	"errors"
	"io"
	"time"
)

// ErrPrecondition reports that the condition of a Put, a CommitNew or OpenListed did not hold.
var ErrPrecondition = errors.New("the object is not in the expected state")

// ErrOvertaken reports that a conditional Put lost its reply, and that the object now has other content.
// The Put may have failed its condition, or have taken effect and then been replaced.
var ErrOvertaken = errors.New("another writer has changed the object")

// Store is a tree of objects. It is safe for concurrent use. An object appears
// whole or not at all, and is durable once the call that wrote it returns.
//
// On disk, reads can see a change before it is durable. It becomes so when any
// Put, CommitNew, Move or Delete in its folder returns, even with ErrPrecondition
// or for a missing object.
type Store interface {
	// URL is the root as a user would write it.
	URL() string
	// Remote reports whether a request costs far more than a system call.
	Remote() bool
	// Get reads a whole object.
	Get(ctx context.Context, name string) ([]byte, Version, error)
	// Put writes a whole object if cond holds, and otherwise fails with
	// ErrPrecondition. After any other error the write may have happened.
	Put(ctx context.Context, name string, data []byte, cond Condition) error
	// Open prepares ranged reads, which run under ctx. A missing object may
	// only be noticed by the first read.
	Open(ctx context.Context, name string) (File, error)
	// Create starts a streamed write, which runs under ctx.
	Create(ctx context.Context, name string) (Upload, error)
	// List returns what a folder directly holds, sorted by name. A missing
	// folder is empty.
	List(ctx context.Context, dir string) ([]Entry, error)
	// ListAfter is List for the names that sort after a text. It spares the
	// requests or system calls for the others.
	ListAfter(ctx context.Context, dir, after string) ([]Entry, error)
	// Move renames a small object, replacing any at to. A failure may leave both.
	Move(ctx context.Context, from, to string) error
	// Delete removes objects. Missing ones are no error.
	Delete(ctx context.Context, names ...string) error
	// Discard frees what unfinished uploads of exactly these names have stored,
	// whichever process began them. It is no fence: an upload that has stored
	// nothing yet may still commit.
	Discard(ctx context.Context, names ...string) error
	// DiscardIn is Discard for any name directly in a folder. MinIO cannot list
	// such uploads, and removes them itself after a day.
	DiscardIn(ctx context.Context, dir string) error
}

// Version identifies an object's content. Equal content may have equal versions.
type Version string

// Condition guards a Put. The zero value always holds.
type Condition struct {
	Absent bool    // there is no such object
	Match  Version // the object exists with this version
}

// File reads ranges of one object. ReadAt is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.Closer
}

// Upload writes one object, which is invisible until Commit. It is for one
// goroutine at a time.
type Upload interface {
	io.Writer
	// Commit publishes the object.
	Commit() error
	// CommitNew is Commit if no object has the name. Otherwise it discards the
	// upload and fails with ErrPrecondition, and the object that is there is whole
	// and durable. After a lost reply, that object may be this upload's own.
	CommitNew() error
	// Abort discards the upload, even if its context has ended. After a
	// successful Commit it does nothing.
	Abort()
}

// Entry is an object or a folder within a listed folder.
type Entry struct {
	Name string // the last path segment
	Size int64
	Dir  bool
	// Stamp changes when the object is written. Only S3 gives one: the ETag.
	Stamp string
	// Modified is when the object was written, by the store's own clock, which
	// may count whole seconds. Move keeps or renews it. A folder has none.
	Modified time.Time
}
