package catalogs

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"
	"github.com/bucketlake/bucketlake/internal/services/catalogs/restapi"
)

// glueTimeout bounds the wait for a Glue that does not answer.
const glueTimeout = 20 * time.Second

// Access says how to reach the catalogs that a table is registered in. The zero value takes all from the environment.
type Access struct {
	// AWS has the credentials and the endpoint for Glue, and the credentials and the region for SigV4.
	// By default the AWS SDK's usual settings are loaded when they are first needed.
	AWS *aws.Config
	// REST signs in to an Iceberg REST catalog. By default it is read from the variables BUCKETLAKE_REST_*.
	REST *restapi.Credentials
}

// clients makes clients when they are first needed, and keeps them for their connections and tokens.
type clients struct {
	access Access

	mu     sync.Mutex
	loaded *aws.Config
	rest   *restapi.Client
	restOf RESTRegistration
}

func (c *clients) awsConfig(ctx context.Context) (aws.Config, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loaded != nil {
		return *c.loaded, nil
	}
	var cfg aws.Config
	if c.access.AWS != nil {
		cfg = *c.access.AWS
	} else {
		var err error
		if cfg, err = config.LoadDefaultConfig(ctx, config.WithHTTPClient(glueHTTP())); err != nil {
			return cfg, fmt.Errorf("load the AWS settings: %w", err)
		}
	}
	if cfg.HTTPClient == nil {
		cfg.HTTPClient = glueHTTP()
	}
	c.loaded = &cfg
	return cfg, nil
}

func glueHTTP() aws.HTTPClient { return awshttp.NewBuildableClient().WithTimeout(glueTimeout) }

// glue returns a client for a region, or with "" for that of the settings.
func (c *clients) glue(ctx context.Context, region string) (*glueapi.Client, error) {
	cfg, err := c.awsConfig(ctx)
	if err != nil {
		return nil, err
	}
	if region != "" {
		cfg.Region = region
	} else if cfg.Region == "" {
		return nil, fault.BadInput("each region has its own Glue catalog: set AWS_REGION")
	}
	return glueapi.New(ctx, cfg)
}

func (c *clients) credentials() restapi.Credentials {
	if c.access.REST != nil {
		return *c.access.REST
	}
	return restapi.FromEnvironment()
}

func (c *clients) restFor(reg RESTRegistration) (*restapi.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rest == nil || c.restOf != reg {
		client, err := restapi.New(reg.URL, reg.Warehouse, c.credentials(), c.sign)
		if err != nil {
			return nil, err
		}
		c.rest = client
		c.restOf = reg
	}
	return c.rest, nil
}

func (c *clients) sign(ctx context.Context, service string, req *http.Request, body []byte) error {
	cfg, err := c.awsConfig(ctx)
	if err != nil {
		return err
	}
	if cfg.Region == "" {
		return fault.BadInput("SigV4 needs a region: set AWS_REGION")
	}
	return glueapi.Sign(ctx, cfg, service, req, body)
}
