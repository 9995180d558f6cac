package index

import (
	"github.com/bucketlake/bucketlake/index/hash"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/hudi/key"
	"github.com/bucketlake/bucketlake/internal/rows/column"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
)

// Bucket returns the bucket, from 0 to n-1, that table.HudiHash gives a key. n must be
// positive; a reader's Buckets tells it.
//
// values has the text of each bucket column, in the order of the key: a string as it is,
// an integer in decimal, a date as 2024-01-15, a timestamp as its microseconds since 1970,
// and "" for a null. A key of one column is given as _hoodie_record_key has it. That is
// "id:7" for "7" in a table of version 9 with several partition columns, and in some
// adopted ones.
func Bucket(n int, values ...string) int {
	h := hash.EmptyList
	for _, value := range values {
		h = h.With([]byte(value))
	}
	return h.Bucket(n)
}

// Assign gives each row of a batch its bucket, of n, from the key's columns and their record keys.
func Assign(dst []int32, n int, codec *key.Codec, parts []*column.Vector, recordKeys *column.Vector) {
	if codec.Hash != "" {
		hashed := make([]*column.Vector, len(codec.Hashed))
		for i, part := range codec.Hashed {
			hashed[i] = parts[part]
		}
		hasher, _ := hasherOf(codec) // Check has passed the types
		hasher.Assign(dst, n, hashed)
		return
	}
	if len(parts) == 1 {
		for row := range dst {
			dst[row] = int32(hash.EmptyList.With(codec.HashedText(recordKeys.Value(row))).Bucket(n))
		}
		return
	}
	for row := range dst {
		dst[row] = int32(hash.EmptyList)
	}
	for _, i := range codec.Hashed {
		addToHashes(dst, codec.Columns[i].Type, parts[i])
	}
	for row, h := range dst {
		dst[row] = int32(hash.ListHash(h).Bucket(n))
	}
}

// addToHashes gives each row's [hash.ListHash] one more value.
func addToHashes(hashes []int32, t schema.Type, v *column.Vector) {
	var buf []byte
	for row, before := range hashes {
		h := hash.ListHash(before)
		switch {
		case v.IsNull(row):
			h = h.With(nil)
		case t.Kind == schema.String:
			h = h.With(v.Value(row))
		case key.SpelledAsInteger(t.Kind):
			h = h.WithInteger(scalar.Int(v.Value(row)))
		default:
			buf = key.AppendText(buf[:0], t, v.Value(row))
			h = h.With(buf)
		}
		hashes[row] = int32(h)
	}
}

// Check refuses a schema whose bucket columns the layout's hash does not take.
func Check(layout hoodie.Layout, s *schema.Schema) error {
	codec, err := layout.Codec(s)
	if err != nil || codec.Hash == "" {
		return err
	}
	_, err = hasherOf(codec)
	return err
}

func hasherOf(codec *key.Codec) (*hash.Hasher, error) {
	columns := make([]hash.Column, len(codec.Hashed))
	for i, part := range codec.Hashed {
		columns[i].Field = codec.Columns[part].Field
	}
	return hash.New(hash.Scheme(codec.Hash), columns)
}
