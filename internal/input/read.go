package input

import (
	"context"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// Sink takes a batch, which is only valid during the call.
type Sink func(b *column.Batch, split, firstRow int) error

// Read decodes all rows.
func (in *Input) Read(ctx context.Context, target *schema.Schema, newSink func() Sink) error {
	return fault.Unsupported("no format can be decoded yet")
}
