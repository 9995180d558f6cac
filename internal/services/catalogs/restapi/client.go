// Package restapi is a client for the few calls of an Iceberg REST catalog that a table's entry needs.
// None of them asks the catalog to delete a file.
package restapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/backoff"
	"github.com/bucketlake/bucketlake/internal/base/fault"
)

const (
	requestTimeout = 20 * time.Second
	maxReply       = 256 << 20
	maxMessage     = 1000
	tries          = 3
)

// httpClient follows no redirect, which could take a credential to an address that it is not for.
var httpClient = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Client calls one warehouse of one catalog. It is safe for concurrent use.
type Client struct {
	url, warehouse string
	auth           *authorizer

	mu     sync.Mutex
	routes *routes
}

// routes is what a catalog's configuration says of its paths.
type routes struct{ base, separator string }

// New returns a client for an address that came from [CheckURL]. It makes no request.
// The credentials are used only if they are for that address.
func New(address, warehouse string, credentials Credentials, sign Signer) (*Client, error) {
	auth, err := newAuthorizer(address, credentials, sign)
	return &Client{url: address, warehouse: warehouse, auth: auth}, err
}

// CheckURL returns a catalog's address in its one spelling. It refuses one that may hold a secret, and does not repeat it.
func CheckURL(address string) (string, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "":
		return "", fault.BadInput("the URL of a REST catalog starts with https:// or http:// and a host")
	case u.User != nil || u.RawQuery != "" || u.ForceQuery || u.Fragment != "":
		return "", fault.BadInput("the URL of a REST catalog has no user, password, query or fragment; a credential goes in %s or %s",
			tokenVariable, credentialVariable)
	}
	u.Host = strings.ToLower(u.Host)
	return strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/v1"), nil
}

// Error is a catalog's refusal of a request.
type Error struct {
	Status        int
	Type, Message string
}

func (e *Error) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the catalog answered %d %s: %s", e.Status, cmp.Or(e.Type, http.StatusText(e.Status)), e.Message), ": ")
}

// Status returns the HTTP status with which a catalog refused a request, and 0 for any other error.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

// configure asks the catalog for its paths, once. An address in the answer is not followed.
func (c *Client) configure(ctx context.Context) (routes, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.routes != nil {
		return *c.routes, nil
	}
	address := c.url + "/v1/config"
	if c.warehouse != "" {
		address += "?warehouse=" + escape(c.warehouse)
	}
	type settings struct {
		Prefix    string `json:"prefix"`
		Separator string `json:"namespace-separator"`
	}
	var config struct{ Defaults, Overrides settings }
	answer, err := c.send(ctx, http.MethodGet, address, nil)
	if err == nil {
		err = decode(answer, &config)
	}
	if err != nil {
		// The status is left out of the chain, as a 404 here says nothing of a table.
		return routes{}, errors.New("read the catalog's configuration: " + err.Error())
	}
	prefix := strings.Trim(cmp.Or(config.Overrides.Prefix, config.Defaults.Prefix), "/")
	c.routes = &routes{
		base:      strings.TrimSuffix(c.url+"/v1/"+prefix, "/"),
		separator: cmp.Or(config.Overrides.Separator, config.Defaults.Separator, "%1F"),
	}
	return *c.routes, nil
}

// call makes a request below /namespaces, or below one namespace.
func (c *Client) call(ctx context.Context, method string, namespace []string, rest string, body []byte) ([]byte, error) {
	r, err := c.configure(ctx)
	if err != nil {
		return nil, err
	}
	address := r.base + "/namespaces"
	separator := "/"
	for _, level := range namespace {
		address += separator + escape(level)
		separator = r.separator
	}
	return c.send(ctx, method, address+rest, body)
}

// escape suits servers that decode a path as a form, where + is a space, and those that do not.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// send repeats a request that the catalog turned away for the moment, or for a token that has expired.
func (c *Client) send(ctx context.Context, method, address string, body []byte) ([]byte, error) {
	pauses := backoff.Backoff{First: 200 * time.Millisecond, Max: time.Second}
	for try := 1; ; try++ {
		answer, err := c.sendOnce(ctx, method, address, body)
		status := Status(err)
		switch {
		case status == http.StatusUnauthorized && try == 1 && c.auth.expire():
		case status == http.StatusUnauthorized || status == http.StatusForbidden:
			return nil, fmt.Errorf("%w%s", err, c.auth.advice())
		case (status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable) || try == tries:
			return answer, err
		case pauses.Wait(ctx) != nil:
			return nil, err
		}
	}
}

func (c *Client) sendOnce(ctx context.Context, method, address string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if err := c.auth.authorize(ctx, req, body); err != nil {
		return nil, err
	}
	status, answer, err := exchange(req)
	if err != nil || status/100 == 2 {
		return answer, err
	}
	var refusal struct {
		Error struct{ Type, Message string }
	}
	_ = json.Unmarshal(answer, &refusal) // a proxy's page has only its status
	return nil, &Error{status, c.auth.redact(refusal.Error.Type), c.auth.redact(refusal.Error.Message)}
}

func exchange(req *http.Request) (status int, answer []byte, _ error) {
	req.Header.Set("User-Agent", "bucketlake")
	res, err := httpClient.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer res.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(res.Body, maxReply))
	return res.StatusCode, answer, err
}

func decode[Reply any](answer []byte, reply *Reply) error {
	if json.Unmarshal(answer, reply) != nil {
		return errors.New("the answer is not that of an Iceberg REST catalog")
	}
	return nil
}
