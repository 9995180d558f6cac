package glueapi

import (
	"context"
	"os"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/bucketlake/bucketlake/internal/base/fault"
)

// regionName keeps a region, which may come from a table's files, from naming another host.
var regionName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,62}$`)

// domains has those of AWS's partitions, by the start of their regions' names.
var domains = []struct{ regions, plain, dualStack string }{
	{"cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
	{"eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
	{"us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
	{"us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
	{"eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
	{"us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
	{"", "amazonaws.com", "api.aws"},
}

// What the SDK's sources of settings, such as the environment and a profile, may provide.
type (
	endpointSource interface {
		GetServiceBaseEndpoint(ctx context.Context, service string) (string, bool, error)
	}
	ignoreSource interface {
		GetIgnoreConfiguredEndpoints(context.Context) (bool, bool, error)
	}
	fipsSource interface {
		GetUseFIPSEndpoint(context.Context) (aws.FIPSEndpointState, bool, error)
	}
	dualStackSource interface {
		GetUseDualStackEndpoint(context.Context) (aws.DualStackEndpointState, bool, error)
	}
)

// endpointOf chooses Glue's address by the SDK's rules.
func endpointOf(ctx context.Context, cfg aws.Config) (string, error) {
	if !regionName.MatchString(cfg.Region) {
		return "", fault.BadInput("%q is not the name of a region", cfg.Region)
	}
	if stated := statedEndpoint(ctx, cfg); stated != "" {
		return stated, nil
	}
	host := "https://glue."
	if setting(ctx, cfg, fipsSource.GetUseFIPSEndpoint) == aws.FIPSEndpointStateEnabled {
		host = "https://glue-fips."
	}
	domain := domains[0]
	for _, domain = range domains {
		if strings.HasPrefix(cfg.Region, domain.regions) {
			break
		}
	}
	if setting(ctx, cfg, dualStackSource.GetUseDualStackEndpoint) == aws.DualStackEndpointStateEnabled {
		return host + cfg.Region + "." + domain.dualStack, nil
	}
	return host + cfg.Region + "." + domain.plain, nil
}

// statedEndpoint prefers Glue's own endpoint to that of all services, but the environment to a profile.
func statedEndpoint(ctx context.Context, cfg aws.Config) string {
	_, forAll := os.LookupEnv("AWS_ENDPOINT_URL")
	_, forGlue := os.LookupEnv("AWS_ENDPOINT_URL_GLUE")
	own := setting(ctx, cfg, func(s endpointSource, ctx context.Context) (string, bool, error) {
		return s.GetServiceBaseEndpoint(ctx, "Glue")
	})
	if own == "" || (forAll && !forGlue) || setting(ctx, cfg, ignoreSource.GetIgnoreConfiguredEndpoints) {
		return aws.ToString(cfg.BaseEndpoint)
	}
	return own
}

// setting returns the value from the first of cfg's sources that has one.
func setting[Source, Value any](ctx context.Context, cfg aws.Config, get func(Source, context.Context) (Value, bool, error)) (none Value) {
	for _, source := range cfg.ConfigSources {
		if source, ok := source.(Source); ok {
			if value, found, err := get(source, ctx); found && err == nil {
				return value
			}
		}
	}
	return none
}
