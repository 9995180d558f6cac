package storage

import "context"

// The functions here save a request on S3. Each has a plain meaning on any other store, so [Store] need not have them.

type versionKey struct{}

// PutForVersion is s.Put that also returns the object's new version, which saves a Get
// before the next conditional Put. The version is "" if the store did not tell it.
func PutForVersion(ctx context.Context, s Store, name string, data []byte, cond Condition) (Version, error) {
	version := contentVersion(data)
	if err := s.Put(context.WithValue(ctx, versionKey{}, &version), name, data, cond); err != nil {
		return "", err
	}
	return version, nil
}

// noteVersion is how a store whose versions do not follow from the content answers [PutForVersion], through any wrapper.
func noteVersion(ctx context.Context, version Version) {
	if wanted, ok := ctx.Value(versionKey{}).(*Version); ok {
		*wanted = version
	}
}

// MoveOrCopy is s.Move, except on a store that moves by a copy and a delete. There it only
// copies, and leaves it to the caller to delete from along with other objects.
func MoveOrCopy(ctx context.Context, s Store, from, to string) (copied bool, _ error) {
	switch s := s.(type) {
	case unconditional:
		return MoveOrCopy(ctx, s.Store, from, to)
	case *s3Store:
		return true, s.copy(ctx, from, to)
	default:
		return false, s.Move(ctx, from, to)
	}
}

// ListIfShort is s.ListAfter for a caller that may turn out not to need it. It makes one request for at most so many
// entries, and listed is false if there are more. On a store that cannot bound a listing, it makes none.
func ListIfShort(ctx context.Context, s Store, dir, after string, most int32) (_ []Entry, listed bool, _ error) {
	switch s := s.(type) {
	case unconditional:
		return ListIfShort(ctx, s.Store, dir, after, most)
	case *s3Store:
		return s.list(ctx, dir, after, &most)
	default:
		return nil, false, nil
	}
}
