// Package verify checks a table's files against its timeline, its keys against its layout, and its Iceberg view against its rows.
//
// [Table] reads every current file whole, and returns a [Finding] for each thing that is wrong, with its
// remedy. It changes nothing and takes no lock, so it can run beside writers. writer.Writer.Repair mends what can be mended.
//
// The timeline and the folders cannot be listed at one moment, so beside a writer or the cleaner a file
// can seem stray or missing for a while. Such a finding is reported only if a second listing agrees.
package verify

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/memory"
	"github.com/bucketlake/bucketlake/internal/hudi/hoodie"
	"github.com/bucketlake/bucketlake/reader"
)

const (
	defaultMemory = 1 << 30
	leastMemory   = 512 << 10
	// maxRounds bounds how often a partition is read again because its files were cleaned.
	maxRounds = 10
)

// Options choose what is checked, and bound the work. The zero value is valid.
type Options struct {
	// Memory is the bytes that the check may hold; 1 GiB by default, and at least 512 KiB.
	// The default is at most half of the cgroup's memory limit.
	Memory int64
	// Parallel is how many files are read at once; GOMAXPROCS by default.
	Parallel int
	// SpillDir takes the keys that pass Memory; os.TempDir by default.
	SpillDir string
	// ListOnly makes only the checks that open no data file.
	ListOnly bool
	// AcrossPartitions also finds the keys that are in several partitions of a table that is
	// not global. Hudi allows that, but the table's owner may not have meant it.
	AcrossPartitions bool
	// Checked, if set, is called from several goroutines as each partition is done.
	Checked func(done, total int)
}

// Report is what a check read and found.
type Report struct {
	// Instant is the newest commit when the check began.
	Instant string
	Totals
	Findings []Finding
}

// Totals counts the current files that were read, and what they hold.
type Totals struct{ Partitions, Files, Rows, Bytes int64 }

func (t *Totals) add(o Totals) {
	*t = Totals{t.Partitions + o.Partitions, t.Files + o.Files, t.Rows + o.Rows, t.Bytes + o.Bytes}
}

// Table checks all of a table as it is now. What is wrong with it is a finding, not an error.
func Table(ctx context.Context, r *reader.Reader, opts Options) (Report, error) {
	tbl, err := r.HudiTable().Reload(ctx)
	if err != nil {
		return Report{}, err
	}
	return TableAsOpened(ctx, tbl, opts)
}

// TableAsOpened is [Table] by the properties that tbl holds, which need not be stored yet. It is for the engine's own use.
func TableAsOpened(ctx context.Context, tbl *hoodie.Table, opts Options) (Report, error) {
	opts.Memory = cmp.Or(opts.Memory, memory.Default(defaultMemory))
	if opts.Memory < leastMemory {
		return Report{}, fault.BadInput("the memory budget is %d bytes, and must be at least %d KiB", opts.Memory, leastMemory>>10)
	}
	opts.Parallel = memory.Workers(opts.Memory, memory.LeastReader, cmp.Or(opts.Parallel, runtime.GOMAXPROCS(0)))
	if opts.Checked == nil {
		opts.Checked = func(int, int) {}
	}
	s, err := takeSurvey(ctx, tbl)
	if err != nil {
		return Report{}, err
	}
	report := Report{Instant: s.instant, Findings: s.timelineFindings}
	todo := s.partitionNames()
	for round := range maxRounds {
		read := s
		results, err := checkPartitions(ctx, s, todo, opts)
		if err != nil {
			return Report{}, err
		}
		if slices.ContainsFunc(results, func(r result) bool { return len(r.findings) > 0 }) {
			if s, err = takeSurvey(ctx, tbl); err != nil {
				return Report{}, err
			}
		}
		todo = nil
		for _, r := range results {
			// A partition with findings is read again if its files have changed since, but
			// only once: beside a busy writer they would always have changed.
			changed := round == 0 && len(r.findings) > 0 && !slices.Equal(read.files(r.partition), s.files(r.partition))
			if changed || !report.take(r, s) {
				todo = append(todo, r.partition)
			}
		}
		if len(todo) == 0 {
			if err := report.checkGlobal(ctx, s, opts); err != nil {
				return Report{}, err
			}
			if err := report.checkView(ctx, tbl, opts); err != nil {
				return Report{}, err
			}
			report.finish(tbl)
			return report, nil
		}
	}
	return Report{}, errKeptChanging(tbl)
}

// take adds the findings that a later survey confirms. It reports false, and
// adds nothing, if a file that could not be read has been superseded.
func (r *Report) take(res result, later *survey) bool {
	if slices.ContainsFunc(res.findings, func(f Finding) bool { return f.Lost() && !later.confirms(f) }) {
		return false
	}
	r.add(res.totals)
	for _, f := range res.findings {
		if later.confirms(f) {
			r.Findings = append(r.Findings, f)
		}
	}
	return true
}

// finish orders the findings, and gives other remedies for a table that bucketlake cannot write to.
func (r *Report) finish(tbl *hoodie.Table) {
	sortFindings(r.Findings)
	if tbl.Writable() == nil {
		return
	}
	for i, f := range r.Findings {
		switch {
		case f.Lost():
			r.Findings[i].Remedy = remedyCopyBack + ", or " + remedyForeign
		case f.Kind != Unknown:
			r.Findings[i].Remedy = remedyForeign
		}
	}
}
