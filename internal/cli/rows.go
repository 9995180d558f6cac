package cli

import (
	"context"
	"errors"
	"io"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/output"
	"github.com/bucketlake/bucketlake/internal/schema"
	"github.com/bucketlake/bucketlake/internal/timeline"
	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/record"
)

// rowFlags are the flags of the commands that print rows.
type rowFlags struct {
	query   reader.Query
	format  *choice
	file    string
	options output.Options
}

func (f *rowFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var((*names)(&f.query.Columns), "columns", "the columns to print (default all)")
	flags.BoolVar(&f.query.Meta, "meta", false, "print Hudi's meta columns too")
	flags.Var((*byteSize)(&f.query.Memory), "memory", "the memory budget (default 640MiB)")
	f.registerOutput(cmd)
}

func (f *rowFlags) registerOutput(cmd *cobra.Command) {
	f.format = newChoice("", output.Formats...)
	flags := cmd.Flags()
	flags.Var(f.format, "format", "how to print rows (default by the extension of --output; else table on a terminal, and jsonl elsewhere)")
	flags.StringVarP(&f.file, "output", "o", "", "write to this `file`")
	flags.BoolVar(&f.options.Spreadsheet, "spreadsheet", false, "in CSV, guard the cells that a spreadsheet would run as formulas")
}

// registerSnapshot adds the flags that choose a version of the table.
func (f *rowFlags) registerSnapshot(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.query.BaseOnly, "base-only", false, "leave out a merge-on-read table's logs, as some engines do")
	cmd.Flags().Var((*pointInTime)(&f.query.AsOf), "as-of", "read the table as it was at this instant, or date and time (UTC unless it has a zone)")
}

func registerWhere(cmd *cobra.Command, where *[]string) {
	cmd.Flags().StringArrayVar(where, "where", nil, "a `condition` with =, <, <=, >, >= or 'is null', its value unquoted; repeat it for several")
}

// pointInTime is a flag that takes an instant or a date and time, and holds an instant's time.
type pointInTime string

func (p *pointInTime) String() string { return string(*p) }
func (p *pointInTime) Type() string   { return "T" }

func (p *pointInTime) Set(text string) error {
	instant, err := timeline.ParseMoment(text)
	if *p = pointInTime(instant); err != nil {
		return errors.New("it must be an instant such as 20240115083000123, or a time such as 2024-01-15 or 2024-01-15T08:30:00Z")
	}
	return nil
}

// rowPlan is a plan of rows or of changes.
type rowPlan interface {
	Schema() *record.Schema
	Batches(context.Context) iter.Seq2[*record.Batch, error]
}

// print writes the plan's rows where the flags say. If there are none, it
// returns ifNone, which may be nil.
func (f *rowFlags) print(cmd *cobra.Command, plan rowPlan, ifNone error) error {
	format := f.format.value
	f.options.Memory = f.query.Memory
	write := func(out io.Writer) error {
		switch terminal := isTerminal(out); {
		case format == "parquet" && terminal:
			return usagef("Parquet is not for a terminal; name a file with --output")
		case format == "" && terminal:
			format = "table"
		case format == "":
			format = "jsonl"
		}
		rows, err := printRows(cmd.Context(), out, plan, format, f.options)
		if err == nil && rows == 0 {
			return ifNone
		}
		return err
	}
	if f.file == "" || f.file == "-" {
		return write(cmd.OutOrStdout())
	}
	switch ext := strings.ToLower(strings.TrimPrefix(filepath.Ext(f.file), ".")); {
	case format != "":
	case slices.Contains(output.Formats, ext):
		format = ext
	case ext == "tsv": // load would take the file at its word
		return usagef("TSV cannot be written; name the file .csv, .jsonl or .parquet, or give --format")
	}
	return writeFile(f.file, write)
}

func printRows(ctx context.Context, out io.Writer, plan rowPlan, format string, opts output.Options) (rows int, err error) {
	w, err := output.New(out, (*schema.Schema)(plan.Schema()), format, opts)
	if err != nil {
		return 0, err
	}
	for batch, err := range plan.Batches(ctx) {
		if err == nil {
			err = w.Write((*column.Batch)(batch))
		}
		if err != nil {
			return 0, err
		}
		rows += batch.Len()
	}
	return rows, w.Close()
}

var (
	comparison = regexp.MustCompile(`(?s)^\s*([^\s<>=!]+)(\s*)(<=|>=|=|<|>)(.*)$`)
	nullTest   = regexp.MustCompile(`(?i)^\s*(\S+)\s+is\s+null\s*$`)
)

// parseConditions reads conditions such as amount>=10. The value is taken as it
// stands, but for one space after a comparison that has one before it.
func parseConditions(texts []string) ([]reader.Condition, error) {
	conditions := make([]reader.Condition, len(texts))
	for i, text := range texts {
		if m := comparison.FindStringSubmatch(text); m != nil {
			conditions[i] = reader.Condition{Column: m[1], Is: reader.Comparison(m[3]), Value: strings.TrimPrefix(m[4], m[2])}
		} else if m := nullTest.FindStringSubmatch(text); m != nil {
			conditions[i] = reader.Condition{Column: m[1], Is: reader.IsNull}
		} else {
			return nil, usagef("%q is not a condition such as id=7, 'amount>=10' or 'note is null'", text)
		}
	}
	return conditions, nil
}

// planLookup plans a query for the rows that column=value arguments name. They
// must give each column that needed returns for the table.
func planLookup(ctx context.Context, args []string, q reader.Query, needed func(*reader.Reader) []string) (*reader.Plan, error) {
	var err error
	if q.Where, err = parseConditions(args[1:]); err != nil {
		return nil, err
	}
	r, err := reader.Open(ctx, args[0], nil)
	if err != nil {
		return nil, err
	}
	plan, err := r.Plan(ctx, q)
	if err != nil {
		return nil, err
	}
	for _, name := range needed(r) {
		if !slices.ContainsFunc(q.Where, func(c reader.Condition) bool {
			return c.Column == name && (c.Is == reader.Equal || c.Is == reader.IsNull)
		}) {
			return nil, usagef("%s=VALUE is missing; this table needs a value for %s", name, strings.Join(needed(r), " and "))
		}
	}
	return plan, nil
}
