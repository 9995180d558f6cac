// Package table has what readers and writers both speak of: a table's layout, settings
// and storage, and the kinds of error.
//
// A table is a folder, named by its location: a path on local disk, or s3://bucket/prefix.
// Its [Layout] is chosen once, when package writer creates it. Its [Settings] can change.
package table

import (
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/bucketlake/bucketlake/internal/storage"
)

type holder = storage.Holder //nolint:unused // storage.Of reaches it through an interface

// Storage says how to reach S3. The zero value is valid.
type Storage struct {
	holder //nolint:unused // as above
	// S3 is the client for s3:// locations. By default one is made from the
	// SDK's usual settings, with path-style addressing for a custom endpoint.
	S3 *s3.Client
	// Encryption is S3's server-side encryption for new objects, such as
	// "AES256" or "aws:kms". By default the bucket decides.
	Encryption string
	// KMSKeyID is the key for "aws:kms".
	KMSKeyID string
}
