package restapi

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bucketlake/bucketlake/internal/base/fault"
)

// Name is a table's name in a REST catalog: the levels of its namespace and its own name, with dots between.
type Name string

// Check refuses a name with no namespace, an empty part, or a character that catalogs take for a separator.
func (n Name) Check() error {
	parts := strings.Split(string(n), ".")
	if len(parts) < 2 || slices.Contains(parts, "") {
		return fault.BadInput("%q is not of the form NAMESPACE.TABLE", n)
	}
	if !utf8.ValidString(string(n)) || strings.ContainsFunc(string(n), func(r rune) bool { return r == '/' || unicode.IsControl(r) }) {
		return fault.BadInput("the name %q has a slash, a control character or a byte that is not UTF-8", n)
	}
	return nil
}

func (n Name) split() (namespace []string, table string) {
	parts := strings.Split(string(n), ".")
	return parts[:len(parts)-1], parts[len(parts)-1]
}
