package storage

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

// discardWidth is how many names a Discard works on at once.
const discardWidth = 16

// Discard lists once per name, as MinIO takes only a whole key for the prefix. A directory
// bucket takes only a folder, so it is listed once for each of those.
func (s *s3Store) Discard(ctx context.Context, names ...string) error {
	if err := checkCall(ctx, names...); err != nil {
		return err
	}
	byPrefix := make(map[string][]string)
	for _, name := range names {
		prefix := name
		if s.isDirectoryBucket() {
			prefix, _ = path.Split(name)
		}
		byPrefix[prefix] = append(byPrefix[prefix], name)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(discardWidth)
	for prefix, names := range byPrefix {
		group.Go(func() error { return s.failure("discard the uploads of", prefix, s.discard(ctx, prefix, names)) })
	}
	return group.Wait()
}

func (s *s3Store) DiscardIn(ctx context.Context, dir string) error {
	if err := checkCall(ctx, dir); err != nil {
		return err
	}
	ids, err := s.uploadsUnder(ctx, dir+"/")
	if err != nil {
		return s.failure("discard the uploads in", dir, needs("s3:ListBucketMultipartUploads", err))
	}
	var names []string
	for key := range ids {
		if name := strings.TrimPrefix(key, s.prefix); path.Dir(name) == dir {
			names = append(names, name)
		}
	}
	return s.Discard(ctx, names...)
}

// isDirectoryBucket goes by the endings that S3 reserves for such buckets and their access points.
func (s *s3Store) isDirectoryBucket() bool {
	return strings.HasSuffix(s.bucket, "--x-s3") || strings.HasSuffix(s.bucket, "--xa-s3")
}

func (s *s3Store) discard(ctx context.Context, prefix string, names []string) error {
	ids, err := s.uploadsUnder(ctx, prefix)
	if err != nil {
		return needs("s3:ListBucketMultipartUploads", err)
	}
	for _, name := range names {
		for _, id := range ids[*s.key(name)] {
			if err := s.abortUpload(ctx, name, id); err != nil && !noSuchUpload(err) {
				return needs("s3:AbortMultipartUpload", err)
			}
		}
	}
	return nil
}

func (s *s3Store) abortUpload(ctx context.Context, name string, id *string) error {
	in := s3.AbortMultipartUploadInput{Bucket: &s.bucket, Key: s.key(name), UploadId: id}
	_, err := request(ctx, s, &call{kind: deleteRequest, name: name}, s.client.AbortMultipartUpload, in)
	return err
}

// uploadsUnder returns the ids of the unfinished uploads whose names start with prefix, by their keys.
func (s *s3Store) uploadsUnder(ctx context.Context, prefix string) (map[string][]*string, error) {
	ids := make(map[string][]*string)
	in := s3.ListMultipartUploadsInput{Bucket: &s.bucket, Prefix: optional(s.prefix + prefix), EncodingType: types.EncodingTypeUrl}
	for {
		page, err := request(ctx, s, &call{kind: listRequest, name: prefix, document: true}, s.client.ListMultipartUploads, in)
		if noSuchUpload(err) { // how some stores say that there are none
			return ids, nil
		} else if err != nil {
			return nil, err
		}
		decode := func(key *string) string {
			if plain, err := url.QueryUnescape(aws.ToString(key)); err == nil && page.EncodingType == types.EncodingTypeUrl {
				return plain
			}
			return aws.ToString(key)
		}
		for _, upload := range page.Uploads {
			key := decode(upload.Key)
			ids[key] = append(ids[key], upload.UploadId)
		}
		if !aws.ToBool(page.IsTruncated) {
			return ids, nil
		}
		key, id := decode(page.NextKeyMarker), aws.ToString(page.NextUploadIdMarker)
		if key == aws.ToString(in.KeyMarker) && id == aws.ToString(in.UploadIdMarker) {
			return nil, errors.New("the listing was cut short with no way to continue")
		}
		in.KeyMarker, in.UploadIdMarker = optional(key), optional(id)
	}
}

func noSuchUpload(err error) bool { return errorCode(err) == "NoSuchUpload" }

// needs names the permission that a denied request lacked.
func needs(permission string, err error) error {
	if errorCode(err) == "AccessDenied" {
		return fmt.Errorf("this needs the permission %s: %w", permission, err)
	}
	return err
}
