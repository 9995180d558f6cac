package output

import (
	"slices"
	"strings"
	"testing"
)

func TestTableAlignsByDisplayWidth(t *testing.T) {
	b := batchOf("name STRING, n INT, l ARRAY<INT>",
		object{"name": "日本語", "n": 5, "l": []int{1, 2}},
		object{"name": "e\u0301", "n": -12345},
		object{"name": "a\nb"})
	wantText(t, printed(t, "table", Options{}, b), ""+
		"name         n  l\n"+
		"------  ------  -----\n"+
		"日本語       5  [1,2]\n"+
		"e\u0301       -12345  NULL\n"+
		`a\nb      NULL  NULL`+"\n")
	wantText(t, printed(t, "table", Options{}, batchOf("id INT")), "id\n--\n")
}

func TestTableStreamsAndCutsNothing(t *testing.T) {
	const sql = "s STRING, number INT, last STRING"
	first := batchOf(sql, slices.Repeat([]object{{"s": "a", "number": 1, "last": "z"}}, sampleRows)...)
	var out strings.Builder
	w := must(New(&out, first.Schema(), "table", Options{}))
	check(t, w.Write(first))
	wantText(t, out.String(), "s  number  last\n-  ------  ----\n"+strings.Repeat("a       1  z\n", sampleRows))
	out.Reset()
	check(t, w.Write(batchOf(sql, object{"s": "abc", "number": 2, "last": "z"}, object{"s": "far too long", "number": 3, "last": "z"})))
	wantText(t, out.String(), "abc     2  z\nfar too long  3  z\n")
}

func TestTableOfStrings(t *testing.T) {
	var out strings.Builder
	check(t, Table(&out, []string{"file", "bytes", "note"}, [][]string{{"a\x1b", "7", "1"}, {"b", "1024", "x"}, {"c"}}))
	wantText(t, out.String(), ""+
		"file   bytes  note\n"+
		"-----  -----  ----\n"+
		`a\x1b      7  1`+"\n"+
		"b       1024  x\n"+
		"c\n")
}

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`C:\dir "é" 日本 🙂`:             `C:\dir "é" 日本 🙂`,
		"\"a\"\tb\r\n":                `"a"\tb\r\n`,
		"\x1b[2J\x7f\u009b":           `\x1b[2J\x7f\u009b`,
		"\u202eabc\u2066\u200b\u2028": `\u202eabc\u2066\u200b\u2028`,
		"\xff\ufffd":                  `\xff` + "\ufffd",
	} {
		wantText(t, Escape(text), want)
	}
}
