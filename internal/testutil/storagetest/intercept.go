package storagetest

import (
	"context"

	"github.com/bucketlake/bucketlake/internal/storage"
)

// Call is one call to a store, or to a file or an upload that it returned.
type Call struct {
	// Op is get, put, open, read, create, write, commit, list, move, delete or
	// discard. CommitNew is a commit, and ListAfter a list.
	Op string
	// Name is the object or the folder. For a move it is the destination.
	Name string
}

// Intercept passes every call to s through around, whose result the caller
// gets. The call takes effect when around runs do, so around can fail it before
// or after that. It may be entered by several goroutines at once.
//
// A Delete or a Discard is one call per name, so that it can fail halfway. Close
// and Abort pass straight through.
func Intercept(s storage.Store, around func(c Call, do func() error) error) storage.Store {
	return intercepted{s, around}
}

type intercepted struct {
	storage.Store
	around func(Call, func() error) error
}

func (s intercepted) Get(ctx context.Context, name string) (data []byte, version storage.Version, err error) {
	err = s.around(Call{"get", name}, func() (err error) {
		data, version, err = s.Store.Get(ctx, name)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	return data, version, nil
}

func (s intercepted) Put(ctx context.Context, name string, data []byte, cond storage.Condition) error {
	return s.around(Call{"put", name}, func() error { return s.Store.Put(ctx, name, data, cond) })
}

func (s intercepted) Open(ctx context.Context, name string) (file storage.File, err error) {
	err = s.around(Call{"open", name}, func() (err error) {
		file, err = s.Store.Open(ctx, name)
		return err
	})
	if err != nil {
		if file != nil {
			_ = file.Close()
		}
		return nil, err
	}
	return interceptedFile{file, s, name}, nil
}

func (s intercepted) Create(ctx context.Context, name string) (upload storage.Upload, err error) {
	err = s.around(Call{"create", name}, func() (err error) {
		upload, err = s.Store.Create(ctx, name)
		return err
	})
	if err != nil {
		if upload != nil {
			upload.Abort()
		}
		return nil, err
	}
	return interceptedUpload{upload, s, name}, nil
}

func (s intercepted) List(ctx context.Context, dir string) (entries []storage.Entry, err error) {
	err = s.around(Call{"list", dir}, func() (err error) {
		entries, err = s.Store.List(ctx, dir)
		return err
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

func (s intercepted) ListAfter(ctx context.Context, dir, after string) (entries []storage.Entry, err error) {
	err = s.around(Call{"list", dir}, func() (err error) {
		entries, err = s.Store.ListAfter(ctx, dir, after)
		return err
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

func (s intercepted) Move(ctx context.Context, from, to string) error {
	return s.around(Call{"move", to}, func() error { return s.Store.Move(ctx, from, to) })
}

func (s intercepted) Delete(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := s.around(Call{"delete", name}, func() error { return s.Store.Delete(ctx, name) }); err != nil {
			return err
		}
	}
	return nil
}

func (s intercepted) DiscardIn(ctx context.Context, dir string) error {
	return s.around(Call{"discard", dir}, func() error { return s.Store.DiscardIn(ctx, dir) })
}

func (s intercepted) Discard(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := s.around(Call{"discard", name}, func() error { return s.Store.Discard(ctx, name) }); err != nil {
			return err
		}
	}
	return nil
}

type interceptedFile struct {
	storage.File
	store intercepted
	name  string
}

func (f interceptedFile) ReadAt(p []byte, off int64) (n int, err error) {
	var readErr error
	err = f.store.around(Call{"read", f.name}, func() error {
		n, readErr = f.File.ReadAt(p, off)
		return readErr
	})
	if err != nil && readErr == nil {
		n = 0 // callers may overlook an error that comes with a full read
	}
	return n, err
}

type interceptedUpload struct {
	storage.Upload
	store intercepted
	name  string
}

func (u interceptedUpload) Write(p []byte) (n int, err error) {
	err = u.store.around(Call{"write", u.name}, func() (err error) {
		n, err = u.Upload.Write(p)
		return err
	})
	return n, err
}

func (u interceptedUpload) Commit() error {
	return u.store.around(Call{"commit", u.name}, u.Upload.Commit)
}

func (u interceptedUpload) CommitNew() error {
	return u.store.around(Call{"commit", u.name}, u.Upload.CommitNew)
}
