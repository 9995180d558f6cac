// Package glueapi is a client for the few calls of the AWS Glue Data Catalog that a table's entries need.
//
// Every writer links it. It takes the settings, the signer and the retry policy from the SDK's core, which
// S3 needs anyway, whereas the SDK's own Glue client would add 3 MB to each program.
package glueapi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
)

// maxReply is far above a page of partitions, which Glue keeps to a few megabytes.
const maxReply = 256 << 20

// Client calls the Glue of one region. It is safe for concurrent use.
type Client struct {
	cfg      aws.Config
	endpoint string
	retryer  aws.Retryer
}

// New returns a client for cfg.Region, over cfg.HTTPClient. It makes no request.
func New(ctx context.Context, cfg aws.Config) (*Client, error) {
	endpoint, err := endpointOf(ctx, cfg)
	if err != nil {
		return nil, err
	}
	c := &Client{cfg: cfg, endpoint: endpoint, retryer: retry.NewStandard()}
	if cfg.Retryer != nil {
		c.retryer = cfg.Retryer()
	}
	return c, nil
}

// Region returns the region whose catalog this is.
func (c *Client) Region() string { return c.cfg.Region }

// The codes of the errors that callers act on.
const (
	NotFound      = "EntityNotFoundException"
	AlreadyExists = "AlreadyExistsException"
	Overtaken     = "ConcurrentModificationException"
)

// Error is Glue's refusal of a request.
type Error struct {
	Status        int
	Code, Message string
}

func (e *Error) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("Glue answered %d %s: %s", e.Status, cmp.Or(e.Code, http.StatusText(e.Status)), e.Message), ": ")
}

// ErrorCode lets the SDK's retry policy tell throttling.
func (e *Error) ErrorCode() string { return e.Code }

// HTTPStatusCode lets the SDK's retry policy tell a server's failure.
func (e *Error) HTTPStatusCode() int { return e.Status }

// Is reports whether Glue refused a request with the given code.
func Is(err error, code string) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}

// call makes a request, and repeats it as the SDK would.
func call[Reply any](ctx context.Context, c *Client, action string, in request) (reply Reply, _ error) {
	body, err := json.Marshal(in)
	if err != nil {
		return reply, err
	}
	for attempt := 1; ; attempt++ {
		answer, err := c.send(ctx, action, body)
		if err == nil {
			if len(answer) > 0 && json.Unmarshal(answer, &reply) != nil {
				return reply, fmt.Errorf("%s did not answer %s as Glue does", c.endpoint, action)
			}
			return reply, nil
		}
		if attempt >= cmp.Or(c.cfg.RetryMaxAttempts, c.retryer.MaxAttempts()) || !c.retryer.IsErrorRetryable(err) {
			return reply, err
		}
		pause, refusal := c.retryer.RetryDelay(attempt, err)
		if refusal != nil || !backoff.Sleep(ctx, pause) {
			return reply, err
		}
	}
}

func (c *Client) send(ctx context.Context, action string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/x-amz-json-1.1")
	req.Header.Set("X-Amz-Target", "AWSGlue."+action)
	if err := Sign(ctx, c.cfg, "glue", req, body); err != nil {
		return nil, err
	}
	res, err := c.cfg.HTTPClient.Do(req)
	if err != nil {
		return nil, &smithyhttp.RequestSendError{Err: err}
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(res.Body, maxReply))
	if err != nil {
		return nil, &smithyhttp.RequestSendError{Err: err}
	}
	if res.StatusCode != http.StatusOK {
		return nil, refusalOf(res, answer)
	}
	return answer, nil
}

// Sign signs a request to an AWS service with SigV4. Without credentials it leaves the request as it is.
func Sign(ctx context.Context, cfg aws.Config, service string, req *http.Request, body []byte) error {
	if cfg.Credentials == nil || aws.IsCredentialsProvider(cfg.Credentials, aws.AnonymousCredentials{}) {
		return nil
	}
	credentials, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return fmt.Errorf("get the AWS credentials: %w", err)
	}
	sum := sha256.Sum256(body)
	return v4.NewSigner().SignHTTP(ctx, credentials, req, hex.EncodeToString(sum[:]), service, cfg.Region, time.Now())
}

// refusalOf reads an error, whose code may be spelled as namespace#Code:address.
func refusalOf(res *http.Response, answer []byte) *Error {
	var body struct {
		Type    string `json:"__type"`
		Message string
	}
	_ = json.Unmarshal(answer, &body) // a proxy's page has only its status
	code, _, _ := strings.Cut(cmp.Or(res.Header.Get("X-Amzn-Errortype"), body.Type), ":")
	return &Error{Status: res.StatusCode, Code: code[strings.IndexByte(code, '#')+1:], Message: body.Message}
}
