package restapi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/bucketlake/bucketlake/internal/base/fault"
)

const (
	urlVariable        = "BUCKETLAKE_REST_URL"
	tokenVariable      = "BUCKETLAKE_REST_TOKEN"
	credentialVariable = "BUCKETLAKE_REST_CREDENTIAL"
	oauthVariable      = "BUCKETLAKE_REST_OAUTH_URL"
	scopeVariable      = "BUCKETLAKE_REST_SCOPE"
	sigV4Variable      = "BUCKETLAKE_REST_SIGV4"
)

// Credentials say how to sign in to one Iceberg REST catalog. At most one of Token, Credential and SigV4 is set.
type Credentials struct {
	// URL is the catalog that the rest is for. A table names its catalog in a file that any of its
	// writers can change, so a catalog with another URL is sent none of it.
	URL string
	// Token is a bearer token.
	Token string
	// Credential is an OAuth client's ID:SECRET, which is exchanged for tokens.
	Credential string
	// OAuthURL is where that is done; by default the catalog's /v1/oauth/tokens.
	OAuthURL string
	// Scope is that of those tokens; "catalog" by default.
	Scope string
	// SigV4 is the name of the AWS service, such as "execute-api", for which requests are signed with the AWS credentials.
	SigV4 string
}

// String leaves the secrets out.
func (c Credentials) String() string { return "credentials for " + c.URL }

// FromEnvironment reads the variables BUCKETLAKE_REST_*.
func FromEnvironment() Credentials {
	return Credentials{
		URL: os.Getenv(urlVariable), Token: os.Getenv(tokenVariable), Credential: os.Getenv(credentialVariable),
		OAuthURL: os.Getenv(oauthVariable), Scope: os.Getenv(scopeVariable), SigV4: os.Getenv(sigV4Variable),
	}
}

// Signer signs a request for an AWS service.
type Signer func(ctx context.Context, service string, req *http.Request, body []byte) error

// authorizer puts credentials on the requests to one catalog.
type authorizer struct {
	Credentials
	sign Signer
	// withheld is set if there are credentials, but not for this catalog.
	withheld bool

	mu      sync.Mutex
	issued  string // the last token from OAuth
	renewAt time.Time
}

func newAuthorizer(address string, c Credentials, sign Signer) (*authorizer, error) {
	ways := 0
	for _, way := range []string{c.Token, c.Credential, c.SigV4} {
		if way != "" {
			ways++
		}
	}
	if tied, err := CheckURL(c.URL); err != nil || tied != address {
		return &authorizer{Credentials: Credentials{URL: address}, withheld: ways > 0}, nil
	}
	if ways > 1 {
		return nil, fault.BadInput("give the REST catalog only one of a token, a credential and SigV4")
	}
	c.URL = address
	c.Token = strings.TrimSpace(c.Token) // as read from a file
	c.Credential = strings.TrimSpace(c.Credential)
	return &authorizer{Credentials: c, sign: sign}, nil
}

func (a *authorizer) authorize(ctx context.Context, req *http.Request, body []byte) (err error) {
	token := a.Token
	switch {
	case a.SigV4 != "":
		return a.sign(ctx, a.SigV4, req, body)
	case a.Credential != "":
		if token, err = a.oauthToken(ctx); err != nil {
			return fmt.Errorf("get an OAuth token: %w", err)
		}
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return nil
}

func (a *authorizer) client() (id, secret string) {
	if id, secret, ok := strings.Cut(a.Credential, ":"); ok {
		return id, secret
	}
	return "", a.Credential
}

// oauthToken returns a token that is in the first half of its life.
func (a *authorizer) oauthToken(ctx context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().Before(a.renewAt) {
		return a.issued, nil
	}
	id, secret := a.client()
	form := url.Values{"grant_type": {"client_credentials"}, "client_secret": {secret}, "scope": {cmp.Or(a.Scope, "catalog")}}
	if id != "" {
		form.Set("client_id", id)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, cmp.Or(a.OAuthURL, a.URL+"/v1/oauth/tokens"), strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	status, answer, err := exchange(req)
	if err != nil {
		return "", err
	}
	var grant struct {
		Token       string      `json:"access_token"`
		Seconds     json.Number `json:"expires_in"`
		Error       string      `json:"error"`
		Description string      `json:"error_description"`
	}
	_ = json.Unmarshal(answer, &grant) // an answer of another form has no token
	if status != http.StatusOK || grant.Token == "" {
		return "", fmt.Errorf("%s answered %d %s", req.URL.Host, status, a.without(a.issued, strings.TrimSpace(grant.Error+" "+grant.Description)))
	}
	life := time.Hour
	if seconds, err := grant.Seconds.Int64(); err == nil {
		life = time.Duration(seconds) * time.Second
	}
	a.issued = grant.Token
	a.renewAt = time.Now().Add(life / 2)
	return a.issued, nil
}

// expire drops the token from OAuth, and reports whether another can be had.
func (a *authorizer) expire() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.renewAt = time.Time{}
	return a.Credential != ""
}

// advice says why a request went without credentials, if it did.
func (a *authorizer) advice() string {
	switch {
	case a.withheld:
		return fmt.Sprintf("; the credentials were not sent, as they are not for this URL: if you trust it, set %s=%s", urlVariable, a.URL)
	case a.Token+a.Credential+a.SigV4 == "":
		return fmt.Sprintf("; set %s or %s, and %s=%s", tokenVariable, credentialVariable, urlVariable, a.URL)
	}
	return ""
}

// redact makes a server's message fit to print: it may repeat what it was sent.
func (a *authorizer) redact(message string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.without(a.issued, message)
}

func (a *authorizer) without(issued, message string) string {
	_, secret := a.client()
	for _, hidden := range []string{a.Token, issued, secret, url.QueryEscape(secret)} {
		if hidden != "" {
			message = strings.ReplaceAll(message, hidden, "***")
		}
	}
	return strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
}
