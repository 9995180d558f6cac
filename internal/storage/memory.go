package storage

import (
	"bytes"
	"context"
	"io/fs"
	"strings"
	"sync"
	"time"
)

// NewMemory returns an empty store that lives in memory.
// No location leads to it; see [NewMemoryLocation] for that.
func NewMemory() Store { return &memory{memoryObjects: newMemoryObjects(), url: "memory://"} }

// memory is one folder of objects that other stores may share.
type memory struct {
	*memoryObjects
	url    string
	prefix string // empty, or ends in a slash
}

type memoryObjects struct {
	mu      sync.RWMutex
	objects map[string]memoryObject
}

func newMemoryObjects() *memoryObjects { return &memoryObjects{objects: map[string]memoryObject{}} }

type memoryObject struct {
	data     []byte // replaced, never changed
	modified time.Time
}

func (m *memory) URL() string  { return m.url }
func (m *memory) Remote() bool { return false }

func (m *memory) load(name string) ([]byte, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	object, ok := m.objects[m.prefix+name]
	if !ok {
		return nil, notExist("open", name)
	}
	return object.data, nil
}

// store takes ownership of data.
func (m *memory) store(ctx context.Context, name string, data []byte, cond Condition) error {
	if err := checkCall(ctx, name); err != nil {
		return err
	}
	count(ctx, putRequest)
	m.mu.Lock()
	defer m.mu.Unlock()
	if cond != (Condition{}) {
		var version Version
		if old, ok := m.objects[m.prefix+name]; ok {
			version = contentVersion(old.data)
		}
		if !cond.holds(version) {
			return preconditionFailed(name)
		}
	}
	m.objects[m.prefix+name] = memoryObject{data, time.Now().Round(0)}
	return nil
}

func (m *memory) Get(ctx context.Context, name string) ([]byte, Version, error) {
	if err := checkCall(ctx, name); err != nil {
		return nil, "", err
	}
	count(ctx, getRequest)
	data, err := m.load(name)
	if err != nil {
		return nil, "", err
	}
	return bytes.Clone(data), contentVersion(data), nil
}

func (m *memory) Put(ctx context.Context, name string, data []byte, cond Condition) error {
	return m.store(ctx, name, bytes.Clone(data), cond)
}

func (m *memory) Open(ctx context.Context, name string) (File, error) {
	if err := checkCall(ctx, name); err != nil {
		return nil, err
	}
	data, err := m.load(name)
	if err != nil {
		return nil, err
	}
	return memoryFile{ctx, bytes.NewReader(data)}, nil
}

func (m *memory) Create(ctx context.Context, name string) (Upload, error) {
	if err := checkCall(ctx, name); err != nil {
		return nil, err
	}
	return &memoryUpload{ctx: ctx, memory: m, name: name}, nil
}

func (m *memory) List(ctx context.Context, dir string) ([]Entry, error) {
	return m.ListAfter(ctx, dir, "")
}

func (m *memory) ListAfter(ctx context.Context, dir, after string) ([]Entry, error) {
	if err := checkFolderCall(ctx, dir); err != nil {
		return nil, err
	}
	count(ctx, listRequest)
	m.mu.RLock()
	defer m.mu.RUnlock()
	prefix := m.prefix + folderPrefix(dir)
	var entries []Entry
	for name, object := range m.objects {
		rest, ok := strings.CutPrefix(name, prefix)
		if !ok {
			continue
		}
		switch first, _, nested := strings.Cut(rest, "/"); {
		case first <= after:
		case nested:
			entries = append(entries, Entry{Name: first, Dir: true})
		default:
			entries = append(entries, Entry{Name: rest, Size: int64(len(object.data)), Modified: object.modified})
		}
	}
	return listing(entries), nil
}

func (m *memory) Move(ctx context.Context, from, to string) error {
	if err := checkCall(ctx, from, to); err != nil {
		return err
	}
	count(ctx, copyRequest)
	m.mu.Lock()
	defer m.mu.Unlock()
	object, ok := m.objects[m.prefix+from]
	if !ok {
		return notExist("move", from)
	}
	count(ctx, deleteRequest)
	delete(m.objects, m.prefix+from)
	m.objects[m.prefix+to] = object
	return nil
}

func (m *memory) Delete(ctx context.Context, names ...string) error {
	if err := checkCall(ctx, names...); err != nil || len(names) == 0 {
		return err
	}
	count(ctx, deleteRequest)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		delete(m.objects, m.prefix+name)
	}
	return nil
}

// Discard finds nothing to free: an upload stores nothing before its Commit.
func (m *memory) Discard(ctx context.Context, names ...string) error {
	if err := checkCall(ctx, names...); err != nil {
		return err
	}
	for range names {
		count(ctx, listRequest)
	}
	return nil
}

type memoryFile struct {
	ctx  context.Context
	data *bytes.Reader
}

func (f memoryFile) ReadAt(p []byte, off int64) (int, error) {
	if err := f.ctx.Err(); err != nil || len(p) == 0 {
		return 0, err
	}
	count(f.ctx, getRequest)
	return f.data.ReadAt(p, off)
}

func (memoryFile) Close() error { return nil }

type memoryUpload struct {
	ctx    context.Context
	memory *memory
	name   string
	data   []byte
	ended  bool
}

func (u *memoryUpload) Write(p []byte) (int, error) {
	if u.ended {
		return 0, fs.ErrClosed
	}
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	u.data = append(u.data, p...)
	return len(p), nil
}

func (u *memoryUpload) Commit() error    { return u.commit(Condition{}) }
func (u *memoryUpload) CommitNew() error { return u.commit(Condition{Absent: true}) }

func (u *memoryUpload) commit(cond Condition) error {
	if u.ended {
		return fs.ErrClosed
	}
	defer u.Abort()
	return u.memory.store(u.ctx, u.name, u.data, cond)
}

func (u *memoryUpload) Abort() {
	u.data = nil
	u.ended = true
}

func (m *memory) DiscardIn(ctx context.Context, dir string) error { return m.Discard(ctx, dir) }
