package storage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
)

// contentVersion is the version on backends that have no ETag.
func contentVersion(data []byte) Version {
	sum := sha256.Sum256(data)
	return Version(hex.EncodeToString(sum[:16]))
}

// holds reports whether c accepts an object at version v; "" is no object.
func (c Condition) holds(v Version) bool {
	return (!c.Absent || v == "") && (c.Match == "" || c.Match == v)
}

func preconditionFailed(name string) error {
	return fmt.Errorf("put %s: %w", name, ErrPrecondition)
}

// Unconditional adapts a store that lacks conditional writes: Put checks its
// condition with a read and then writes without one. That excludes nobody, so
// it is only safe with a single writer.
func Unconditional(s Store) Store { return unconditional{s} }

type unconditional struct{ Store }

func (u unconditional) Put(ctx context.Context, name string, data []byte, cond Condition) error {
	if cond != (Condition{}) {
		_, version, err := u.Get(ctx, name)
		missing := errors.Is(err, fs.ErrNotExist)
		if err != nil && !missing {
			return err
		}
		if (cond.Absent && !missing) || !cond.holds(version) {
			return preconditionFailed(name)
		}
	}
	return u.Store.Put(ctx, name, data, Condition{})
}
