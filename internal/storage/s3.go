package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/bucketlake/bucketlake/internal/base/fault"
)

const (
	// deleteBatch is the most keys that S3 deletes in one request.
	deleteBatch = 1000
	// deletesPerStall is how many keys a store may take a further [Timing.Stall] to delete.
	deletesPerStall = 200
)

type s3Store struct {
	client *s3.Client
	// options are the client's, with the region of this store.
	options       s3.Options
	bucket        string
	prefix        string // empty, or ends in a slash
	encryption    types.ServerSideEncryption
	kmsKeyID      *string
	requesterPays bool
	regionOption  fault.Option

	link   *link
	timing Timing
	logger *slog.Logger
}

// openS3 opens "bucket/prefix". As in the AWS CLI, the prefix is not URL-decoded.
func openS3(ctx context.Context, location string, cfg Config) (Store, error) {
	bucket, root, _ := strings.Cut(location, "/")
	root = strings.TrimRight(root, "/")
	if bucket == "" || (root != "" && !validName(root)) {
		return nil, fault.BadInput("s3://%s is not of the form s3://bucket/prefix", location)
	}
	s := &s3Store{
		client:        cfg.S3,
		bucket:        bucket,
		prefix:        folderPrefix(root),
		encryption:    types.ServerSideEncryption(cfg.Encryption),
		kmsKeyID:      optional(cfg.KMSKeyID),
		requesterPays: cfg.RequesterPays,
		regionOption:  cfg.RegionOption,
		timing:        cfg.Timing.withDefaults(),
		logger:        cmp.Or(cfg.Logger, slog.Default()),
	}
	if s.encryption == "" && s.kmsKeyID != nil {
		s.encryption = types.ServerSideEncryptionAwsKms
	}
	if known := s.encryption.Values(); s.encryption != "" && !slices.Contains(known, s.encryption) {
		return nil, fault.BadInput("the encryption %q is none of %v", s.encryption, known)
	}
	if s.kmsKeyID != nil && !strings.HasPrefix(string(s.encryption), "aws:kms") {
		return nil, fault.BadInput("a KMS key needs the encryption aws:kms, not %s", s.encryption)
	}
	if s.client == nil {
		var err error
		if s.client, err = newS3Client(ctx); err != nil {
			return nil, err
		}
	}
	s.options = s.client.Options()
	s.options.Region = cmp.Or(cfg.Region, s.options.Region)
	s.link = linkTo(cfg.S3, s.options, bucket)
	return s, nil
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func (s *s3Store) URL() string  { return strings.TrimSuffix("s3://"+s.bucket+"/"+s.prefix, "/") }
func (s *s3Store) Remote() bool { return true }

func (s *s3Store) key(name string) *string { return new(s.prefix + name) }

func (s *s3Store) Put(ctx context.Context, name string, data []byte, cond Condition) error {
	mayHaveLanded, err := s.put(ctx, name, data, cond)
	if mayHaveLanded && errors.Is(err, ErrPrecondition) {
		return s.confirm(ctx, name, data)
	}
	return err
}

// put makes the requests of a Put. If mayHaveLanded is set, a failed condition
// may have been caused by an earlier try of this same call.
func (s *s3Store) put(ctx context.Context, name string, data []byte, cond Condition) (mayHaveLanded bool, err error) {
	if err := checkCall(ctx, name); err != nil {
		return false, err
	}
	if cond.Absent && cond.Match != "" {
		return false, preconditionFailed(name)
	}
	if s.link.bareTags.Load() {
		cond.Match = cond.Match.bare()
	}
	in := s3.PutObjectInput{
		Bucket:               &s.bucket,
		Key:                  s.key(name),
		IfMatch:              optional(string(cond.Match)),
		ServerSideEncryption: s.encryption,
		SSEKMSKeyId:          s.kmsKeyID,
	}
	if cond.Absent {
		in.IfNoneMatch = new("*")
	}
	// An empty object is a heartbeat or an instant. If it waited behind uploads, its writer could be taken for dead.
	c := &call{kind: putRequest, name: name, publishes: true, urgent: len(data) == 0}
	err = s.do(ctx, c, func(ctx context.Context, option func(*s3.Options)) error {
		in.Body = bytes.NewReader(data)
		out, err := s.client.PutObject(ctx, &in, option, hangUpAfter(cond))
		if err == nil {
			noteVersion(ctx, Version(aws.ToString(out.ETag)))
		}
		return err
	})
	if errorStatus(err) == http.StatusPreconditionFailed || cond.Match != "" && noSuchKey(err) {
		return c.mayHaveLanded, preconditionFailed(name)
	}
	return c.mayHaveLanded, s.failure("put", name, err)
}

// confirm finds out whether such an earlier try stored the data. Other content proves nothing, as it may
// have replaced ours. So the answer is never ErrPrecondition, which promises that nothing was written.
func (s *s3Store) confirm(ctx context.Context, name string, data []byte) error {
	stored, version, err := s.Get(ctx, name)
	if err == nil && bytes.Equal(stored, data) {
		noteVersion(ctx, version)
		return nil
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = ErrOvertaken
	}
	return fmt.Errorf("put %s/%s: a reply was lost, and the write may have happened: %w", s.URL(), name, err)
}

func (s *s3Store) List(ctx context.Context, dir string) ([]Entry, error) {
	return s.ListAfter(ctx, dir, "")
}

func (s *s3Store) ListAfter(ctx context.Context, dir, after string) ([]Entry, error) {
	entries, _, err := s.list(ctx, dir, after, nil)
	return entries, err
}

// list makes only one request if most is set, and then returns nothing unless that had all the entries.
func (s *s3Store) list(ctx context.Context, dir, after string, most *int32) (_ []Entry, whole bool, _ error) {
	if err := checkFolderCall(ctx, dir); err != nil {
		return nil, false, err
	}
	prefix := s.prefix + folderPrefix(dir)
	in := s3.ListObjectsV2Input{
		Bucket:       &s.bucket,
		Prefix:       &prefix,
		Delimiter:    new("/"),
		MaxKeys:      most,
		EncodingType: types.EncodingTypeUrl, // XML cannot carry every character
	}
	if after != "" && !strings.HasSuffix(s.bucket, "--x-s3") { // a directory bucket has no order to start in
		in.StartAfter = new(prefix + after)
	}
	var entries []Entry
	for {
		page, err := s.listPage(ctx, dir, in)
		if err == nil {
			entries, err = appendPage(entries, page, prefix)
		}
		if err != nil {
			return nil, false, s.failure("list", dir, err)
		}
		if !aws.ToBool(page.IsTruncated) {
			break
		} else if most != nil {
			return nil, false, nil
		}
		in.ContinuationToken = optional(aws.ToString(page.NextContinuationToken))
		if in.ContinuationToken == nil {
			return nil, false, s.failure("list", dir, errors.New("the listing was cut short with no way to continue"))
		}
	}
	return listing(slices.DeleteFunc(entries, func(e Entry) bool { return e.Name <= after })), true, nil
}

func (s *s3Store) listPage(ctx context.Context, dir string, in s3.ListObjectsV2Input) (*s3.ListObjectsV2Output, error) {
	newCall := func() *call { return &call{kind: listRequest, name: folderPrefix(dir), document: true} }
	return hedged(ctx, s, newCall, func(ctx context.Context, c *call) (*s3.ListObjectsV2Output, error) {
		return request(ctx, s, c, s.client.ListObjectsV2, in)
	})
}

func appendPage(entries []Entry, page *s3.ListObjectsV2Output, prefix string) ([]Entry, error) {
	listed := make([]Entry, 0, len(page.Contents)+len(page.CommonPrefixes))
	for _, object := range page.Contents {
		listed = append(listed, Entry{
			Name: aws.ToString(object.Key), Size: aws.ToInt64(object.Size),
			Stamp: aws.ToString(object.ETag), Modified: aws.ToTime(object.LastModified),
		})
	}
	for _, folder := range page.CommonPrefixes {
		listed = append(listed, Entry{Name: aws.ToString(folder.Prefix), Dir: true})
	}
	for _, e := range listed {
		if page.EncodingType == types.EncodingTypeUrl {
			var err error
			if e.Name, err = url.QueryUnescape(e.Name); err != nil {
				return nil, err
			}
		}
		// Other tools mark a folder with an empty object at its own prefix.
		e.Name = strings.TrimSuffix(strings.TrimPrefix(e.Name, prefix), "/")
		if e.Name != "" {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

func (s *s3Store) Move(ctx context.Context, from, to string) error {
	if err := s.copy(ctx, from, to); err != nil || from == to {
		return err
	}
	return s.Delete(ctx, from)
}

func (s *s3Store) copy(ctx context.Context, from, to string) error {
	if err := checkCall(ctx, from, to); err != nil {
		return err
	}
	if from == to {
		_, _, err := s.Get(ctx, from)
		return err
	}
	c := &call{kind: copyRequest, name: to, document: true, publishes: true}
	_, err := request(ctx, s, c, s.client.CopyObject, s3.CopyObjectInput{
		Bucket:               &s.bucket,
		Key:                  s.key(to),
		CopySource:           new(copySource(s.bucket, s.prefix+from)),
		ServerSideEncryption: s.encryption,
		SSEKMSKeyId:          s.kmsKeyID,
	})
	return s.failure("move", from, err)
}

// copySource escapes all but the slashes. Stores disagree on what a bare "+"
// means, so it is never sent.
func copySource(bucket, key string) string {
	return bucket + "/" + strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(key))
}

func (s *s3Store) Delete(ctx context.Context, names ...string) error {
	if err := checkCall(ctx, names...); err != nil {
		return err
	}
	var errs []error
	for batch := range slices.Chunk(names, deleteBatch) {
		refused, err := s.deleteObjects(ctx, batch)
		errs = append(errs, refused...)
		if err != nil && !noSuchKey(err) {
			errs = append(errs, s.failure("delete", batch[0], err))
			break
		}
	}
	return errors.Join(errs...)
}

// deleteObjects makes one call. S3 can answer it with success and still
// refuse some of the keys, for good or for now.
func (s *s3Store) deleteObjects(ctx context.Context, names []string) (refused []error, err error) {
	c := &call{kind: deleteRequest, name: names[0], work: len(names) / deletesPerStall}
	if len(names) == 1 {
		_, err := request(ctx, s, c, s.client.DeleteObject, s3.DeleteObjectInput{Bucket: &s.bucket, Key: s.key(names[0])})
		return nil, err
	}
	in := s3.DeleteObjectsInput{Bucket: &s.bucket, Delete: &types.Delete{Quiet: new(true)}}
	for _, name := range names {
		in.Delete.Objects = append(in.Delete.Objects, types.ObjectIdentifier{Key: s.key(name)})
	}
	err = s.do(ctx, c, func(ctx context.Context, option func(*s3.Options)) error {
		out, err := s.client.DeleteObjects(ctx, &in, option, withContentMD5)
		if err != nil {
			return err
		}
		var again []types.ObjectIdentifier
		for _, e := range out.Errors {
			switch code := aws.ToString(e.Code); code {
			case "NoSuchKey":
			case "InternalError", "ServiceUnavailable", "SlowDown":
				again = append(again, types.ObjectIdentifier{Key: e.Key})
				err = &smithy.GenericAPIError{Code: code, Message: aws.ToString(e.Message)}
			default:
				refused = append(refused, fmt.Errorf("delete s3://%s/%s: %s: %s",
					s.bucket, aws.ToString(e.Key), code, aws.ToString(e.Message)))
			}
		}
		in.Delete.Objects = again
		return err
	})
	return refused, err
}
