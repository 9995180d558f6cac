package input

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/names"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input/infer"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
)

// Inferred is what the input says of the table that should hold it.
type Inferred struct {
	Schema *schema.Schema
	// Untyped has the paths of the schema's STRING placeholders, for which there are no values.
	Untyped []string
	// Order names the input's columns as they first appear.
	Order []string
	// Guessed describes the columns that only text has, and so have no declared type.
	Guessed map[string]infer.Column
	// MissingIndex, if set, says how to get a pandas index that is in no column.
	MissingIndex string
	Rows         int64
	// DataBytes estimates the size of the values, uncompressed.
	DataBytes int64
}

// Infer returns known, which may be nil, with the columns and struct fields that only the
// input has, and with types for its placeholders. They hold every value exactly. It reads
// every row of the text files, and the footers of the Parquet ones.
func (in *Input) Infer(ctx context.Context, known *schema.Schema) (Inferred, error) {
	return in.infer(ctx, known, nil)
}

func (in *Input) infer(ctx context.Context, known *schema.Schema, trial *Trial) (Inferred, error) {
	in.final = false
	c, err := in.runInference(ctx, known, trial)
	// The types depend on the decimal mark, which may have been proved only by a late row.
	if err == nil && !c.marksConfirmed {
		c, err = in.runInference(ctx, known, nil)
	}
	if err != nil {
		return Inferred{}, err
	}
	fields, err := infer.Extend(c.known, c.columns, func(i int) string { return in.files[i].name })
	if err != nil {
		return Inferred{}, err
	}
	if len(fields) == 0 {
		return Inferred{}, fault.BadInput("the input has no columns to make a table from: give %s", option.Schema)
	}
	if err := in.checkShaping(); err != nil {
		return Inferred{}, err
	}
	c.describeColumns()
	c.Untyped = infer.Untyped("", fields)
	c.Schema, err = infer.WithPlaceholders(fields)
	return c.Inferred, err
}

// checkShaping refuses an exclusion or a renaming that matched nothing. If its name is
// misspelt, a column would be stored against the user's wish.
func (in *Input) checkShaping() error {
	if err := in.opts.Shaping.CheckUsed(slices.Concat(in.opts.Earlier.Shaped, in.found.Shaped), in.opts.Stored); err != nil {
		return fault.BadInput("%w", err)
	}
	return nil
}

// inference gathers the columns of all files, under the names that a table has or
// would have for them.
type inference struct {
	Inferred
	pass    *pass
	columns []infer.Column
	known   []schema.Field
	// heads surveys the headers and the folder names, which are in no row.
	heads    *infer.Survey
	set      *names.Set
	previous schema.Type // of the last Parquet file
	// marksConfirmed is whether numbers were read with the decimal mark that the whole input turned out to have.
	marksConfirmed bool
}

func (in *Input) runInference(ctx context.Context, known *schema.Schema, trial *Trial) (*inference, error) {
	p := in.newPass(known)
	c := &inference{pass: p}
	if known != nil {
		c.known = infer.WithoutPlaceholders("", known.Fields(), in.opts.Untyped)
	}
	c.heads = c.newSurvey()
	c.set = names.NewSet(fieldNames(c.known)...)
	p.begin = c.begin
	if trial != nil {
		trial.join(p)
	}
	var surveys []*infer.Survey
	err := p.run(ctx, func() func(split) error {
		survey := c.newSurvey()
		surveys = append(surveys, survey)
		if trial != nil {
			return trial.newWorker(ctx, survey)
		}
		return func(s split) error { return addSplit(survey, s) }
	})
	if err != nil {
		return nil, err
	}
	text := c.heads
	for _, survey := range surveys {
		text.Merge(survey)
	}
	c.Rows += text.Rows
	c.DataBytes += text.Bytes
	if in.sampleBytes > 0 {
		c.DataBytes = int64(float64(c.DataBytes) * float64(in.Size()) / float64(max(1, p.sampled.stored)))
	}
	guessed, err := text.Columns(c.set, c.known)
	if err != nil {
		return nil, fault.BadInput("%w", err)
	}
	c.columns = slices.Concat(c.columns, guessed)
	c.learn(in, guessed, text.Applied)
	return c, nil
}

