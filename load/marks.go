package load

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/bucketlake/bucketlake/filegroup/change"
	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/rows/names"
	"github.com/bucketlake/bucketlake/internal/rows/scalar"
	"github.com/bucketlake/bucketlake/internal/rows/schema"
	"github.com/bucketlake/bucketlake/internal/source/input"
	"github.com/bucketlake/bucketlake/internal/source/input/option"
	"github.com/bucketlake/bucketlake/internal/write/staging"
	"github.com/bucketlake/bucketlake/reader"
)

// deleteMark is the input's column that marks deletes, which is "" if there is none.
type deleteMark struct {
	column         string
	deletes, keeps []string
}

func (j Job) deleteMark() (m deleteMark) {
	for _, mark := range j.DeleteWhen {
		m.column = mark.Column
		m.deletes = append(m.deletes, mark.Value)
	}
	for _, mark := range j.KeepWhen {
		m.keeps = append(m.keeps, mark.Value)
	}
	return m
}

// checkMarkColumn refuses marks that do not all name one column.
func (j Job) checkMarkColumn() error {
	if len(j.DeleteWhen) == 0 {
		if len(j.KeepWhen) > 0 {
			return badOption("%s goes with %s", option.KeepWhen, option.DeleteWhen)
		}
		return nil
	}
	column := j.DeleteWhen[0].Column
	if column == "" {
		return badOption("%s names no column", option.DeleteWhen)
	}
	check := func(field fault.Option, marks []Mark) error {
		for _, mark := range marks {
			if mark.Column != column {
				return badOption("%s names the column %s, but only one can mark deletes, and that is %s", field, mark.Column, column)
			}
		}
		return nil
	}
	return cmp.Or(check(option.DeleteWhen, j.DeleteWhen), check(option.KeepWhen, j.KeepWhen))
}

// marksSeen records whether the input had any row, any row that named the column that marks
// deletes, and any value in that column.
type marksSeen struct{ anyRow, anyColumn, anyValue atomic.Bool }

func (m *marksSeen) see(rows input.Rows, name string) {
	m.anyRow.Store(true)
	columns := rows.Batch.Schema()
	n := columns.Column(name)
	if n == nil || m.anyValue.Load() {
		return
	}
	place := slices.Index(columns.Columns(), n)
	named := rows.Present == nil
	for row := 0; !named && row < rows.Present.Len; row++ {
		named = change.ColumnSet(rows.Present.Value(row)).Has(place)
	}
	if named {
		m.anyColumn.Store(true)
	}
	if v := rows.Batch.Leaf(n); len(v.Def) == 0 || slices.Contains(v.Def, v.MaxDef) {
		m.anyValue.Store(true)
	}
}

// checkMarks guards against a misspelt column in DeleteWhen, under which deletes would
// be stored as rows. The full-load files of a change feed may rightly lack the column.
func (a *attempt) checkMarks(m *marksSeen, grown bool) error {
	if a.mark.column == "" || !m.anyRow.Load() || m.anyValue.Load() {
		return nil
	}
	if err := a.checkMarkIsRead(); err != nil || a.schema.Column(a.mark.column) != nil {
		return err
	}
	mayBeAbsent := isChangeMark(a.mark.column) || slices.Contains(a.mark.keeps, "")
	if !mayBeAbsent && (grown || !m.anyColumn.Load()) {
		return fault.BadInput("%s: the input has no column %q; correct the name, or if an input with no deletes may lack it, add %s",
			option.DeleteWhen, a.mark.column, option.KeepWhen.To(a.mark.column+"="))
	}
	a.note("no row has a value for %q, so %s matched none", a.mark.column, option.DeleteWhen)
	return nil
}

// checkMarkIsRead refuses options that take the marks out of the input before they are looked at.
func (a *attempt) checkMarkIsRead() error {
	in, column := a.job.Input, a.mark.column
	for _, r := range in.Rename {
		if names.Alike(r.From, column) && !names.Alike(r.To, column) {
			return fault.BadInput("%s names the column %q, which %s calls %q; give it the new name", option.DeleteWhen, column, option.Rename, r.To)
		}
	}
	renamedTo := slices.ContainsFunc(in.Rename, func(r Renaming) bool { return names.Alike(r.To, column) })
	if !renamedTo && slices.ContainsFunc(in.ExcludeColumns, func(path string) bool { return names.Alike(path, column) }) {
		return fault.BadInput("%s needs the column %q, so take it out of %s", option.DeleteWhen, column, option.ExcludeColumns)
	}
	return nil
}

