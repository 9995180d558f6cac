package output

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape makes text safe for a terminal. Control, bidirectional and other
// non-printing characters, and bytes that are not UTF-8, are spelled as in Go:
// \n, \x1b, \u202e. Backslashes stay as they are, so it is not reversible.
func Escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isHidden) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if isHidden(r) || !utf8.ValidString(char) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		out.WriteString(char)
		text = text[size:]
	}
	return out.String()
}

func isHidden(r rune) bool { return !unicode.IsGraphic(r) }
