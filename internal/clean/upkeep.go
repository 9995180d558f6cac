// Package clean keeps a table from growing with its age. Cleaning deletes the
// files that were replaced longer ago than the table keeps history; archiving
// moves old instants off the active timeline.
//
// Both first say in the head how far they go, and only then delete. So either may
// stop or stall anywhere, and any number of writers may be at them.
package clean

import (
	"context"
	"errors"
	"time"

	"github.com/bucketlake/bucketlake/internal/commit"
)

// After does the upkeep that a commit was given. The commit stands whatever
// happens here, so a failure is only logged, and a later commit tries again.
func After(ctx context.Context, s *commit.Session, out commit.Outcome) {
	var cleanErr, archiveErr error
	if out.CleanDue {
		_, cleanErr = cleanFiles(ctx, s, false)
	}
	if out.ArchiveDue {
		_, archiveErr = archive(ctx, s)
	}
	if err := errors.Join(cleanErr, archiveErr); err != nil && ctx.Err() == nil {
		s.Logger.Warn("the table's upkeep failed; the commit stands", "table", s.Table().URL(), "error", err)
	}
}

// Result is what upkeep did, or would do.
type Result struct {
	Plan
	Archiving
}

// Run does all upkeep now: it rolls back dead writers, cleans every partition, and archives.
func Run(ctx context.Context, s *commit.Session) (res Result, err error) {
	if err := s.Recover(ctx); err != nil {
		return res, err
	}
	if res.Plan, err = cleanFiles(ctx, s, true); err != nil {
		return res, err
	}
	res.Archiving, err = archive(ctx, s)
	return res, err
}

// Preview returns the files that Run would clean, by this machine's clock, and writes nothing.
func Preview(ctx context.Context, s *commit.Session) (res Result, err error) {
	if err := s.Table().Writable(); err != nil {
		return res, err
	}
	v, err := s.Peek(ctx)
	if err != nil {
		return res, err
	}
	res.Plan, err = makePlan(ctx, s.Table(), v, time.Now(), true)
	return res, err
}
