package decode

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketlake/bucketlake/internal/source/input/csvscan"
	"github.com/bucketlake/bucketlake/internal/source/input/literal"
	"github.com/bucketlake/bucketlake/internal/testutil/columntest"
	"github.com/bucketlake/bucketlake/internal/testutil/testenv"
)

// patterns have a random digit for each #.
var patterns = []string{
	"#", "-#", "##", "#.#", "-#.##", "#.###", "###.###", "##########", "################", "##################", "###################",
	"#.################", "0.0000000000000000#", "#.", "#e#", "#.#E-#", "#x", "-", "true", "false", "truer", "null", "nulls", "NULL", `\N`, "",
	"2024-0#-2#", "#/1#/202#", "3#.0#.2024", "#-#-000#",
	"2024-01-15T1#:#0:00", "2024-01-15 10:00:00.##+0#:00", "a#", "é", `\t`, "\xff",
}

// outcome decodes one row, and returns it or its error, and the facts that the decoder has so far.
func outcome(d Decoder, row string) (_ string, facts literal.Facts) {
	d.Batch().Reset()
	d.Reset([]byte(row))
	err := d.Next()
	d.Facts(func(_ string, f literal.Facts) { facts |= f })
	return fmt.Sprint(columntest.Lines(d.Batch()), err), facts
}

func TestARowIsReadAsIfItWereTheFirst(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	styles := []literal.Style{
		{RefuseCodes: true, Guessed: true}, {Order: literal.MonthFirst},
		{Mark: literal.Comma, MarkGiven: true, Zone: time.FixedZone("", 3600), Layout: "2006-02-01"},
	}
	types := []string{"BOOLEAN", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(5,2)", "DECIMAL(38,4)", "DATE", "TIMESTAMP", "STRING", "BINARY"}
	for _, typ := range types {
		for _, style := range styles {
			opts := Options{Column: func(string) Column { return Column{Style: style} }}
			s := columntest.Schema(t, fmt.Sprintf("v %s, w ARRAY<%[1]s>", typ))
			newCSV := func() Decoder {
				return NewCSV(s, csvscan.Table{Dialect: csvscan.Dialect{Delimiter: ','}, Columns: s.Names()}, opts)
			}
			newJSON := func() Decoder { return NewJSON(s, opts) }
			check := func(newDecoder func() Decoder, layouts ...string) {
				used := newDecoder()
				var allFacts literal.Facts
				for range testenv.Pick(t, 150, 3000) {
					value := []byte(patterns[rng.IntN(len(patterns))])
					for i := slices.Index(value, '#'); i >= 0; i = slices.Index(value, '#') {
						value[i] = '0' + byte(rng.IntN(10))
					}
					row := strings.ReplaceAll(layouts[rng.IntN(len(layouts))], "?", string(value))
					want, facts := outcome(newDecoder(), row)
					allFacts |= facts
					if got, gotFacts := outcome(used, row); got != want || gotFacts != allFacts {
						t.Fatalf("%q as %s in %+v: got %s and facts %b, want %s and %b", row, typ, style, got, gotFacts, want, allFacts)
					}
				}
			}
			check(newCSV, "?,[]", `"?",[]`)
			check(newJSON, `{"v":?,"w":[]}`, `{"v": "?", "w": null}`, `{"w":[?,"?"]}`, `{"v":? ,"v":?,  "w":[]}`, `{"v":   ?`)
		}
	}
}
