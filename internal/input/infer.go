package input

import (
	"context"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// Inferred is what the input says of the table that should hold it.
type Inferred struct {
	Schema          *schema.Schema
	Rows, DataBytes int64
}

// Infer finds a schema that holds every value exactly.
func (in *Input) Infer(ctx context.Context) (Inferred, error) {
	return Inferred{}, fault.Unsupported("no format can be decoded yet")
}
