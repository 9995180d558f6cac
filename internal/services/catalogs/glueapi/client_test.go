package glueapi

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// No request is made to any of these.
func TestTheEndpointFollowsTheSDKsSettings(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(profile, []byte("[profile own]\nservices = s\n[services s]\nglue =\n  endpoint_url = http://profile.test\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for settings, want := range map[string]string{
		"AWS_REGION=eu-west-1":                                                            "https://glue.eu-west-1.amazonaws.com",
		"AWS_REGION=cn-north-1":                                                           "https://glue.cn-north-1.amazonaws.com.cn",
		"AWS_REGION=us-gov-west-1 AWS_USE_FIPS_ENDPOINT=true":                             "https://glue-fips.us-gov-west-1.amazonaws.com",
		"AWS_USE_DUALSTACK_ENDPOINT=true":                                                 "https://glue.us-east-1.api.aws",
		"AWS_ENDPOINT_URL=http://all.test":                                                "http://all.test",
		"AWS_ENDPOINT_URL=http://all.test AWS_ENDPOINT_URL_GLUE=http://glue.test":         "http://glue.test",
		"AWS_PROFILE=own":                                                                 "http://profile.test",
		"AWS_PROFILE=own AWS_ENDPOINT_URL=http://all.test":                                "http://all.test",
		"AWS_ENDPOINT_URL_GLUE=http://glue.test AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true": "https://glue.us-east-1.amazonaws.com",
	} {
		t.Run(settings, func(t *testing.T) {
			for _, pair := range os.Environ() {
				if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
					t.Setenv(name, "") // so that it is put back
					os.Unsetenv(name)
				}
			}
			for pair := range strings.FieldsSeq("AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true " + settings) {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			cfg, err := config.LoadDefaultConfig(t.Context(), config.WithSharedConfigFiles([]string{profile}), config.WithSharedCredentialsFiles([]string{}))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := endpointOf(t.Context(), cfg); got != want || err != nil {
				t.Errorf("got %q, %v, want %q", got, err, want)
			}
		})
	}
	if got, err := endpointOf(t.Context(), aws.Config{Region: "elsewhere.test/"}); err == nil {
		t.Errorf("a region that names a host gave %q", got)
	}
}

// script answers each request with the next of its bodies. The last one has the status 200.
type script struct {
	bodies   []string
	requests []*http.Request
}

func (s *script) Do(r *http.Request) (*http.Response, error) {
	body := s.bodies[len(s.requests)]
	s.requests = append(s.requests, r)
	res := &http.Response{StatusCode: http.StatusBadRequest, Body: io.NopCloser(strings.NewReader(body))}
	if body == "" {
		return nil, errors.New("connection reset")
	} else if len(s.requests) == len(s.bodies) {
		res.StatusCode = http.StatusOK
	}
	return res, nil
}

func TestOnlyTransientFailuresAreTriedAgain(t *testing.T) {
	const throttled, found = `{"__type":"com.amazonaws.glue#ThrottlingException"}`, `{"Table":{"Name":"t"}}`
	for _, c := range []struct {
		bodies   []string
		requests int
		code     string
	}{
		{[]string{throttled, "", found}, 3, ""},
		{[]string{throttled, throttled, throttled, found}, 3, "ThrottlingException"},
		{[]string{`{"__type":"AccessDeniedException","message":"no"}`, found}, 1, "AccessDeniedException"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &script{bodies: c.bodies}
			client, err := New(t.Context(), aws.Config{
				Region: "eu-west-1", BaseEndpoint: new("http://127.0.0.1:1"), HTTPClient: s,
				Credentials: credentials.NewStaticCredentialsProvider("key", "secret", ""),
			})
			if err != nil {
				t.Fatal(err)
			}
			entry, err := client.Table(t.Context(), Name{"d", "t"})
			if len(s.requests) != c.requests || (c.code == "") != (entry != nil) || (c.code != "" && !Is(err, c.code)) {
				t.Errorf("%q gave %+v, %v, after %d requests", c.bodies, entry, err, len(s.requests))
			}
			if signature := s.requests[0].Header.Get("Authorization"); !strings.Contains(signature, "/eu-west-1/glue/aws4_request") {
				t.Errorf("the signature is %q", signature)
			}
		})
	}
}
