//go:build integration

package integration

import (
	"crypto/rand"
	"errors"
	"os"
	"path"
	"testing"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/storage"
	"github.com/bucketlake/bucketlake/internal/testutil/s3test"
	"github.com/bucketlake/bucketlake/internal/testutil/storagetest"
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

func TestStorageOnMisbehavingMinIO(t *testing.T) {
	ctx, proxy := t.Context(), s3test.NewProxy(t)
	prefix := "storage/" + rand.Text()
	s := proxy.Store(prefix)
	for name, fate := range map[string]s3test.Fault{
		"lost reply": s3test.DropReply, "day=%2F/500+": s3test.FailAfter, "409": s3test.Conflict, "503": s3test.SlowDown,
	} {
		cond := storage.Condition{Absent: true}
		for _, content := range []string{"created", "replaced"} {
			var first s3test.Request
			proxy.Hook(func(r s3test.Request) s3test.Fault {
				if first.Method != "" {
					return nil
				}
				first = r
				return fate
			})
			if err := s.Put(ctx, name, []byte(content), cond); err != nil {
				t.Fatal(err)
			}
			proxy.Hook(nil)
			if want := (s3test.Request{Method: "PUT", Key: prefix + "/" + name, Conditional: true}); first != want {
				t.Errorf("the fault hit %v, want %v", first, want)
			}
			data, version, err := s.Get(ctx, name)
			if err != nil || string(data) != content {
				t.Fatalf("%s holds %q, want %q: %v", name, data, content, err)
			}
			cond = storage.Condition{Match: version}
		}
	}

	upload, err := s.Create(ctx, "parts")
	if err != nil {
		t.Fatal(err)
	}
	_, err = upload.Write(make([]byte, 8<<20+1))
	err = errors.Join(err, upload.Commit(), s.Move(ctx, "409", "day=%2F/a b"), s.Delete(ctx, "503", "parts"),
		s.Discard(ctx, "parts"), storage.CheckConditions(ctx, s, "probe"))
	if entries, listErr := s.List(ctx, "day=%2F"); err != nil || len(entries) != 2 {
		t.Errorf("listed %v: %v", entries, errors.Join(err, listErr))
	}

	proxy.Always(s3test.IgnoreConditions)
	if err := storage.CheckConditions(ctx, s, "probe"); !errors.Is(err, fault.ErrUnsupported) {
		t.Errorf("ignored conditions gave %v", err)
	}
}

func TestMinIOIsFoundToLetAMatchPassOnAMissingObject(t *testing.T) {
	prefix := "storage/" + rand.Text()
	for range 2 { // the second client finds the object that the first has left
		s := s3test.NewProxy(t).Store(prefix)
		if err := storage.CheckConditions(t.Context(), s, "probe"); err != nil || storage.MatchNeedsObject(s) {
			t.Errorf("the check gave %v, and MatchNeedsObject %v", err, storage.MatchNeedsObject(s))
		}
	}
}
