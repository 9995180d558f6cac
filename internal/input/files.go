package input

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
)

// File identifies one of the files of an Input.
type File struct {
	// URL is an absolute path or an s3:// URL, and empty for a pipe.
	URL  string
	Size int64
	// Stamp changes when the file is written: its modification time in
	// nanoseconds, or its ETag.
	Stamp string
}

// Files returns the files in the order in which they are read.
func (in *Input) Files() []File {
	files := make([]File, len(in.files))
	for i, f := range in.files {
		files[i] = File{f.url, f.size, f.stamp}
	}
	return files
}

// Digest returns the SHA-256 of the stored bytes of Files()[i], in hex.
func (in *Input) Digest(ctx context.Context, i int) (string, error) {
	f := &in.files[i]
	data, err := f.open(ctx)
	if err != nil {
		return "", err
	}
	defer data.Close()
	hash, src := sha256.New(), &rangeReader{file: f, src: data}
	buffer := make([]byte, min(int64(in.budget.fetch), f.size+1))
	for ctx.Err() == nil {
		n, err := src.Read(buffer)
		if errors.Is(err, io.EOF) {
			return hex.EncodeToString(hash.Sum(nil)), nil
		} else if err != nil {
			return "", err
		}
		hash.Write(buffer[:n])
	}
	return "", ctx.Err()
}

// Keep drops the files for whose index in Files keep returns false.
func (in *Input) Keep(keep func(i int) bool) {
	var kept []file
	for i, f := range in.files {
		if keep(i) {
			kept = append(kept, f)
		}
	}
	in.files = kept
}
