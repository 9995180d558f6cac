//go:build integration

package integration

import (
	"crypto/rand"
	"os"
	"path"
	"testing"

	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/storage/storagetest"
)

func TestStorageOnMinIO(t *testing.T) {
	bucket := os.Getenv("BUCKETLAKE_TEST_BUCKET")
	if bucket == "" || os.Getenv("AWS_ENDPOINT_URL") == "" {
		t.Fatal("needs MinIO: run this through integration/run.sh")
	}
	storagetest.Run(t, func(t *testing.T) storage.Store {
		if path.Base(t.Name()) == "MatchFailsOnAMissingObject" {
			t.Skip("unlike S3, this MinIO release lets If-Match succeed on a missing key")
		}
		s, err := storage.Open(t.Context(), "s3://"+bucket+"/storage/"+rand.Text(), storage.Config{})
		if err != nil {
			t.Fatal(err)
		}
		return s
	})
}
