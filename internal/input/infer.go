package input

import (
	"context"
	"math"
	"slices"

	"github.com/bucketlake/bucketlake/internal/fault"
	"github.com/bucketlake/bucketlake/internal/input/infer"
	"github.com/bucketlake/bucketlake/internal/input/names"
	"github.com/bucketlake/bucketlake/internal/schema"
)

// Inferred is what the input says of the table that should hold it.
type Inferred struct {
	Schema *schema.Schema
	Rows   int64
	// DataBytes estimates the size of the values, uncompressed.
	DataBytes int64
}

// Infer finds a schema that holds every value exactly. It reads every row of
// the text files, and the footers of the Parquet ones.
func (in *Input) Infer(ctx context.Context) (Inferred, error) {
	c, err := in.takeCensus(ctx, nil)
	if err != nil {
		return Inferred{}, err
	}
	c.Schema, err = infer.Union(c.columns, in.fileName)
	return c.Inferred, err
}

// Additions returns table with the columns and struct fields that only the
// input has, after its own. It reads as much as Infer does.
func (in *Input) Additions(ctx context.Context, table *schema.Schema) (*schema.Schema, error) {
	c, err := in.takeCensus(ctx, table)
	if err != nil {
		return nil, err
	}
	return infer.Extend(table, c.columns, in.fileName)
}

func (in *Input) fileName(i int) string { return in.files[i].name }

// census gathers the columns of all files, under the names that a table has or
// would have for them.
type census struct {
	Inferred
	pass    *pass
	columns []infer.Column
	known   []schema.Field
	// heads surveys what is in no row: headers and folders.
	heads    *infer.Survey
	set      *names.Set
	previous schema.Type // of the last Parquet file
}

func (in *Input) takeCensus(ctx context.Context, table *schema.Schema) (*census, error) {
	p := in.newPass(table)
	c := &census{pass: p, heads: infer.NewSurvey(in.opts.style())}
	if table != nil {
		c.known = table.Fields()
	}
	c.set, p.begin = names.NewSet(fieldNames(c.known)...), c.begin
	var surveys []*infer.Survey
	err := p.run(ctx, func() func(split) error {
		survey := infer.NewSurvey(in.opts.style())
		survey.SkipBadRows = in.opts.Reject != nil
		surveys = append(surveys, survey)
		return func(s split) error { return addSplit(survey, s) }
	})
	if err != nil {
		return nil, err
	}
	text := c.heads
	for _, survey := range surveys {
		text.Merge(survey)
	}
	c.Rows, c.DataBytes = c.Rows+text.Rows, c.DataBytes+text.Bytes
	guessed, err := text.Columns(c.set)
	if err != nil {
		return nil, fault.BadInput("%w", err)
	}
	for _, column := range guessed {
		if column.Spoiler != "" && column.Type.Kind == schema.String && fieldIndex(c.known, column.Name) < 0 {
			in.notes.add("column %s is STRING, because it holds %s", column.Name, column.Spoiler)
		}
	}
	c.columns = slices.Concat(c.columns, guessed)
	return c, nil
}

func (c *census) begin(s *source) error {
	var err error
	if s.format == formatParquet {
		err = c.addParquet(s)
	} else if s.header != nil {
		if err = s.matchHeader(c.set); err == nil {
			err = c.pass.findStyles(s)
			c.heads.AddColumns(s.index, s.csv.Columns)
		}
	}
	if err != nil {
		return err
	}
	folders, err := s.matchFolders(c.set)
	for i, f := range folders {
		// A type that a Parquet file declares for the column stands.
		if !f.outer && (s.parquet == nil || s.parquet.Schema().Column(f.name) == nil) {
			c.heads.AddValue(infer.Position{File: s.index, Offset: math.MaxInt64, Index: i}, f.name, []byte(f.value))
		}
	}
	return err
}

func (c *census) addParquet(s *source) error {
	for group := range s.parquet.RowGroups() {
		c.Rows += int64(s.parquet.Rows(group))
		c.DataBytes += s.parquet.DecodedSize(group)
	}
	own := schema.StructOf(ownFields(s.parquet)...)
	if c.previous.Equal(own) {
		return nil
	}
	c.previous = own
	fields, err := renamed(own.Fields, c.known, c.set)
	if err != nil {
		return fault.BadInput("%s: %w", s.name, err)
	}
	for _, f := range fields {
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
		offset, err = survey.AddCSV(s.index, s.csv, s.header.names, s.block.data)
	}
	if err != nil {
		return s.block.fail(s.name, offset, err)
	}
	return nil
}