// inputColumns returns the table's columns, and those that the input may have besides.
func (a *attempt) inputColumns(ctx context.Context) (*schema.Schema, []staging.DeleteWhen, error) {
	fields := append(a.schema.Fields(), a.ignored...)
	if a.schema.Column(schema.DeleteFlag) == nil {
		fields = append(fields, schema.Field{Name: schema.DeleteFlag, Type: schema.Type{Kind: schema.Boolean}})
	}
	if a.mark.column != "" && a.mark.column != schema.DeleteFlag && a.schema.Column(a.mark.column) == nil {
		// Any text can be read as a string, but Parquet's values have a type.
		fields = append(fields, schema.Field{Name: a.mark.column, Type: schema.Type{Kind: schema.String}})
		asText, err := schema.New(fields...)
		if err != nil {
			return nil, nil, err
		}
		declared, err := a.in.Declared(ctx, asText)
		if err != nil {
			return nil, nil, err
		}
		if i := slices.IndexFunc(declared, func(d *schema.Schema) bool { return d.Column(a.mark.column) != nil }); i >= 0 {
			fields[len(fields)-1] = declared[i].Column(a.mark.column).Field
		}
	}
	target, err := schema.New(fields...)
	if err != nil || a.mark.column == "" {
		return target, nil, err
	}
	rule, err := a.deleteRule(target.Column(a.mark.column).Type)
	return target, []staging.DeleteWhen{rule}, err
}

// deleteRule parses the marks' values as those of a column of type t.
func (a *attempt) deleteRule(t schema.Type) (staging.DeleteWhen, error) {
	rule := staging.DeleteWhen{Column: a.mark.column, OnlyMarks: a.onlyMarks()}
	if t.Kind.Nested() {
		return rule, fault.BadInput("%s: column %s is %s, which cannot be compared", option.DeleteWhen, a.mark.column, t)
	}
	if a.isMirror() {
		rule.Insert = []byte(reader.Insert)
	}
	for _, text := range a.mark.deletes {
		if slices.Contains(a.mark.keeps, text) {
			return rule, fault.BadInput("%s and %s both have the value %q", option.DeleteWhen, option.KeepWhen, text)
		}
		value, err := parseMark(t, text)
		if err != nil {
			return rule, fault.BadInput("%s: %w", option.DeleteWhen, err)
		}
		rule.Deletes = append(rule.Deletes, value)
	}
	for _, text := range a.mark.keeps {
		value, err := parseMark(t, text)
		if err != nil && text != "" {
			return rule, fault.BadInput("%s: %w", option.KeepWhen, err)
		}
		rule.Keeps = append(rule.Keeps, value)
	}
	return rule, nil
}

// parseMark parses a mark's value. It takes true, t and 1 for the same value, and likewise their
// opposites, because the user may not know which type the column was given.
func parseMark(t schema.Type, text string) ([]byte, error) {
	if truth, known := staging.Truth(text); known {
		switch isInteger := t.Kind == schema.Int || t.Kind == schema.BigInt; {
		case t.Kind == schema.Boolean:
			text = strconv.FormatBool(truth)
		case isInteger && truth:
			text = "1"
		case isInteger:
			text = "0"
		}
	}
	return scalar.Parse([]byte{}, t, []byte(text))
}

// operationNames matches such names as op, cdc_op, operation and _change_type.
var operationNames = regexp.MustCompile(`(?i)(^|_)(op|operation|change_?type)(_|$)`)

// onlyMarks reports whether the marking column says what happened to a row, and is not data
// such as a status, which may have any value.
func (a *attempt) onlyMarks() bool {
	if isChangeMark(a.mark.column) || operationNames.MatchString(a.mark.column) {
		return true
	}
	return a.schema.Column(a.mark.column) == nil && slices.ContainsFunc(a.mark.deletes, func(value string) bool {
		_, isTruth := staging.Truth(value)
		return isTruth || strings.EqualFold(value, "d")
	})
}
