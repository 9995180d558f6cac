package input

import (
	"context"

	"github.com/bucketlake/bucketlake/internal/input/infer"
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
	var (
		result   Inferred
		declared []infer.Column
		previous *schema.Schema
		surveys  []*infer.Survey
	)
	p := &pass{files: in.files, budget: in.budget, progress: func(int64) {}, begin: func(s *source) error {
		if s.format != formatParquet {
			return nil
		}
		for group := range s.parquet.RowGroups() {
			result.Rows += int64(s.parquet.Rows(group))
			result.DataBytes += s.parquet.DecodedSize(group)
		}
		if previous == nil || !previous.Equal(s.parquet.Schema()) {
			previous = s.parquet.Schema()
			for _, f := range previous.Fields() {
				declared = append(declared, infer.Column{Field: f, File: s.index})
			}
		}
		return nil
	}}
	err := p.run(ctx, func() func(split) error {
		survey := infer.NewSurvey()
		surveys = append(surveys, survey)
		return func(s split) error { return addSplit(survey, s) }
	})
	if err != nil {
		return Inferred{}, err
	}
	text := infer.NewSurvey()
	for _, survey := range surveys {
		text.Merge(survey)
	}
	result.Rows += text.Rows
	result.DataBytes += text.Bytes
	result.Schema, err = infer.Union(append(declared, text.Columns()...), func(file int) string { return in.files[file].name })
	return result, err
}

func addSplit(survey *infer.Survey, s split) error {
	var offset int
	var err error
	switch s.format {
	case formatJSONL:
		offset, err = survey.AddJSONLines(infer.Position{File: s.index, Offset: s.block.offset}, s.block.data)
	case formatCSV, formatTSV:
		offset, err = survey.AddCSV(s.index, s.header.names, s.header.dialect, s.block.data)
	}
	if err != nil {
		return s.block.fail(s.name, offset, err)
	}
	return nil
}
