package rebucket

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/bucketlake/bucketlake/filegroup"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/internal/services/manifests"
	"github.com/bucketlake/bucketlake/internal/write"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/reader/verify"
	"github.com/bucketlake/bucketlake/timeline"
)

// StrayFolder is where a repair moves stray files. Each repair has its own subfolder, so that no file replaces another.
const StrayFolder = ".hoodie/.bucketlake/stray"

// Repair mends what verify finds and can be mended without losing a row. Each
// step leaves a table that a later repair can go on from.
type Repair struct {
	DryRun bool
}

// Outcome is what a repair did, or in a dry run would do.
type Outcome struct {
	// After is Before if nothing was changed.
	Before, After verify.Report
	Plan
	// Commit is the rewrite, if there was one.
	Commit staging.Result
	// MovedTo is the folder that took the stray files, if there were any.
	MovedTo string
}

// Run verifies the table, mends it, and verifies it again.
func (r Repair) Run(ctx context.Context, t write.Table) (Outcome, error) {
	opts := t.Options()
	check := verify.Options{Memory: opts.Memory, Parallel: opts.Parallel, SpillDir: opts.SpillDir, Checked: opts.Reporter(staging.Checking)}
	out, err := r.mendTable(ctx, t, check)
	if err != nil || r.DryRun {
		return out, err
	}
	if err := t.View().Wait(ctx); err != nil {
		return out, err
	}
	if !slices.ContainsFunc(out.After.Findings, func(f verify.Finding) bool { return f.Kind == verify.WrongView || f.Kind == verify.StaleView }) {
		return out, nil
	}
	if err := t.View().Remake(ctx); err != nil {
		return out, err
	}
	out.After, err = verify.TableAsOpened(ctx, t.Session().Table(), check)
	return out, err
}

func (r Repair) mendTable(ctx context.Context, t write.Table, check verify.Options) (out Outcome, err error) {
	tbl := t.Session().Table()
	if err := tbl.Writable(); err != nil {
		return out, err
	}
	if out.Before, err = verify.TableAsOpened(ctx, tbl, check); err != nil {
		return out, err
	}
	out.After = out.Before
	if !r.DryRun && slices.ContainsFunc(out.Before.Findings, func(f verify.Finding) bool { return f.Kind == verify.WrongManifest }) {
		if err := manifests.Rebuild(ctx, t); err != nil {
			return out, err
		}
		if out.After, err = verify.TableAsOpened(ctx, tbl, check); err != nil {
			return out, err
		}
	}
	findings := out.After.Findings
	out.Plan = newPlan(findings)
	if r.DryRun || len(out.Rewrite)+len(out.Mark)+len(out.Move) == 0 {
		return out, nil
	}
	// Stray files are moved first, so that the rewrite cannot read one in place of a committed file of the same group.
	out.Move = nil
	if err := out.moveIdleStrays(ctx, tbl, findings); err != nil {
		return out, err
	}
	if err := mark(ctx, tbl, out.Mark); err != nil {
		return out, err
	}
	if len(out.Rewrite) > 0 {
		if out.Commit, err = (Job{Partitions: out.Rewrite, Beside: out.beside}).Run(ctx, t); err != nil {
			return out, err
		}
	}
	err = out.finish(ctx, tbl, check)
	if err != nil && out.Commit.Instant != "" {
		// The cause is not wrapped, as an interruption would be taken to mean that nothing was committed.
		err = fmt.Errorf("the rewrite was committed as %s, and what follows it failed; run the repair again: %s", out.Commit.Instant, err.Error())
	}
	return out, err
}

// finish moves the stray files that readers were using until the rewrite, and verifies the table again.
func (o *Outcome) finish(ctx context.Context, tbl *hoodie.Table, check verify.Options) (err error) {
	if slices.ContainsFunc(o.Before.Findings, func(f verify.Finding) bool { return f.Kind == verify.Stray && f.Role == verify.Current }) {
		listOnly := check
		listOnly.ListOnly = true
		now, err := verify.TableAsOpened(ctx, tbl, listOnly)
		if err != nil {
			return err
		}
		if err := o.moveIdleStrays(ctx, tbl, now.Findings); err != nil {
			return err
		}
	}
	o.After, err = verify.TableAsOpened(ctx, tbl, check)
	return err
}

func (o *Outcome) moveIdleStrays(ctx context.Context, tbl *hoodie.Table, findings []verify.Finding) error {
	for _, f := range findings {
		if f.Kind != verify.Stray || f.Role != verify.Idle || slices.Contains(o.Skip, f.Partition) {
			continue
		}
		if o.MovedTo == "" {
			o.MovedTo = path.Join(StrayFolder, timeline.FormatTime(time.Now()))
		}
		if err := tbl.Store().Move(ctx, f.File, path.Join(o.MovedTo, f.File)); err != nil {
			return fmt.Errorf("moving %s aside: %w", f.File, err)
		}
		o.Move = append(o.Move, f.File)
	}
	return nil
}

// mark writes each partition's marker, which gives the time of its oldest file.
func mark(ctx context.Context, tbl *hoodie.Table, partitions []string) error {
	if len(partitions) == 0 {
		return nil
	}
	snapshot, err := filegroup.Latest(ctx, tbl)
	if err != nil {
		return err
	}
	return parallel.Each(ctx, parallel.Requests, partitions, func(ctx context.Context, _ int, partition string) error {
		files, err := snapshot.Files(ctx, partition)
		if err != nil {
			return err
		}
		oldest := snapshot.Instant()
		for _, file := range files {
			oldest = min(oldest, file.Instant)
		}
		return filegroup.StartPartition(ctx, snapshot, partition, oldest)
	})
}
