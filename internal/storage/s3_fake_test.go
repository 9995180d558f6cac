package storage_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/bucketlake/bucketlake/internal/storage"
)

// fakeS3 serves the bucket "lake" on loopback.
type fakeS3 struct {
	url     string
	client  *s3.Client
	backend http.Handler

	mu     sync.Mutex
	script []http.HandlerFunc
}

func newFakeS3(t *testing.T) *fakeS3 {
	objects := s3mem.New()
	must(t, objects.CreateBucket("lake"))
	f := &fakeS3{backend: gofakes3.New(objects).Server()}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	f.client = s3.New(s3.Options{
		BaseEndpoint:               &f.url,
		Region:                     "us-east-1",
		Credentials:                credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
		UsePathStyle:               true,
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		Retryer:                    retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond),
	})
	return f
}

func (f *fakeS3) open(t *testing.T, location string) storage.Store {
	s, err := storage.Open(t.Context(), location, storage.Config{S3: f.client})
	must(t, err)
	return s
}

// next has the coming requests served by handlers, one each, and the rest as usual.
func (f *fakeS3) next(handlers ...http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.script = handlers
}

func (f *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handler := f.serve
	f.mu.Lock()
	if len(f.script) > 0 {
		handler, f.script = f.script[0], f.script[1:]
	}
	f.mu.Unlock()
	handler(w, r)
}

func (f *fakeS3) serve(w http.ResponseWriter, r *http.Request) { f.backend.ServeHTTP(w, r) }

// dropReply lets the request take effect, and hangs up.
func (f *fakeS3) dropReply(_ http.ResponseWriter, r *http.Request) {
	f.serve(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// cutBody hangs up halfway through the body of the reply.
func (f *fakeS3) cutBody(w http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	f.serve(reply, r)
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Next(reply.Body.Len() / 2))
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func refuse(status int, code string) http.HandlerFunc {
	return answer(status, fmt.Sprintf("<Error><Code>%s</Code></Error>", code))
}
