package input

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bucketlake/bucketlake/internal/column"
	"github.com/bucketlake/bucketlake/internal/column/columntest"
	"github.com/bucketlake/bucketlake/internal/parquet"
	"github.com/bucketlake/bucketlake/internal/scalar"
	"github.com/bucketlake/bucketlake/internal/schema"
)

func jsonString(text []byte) string {
	quoted, _ := json.Marshal(string(text)) // a string always marshals
	return string(quoted)
}

func jsonFields(w *column.Walker, fields []*schema.Node) string {
	var parts []string
	for _, f := range fields {
		parts = append(parts, `"`+f.Name+`":`+jsonValue(w, f))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func jsonValue(w *column.Walker, n *schema.Node) string {
	if w.Null(n) {
		return "null"
	}
	var parts []string
	switch kind := n.Type.Kind; kind {
	case schema.Struct:
		return jsonFields(w, n.Children)
	case schema.List:
		for more := !w.Empty(n); more; more = w.More(n) {
			parts = append(parts, jsonValue(w, n.Children[0]))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case schema.Map:
		for more := !w.Empty(n); more; more = w.More(n) {
			parts = append(parts, jsonString(w.Value(n.Children[0]))+":"+jsonValue(w, n.Children[1]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	default:
		text := scalar.Format(nil, n.Type, w.Value(n))
		if (kind.Numeric() || kind == schema.Boolean) && json.Valid(text) {
			return string(text)
		}
		return jsonString(text)
	}
}

func csvCell(w *column.Walker, n *schema.Node) string {
	var text string
	switch {
	case w.Null(n):
		return ""
	case n.Type.Kind.Nested():
		text = jsonValue(w, n)
	default:
		text = string(scalar.Format(nil, n.Type, w.Value(n)))
	}
	if text == "" || strings.ContainsAny(text, "\",\r\n") {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}

func TestEveryTypeLoadsBack(t *testing.T) {
	s := columntest.AllTypes()
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			b := columntest.Random(rand.New(rand.NewPCG(seed, 0)), s, 150)
			var csv, jsonl, stored bytes.Buffer
			fmt.Fprintln(&csv, strings.Join(s.Names(), ","))
			forCSV, forJSON := column.NewWalker(b), column.NewWalker(b)
			for range b.Rows() {
				var cells []string
				for _, c := range s.Columns() {
					cells = append(cells, csvCell(forCSV, c))
				}
				fmt.Fprintln(&csv, strings.Join(cells, ","))
				fmt.Fprintln(&jsonl, jsonFields(forJSON, s.Columns()))
			}
			w := parquet.NewWriter(&stored, s, parquet.Snappy)
			must(t, w.WriteBatch(b))
			must(t, w.Close())

			for _, name := range writeFiles(t, "a.csv", csv.String(), "a.jsonl", jsonl.String(), "a.parquet", stored.String()) {
				in := open(t, Options{}, name)
				var first *schema.Schema
				for _, in.budget = range budgets {
					wantLines(t, in, s, columntest.Lines(b)...)
					inferred, err := in.Infer(t.Context())
					must(t, err)
					if first == nil {
						first = inferred.Schema
						must(t, in.Read(t.Context(), first, discard))
					} else if !inferred.Schema.Equal(first) {
						t.Fatalf("%s is\n%s\nor, with %+v,\n%s", name, first, in.budget, inferred.Schema)
					}
				}
			}
		})
	}
}
