package load

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input"
)

const (
	// DefaultMaxRejects bounds the bad rows of a load. More than that is a wrong
	// file or flag, not a few bad rows.
	DefaultMaxRejects = 10_000
	// maxRejectedText is how much of a bad row's text is kept.
	maxRejectedText = 4 << 10
)

// rejects gathers the bad rows of one pass over the input.
type rejects struct {
	limit int
	mu    sync.Mutex
	rows  []input.Rejected
}

func (r *rejects) reset() { r.rows = nil }

func (r *rejects) add(row input.Rejected) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	row.Text = strings.Clone(strings.ToValidUTF8(row.Text[:min(len(row.Text), maxRejectedText)], "\uFFFD"))
	if r.rows = append(r.rows, row); len(r.rows) > r.limit {
		return fault.BadInput("more than %d rows are bad, the limit that --max-rejects sets; among them %s", r.limit, describe(r.inOrder()[0]))
	}
	return nil
}

func (r *rejects) inOrder() []input.Rejected {
	slices.SortStableFunc(r.rows, func(a, b input.Rejected) int {
		return cmp.Or(cmp.Compare(a.Split, b.Split), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Row, b.Row))
	})
	return r.rows
}

func describe(row input.Rejected) string {
	if row.Column == "" {
		return fmt.Sprintf("%s, line %d: %s", row.File, row.Line, row.Reason)
	}
	return fmt.Sprintf("%s, line %d, column %s: %s", row.File, row.Line, row.Column, row.Reason)
}
