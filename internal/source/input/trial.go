package input

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input/infer"
)

// Sample returns an input of about the first size bytes of text, whose Infer estimates DataBytes for
// the whole. It returns nil if the input is no larger than that, or has Parquet files.
// The sample is valid for as long as the input is, and learns nothing for it.
func (in *Input) Sample(size int) *Input {
	if in.Size() <= int64(size) || slices.ContainsFunc(in.files, func(f file) bool { return f.format == formatParquet }) {
		return nil
	}
	sample := &Input{files: in.files, budget: in.budget, opts: in.opts, found: in.found.Clone(), sampleBytes: size}
	sample.budget.block = min(in.budget.block, size)
	return sample
}

// Trial is a Read that is made during Infer, with the types and spellings that a sample
// suggests, so that text is read once if the sample was right.
//
//  1. Inference sees every value, whatever happens to the trial, so its result and its errors
//     are those of Infer. The decoders tell the surveys of the values. A block that has a
//     bad row is taken back from its survey, and surveyed again.
//  2. Any error ends the trial, and is not reported. If the sample was not at fault, Read meets it again.
//  3. The rows count only if Holds finds that Read would use the same types and spellings.
type Trial struct {
	// Sample has been through Infer, and been given its Table. Target and NewSink are as for Read.
	Sample  *Input
	Target  *schema.Schema
	NewSink func() Sink

	// read is never run. The pass of the inference does its work.
	read *pass
}

// InferWith is Infer, which makes a trial on the way.
func (in *Input) InferWith(ctx context.Context, known *schema.Schema, t *Trial) (Inferred, error) {
	return in.infer(ctx, known, t)
}

// Holds reports whether, after InferWith, a Read of target would give the rows that the trial gave.
func (in *Input) Holds(t *Trial, target *schema.Schema) bool {
	if t.read.failure != nil || !target.Equal(t.Target) || !reflect.DeepEqual(in.opts.Table, t.Sample.opts.Table) {
		return false
	}
	styles := newStyles(in.ReadConfig())
	differs := func(leaf *schema.Node) bool { return styles.of(leaf.Path) != t.read.styles.of(leaf.Path) }
	return !slices.ContainsFunc(target.Leaves(), differs)
}

// KeepTrial takes a trial that holds for a Read, and returns what that would.
func (in *Input) KeepTrial(t *Trial) error {
	t.read.found.Notes = t.read.notes.list
	return in.finish(t.read)
}

// join makes the pass of an inference prepare each source for the trial too.
func (t *Trial) join(p *pass) {
	t.read = t.Sample.newPass(t.Target)
	t.read.notes = new(notes)
	if p.opts.Progress != nil {
		p.progress = p.opts.Progress
	}
	beginInference, projection := p.begin, newProjection(t.read)
	p.begin = func(s *source) error {
		if err := beginInference(s); err != nil {
			return err
		}
		if err := projection.beginAlike(s); err != nil {
			t.end(err)
		}
		return nil
	}
}

func (t *Trial) end(err error) { t.read.fail(-1, err) }

var errOtherLayout = errors.New("a file's layout depends on whether the columns are known")

// beginAlike is begin for a source that another pass has begun, and whose cells it leaves as they are.
func (p *projection) beginAlike(s *source) error {
	if s.header == nil {
		return p.begin(s)
	}
	own := &source{file: s.file, index: s.index, text: s.text}
	var err error
	if own.header, err = p.findHeader(own); err != nil {
		return err
	}
	if own.header == nil || own.header.place != s.header.place {
		return errOtherLayout
	}
	if err := p.begin(own); err != nil {
		return err
	}
	if !own.csv.Equal(s.csv) {
		return errOtherLayout
	}
	s.columns = own.columns
	s.constants = own.constants
	return nil
}

// newWorker returns a function that adds a split to a survey and, while the trial lasts, gives its rows to a sink.
func (t *Trial) newWorker(ctx context.Context, survey *infer.Survey) func(split) error {
	w := &worker{pass: t.read, sink: t.NewSink(), survey: survey}
	return func(s split) error {
		if err := t.read.check(ctx, s.number); err != nil {
			t.end(err)
			return addSplit(survey, s)
		}
		restore := survey.Save()
		if s.format.isJSON() {
			survey.StartJSON(infer.Position{File: s.index, Offset: s.block.offset})
		} else {
			survey.StartCSV(s.index, s.csv, s.styles, s.block.data)
		}
		w.metBadRow = false
		err := w.readBlock(ctx, s)
		if err != nil {
			t.end(err)
		} else if !w.metBadRow && !survey.Missed {
			return nil
		}
		restore()
		return addSplit(survey, s)
	}
}