func (c *inference) newSurvey() *infer.Survey {
	opts := c.pass.opts
	survey := infer.NewSurvey(c.pass.styles.base)
	survey.SkipBadRows = opts.Reject != nil
	survey.Shaping = &opts.Shaping
	survey.TooManyKeysAdvice = fmt.Sprintf("give their column the type STRING with %s, or leave it out with %s",
		option.Schema, option.ExcludeColumns)
	survey.Unread = func(key string) bool {
		name, kept, _ := opts.Shaping.Apply("", key)
		i := fieldIndex(c.known, name)
		return !kept || (i >= 0 && c.known[i].Type.Kind == schema.String)
	}
	return survey
}

// learn adds what the inference found to the input's conventions. Columns of text are left
// out, as a value such as 1,5 in one says nothing of how numbers are written.
func (c *inference) learn(in *Input, guessed []infer.Column, shaped []string) {
	found := c.pass.found.Findings
	found.Add(Conventions{Shaped: shaped})
	for _, column := range guessed {
		i := fieldIndex(c.known, column.Name)
		if isKnown := i >= 0 && c.known[i].Type.Kind != 0; !isKnown && column.MayBeSpelled {
			found.note(column.Name, column.Facts)
		}
	}
	in.AddFindings(found)
	in.applyPending()
	next := newStyles(in.ReadConfig())
	c.marksConfirmed = !slices.ContainsFunc(guessed, func(column infer.Column) bool {
		before, now := c.pass.styles.of(column.Name).Mark, next.of(column.Name).Mark
		return column.Facts.Has(literal.UnsureNumbers) && before != now && (!before.TakesPoint() || !now.TakesPoint())
	})
}

func (c *inference) describeColumns() {
	slices.SortStableFunc(c.columns, func(a, b infer.Column) int { return a.File - b.File })
	c.Guessed = map[string]infer.Column{}
	seen := map[string]bool{}
	for _, column := range c.columns {
		if !seen[column.Name] {
			c.Order = append(c.Order, column.Name)
			c.Guessed[column.Name] = column
		}
		seen[column.Name] = true
		if !column.Guessed {
			delete(c.Guessed, column.Name)
		}
	}
}

func (c *inference) begin(s *source) error {
	var err error
	if s.format == formatParquet {
		err = c.addParquet(s)
	} else if s.header != nil {
		err = c.addHeader(s)
	}
	if err != nil {
		return err
	}
	folders, err := c.pass.matchFolders(s, c.set)
	for i, f := range folders {
		var value []byte // an outer folder gives the table's column no type
		if !f.outer {
			value = []byte(f.value)
		}
		// A type that a Parquet file declares for the column takes precedence.
		if s.parquet == nil || s.parquet.Schema().Column(f.name) == nil {
			c.heads.AddValue(infer.Position{File: s.index, Offset: math.MaxInt64, Index: i}, f.name, value, c.pass.styles.of(f.name))
		}
	}
	return err
}

func (c *inference) addHeader(s *source) error {
	if err := c.pass.matchHeader(s, c.set); err != nil {
		return err
	}
	for _, name := range s.csv.Columns {
		s.styles = append(s.styles, c.pass.styles.of(name))
	}
	c.heads.AddColumns(s.index, s.csv.Columns)
	return nil
}

func (c *inference) addParquet(s *source) error {
	for group := range s.parquet.RowGroups() {
		c.Rows += int64(s.parquet.Rows(group))
		c.DataBytes += s.parquet.DecodedSize(group)
	}
	c.MissingIndex = cmp.Or(c.MissingIndex, s.parquet.MissingIndex())
	own := schema.StructOf(ownFields(s.parquet)...)
	if c.previous.Equal(own) {
		return nil
	}
	c.previous = own
	fields, err := c.pass.renamed("", own.Fields, c.known, c.set)
	if err != nil {
		return fault.BadInput("%s: %w", s.name, err)
	}
	for _, f := range withoutExcluded(fields) {
		c.columns = append(c.columns, infer.Column{Field: f, File: s.index})
	}
	return nil
}

func addSplit(survey *infer.Survey, s split) error {
	var offset int
	var err error
	switch s.format {
	case formatJSONL, formatJSON:
		offset, err = survey.AddJSON(infer.Position{File: s.index, Offset: s.block.offset}, s.block.data, s.rowEnd)
	case formatCSV, formatTSV:
		offset, err = survey.AddCSV(s.index, s.csv, s.styles, s.block.data)
	}
	if err != nil {
		return s.block.fail(s.name, offset, withEncodingAdvice(err))
	}
	return nil
}
