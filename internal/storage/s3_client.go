package storage

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const defaultRegion = "us-east-1"

// newS3Client makes a client from the SDK's usual settings.
func newS3Client(ctx context.Context) (*s3.Client, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion(defaultRegion))
	if err != nil {
		return nil, fmt.Errorf("load the AWS settings: %w", err)
	}
	return s3.NewFromConfig(cfg, func(o *s3.Options) {
		// Ranged reads carry no checksum, which is not worth a log line each.
		o.DisableLogOutputChecksumValidationSkipped = true
		// Compatible stores seldom have a DNS name per bucket, and several
		// reject the checksums that the SDK sends by default.
		if o.BaseEndpoint != nil {
			o.UsePathStyle = true
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	}), nil
}

// afterEachTry is a call option that tells hook how each HTTP request of the
// call ended, and so sees the SDK's retries.
func afterEachTry(id string, hook func(context.Context, error)) func(*s3.Options) {
	step := middleware.DeserializeMiddlewareFunc(id, func(
		ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
	) (middleware.DeserializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleDeserialize(ctx, in)
		hook(ctx, err)
		return out, metadata, err
	})
	return s3.WithAPIOptions(func(stack *middleware.Stack) error {
		return stack.Deserialize.Add(step, middleware.Before)
	})
}

// metered is a call option that counts the call's requests as kind.
func metered(kind requestKind) func(*s3.Options) {
	return afterEachTry("BucketlakeMeter", func(ctx context.Context, _ error) { count(ctx, kind) })
}

// withContentMD5 is a call option for batch deletes. They require a checksum,
// and many compatible stores know only this one, which the SDK no longer sends.
func withContentMD5(o *s3.Options) {
	if o.BaseEndpoint != nil {
		o.APIOptions = append(o.APIOptions, smithyhttp.AddContentChecksumMiddleware)
	}
}

// thenHangUp is a call option for conditional writes. MinIO closes the
// connection after a 412 without saying so. A write that reused it would fail
// in a way that cannot be told from a lost reply.
func thenHangUp(o *s3.Options) {
	if o.BaseEndpoint == nil {
		return
	}
	step := middleware.BuildMiddlewareFunc("BucketlakeHangUp", func(
		ctx context.Context, in middleware.BuildInput, next middleware.BuildHandler,
	) (middleware.BuildOutput, middleware.Metadata, error) {
		if request, ok := in.Request.(*smithyhttp.Request); ok {
			request.Close = true
		}
		return next.HandleBuild(ctx, in)
	})
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		return stack.Build.Add(step, middleware.After)
	})
}
