package glueapi

import (
	"regexp"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
)

// MaxName is Glue's limit on the name of a database, a table or a column.
const MaxName = 255

// Name is a table's name in a catalog. Each part may have ASCII letters, digits and _.
type Name struct{ Database, Table string }

// String returns DATABASE.TABLE.
func (n Name) String() string { return n.Database + "." + n.Table }

// MarshalText returns what String does.
func (n Name) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText reads what [ParseName] does.
func (n *Name) UnmarshalText(text []byte) (err error) {
	*n, err = ParseName(string(text))
	return err
}

var athenaName = regexp.MustCompile(`^[A-Za-z0-9_]+$`)

// ParseName reads DATABASE.TABLE, and folds it to lower case as Glue does.
func ParseName(text string) (Name, error) {
	database, name, ok := strings.Cut(text, ".")
	if !ok {
		return Name{}, fault.BadInput("%q is not of the form DATABASE.TABLE", text)
	}
	return Name{database, name}.Checked()
}

// With returns the name with a suffix, such as _ro, or an error if that is too long.
func (n Name) With(suffix string) (Name, error) {
	if len(n.Table+suffix) > MaxName {
		return Name{}, fault.BadInput("the name %.20q... leaves no room for %s in the %d bytes that Glue allows", n.Table, suffix, MaxName)
	}
	return Name{n.Database, n.Table + suffix}, nil
}

// Quoted spells the name for SQL. It needs no escapes if it was checked.
func (n Name) Quoted(quote string) string {
	return quote + n.Database + quote + "." + quote + n.Table + quote
}

// Checked returns the name in lower case, or an error if Glue or Athena cannot take it.
// SQL is made from checked names, which need no escapes.
func (n Name) Checked() (Name, error) {
	for _, part := range []string{n.Database, n.Table} {
		if len(part) > MaxName {
			return Name{}, fault.BadInput("the name %.20q... has %d bytes, and Glue allows %d", part, len(part), MaxName)
		}
		if !athenaName.MatchString(part) {
			return Name{}, fault.BadInput("Athena cannot take the name %q: use only ASCII letters, digits and _", part)
		}
	}
	return Name{strings.ToLower(n.Database), strings.ToLower(n.Table)}, nil
}

var (
	s3Scheme   = regexp.MustCompile(`^s3[an]://`)
	fileScheme = regexp.MustCompile(`^(file:)?/+`)
)

// Canonical spells a location from another tool as storage.Resolve does.
func Canonical(location string) string {
	location = s3Scheme.ReplaceAllLiteralString(strings.TrimRight(location, "/"), "s3://")
	return fileScheme.ReplaceAllLiteralString(location, "file:///")
}
