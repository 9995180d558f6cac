package s3test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
)

// Fault serves one request, which takes effect if it is passed to the bucket.
// A nil Fault is Pass.
type Fault func(w http.ResponseWriter, r *http.Request, bucket http.Handler)

// These answer without effect.
var (
	Conflict           = Refuse(http.StatusConflict, "ConditionalRequestConflict")
	InternalError      = Refuse(http.StatusInternalServerError, "InternalError")
	PreconditionFailed = Refuse(http.StatusPreconditionFailed, "PreconditionFailed")
	SlowDown           = Refuse(http.StatusServiceUnavailable, "SlowDown")
)

// Pass serves the request as it should be.
func Pass(w http.ResponseWriter, r *http.Request, bucket http.Handler) { bucket.ServeHTTP(w, r) }

// IgnoreConditions serves the request as if it had no conditions.
func IgnoreConditions(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
	r.Header.Del("If-Match")
	r.Header.Del("If-None-Match")
	bucket.ServeHTTP(w, r)
}

// MatchMissing lets If-Match pass if there is no such object, as MinIO does.
func MatchMissing(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
	if r.Method == http.MethodPut && r.Header.Get("If-Match") != "" {
		reply := httptest.NewRecorder()
		bucket.ServeHTTP(reply, httptest.NewRequestWithContext(r.Context(), http.MethodHead, r.URL.EscapedPath(), nil))
		if reply.Code == http.StatusNotFound {
			r.Header.Del("If-Match")
		}
	}
	bucket.ServeHTTP(w, r)
}

// DropReply lets the request take effect, and hangs up.
func DropReply(_ http.ResponseWriter, r *http.Request, bucket http.Handler) {
	bucket.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// FailAfter lets the request take effect, and answers 500.
func FailAfter(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
	bucket.ServeHTTP(httptest.NewRecorder(), r)
	InternalError(w, r, bucket)
}

// HangUp closes the connection, without effect.
func HangUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// Ignore does nothing until the client hangs up.
func Ignore(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// NeverReply lets the request take effect, and does nothing more until the client hangs up.
func NeverReply(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
	bucket.ServeHTTP(httptest.NewRecorder(), r)
	Ignore(w, r, bucket)
}

// CutBody hangs up halfway through the body of the reply.
func CutBody(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
	sendHalf(w, r, bucket)
	HangUp(w, r, bucket)
}

// StallBody sends half the body of the reply, and nothing more until the client hangs up.
func StallBody(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
	// An empty body is whole. If the client went on to use the connection, its hanging up would not be seen.
	w.Header().Set("Connection", "close")
	sendHalf(w, r, bucket)
	Ignore(w, r, bucket)
}

func sendHalf(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
	reply := httptest.NewRecorder()
	bucket.ServeHTTP(reply, r)
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Next(reply.Body.Len() / 2))
	_ = http.NewResponseController(w).Flush()
}

// Answer gives the status and the body, without effect.
func Answer(status int, body string) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Refuse gives the status and one of S3's error codes, without effect.
func Refuse(status int, code string) Fault {
	return Answer(status, fmt.Sprintf("<Error><Code>%s</Code></Error>", code))
}
